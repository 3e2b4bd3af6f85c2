"""Reading the times and days that people type, and saying back what was understood.

`phrases.py` takes the words apart by the tables of forms in `dates.py`, `clocks.py` and `zones.py`, and
`moments.py` says what they mean.
"""

from datetime import UTC, date, datetime, time, timedelta, tzinfo

from dispatch.errors import BadInput
from dispatch.protocol.timestamps import to_datetime
from dispatch.when.clocks import SMALL_HOURS
from dispatch.when.dates import Days
from dispatch.when.durations import format_duration, parse_duration, quote
from dispatch.when.forms import Warn, ignore
from dispatch.when.moments import day_in_words, is_delay, plain_words, read_days, read_moment, refusing
from dispatch.when.phrases import take_apart
from dispatch.when.reading import LAST_INSTANT, Reading, local
from dispatch.when.zones import either, find_zone, named_zone

__all__ = [
    "describe",
    "find_zone",
    "named_zone",
    "parse_clock",
    "parse_day",
    "parse_duration",
    "parse_span",
    "parse_when",
]


def parse_when(text: str, now: int, zone: tzinfo, warn: Warn = ignore) -> int:
    """The instant that `text` names, which is never before `now`."""
    return _instant(Reading(text, now, zone, zone), warn)


def parse_day(text: str, now: int, zone: tzinfo) -> date:
    """The day that `text` names, which is today or later in `zone`."""
    reading = Reading(text, now, zone, zone)
    if (days := read_days(plain_words(text), reading)) is None:
        raise BadInput(f"{quote(text)} is not a day", "write one like 'friday', 'Jan 18' or YYYY-MM-DD")
    first, last = _only_days(days, reading)
    if first < last:
        raise BadInput(f"{quote(text)} is several days", f"name one from {first} to {last}")
    return first


def parse_clock(text: str, warn: Warn = ignore) -> time | None:
    """None unless `text` names a time of day and nothing more: no day, delay or zone."""
    with refusing(text):
        phrase = take_apart(plain_words(text), UTC, to_datetime(0))
        if phrase is None or phrase.day or phrase.zone or not (phrase.clock or phrase.part):
            return None
        choices = [(to_datetime(0) + clock).time() for clock in phrase.times_of_day()]
    if len(choices) > 1:
        raise BadInput(f"{quote(text)} is ambiguous", f"write {either(f'{at:%H:%M}' for at in choices)}")
    if phrase.is_likely_morning and choices[0].hour in SMALL_HOURS:
        warn(f"{quote(text)} is read as {choices[0]:%H:%M} in the morning; add pm for the afternoon.")
    return choices[0]


def parse_span(
    text: str, now: int, zone: tzinfo, warn: Warn = ignore, *, allow_past: bool = False
) -> tuple[int, int]:
    """The first and last instants of the day, week or month that `text` names; or else twice its time."""
    words, reading = plain_words(text), Reading(text, now, zone, zone, repeats=True, allows_past=allow_past)
    if is_delay(words) or (days := read_days(words, reading)) is None:
        instant = _instant(reading, warn)
        return instant, instant
    first, last = _only_days(days, reading)
    with refusing(text):
        begins, ends = datetime.combine(first, time()), datetime.combine(last, time(23, 59, 59))
        return reading.instants(begins)[0], min(reading.instants(ends)[0], LAST_INSTANT)


def describe(instant: int, now: int, zone: tzinfo) -> str:
    """For example `Mon 2027-03-01 09:00:00 CET (in 2 h 5 min)`, which can be typed in again."""
    shown, gap = local(instant, zone), format_duration(abs(instant - now))
    relative = "now" if instant == now else f"in {gap}" if instant > now else f"{gap} ago"
    return f"{day_in_words(shown)} {shown:%H:%M:%S} {shown.tzname()} ({relative})"


def _instant(reading: Reading, warn: Warn) -> int:
    moment = read_moment(plain_words(reading.text), reading)
    for doubt in moment.doubts:
        warn(doubt)
    return moment.instant


def _only_days(days: Days, reading: Reading) -> tuple[date, date]:
    today, first = reading.calendar.today, days.choices[0]
    possible = [day for day in days.choices if reading.allows_past or (days.through or day) >= today]
    if len(days.choices) > 1 and possible:
        raise BadInput(f"{quote(reading.text)} is ambiguous", f"write {either(map(str, possible))}")
    if not possible:
        is_recent = today - first < timedelta(365) and (first.month, first.day) != (2, 29)
        later = [str(first.replace(year=first.year + 1))] if is_recent and first.year < date.max.year else []
        raise BadInput(f"{quote(reading.text)} is in the past", f"write {either(['today', *later])}")
    return first, days.through or first
