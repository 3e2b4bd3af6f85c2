"""The messages that a file asks for, and what is wrong with the others."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from enum import StrEnum

from dispatch.errors import BadInput
from dispatch.model.deliveries import State
from dispatch.model.fixed_ids import FixedId
from dispatch.model.holders import Holder
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.messages import text_payload
from dispatch.when.cells import When
from dispatch.when.timetable import Timetable


class RowResult(StrEnum):
    # Not written, or not yet.
    NEW = "new"
    CREATED = "created"
    # An earlier run scheduled it, whatever has become of it since.
    EXISTING = "existing"
    # The same as a row above it.
    DUPLICATE = "duplicate"


@dataclass(frozen=True, slots=True, order=True)
class Problem:
    row: int
    message: str

    @classmethod
    def of(cls, row: int, cause: BadInput | str) -> "Problem":
        sentence = (cause if isinstance(cause, str) else cause.message).removesuffix(".")
        return cls(row, f"{sentence[:1].upper()}{sentence[1:]}.")


@dataclass(frozen=True, slots=True)
class WantedSeries:
    id: str
    first_at: int
    # None if the series exists.
    timetable: Timetable | None
    # The times that have yet to be skipped.
    skipped: Sequence[int]

    @property
    def has_work(self) -> bool:
        return bool(self.timetable or self.skipped)


@dataclass(slots=True, kw_only=True)
class Row:
    """One message, and how far it has come."""

    number: int
    holder: Holder
    strand_id: str
    realm_id: str | None
    text: str = field(repr=False)
    markdown: bool
    reply_to: str | None
    when: When
    zone: tzinfo
    has_key: bool
    # Whether it may have been exported from a message that still waits.
    may_be_a_copy: bool
    fixed_id: FixedId
    # The series' id instead, if the row stands for one that exists.
    plan_id: str
    # Of which this message is the first.
    series: WantedSeries | None = None
    result: RowResult = RowResult.NEW
    due_at: int | None = None
    state: State | None = None
    # The encrypted plan, once the row has passed its checks.
    content: JsonObject | None = field(default=None, repr=False)

    @property
    def payload(self) -> JsonObject:
        return text_payload(self.strand_id, self.text, self.markdown, self.reply_to)

    @property
    def asks_for(self) -> tuple[str, str, int | str]:
        return self.strand_id, self.text, self.when.identity


@dataclass(frozen=True, slots=True)
class Defaults:
    holder: str | None = None
    tz: str | None = None
    date_order: str | None = None
    strand: str | None = None
    markdown: bool = False
    # The time of day of a row that has only a day.
    time: str | None = None
    # A person, in place of `strand`.
    to: str | None = None
