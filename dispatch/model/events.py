"""Outcome events, which say how a delivery ended, and the cursors by which they are read."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dispatch.errors import BadInput, Conflict, argument
from dispatch.model.deliveries import DeliveryView
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.timestamps import format_timestamp

# Given in place of a cursor, it passes over every event that has happened so far.
FROM_NOW = "now"

_CURSOR = re.compile("(0|[1-9][0-9]{0,17})-([0-7][0-9a-f]{15})")
_START_AGAIN = f"leave {argument('after')} out to read every event that is kept"


@dataclass(frozen=True, slots=True)
class OutcomeEvent:
    pk: int
    # Its place in the order in which events are read.
    number: int
    at: int
    # As it was when it ended, whatever has become of it since.
    delivery: DeliveryView

    @property
    def id(self) -> str:
        """A restored database uses its keys and numbers again, so neither can be the id."""
        facts = f"{self.pk} {self.at} {self.delivery.id} {self.delivery.state}"
        return f"evt_{hashlib.sha256(facts.encode()).hexdigest()[:32]}"

    def as_json(self) -> JsonObject:
        return {
            "id": self.id,
            "type": f"delivery.{self.delivery.state}",
            "timestamp": format_timestamp(self.at),
            "data": self.delivery.as_json(),
        }


class Cursor(NamedTuple):
    """The number of the last event that was read, and the random token of the batch in which it got that."""

    number: int
    token: int

    def __str__(self) -> str:
        return f"{self.number}-{self.token:016x}"

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        if not (found := _CURSOR.fullmatch(text)):
            raise BadInput(f"{argument('after')} is not a cursor", f"give a next_cursor, or {FROM_NOW!r}")
        return cls(int(found[1]), int(found[2], 16))


BEFORE_ANY_EVENT = Cursor(0, 0)


@dataclass(frozen=True, slots=True)
class EventPage:
    events: Sequence[OutcomeEvent]
    next_cursor: Cursor


def expired_cursor() -> Conflict:
    return Conflict(
        "The events after this cursor are no longer all kept", _START_AGAIN, code="cursor_expired"
    )


def unknown_cursor() -> Conflict:
    cause = "This cursor is from another database, or from before this one was restored"
    return Conflict(cause, _START_AGAIN, code="cursor_unknown")
