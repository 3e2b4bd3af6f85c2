"""A series is a timetable and a template. Each of its times becomes an occurrence: an ordinary plan or reminder."""

import hashlib
import heapq
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice, takewhile
from uuid import UUID

from dispatch.model.deliveries import Kind, State
from dispatch.model.fixed_ids import uuid7_of
from dispatch.model.mirror import SNOOZED, firing_id
from dispatch.model.notices import Notice
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.hlc import Hlc
from dispatch.protocol.plans import PLAN_PREFIX, Plan
from dispatch.protocol.reminders import REMINDER_PREFIX, Reminder
from dispatch.when.reading import LAST_INSTANT
from dispatch.when.timetable import Timetable

SERIES_PREFIX = "series:"


class SeriesState(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    FINISHED = "finished"
    STOPPED = "stopped"


@dataclass(frozen=True, slots=True)
class Progress:
    """How far an occurrence's delivery has come."""

    pk: int
    id: str
    state: State
    reason: str | None
    due_at: int
    finished_at: int | None
    # It moves with the due time, and when the delivery is retried by hand.
    limits_from: int


@dataclass(frozen=True, slots=True)
class Occurrence:
    # Its place in the timetable, which only an edit of the whole series changes.
    at: int
    entry_key: str
    # None until its entry has been seen at the Station, or it has been called off.
    delivery: Progress | None = None
    # The latest revision of its entry that has been seen.
    revision: int = 0

    @property
    def due_at(self) -> int:
        return self.delivery.due_at if self.delivery and self.state is not State.CANCELLED else self.at

    @property
    def state(self) -> State | None:
        if self.delivery:
            return self.delivery.state
        # An entry that was deleted before it was first seen never got a delivery.
        return State.CANCELLED if self.revision else None

    @property
    def is_untouched(self) -> bool:
        """Whether it still waits, exactly as the series wrote it or is about to."""
        if self.delivery is None:
            return self.state is None
        return self.state is State.SCHEDULED and self.revision == 1 and self.delivery.limits_from == self.at

    @property
    def is_over(self) -> bool:
        return self.state is not None and self.state.is_final

    @property
    def is_snoozed(self) -> bool:
        return self.delivery is not None and self.delivery.reason == SNOOZED and not self.is_over

    @property
    def first_delivery_id(self) -> str:
        if self.entry_key.startswith(PLAN_PREFIX):
            return self.entry_key.removeprefix(PLAN_PREFIX)
        return firing_id(self.entry_key, self.at)


@dataclass(frozen=True, slots=True, kw_only=True)
class Series:
    id: str
    holder_id: int
    holder: str
    kind: Kind
    timetable: Timetable
    # Every time up to this one has been written, skipped or missed.
    reached: int
    max_late: int | None = None
    state: SeriesState = SeriesState.ACTIVE
    # What writing its next occurrence last ran into.
    reason: str | None = None
    # A send's `payload` and `realm_id`, or a reminder's `target_ref` and `note`. Listings leave it sealed.
    template: JsonObject | None = field(default=None, repr=False)
    # The latest to have had its turn, the rest of today's, all later ones, and any that waits or could be retried.
    occurrences: tuple[Occurrence, ...] = ()
    # Cancelled to make way for a change, and perhaps still at the Station. Until they are gone, nothing is written.
    withdrawn: tuple[Occurrence, ...] = ()
    # Raised by each change to the whole series, which voids whatever was decided about it before.
    edition: int = 0

    def occurrence(self, at: int) -> Occurrence:
        """Its key follows from the series, its edition and the time, yet does not tell the Station the time."""
        if known := next((known for known in self.occurrences if known.at == at), None):
            return known
        began = UUID(self.id.removeprefix(SERIES_PREFIX)).bytes[:6]
        name = f"{self.id} {at} {self.edition}" if self.edition else f"{self.id} {at}"
        prefix = f"{PLAN_PREFIX}ak:scheduled_send:" if self.kind is Kind.SEND else REMINDER_PREFIX
        return Occurrence(at, prefix + uuid7_of(began + hashlib.sha256(name.encode()).digest()))

    def value(self, occurrence: Occurrence, hlc: Hlc) -> Plan | Reminder:
        """What is written to the Station for it. The template has to be open."""
        assert self.template is not None
        if self.kind is Kind.SEND:
            return Plan(occurrence.first_delivery_id, occurrence.at, self.template["payload"], hlc)
        return Reminder(self.template["target_ref"], occurrence.at, self.template["note"], hlc)

    def next_turn(self, now: int, default_max_late: int) -> int | None:
        """The latest time that was missed, if it can still go and nothing went in its place; else the next."""
        max_late = default_max_late if self.max_late is None else self.max_late
        went_at = (
            known.delivery.finished_at or 0
            for known in self.occurrences
            if known.delivery and known.state in (State.SENT, State.UNKNOWN)
        )
        since = max(self.reached, now - max_late, *went_at)
        if missed := deque(takewhile(lambda at: at <= now, self.timetable.times_after(since)), maxlen=1):
            return missed[0]
        gone = {
            known.at for known in self.occurrences if known.is_over and known.state is not State.CANCELLED
        }
        return next((at for at in self.timetable.times_after(max(self.reached, now)) if at not in gone), None)

    def forgettable_before(self, reached: int, now: int) -> int:
        """Later occurrences are remembered, since an edit has to know which of today's times have had their turn."""
        past = [known.at for known in self.occurrences if known.at < reached and known.at <= now]
        return min(reached, self.timetable.period_start(now), max(past, default=reached))

    def upcoming(self, now: int, limit: int) -> list[Occurrence]:
        """What is still to fire, soonest first, together with what was called off."""
        found = [
            known
            for known in self.occurrences
            if (known.delivery and not known.is_over)
            or (known.state is State.CANCELLED and known.at > now and self.is_active)
        ]
        if self.is_active:
            listed = {known.at for known in self.occurrences if known.state}
            times = (at for at in self.timetable.times_after(max(self.reached, now)) if at not in listed)
            found += map(self.occurrence, islice(times, limit))
        return sorted(found, key=_due_at)[:limit]

    def between(self, since: int, until: int, now: int) -> Iterator[Occurrence]:
        """What is still to fire in that span, ends included, soonest first. Those that are written have a delivery."""
        known = {each.at: each for each in self.occurrences if each.state}
        written = [each for each in known.values() if not each.is_over and since <= each.due_at <= until]
        times = self.timetable.times_after(max(self.reached, now, since - 1)) if self.is_active else ()
        unwritten = (
            self.occurrence(at) for at in takewhile(lambda at: at <= until, times) if at not in known
        )
        return heapq.merge(sorted(written, key=_due_at), unwritten, key=_due_at)

    def next_firing(self, now: int) -> Occurrence | None:
        return next(iter(self.coming(now, 1)), None)

    def coming(self, now: int, limit: int) -> list[Occurrence]:
        return list(islice(self.between(0, LAST_INSTANT, now), limit))

    @property
    def is_active(self) -> bool:
        return self.state is SeriesState.ACTIVE

    @property
    def has_ended(self) -> bool:
        return self.state in (SeriesState.FINISHED, SeriesState.STOPPED)

    @property
    def text(self) -> str | None:
        """A message's text or a reminder's note."""
        template = self.template or {}
        text: str | None = (
            template["payload"]["content"]["body"] if "payload" in template else template.get("note")
        )
        return text

    @property
    def strand_id(self) -> str | None:
        strand_id: str | None = (self.template or {}).get("payload", {}).get("strand_id")
        return strand_id

    @property
    def target_ref(self) -> str | None:
        return (self.template or {}).get("target_ref")


def _due_at(occurrence: Occurrence) -> int:
    return occurrence.due_at


@dataclass(frozen=True, slots=True)
class Advance:
    """What one look at a series came to."""

    reached: int
    # When to look again. None ends the series.
    wake_at: int | None
    reason: str | None = None
    notice: Notice | None = None
