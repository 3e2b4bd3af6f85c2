"""What the local and the remote form both provide. Answers are the commands' JSON, and errors are theirs too."""

from dataclasses import dataclass
from typing import Literal, Protocol

from uuid6 import uuid7

from dispatch.errors import WriteUnknown
from dispatch.model.fixed_ids import ORDERED_KEY_PREFIX, check_key
from dispatch.protocol.canonical import JsonObject
from sendlater._requests import (
    Change,
    Days,
    Message,
    Reminder,
    Rhythm,
    SeriesChange,
    Span,
    When,
    Which,
    check_types,
)

Action = Literal["cancel", "retry", "send_now"]
SeriesAction = Literal["pause", "resume", "stop"]


class AnswerLost(WriteUnknown):
    """The request may have reached the server, but nothing came back from it."""


@dataclass(frozen=True, slots=True)
class Key:
    """Every `send` and `remind` has one, so that each can be repeated after a lost answer."""

    text: str
    is_given: bool

    @classmethod
    def of(cls, given: str | None) -> "Key":
        check_types(str | None, key=given)
        return cls(f"{ORDERED_KEY_PREFIX}{uuid7()}", False) if given is None else cls(check_key(given), True)


class Form(Protocol):
    @property
    def holder(self) -> str: ...

    async def schedule(self, what: Message | Reminder, at: When, key: Key) -> JsonObject: ...

    async def edit(self, delivery_id: str, change: Change) -> JsonObject: ...

    async def act(self, delivery_id: str, action: Action) -> JsonObject: ...

    async def get(self, delivery_id: str) -> JsonObject: ...

    async def find(self, key: str) -> JsonObject | None: ...

    async def page(self, which: Which, limit: int, after: str | None) -> tuple[list[JsonObject], str | None]:
        """Also returns the next page's cursor."""

    async def agenda(self, span: Span) -> list[JsonObject]: ...

    async def strands(self) -> list[JsonObject]: ...

    async def start_series(self, what: Message | Reminder, rhythm: Rhythm) -> JsonObject: ...

    async def list_series(self) -> list[JsonObject]: ...

    async def get_series(self, series_id: str) -> JsonObject: ...

    async def edit_series(self, series_id: str, change: SeriesChange) -> JsonObject: ...

    async def act_on_series(self, series_id: str, action: SeriesAction) -> JsonObject: ...

    async def skip(self, series_id: str, days: Days) -> JsonObject: ...

    async def unskip(self, series_id: str, days: Days) -> JsonObject: ...
