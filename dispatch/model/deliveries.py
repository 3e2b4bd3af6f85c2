"""A delivery is one thing to do at one time. These are its states and the values that move it."""

from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import assert_never

import orjson

from dispatch.model.notices import Notice
from dispatch.model.outcomes import Outcome, Result
from dispatch.model.pins import PinPlan
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.events import Scope
from dispatch.protocol.plans import PLAN_PREFIX, Plan
from dispatch.protocol.reminders import Reminder
from dispatch.protocol.snapshots import StrandState
from dispatch.protocol.timestamps import format_timestamp

ABANDONED = "abandoned"
CANCELLED_BY_COMMAND = "cancelled_by_command"


class Kind(StrEnum):
    SEND = "send"
    REMINDER = "reminder"
    NOTICE = "notice"
    PIN = "pin"


class State(StrEnum):
    SCHEDULED = "scheduled"
    FROZEN = "frozen"
    SENT = "sent"
    FAILED = "failed"
    UNKNOWN = "unknown"
    CANCELLED = "cancelled"
    EXPIRED = "expired"

    @property
    def is_final(self) -> bool:
        return self not in (State.SCHEDULED, State.FROZEN)


@dataclass(frozen=True, slots=True)
class Frozen:
    """The bytes that every attempt sends, empty if erased or damaged. Only an Event has ids."""

    body: bytes = field(repr=False)
    digest: str
    event_id: str | None = None
    message_id: str | None = None
    # What an Event's bytes were just made from, which spares its first attempt a parse.
    envelope: JsonObject | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class ScopeCheck:
    strand: StrandState
    # Zero if the check is not to be acted on, and only says where to look.
    checked_at: int
    # The positions of the Realm's stream and then the Circle's that the answer is true of.
    # There are none if only a snapshot can renew it.
    heads: tuple[int, ...] = ()

    @classmethod
    def located(cls, scope: Scope) -> "ScopeCheck":
        return cls(StrandState(scope, encrypted=False), checked_at=0)

    @property
    def is_outdated(self) -> bool:
        return self.checked_at == 0

    def is_overruled_by(self, learnt_at: int, plaintext_until: int) -> bool:
        """Whether it allows more than what has since been learnt of its Realm."""
        return self.checked_at <= learnt_at and self.strand.plaintext_until > plaintext_until


@dataclass(kw_only=True)
class Delivery:
    """A delivery is never changed in place. The dataclass is not frozen only because that slows each copy."""

    pk: int
    holder_id: int
    id: str
    kind: Kind
    state: State
    reason: str | None
    # Deliveries that share a lane go out one at a time, in (due_at, id) order.
    lane: str
    due_at: int
    wake_at: int
    # The due time for the late limit, then the freeze for the retry limit. A retry by hand restarts both.
    limits_from: int
    max_late: int | None
    finished_at: int | None
    entry_key: str | None
    revision: int
    stored_plan: bytes | None = field(repr=False)
    scope: ScopeCheck | None
    frozen: Frozen | None
    attempt_count: int
    attempt_open: bool
    may_have_landed: bool
    failures: int
    takeovers: int
    crashes: int
    # Its frozen Event can never be accepted, and a successor is still to be frozen.
    superseded: bool = False
    # It was retried by hand after it could not be told whether its message had been sent.
    doubt_waived: bool = False

    def once_frozen(self, frozen: Frozen, now: int) -> "Delivery":
        """A plain copy, since `replace` goes through every field and would cost as much as a signature."""
        changed = object.__new__(Delivery)
        changed.__dict__ = self.__dict__.copy()
        changed.state, changed.frozen, changed.failures, changed.limits_from = State.FROZEN, frozen, 0, now
        return changed

    @cached_property
    def plan(self) -> Plan | Reminder | PinPlan | Notice | None:
        """None if it was erased or is damaged. It is parsed on first use, since most reads never need it."""
        with suppress(ValueError, TypeError, LookupError, AttributeError):
            stored = orjson.loads(self.stored_plan or b"")
            match self.kind:
                case Kind.SEND:
                    return Plan.parse(stored, PLAN_PREFIX + self.id)
                case Kind.REMINDER:
                    return Reminder.parse(stored)
                case Kind.PIN:
                    return PinPlan.parse(stored)
                case Kind.NOTICE:
                    return Notice.parse(stored)
            assert_never(self.kind)
        return None


@dataclass(frozen=True, slots=True)
class Finish:
    state: State
    reason: str | None = None
    # The id of a message that was found at the Station without having been frozen here.
    event_id: str | None = None


@dataclass(frozen=True, slots=True)
class Wait:
    """Try again at `until`. With none: after a backoff if it failed, else when its lane and holds allow."""

    until: int | None = None
    reason: str | None = None
    failed: bool = False
    crashed: bool = False
    moves_due_time: bool = False
    # The frozen Event is closed for this reason, having been shown not to have landed.
    supersedes: bool = False


Verdict = Finish | Wait


@dataclass(frozen=True, slots=True)
class AttemptEnd:
    number: int
    outcome: Outcome


@dataclass(frozen=True, slots=True)
class AttemptView:
    number: int
    started_at: int
    finished_at: int | None
    result: Result | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class SupersededView:
    event_id: str
    reason: str
    closed_at: int
    # Its attempts are those up to this one that no earlier Event had.
    last_attempt: int


@dataclass(frozen=True, slots=True, kw_only=True)
class DeliveryView:
    """A delivery as people see it: nothing private."""

    pk: int
    holder_id: int
    id: str
    kind: Kind
    holder: str
    state: State
    reason: str | None
    due_at: int
    finished_at: int | None
    attempt_count: int
    event_id: str | None
    message_id: str | None

    def as_json(self) -> JsonObject:
        """As commands print it and outcome events carry it, so no member may ever be renamed or removed."""
        return {
            "id": self.id,
            "kind": self.kind.value,
            "holder": self.holder,
            "state": self.state.value,
            "reason": self.reason,
            "due_at": format_timestamp(self.due_at),
            "finished_at": None if self.finished_at is None else format_timestamp(self.finished_at),
            "attempt_count": self.attempt_count,
            "event_id": self.event_id,
            "message_id": self.message_id,
        }


@dataclass(frozen=True, slots=True)
class AuditView:
    at: int
    actor: str
    # None for a command about the fleet.
    holder: str | None
    command: str
    delivery_id: str | None
    # False if the command was killed, or never learnt whether its write took effect.
    confirmed: bool
    detail: str | None
