"""Rows that repeat: a calendar's recurring events, and rows with a `repeat` cell."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, tzinfo
from itertools import chain, islice, takewhile

from dispatch.commands.imports.timing import Timing
from dispatch.errors import BadInput
from dispatch.model.records import Record, Recurrence
from dispatch.protocol.timestamps import from_datetime
from dispatch.when.cells import TimeCells
from dispatch.when.durations import quote
from dispatch.when.reading import local
from dispatch.when.rrule import parse_rule
from dispatch.when.timetable import Timetable
from dispatch.when.timetable_words import read_timetable
from dispatch.when.zones import named_zone

# An event with more times than this becomes a series. It counts the past too, so that every run decides alike.
MOST_SINGLE_MESSAGES = 100
MOST_LEFT_OUT = 1000

_DOES_NOT_REPEAT = ("no", "none", "never", "once", "false", "0", "-", "does not repeat")


@dataclass(frozen=True, slots=True)
class Repeats:
    """Either a series, which begins with the only one of `times`, or a few messages."""

    # Those that are still to come.
    times: Sequence[int]
    timetable: Timetable | None = None
    # The series' later times that are left out.
    skipped: Sequence[int] = ()


def repeats(record: Record) -> bool:
    return record.recurrence is not None or record.cells.get("repeat", "no").lower() not in _DOES_NOT_REPEAT


def of_cells(record: Record, timing: Timing, cells: TimeCells, doubt: Callable[[str], None]) -> Repeats:
    until, count = record.cells.get("until"), record.cells.get("count")
    if count is not None and not (count.isascii() and count.isdigit() and len(count) < 10):
        raise BadInput(f"Its count {quote(count)} is not a whole number", "correct it")
    timetable, first = read_timetable(
        record.cells["repeat"],
        timing.words,
        until and cells.words(until),
        None if count is None else int(count),
        cells.now,
        cells.zone,
        doubt,
        keep_zone="tz" in record.cells,
    )
    return Repeats([first], timetable)


def of_event(event: Recurrence, zone: tzinfo, now: int) -> Repeats:
    if len(event.left_out) > MOST_LEFT_OUT:
        raise BadInput(f"It has more than the limit of {MOST_LEFT_OUT:,} exceptions", "split the event")
    rule, start = parse_rule(event.rule), from_datetime(event.start.replace(tzinfo=zone))
    until = from_datetime(rule.until.replace(tzinfo=rule.until.tzinfo or zone)) if rule.until else None
    timetable = Timetable(rule, named_zone(zone), event.start, ends_at=until, until=until)
    if until is not None and until < now:
        return Repeats([])

    def every_time() -> Iterator[int]:
        """An event's start is its first time, whether or not its rule gives it."""
        return islice(chain([start], timetable.times_after(start)), rule.count)

    days = {day for day in event.left_out if not isinstance(day, datetime)}
    walls = {from_datetime(at.replace(tzinfo=zone)) for at in event.left_out if isinstance(at, datetime)}

    def is_to_come(at: int) -> bool:
        return at >= now and at not in walls and local(at, zone).date() not in days

    if len(first_times := list(islice(every_time(), MOST_SINGLE_MESSAGES + 1))) <= MOST_SINGLE_MESSAGES:
        return Repeats(list(filter(is_to_come, first_times)))
    if rule.count:
        timetable = replace(timetable, ends_at=deque(every_time(), maxlen=1)[0])
    first = next(filter(is_to_come, chain([start], timetable.times_after(max(start, now - 1)))), None)
    if first is None:
        return Repeats([])
    skipped = {at for at in walls if at > first and timetable.next_after(at - 1) == at}
    for day in days:
        skipped.update(at for at in islice(_times_on(day, timetable), MOST_LEFT_OUT + 1) if at > first)
        if len(skipped) > MOST_LEFT_OUT:
            raise BadInput(f"It leaves out more than the limit of {MOST_LEFT_OUT:,} times", "split the event")
    return Repeats([first], timetable, sorted(skipped))


def _times_on(day: date, timetable: Timetable) -> Iterator[int]:
    times = timetable.times_after(from_datetime(datetime.combine(day, time(), timetable.zone)) - 1)
    return takewhile(lambda at: local(at, timetable.zone).date() == day, times)
