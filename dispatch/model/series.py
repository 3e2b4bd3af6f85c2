"""A series is a timetable and a template. Each of its times becomes an occurrence: an ordinary plan or reminder."""

import hashlib
import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice, takewhile
from uuid import UUID

from dispatch.model.deliveries import Kind, State
from dispatch.model.mirror import SNOOZED, firing_id
from dispatch.model.notices import Notice
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.plans import PLAN_PREFIX
from dispatch.protocol.reminders import REMINDER_PREFIX
from dispatch.when.timetable import Timetable

SERIES_PREFIX = "series:"


class SeriesState(StrEnum):
    ACTIVE = "active"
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


@dataclass(frozen=True, slots=True)
class Occurrence:
    # Its place in the timetable, which an edit or a snooze does not change.
    at: int
    entry_key: str
    # None until its entry has been seen at the Station, or it has been called off.
    delivery: Progress | None = None

    @property
    def due_at(self) -> int:
        return self.delivery.due_at if self.delivery else self.at

    @property
    def state(self) -> State | None:
        return self.delivery.state if self.delivery else None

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
    # The latest two, any that are not over or could be retried, and those being written or skipped in advance.
    occurrences: tuple[Occurrence, ...] = ()

    def occurrence(self, at: int) -> Occurrence:
        """Its key follows from the series and the time, yet does not tell the Station the time."""
        if known := next((known for known in self.occurrences if known.at == at), None):
            return known
        began = UUID(self.id.removeprefix(SERIES_PREFIX)).bytes[:6]
        bits = bytearray(began + hashlib.sha256(f"{self.id} {at}".encode()).digest()[:10])
        bits[6], bits[8] = 0x70 | bits[6] & 0x0F, 0x80 | bits[8] & 0x3F
        prefix = f"{PLAN_PREFIX}ak:scheduled_send:" if self.kind is Kind.SEND else REMINDER_PREFIX
        return Occurrence(at, f"{prefix}{UUID(bytes=bytes(bits))}")

    def upcoming(self, now: int, limit: int) -> list[Occurrence]:
        """What is still to fire, soonest first, together with what was called off."""
        found = [
            known
            for known in self.occurrences
            if known.delivery
            and (known.at > now or not known.is_over)
            and (self.is_active or not known.is_over)
        ]
        if self.is_active:
            listed = {known.at for known in found}
            times = (at for at in self.timetable.times_after(max(self.reached, now)) if at not in listed)
            found += map(self.occurrence, islice(times, limit))
        return sorted(found, key=_due_at)[:limit]

    def between(self, since: int, until: int, now: int) -> Iterator[Occurrence]:
        """What is still to fire in that span, ends included, soonest first. Those that are written have a delivery."""
        known = {each.at: each for each in self.occurrences if each.delivery}
        written = [each for each in known.values() if not each.is_over and since <= each.due_at <= until]
        times = self.timetable.times_after(max(self.reached, now, since - 1)) if self.is_active else ()
        unwritten = (
            self.occurrence(at) for at in takewhile(lambda at: at <= until, times) if at not in known
        )
        return heapq.merge(sorted(written, key=_due_at), unwritten, key=_due_at)

    def next_firing(self, now: int) -> Occurrence | None:
        ahead = self.upcoming(now, len(self.occurrences) + 1)
        return next((occurrence for occurrence in ahead if not occurrence.is_over), None)

    @property
    def is_active(self) -> bool:
        return self.state is SeriesState.ACTIVE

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
