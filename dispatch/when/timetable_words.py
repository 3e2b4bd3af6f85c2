"""From the words that describe a series to its timetable."""

from dataclasses import replace
from datetime import datetime, time, timedelta, tzinfo

from dispatch.errors import argument
from dispatch.when.days_off import DaysOff, read_holidays
from dispatch.when.durations import DAY, SECOND, quote
from dispatch.when.forms import Warn, ignore
from dispatch.when.moments import Moment, day_in_words, is_delay, plain_words, read_days, read_moment
from dispatch.when.reading import LAST_INSTANT, Reading, local
from dispatch.when.rrule import Rule
from dispatch.when.rule_words import is_in_words, read_rule
from dispatch.when.times import parse_span
from dispatch.when.timetable import Timetable, lay_out
from dispatch.when.zones import named_zone, region_mistaken_for, zone_label


def read_timetable(
    rule: str,
    at: str,
    until: str | None,
    count: int | None,
    now: int,
    zone: tzinfo,
    warn: Warn = ignore,
    *,
    keep_zone: bool = False,
    skip_holidays: str | None = None,
) -> tuple[Timetable, int]:
    """The timetable that a command's options describe, and its first time.

    With `keep_zone`, the person has chosen `zone` for this series, and an offset in `at` does not replace it.
    """
    parsed = read_rule(rule)
    moment = _start(at, parsed, now, zone)
    for doubt in moment.doubts:
        warn(doubt)
    zone = _zone_of_series(at, moment, parsed, zone, keep_zone, warn)
    if not moment.doubts and (region := region_mistaken_for(zone)):
        warn(f"{zone} has no summer time; to follow the clocks of {region}, give {argument('tz')} {region}.")
    start, not_before = moment.wall, moment.instant
    if start is None or start.microsecond or moment.zone:
        not_before = min(not_before + -not_before % SECOND, LAST_INSTANT)
        start = local(not_before, zone).replace(tzinfo=None, fold=0)
        if moment.wall and moment.zone and moment.zone.zone is zone and not moment.wall.microsecond:
            start = moment.wall
    timetable = Timetable(parsed, named_zone(zone), start)
    if is_in_words(rule):
        timetable = from_first_fit(timetable, not_before)
    if skip_holidays is not None:
        timetable = replace(timetable, days_off=DaysOff(read_holidays(skip_holidays)))
    end = None if until is None else parse_span(until, now, zone, warn)[1]
    return lay_out(timetable, not_before, end, count)


def _start(at: str, rule: Rule, now: int, zone: tzinfo) -> Moment:
    """A bare day will do for a rule that has its own time of day."""
    words, reading = plain_words(at), Reading(at, now, zone, zone, repeats=True)
    if {"BYHOUR", "BYMINUTE"} <= rule.numbers.keys() and not is_delay(words) and read_days(words, reading):
        return Moment(max(now, parse_span(at, now, zone)[0]))
    return read_moment(words, reading)


def _zone_of_series(at: str, moment: Moment, rule: Rule, zone: tzinfo, keep_zone: bool, warn: Warn) -> tzinfo:
    """An offset only fixes the first time, unless the rule's days would then not be the days that were meant."""
    if (said := moment.zone) is None:
        return zone
    if not said.is_offset:
        return said.zone
    there, here = local(moment.instant, said.zone), local(moment.instant, zone)
    if there.utcoffset() == here.utcoffset():
        return zone
    ends_a_month = rule.frequency in ("MONTHLY", "YEARLY") and max(there.day, here.day) >= 28
    days_differ = there.date() != here.date() and (rule.names_days or ends_a_month)
    # Programs write any instant in UTC, wherever its holder lives.
    if days_differ and there.utcoffset() and not keep_zone:
        return said.zone
    seasons = {local(min(moment.instant + days * DAY, LAST_INSTANT), zone).utcoffset() for days in (120, 240)}
    drifts = bool(there.utcoffset()) and not keep_zone and seasons != {here.utcoffset()}
    if days_differ or drifts or "BYHOUR" in rule.numbers:
        warn(
            f"The series follows the clocks of {zone_label(zone)}, where {quote(at)} is {day_in_words(here)} "
            f"{here:%H:%M}; to follow that offset instead, give {argument('tz')} {said.zone}."
        )
    return zone


def from_first_fit(timetable: Timetable, not_before: int) -> Timetable:
    """`every other tuesday` begins with the coming Tuesday, though an RRULE counts from the start's own week."""
    rule = timetable.rule
    if rule.interval == 1 or rule.frequency not in ("WEEKLY", "MONTHLY", "YEARLY"):
        return timetable
    if not (rule.weekdays or rule.numbers.keys() & {"BYMONTHDAY", "BYMONTH"}):
        return timetable
    first = replace(timetable, rule=replace(rule, interval=1)).next_after(not_before - 1)
    if first is None or (day := local(first, timetable.zone).date()) - timetable.start.date() < timedelta(1):
        return timetable
    clock = time() if "BYHOUR" in rule.numbers else timetable.start.time()
    return replace(timetable, start=datetime.combine(day, clock))
