"""From the words that change a series' times to its new timetable. What they leave open stays as it was."""

import re
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta

from dispatch.errors import BadInput, argument
from dispatch.when.days_off import read_holidays
from dispatch.when.durations import quote, tidy
from dispatch.when.forms import Warn
from dispatch.when.reading import local
from dispatch.when.rrule import Rule, parse_rule
from dispatch.when.rule_words import is_in_words, read_rule
from dispatch.when.times import parse_clock, parse_span
from dispatch.when.timetable import Timetable, check_days_off, lay_out, read_ends
from dispatch.when.timetable_words import from_first_fit, read_timetable
from dispatch.when.zones import find_zone, named_zone

_ENDS = ("COUNT", "UNTIL")
_TIME_OF_DAY = ("BYHOUR", "BYMINUTE", "BYSECOND")


@dataclass(frozen=True, slots=True, kw_only=True)
class TimetableEdit:
    """As it was typed."""

    at: str | None = None
    repeat: str | None = None
    tz: str | None = None
    # Or `never`.
    until: str | None = None
    # How many more times.
    count: int | None = None
    # Or `none`.
    skip_holidays: str | None = None


@dataclass(frozen=True, slots=True)
class End:
    """An end that replaces a series' own. With neither member it has none."""

    until: int | None
    count: int | None


def edit_timetable(old: Timetable, edit: TimetableEdit, now: int, warn: Warn) -> tuple[Timetable, End | None]:
    """The timetable still has its old end and leftover, since the new ones depend on what the series has sent."""
    zone = old.zone if edit.tz is None else named_zone(find_zone(edit.tz))
    typed = None if edit.repeat is None else read_rule(edit.repeat)
    has_new_rule = typed is not None and typed.text != old.rule.text
    new = replace(old, zone=zone, rule=typed or old.rule)
    if edit.at is not None:
        new = _at(old, new, edit.at, edit.repeat, now, warn)
    elif has_new_rule:
        new = _starting(old, new, _clock_of(old), edit.repeat, now)
    if edit.skip_holidays is not None:
        new = replace(new, days_off=old.days_off.observing(read_holidays(edit.skip_holidays)))

    end = _end(new, edit, typed, now, warn)
    if typed is None and (end or not new.has_pattern_of(old)):
        new = replace(new, rule=_without(new.rule, _ENDS))
    if has_new_rule:
        lay_out(replace(new.pattern, rule=_without(new.rule, _ENDS)), now)
    check_days_off(new, now)
    return new, end


def _end(new: Timetable, edit: TimetableEdit, typed: Rule | None, now: int, warn: Warn) -> End | None:
    is_endless = edit.until is not None and tidy(edit.until) == "never"
    until = None if edit.until is None or is_endless else parse_span(edit.until, now, new.zone, warn)[1]
    until, count = read_ends(typed or _without(new.rule, _ENDS), new.zone, until, edit.count)
    if until is not None and until < now:
        raise BadInput("The rule's UNTIL is in the past", "give a later end")
    return End(until, count) if is_endless or until or count else None


def _at(old: Timetable, new: Timetable, at: str, repeat: str | None, now: int, warn: Warn) -> Timetable:
    """A time of day alone keeps the days, and a day alone keeps the time of day."""
    if (clock := parse_clock(at, warn)) is None:
        first, last = parse_span(at, now, new.zone)
        if first < last:
            return _on_day(new, datetime.combine(local(first, new.zone).date(), _clock_of(old)), repeat, now)
    if repeat is None and _names_one_time_of_day(new.rule):
        new = replace(new, rule=_without(new.rule, _TIME_OF_DAY))
    if clock is None:
        rule = _without(new.rule, _ENDS).text
        read, _ = read_timetable(rule, at, None, None, now, new.zone, warn, keep_zone=True)
        return _fitted(replace(new, zone=read.zone, start=read.start), repeat, now)
    named = {"BYHOUR": clock.hour, "BYMINUTE": clock.minute}
    if any(number not in new.rule.numbers.get(part, [number]) for part, number in named.items()):
        raise BadInput(
            f"The rule has its own times of day, and {quote(at)} is not one of them",
            f"give the new times with {argument('repeat')} alone",
        )
    return _starting(old, new, clock, repeat, now)


def _starting(old: Timetable, new: Timetable, clock: time, repeat: str | None, now: int) -> Timetable:
    """From the day on which the series began, which gives `weekly` its weekday and `monthly` its day."""
    day, wall_now = old.start.date(), local(now, new.zone).replace(tzinfo=None)
    if "BYHOUR" in old.rule.numbers:
        # Its start may be later in the day than its times, and then that day had none.
        first = old.pattern.next_after(old.begins_at - 1) or old.begins_at
        day = min(local(first, old.zone).date(), day + timedelta(1))
    step = (new.rule.unit_within_a_day or timedelta(1)) * new.rule.interval
    if step < timedelta(1) and old.begins_at <= now:
        # The time only says where in the hour or minute it fires, so the times before it today stay.
        start = datetime.combine(wall_now, clock)
        return replace(new, start=start - step * max(0, (start - wall_now) // step + 2))
    if repeat is not None and new.rule.text != old.rule.text and _counts_from_first_fit(new.rule, repeat):
        day = max(day, wall_now.date())
    return _on_day(new, datetime.combine(day, clock), repeat, now)


def _on_day(new: Timetable, start: datetime, repeat: str | None, now: int) -> Timetable:
    if "BYHOUR" in new.rule.numbers:
        # None of the rule's own times is to fall before the start.
        start = start.replace(hour=0, minute=0 if "BYMINUTE" in new.rule.numbers else start.minute, second=0)
    return _fitted(replace(new, start=start), repeat, now)


def _fitted(new: Timetable, repeat: str | None, now: int) -> Timetable:
    if repeat is None or not is_in_words(repeat) or new.start.date() < local(now, new.zone).date():
        return new
    return replace(new, start=from_first_fit(new.pattern, now).start)


def _counts_from_first_fit(rule: Rule, typed: str) -> bool:
    names_days = bool(rule.weekdays or rule.numbers.keys() & {"BYMONTHDAY", "BYMONTH"})
    return is_in_words(typed) and rule.interval > 1 and names_days


def _clock_of(timetable: Timetable) -> time:
    numbers, start = timetable.rule.numbers, timetable.start
    fallbacks = (start.hour, start.minute, 0 if "BYMINUTE" in numbers else start.second)
    hour, minute, second = (
        min(numbers.get(part, [own])) for part, own in zip(_TIME_OF_DAY, fallbacks, strict=True)
    )
    return time(hour, minute, second)


def _names_one_time_of_day(rule: Rule) -> bool:
    lengths = {len(rule.numbers[part]) for part in _TIME_OF_DAY if part in rule.numbers}
    return (
        lengths == {1}
        and not (rule.unit_within_a_day and "BYHOUR" in rule.numbers)
        and rule.frequency != "MINUTELY"
    )


def _without(rule: Rule, parts: tuple[str, ...]) -> Rule:
    return parse_rule(re.sub(rf"(?:^|;)(?:{'|'.join(parts)})=[^;]*", "", rule.text))
