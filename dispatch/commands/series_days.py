"""Finding the occurrences and the days that a skip or an unskip names. Days are those of the series' zone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from dispatch.errors import BadInput, Conflict, argument, command
from dispatch.model.series import Occurrence, Series, SeriesState
from dispatch.when.durations import quote
from dispatch.when.forms import Warn
from dispatch.when.times import describe, parse_span

_MOST_NAMED = 366


@dataclass(frozen=True, slots=True)
class NamedDays:
    """As they were typed: single days or times, and the ends of a span of days."""

    at: Sequence[str] = ()
    since: str | None = None
    through: str | None = None

    def __bool__(self) -> bool:
        return bool(self.at) or self.since is not None or self.through is not None


def span_of(series: Series, days: NamedDays, now: int, warn: Warn) -> tuple[int, int] | None:
    """The first and last instants of the span, if there is one. Without a beginning, it begins today."""
    if len(days.at) > _MOST_NAMED:
        remedy = f"name a span with {argument('from')} and {argument('through')}"
        raise BadInput(f"{argument('at')} is given more than {_MOST_NAMED} times", remedy)
    if days.through is None:
        if days.since is not None:
            remedy = f"add {argument('through')}, or use {command('series pause')}"
            raise BadInput("The span of days has no end", remedy)
        return None
    zone = series.timetable.zone
    first = _whole_days(series, "today" if days.since is None else days.since, now, warn)[0]
    if (last := _whole_days(series, days.through, now, warn)[1]) < first:
        begins, ends = (" ".join(describe(instant, now, zone).split()[:2]) for instant in (first, last))
        raise BadInput(
            f"The span would end on {ends}, before it begins on {begins}", "write both as YYYY-MM-DD"
        )
    return first, last


def occurrences_to_skip(series: Series, days: NamedDays, now: int, warn: Warn) -> list[Occurrence]:
    """Those that are named one by one, soonest first; or the next, if nothing is named."""
    following = series.next_firing(now)
    if not days and series.state is SeriesState.PAUSED and following is None:
        raise Conflict(f"{series.id} is paused, so it has no next time", f"name a day with {argument('at')}")
    if following is None and (series.has_ended or not days):
        raise Conflict(f"{series.id} has nothing left to skip")
    if not days and following:
        return [following]
    found = set()
    for when in days.at:
        if len(times := _times_at(series, parse_span(when, now, series.timetable.zone, warn), now)) > 1:
            raise BadInput(
                f"{series.id} has several occurrences at {quote(when)}",
                f"name one by its time, or skip them all with {argument('from')} and {argument('through')}",
            )
        if not times:
            raise _no_occurrence(series, when)
        found |= times
    return [series.occurrence(at) for at in sorted(found)]


def spans_to_unskip(series: Series, days: NamedDays, now: int, warn: Warn) -> list[tuple[int, int]]:
    if not days:
        raise BadInput(
            "It is not said what to bring back",
            f"name a day with {argument('at')}, or several with {argument('from')} and {argument('through')}",
        )
    spans = [span] if (span := span_of(series, days, now, warn)) else []
    for when in days.at:
        spans.append(span := parse_span(when, now, series.timetable.zone, warn))
        if not (series.has_ended or _times_at(series, span, now)):
            raise _no_occurrence(series, when)
    return spans


def _times_at(series: Series, span: tuple[int, int], now: int) -> set[int]:
    """The places in the timetable of what is due then, skipped or not. It stops looking once it has several."""
    first, last = max(span[0], now), span[1]
    found = {known.at for known in series.occurrences if first <= known.due_at <= last}
    if not series.has_ended:
        elsewhere = {known.at for known in series.occurrences}
        times = takewhile(lambda at: at <= last, series.timetable.without_days_off.times_after(first - 1))
        found.update(islice((at for at in times if at not in elsewhere), 2))
    return found


def _whole_days(series: Series, text: str, now: int, warn: Warn) -> tuple[int, int]:
    first, last = parse_span(text, now, series.timetable.zone, warn)
    if first == last:
        raise BadInput(
            f"{quote(text)} is a time, and a span is of whole days",
            "write one like 'friday', 'Jan 18' or YYYY-MM-DD",
        )
    return first, last


def _no_occurrence(series: Series, when: str) -> BadInput:
    return BadInput(
        f"{series.id} has no occurrence at {quote(when)}", f"{command('series show')} lists its times"
    )
