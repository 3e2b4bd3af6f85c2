"""What the commands do with series, apart from parsing arguments and printing."""

from collections.abc import Awaitable, Callable
from datetime import tzinfo
from itertools import islice, takewhile
from typing import TypeVar

from dispatch.commands.schedule import NewMessage
from dispatch.commands.series import SeriesManager
from dispatch.errors import BadInput, Conflict
from dispatch.model.holders import Holder
from dispatch.model.series import Occurrence, Series
from dispatch.protocol.canonical import JsonObject
from dispatch.when.durations import quote
from dispatch.when.rrule import parse_rule
from dispatch.when.times import named_zone, parse_span, parse_start
from dispatch.when.timetable import Timetable, lay_out
from worker.client import Client, may_end_an_id
from worker.documents import timestamp

T = TypeVar("T")


def read_timetable(
    rule: str, at: str, until: str | None, count: int | None, now: int, zone: tzinfo
) -> tuple[Timetable, int]:
    """The timetable that a command's options describe, and its first time."""
    start, not_before = parse_start(at, now, zone)
    end = None if until is None else parse_span(until, now, zone)[1]
    return lay_out(Timetable(parse_rule(rule), named_zone(zone), start), not_before, end, count)


class SeriesClient:
    def __init__(self, client: Client) -> None:
        self._client = client

    def send(self, holder: Holder, first: NewMessage, timetable: Timetable) -> Series:
        return self._start(holder, "send --repeat", lambda manager: manager.repeat_message(first, timetable))

    def remind(
        self, holder: Holder, target_ref: str, first_at: int, note: str | None, timetable: Timetable
    ) -> Series:
        return self._start(
            holder,
            "remind --repeat",
            lambda manager: manager.repeat_reminder(target_ref, first_at, note, timetable),
        )

    def find(self, ending: str, holder_name: str | None) -> Series:
        is_id = may_end_an_id(ending)
        found = (
            self._client.store.find_series(self._client.holder_filter(holder_name), ending) if is_id else []
        )
        if not found:
            raise BadInput(f"No series' id ends in {quote(ending)}; 'sendlater series list' shows the ids.")
        if len(found) > 1:
            raise BadInput(f"Several series' ids end in {quote(ending)}; give more of the id.")
        return found[0]

    def skip(self, series: Series, when: str | None, now: int) -> Occurrence:
        """The next occurrence, or the one that `when` names in the series' zone."""
        occurrence = series.next_firing(now) if when is None else _named(series, when, now)
        if occurrence is None:
            raise Conflict(f"{series.id} has nothing left to skip.")
        holder = self._client.holder_by_id(series.holder_id)
        self._audited(holder, "series skip", series.id, lambda manager: manager.skip(series, occurrence))
        return occurrence

    def stop(self, series: Series) -> None:
        holder = self._client.holder_by_id(series.holder_id)
        if too_late := self._audited(holder, "series stop", series.id, lambda manager: manager.stop(series)):
            raise Conflict(
                f"{series.id} is stopped, but it was too late to cancel {' and '.join(too_late)}; "
                "'sendlater show' has the details."
            )

    def _start(
        self, holder: Holder, command: str, action: Callable[[SeriesManager], Awaitable[str]]
    ) -> Series:
        return self.find(self._audited(holder, command, None, action), holder.name)

    def _audited(
        self,
        holder: Holder,
        command: str,
        series_id: str | None,
        action: Callable[[SeriesManager], Awaitable[T]],
    ) -> T:
        client = self._client
        return client.audited(
            holder, command, series_id, lambda services: action(SeriesManager(services, holder, client.warn))
        )


def _named(series: Series, when: str, now: int) -> Occurrence | None:
    if not series.is_active and series.next_firing(now) is None:
        return None
    first, last = parse_span(when, now, series.timetable.zone)
    first = max(first, now)
    found = {known.at for known in series.occurrences if first <= known.due_at <= last}
    if series.is_active:
        times = series.timetable.times_after(max(first - 1, series.reached))
        found.update(islice(takewhile(lambda at: at <= last, times), 2))
    if len(found) != 1:
        cause = "several occurrences" if found else "no occurrence"
        raise BadInput(f"{series.id} has {cause} at {quote(when)}; 'sendlater series show' lists its times.")
    return series.occurrence(found.pop())


def series_document(series: Series, now: int) -> JsonObject:
    timetable, firing = series.timetable, series.next_firing(now)
    return {
        "id": series.id,
        "kind": series.kind,
        "holder": series.holder,
        "state": series.state,
        "reason": series.reason,
        "repeat": timetable.rule.text,
        "tz": timetable.zone.key,
        "until": timestamp(timetable.ends_at),
        "next": firing and occurrence_document(firing),
    }


def occurrence_document(occurrence: Occurrence) -> JsonObject:
    return {
        "id": occurrence.delivery and occurrence.delivery.id,
        "due_at": timestamp(occurrence.due_at),
        "state": occurrence.state,
    }
