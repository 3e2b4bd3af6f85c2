"""What a newly seen revision of an entry does to the deliveries that come from it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from dispatch.model.deliveries import Kind, State
from dispatch.model.entries import EntryStatus, Sighting
from dispatch.model.notices import Notice, NoticeType
from dispatch.model.policy import SIBLING_CLOCK_LEAD
from dispatch.protocol.hlc import Hlc
from dispatch.protocol.plans import PLAN_PREFIX, Plan
from dispatch.protocol.reminders import Reminder

PLAN_DELETED = "plan_deleted"
RESCHEDULED = "rescheduled"
SNOOZED = "snoozed"


@dataclass(frozen=True, slots=True)
class KnownEntry:
    revision: int
    status: EntryStatus


@dataclass(frozen=True, slots=True)
class KnownDelivery:
    id: str
    state: State
    due_at: int
    finished_at: int | None
    was_frozen: bool
    # Its plan is still to be deleted at the Station.
    awaits_retirement: bool
    cancelled_by_command: bool = False

    @property
    def can_reopen(self) -> bool:
        return not self.was_frozen and self.state is not State.SENT

    @property
    def is_pending_cancel(self) -> bool:
        return self.state is State.CANCELLED and self.awaits_retirement and not self.was_frozen


@dataclass(frozen=True, slots=True)
class Schedule:
    """Create the delivery, or bring one that was never frozen up to this revision."""

    id: str
    kind: Kind
    entry_key: str
    revision: int
    due_at: int
    # What it is about. Deliveries with the same subject share a lane.
    subject: str = field(repr=False)
    plan: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class End:
    id: str
    state: State
    reason: str | None


@dataclass(frozen=True, slots=True)
class Retarget:
    """Have a pending cancel delete this revision instead, or with none, nothing."""

    id: str
    revision: int | None


Change = Schedule | End | Retarget | Notice


def firing_id(key: str, due_at: int) -> str:
    """A reminder fires once for each time that it is set to."""
    return "reminder:" + hashlib.sha256(f"{key} {due_at}".encode()).hexdigest()[:24]


def reminder_subject(target_ref: str) -> str:
    """Apart from a Strand's own lane, so that a reminder about it never waits for its messages."""
    return f"reminder {target_ref}"


def is_news(sighting: Sighting, known: KnownEntry | None) -> bool:
    """A lower revision never replaces a higher one. The same one counts if it opens at last."""
    if known is None:
        return sighting.revision > 0
    opens_now = known.status is EntryStatus.UNREADABLE and sighting.status is EntryStatus.LIVE
    return sighting.revision > known.revision or (sighting.revision == known.revision and opens_now)


def reconcile(sighting: Sighting, deliveries: Sequence[KnownDelivery], now: int) -> list[Change]:
    if sighting.status is not EntryStatus.LIVE:
        return _entry_lost(sighting, deliveries, now)
    if isinstance(value := sighting.value, Plan):
        return _plan_written(sighting, value, deliveries)
    return _reminder_written(sighting, value, deliveries) if isinstance(value, Reminder) else []


def _plan_written(sighting: Sighting, plan: Plan, deliveries: Sequence[KnownDelivery]) -> list[Change]:
    if not all(delivery.can_reopen for delivery in deliveries):
        return [Notice(NoticeType.SEND_EDITED_TOO_LATE, "already_frozen", delivery_id=plan.id)]
    wanted = _schedule(sighting, plan.id, Kind.SEND, plan.send_at, plan.strand_id)
    return _outranking_cancels(sighting, plan.updated_hlc, deliveries) or [wanted]


def _reminder_written(
    sighting: Sighting, reminder: Reminder, deliveries: Sequence[KnownDelivery]
) -> list[Change]:
    if cancels := _outranking_cancels(sighting, reminder.updated_hlc, deliveries):
        return cancels
    current = firing_id(sighting.key, reminder.due_at)
    others = [delivery for delivery in deliveries if delivery.id != current]
    changes: list[Change] = [Retarget(other.id, None) for other in others if other.is_pending_cancel]
    changes += [
        End(other.id, State.CANCELLED, RESCHEDULED) for other in others if other.state is State.SCHEDULED
    ]
    if all(delivery.can_reopen for delivery in deliveries if delivery.id == current):
        subject = reminder_subject(reminder.target_ref)
        changes.append(_schedule(sighting, current, Kind.REMINDER, reminder.due_at, subject))
    return changes


def _entry_lost(sighting: Sighting, deliveries: Sequence[KnownDelivery], now: int) -> list[Change]:
    changes: list[Change] = [sighting.notice] if sighting.notice else []
    # To a slow clock in the database, a plan that a sibling has just sent would seem far from due.
    now = max(now, sighting.seen_at)
    for delivery in deliveries:
        if delivery.is_pending_cancel:
            changes.append(Retarget(delivery.id, None))
        elif delivery.state is not State.SCHEDULED:
            continue
        elif sighting.status is EntryStatus.UNREADABLE:
            changes.append(End(delivery.id, State.FAILED, sighting.reason))
        elif delivery.due_at > now + SIBLING_CLOCK_LEAD or not sighting.key.startswith(PLAN_PREFIX):
            # A plan that is about due may have been sent by a sibling device, which the pipeline finds out.
            changes.append(End(delivery.id, State.CANCELLED, PLAN_DELETED))
    return changes


def _outranking_cancels(
    sighting: Sighting, written: Hlc, deliveries: Sequence[KnownDelivery]
) -> list[Change]:
    """A version written before a cancel, and only seen after it, is not the holder's last word."""
    return [
        Retarget(delivery.id, sighting.revision)
        for delivery in deliveries
        if (delivery.is_pending_cancel or delivery.cancelled_by_command)
        and written.instant <= (delivery.finished_at or 0)
    ]


def _schedule(sighting: Sighting, delivery_id: str, kind: Kind, due_at: int, subject: str) -> Schedule:
    return Schedule(delivery_id, kind, sighting.key, sighting.revision, due_at, subject, sighting.plaintext)
