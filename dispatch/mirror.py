"""What a newly seen revision of an entry does to the deliveries that come from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dispatch.deliveries import Kind, State
from dispatch.entries import EntryStatus, Sighting
from dispatch.protocol.plans import Plan

PLAN_DELETED = "plan_deleted"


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


Change = Schedule | End | Retarget


def is_news(sighting: Sighting, known: KnownEntry | None) -> bool:
    """A lower revision never replaces a higher one. The same one counts if it opens at last."""
    if known is None:
        return sighting.revision > 0
    opens_now = known.status is EntryStatus.UNREADABLE and sighting.status is EntryStatus.LIVE
    return sighting.revision > known.revision or (sighting.revision == known.revision and opens_now)


def reconcile(sighting: Sighting, deliveries: Sequence[KnownDelivery], now: int) -> list[Change]:
    if sighting.value is not None:
        return _plan_written(sighting, sighting.value, deliveries[0] if deliveries else None)
    changes: list[Change] = []
    for delivery in deliveries:
        if delivery.is_pending_cancel:
            changes.append(Retarget(delivery.id, None))
        elif delivery.state is not State.SCHEDULED:
            continue
        elif sighting.status is EntryStatus.UNREADABLE:
            changes.append(End(delivery.id, State.FAILED, sighting.reason))
        elif delivery.due_at > now:
            # Past its due time a sibling device may have sent it, which the pipeline finds out.
            changes.append(End(delivery.id, State.CANCELLED, PLAN_DELETED))
    return changes


def _plan_written(sighting: Sighting, plan: Plan, delivery: KnownDelivery | None) -> list[Change]:
    if delivery is not None and not delivery.can_reopen:
        return []
    if delivery and delivery.is_pending_cancel and plan.updated_hlc.instant <= (delivery.finished_at or 0):
        # Written before the cancel and only seen after it: the cancel is the holder's last word.
        return [Retarget(delivery.id, sighting.revision)]
    assert sighting.plaintext is not None
    return [
        Schedule(
            plan.id, Kind.SEND, plan.key, sighting.revision, plan.send_at, plan.strand_id, sighting.plaintext
        )
    ]
