"""All work is a duty owed to one holder, and a worker does it under a claim.

Leasing the holder rather than the row gives order, fairness and a shared confirm from one mechanism.
"""

from dataclasses import dataclass, field
from enum import StrEnum

from dispatch.model.deliveries import Kind
from dispatch.model.holders import Holder
from dispatch.protocol.canonical import JsonObject


class Duty(StrEnum):
    # Carry messages through the pipeline.
    SEND = "send"
    # Carry reminders and notices through it, so that a hanging Station holds up none of them.
    WAKE = "wake"
    # Carry pins through it, so that a pin in trouble holds up no message.
    PIN = "pin"
    # Write the next occurrences of each series.
    SERIES = "series"
    # Poll the change feed.
    FEED = "feed"
    # Trade the grant for its successor at half-life.
    REFRESH = "refresh"
    # List the account data, and mirror what changed.
    SYNC = "sync"
    # Find each plan's scope when it is first seen, and again shortly before it is due.
    SCOPES = "scopes"
    # Delete finished plans at the Station, and read back messages whose fate is unknown.
    RETIRE = "retire"
    # Keep KeyPackages in stock, open Welcomes, and follow the groups of encrypted scopes.
    GROUPS = "groups"

    @classmethod
    def of(cls, kind: Kind) -> "Duty":
        match kind:
            case Kind.SEND:
                return cls.SEND
            case Kind.PIN:
                return cls.PIN
            case Kind.REMINDER | Kind.NOTICE:
                return cls.WAKE

    @property
    def delivers(self) -> bool:
        return self in DELIVERING


DELIVERING = frozenset(map(Duty.of, Kind))


@dataclass(frozen=True, slots=True, eq=False)
class Claim:
    holder: Holder
    duty: Duty
    token: int
    due_at: int
    # The previous claim ran out instead of being released.
    taken_over: bool
    # What one claim leaves for the next, such as a count of failures. Saved on release only.
    memo: JsonObject = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Release:
    """Give a claim back. A duty that works on deliveries is next due when they say, but no sooner."""

    claim: Claim
    next_at: int | None
