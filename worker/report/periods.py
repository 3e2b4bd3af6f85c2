"""Reading the ends of a report, and cutting what lies between them into calendar periods."""

import re
from datetime import date, datetime, time, timedelta, tzinfo
from enum import StrEnum

from dispatch.errors import BadInput
from dispatch.protocol.timestamps import from_datetime
from dispatch.when.durations import DAY, HOUR, MINUTE, parse_duration, quote, tidy

MOST_PERIODS = 2000

_DAYS_BACK = {"today": 0, "yesterday": 1}


class Unit(StrEnum):
    MINUTE = "minute"
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


# The longest report for which each is the default.
_SUITS = {Unit.MINUTE: 2 * HOUR, Unit.HOUR: 3 * DAY, Unit.DAY: 92 * DAY, Unit.WEEK: 731 * DAY}
_LABELS = {Unit.MINUTE: "%Y-%m-%d %H:%M %Z", Unit.HOUR: "%Y-%m-%d %H:%M %Z", Unit.MONTH: "%Y-%m"}


def parse_past(text: str, now: int, zone: tzinfo, option: str) -> int:
    """A local time that happened twice is its first occurrence. A time still to come is `now`."""
    words = tidy(text)
    try:
        if words == "now":
            instant = now
        elif words in _DAYS_BACK:
            instant = _midnight(local(now, zone).date() - timedelta(_DAYS_BACK[words]), zone)
        elif re.match(r"[0-9]{4}-", words):
            moment = datetime.fromisoformat(words.upper())
            instant = from_datetime(moment.replace(tzinfo=moment.tzinfo or zone))
        else:
            instant = now - parse_duration(words.removesuffix(" ago"))
    except (BadInput, OverflowError, ValueError):
        raise BadInput(
            f"{option} {quote(text)} is not a time",
            "write one like '24h', '7d ago', 'yesterday', YYYY-MM-DD, 'YYYY-MM-DD HH:MM' or RFC 3339",
        ) from None
    if instant < -DAY:
        raise BadInput(f"{option} {quote(text)} is before 1970", "choose a later time")
    return min(instant, now)


def suitable_unit(span: int) -> Unit:
    return next((unit for unit, longest in _SUITS.items() if span <= longest), Unit.MONTH)


def cut(since: int, until: int, unit: Unit, zone: tzinfo) -> list[int]:
    """The edges of the periods. The first and the last period may be partial."""
    edges = [since]
    while edges[-1] < until:
        if len(edges) > MOST_PERIODS:
            raise BadInput(
                f"That is more than {MOST_PERIODS} {unit}s", "choose a longer --by, or a later --since"
            )
        edges.append(min(until, _next_edge(edges[-1], unit, zone)))
    return edges


def label(start: int, unit: Unit, zone: tzinfo) -> str:
    return local(start, zone).strftime(_LABELS.get(unit, "%Y-%m-%d"))


def local(instant: int, zone: tzinfo) -> datetime:
    return datetime.fromtimestamp(instant // 1000, zone)


def floor_to(instant: int, size: int, zone: tzinfo) -> int:
    """Down to a whole multiple of `size` on the local clock."""
    offset = local(instant, zone).utcoffset() or timedelta()
    return instant - (instant + offset // timedelta(milliseconds=1)) % size


def _next_edge(instant: int, unit: Unit, zone: tzinfo) -> int:
    if size := {Unit.MINUTE: MINUTE, Unit.HOUR: HOUR}.get(unit):
        # In elapsed time, so that an hour that the clocks repeat is two periods.
        return floor_to(instant, size, zone) + size
    day = local(instant, zone).date()
    while True:
        day += timedelta(1)
        begins_one = {Unit.WEEK: day.weekday() == 0, Unit.MONTH: day.day == 1}.get(unit, True)
        if begins_one and (edge := _midnight(day, zone)) > instant:
            return edge


def _midnight(day: date, zone: tzinfo) -> int:
    return from_datetime(datetime.combine(day, time(), zone))
