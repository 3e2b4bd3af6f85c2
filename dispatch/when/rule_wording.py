"""Saying a rule back in words that `read_rule` reads as the same rule."""

from collections.abc import Iterable
from datetime import datetime, time

from dispatch.when.rrule import Rule
from dispatch.when.vocabulary import MONTHS, ORDINALS, WEEKDAYS, ordinal

_UNITS = {
    "MINUTELY": "minute",
    "HOURLY": "hour",
    "DAILY": "day",
    "WEEKLY": "week",
    "MONTHLY": "month",
    "YEARLY": "year",
}
_WORKING_DAYS = {0, 1, 2, 3, 4}
_POSITIONS = {-1: "last", -2: "second to last"} | dict(enumerate(ORDINALS, 1))
_MOST_TIMES_OF_DAY = 12


class _HasNoWords(Exception):
    pass


def describe_rule(rule: Rule, start: datetime | None = None) -> str:
    """`start` supplies the day that the rule leaves open. A rule that words cannot say is given as its RRULE."""
    try:
        if rule.numbers.keys() & {"BYSECOND", "BYYEARDAY", "BYWEEKNO"}:
            raise _HasNoWords
        days = _within_month(rule, start) if rule.frequency in ("MONTHLY", "YEARLY") else _weekly(rule, start)
        return days + _times_of_day(rule, start) + _end(rule)
    except _HasNoWords:
        return rule.text


def _every(rule: Rule) -> str:
    unit = _UNITS[rule.frequency]
    if rule.interval == 1:
        return f"every {unit}"
    is_other = rule.interval == 2 and unit not in ("minute", "hour")
    return f"every other {unit}" if is_other else f"every {rule.interval} {unit}s"


def _weekly(rule: Rule, start: datetime | None) -> str:
    """Also for rules that repeat within a week."""
    is_weekly, days = rule.frequency == "WEEKLY", {day for day, _ in rule.weekdays}
    if is_weekly and start and not days:
        days = {start.weekday()}
    # Words count weeks from Monday, which matters only if the two starts group the days differently.
    splits_the_week = is_weekly and rule.interval > 1 and len({day < rule.week_start for day in days}) > 1
    if splits_the_week or "BYMONTHDAY" in rule.numbers:
        raise _HasNoWords
    names = _and(WEEKDAYS[day].title() for day in sorted(days))
    if not days:
        said = _every(rule)
    elif is_weekly and rule.interval == 1:
        said = f"every {'weekday' if days == _WORKING_DAYS else names}"
    elif is_weekly and rule.interval == 2 and len(days) == 1:
        said = f"every other {names}"
    else:
        said = f"{_every(rule)} on {'weekdays' if days == _WORKING_DAYS else names}"
    return said + _months(rule.numbers.get("BYMONTH", ()), "in")


def _within_month(rule: Rule, start: datetime | None) -> str:
    is_yearly, months = rule.frequency == "YEARLY", rule.numbers.get("BYMONTH", ())
    days = rule.numbers.get("BYMONTHDAY", ())
    if is_yearly and not months and (days or rule.weekdays):
        raise _HasNoWords
    if rule.weekdays:
        if days:
            raise _HasNoWords
        return f"{_every(rule)} on the {_numbered_days(rule)}{_months(months, 'of')}"
    if "BYSETPOS" in rule.numbers or any(day < -2 for day in days):
        raise _HasNoWords
    if start and not days:
        days, months = (start.day,), months or ((start.month,) if is_yearly else ())
    short_months = ", or else the month's last day" if rule.clamps else ", if there is such a day"
    if not days:
        return _every(rule) + _months(months, "in") + ("" if rule.clamps else short_months)
    names = _and(
        ordinal(day) if day > 0 else _POSITIONS[day] for day in sorted(set(days), key=lambda n: n % 99)
    )
    said = f"{_every(rule)} on the {names}{' day' * (min(days) < 0)}{_months(months, 'of')}"
    shortest = 28 if not months or 2 in months else 30 if {4, 6, 9, 11} & {*months} else 31
    return said + (short_months if max(days) > shortest else "")


def _numbered_days(rule: Rule) -> str:
    positions = rule.numbers.get("BYSETPOS", ())
    if not positions and all(position in _POSITIONS for _, position in rule.weekdays):
        return _and(f"{_POSITIONS[nth or 0]} {WEEKDAYS[day].title()}" for day, nth in rule.weekdays)
    is_working_days = set(rule.weekdays) == {(day, None) for day in _WORKING_DAYS}
    if not (is_working_days and positions and set(positions) <= _POSITIONS.keys()):
        raise _HasNoWords
    return f"{_and(_POSITIONS[nth] for nth in positions)} weekday"


def _months(months: Iterable[int], word: str) -> str:
    names = _and(MONTHS[month - 1].title() for month in sorted(months))
    return f" {word} {names}" if names else ""


def _times_of_day(rule: Rule, start: datetime | None) -> str:
    hours, minutes = rule.numbers.get("BYHOUR", ()), rule.numbers.get("BYMINUTE", ())
    if not (hours or minutes):
        return ""
    if start and not (minutes or start.second):
        minutes = (start.minute,)
    times = sorted({(hour, minute) for hour in hours for minute in minutes})
    if rule.frequency in ("MINUTELY", "HOURLY") or not 0 < len(times) <= _MOST_TIMES_OF_DAY:
        raise _HasNoWords
    return f" at {_and(f'{hour:02}:{minute:02}' for hour, minute in times)}"


def _end(rule: Rule) -> str:
    count = f", {rule.count} time{'s' * (rule.count != 1)}" if rule.count else ""
    if rule.until is None:
        return count
    if rule.until.tzinfo or rule.until.time() != time(23, 59, 59):
        raise _HasNoWords
    return f"{count}, until {rule.until.date()}"


def _and(names: Iterable[str]) -> str:
    *others, last = list(dict.fromkeys(names)) or [""]
    return f"{', '.join(others)} and {last}" if others else last
