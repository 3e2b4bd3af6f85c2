"""The times of a series: a rule, read on the wall clock of one zone.

dateutil picks the days, but of one month or year at a time. Left to itself it would count from the start
on every call, and search up to the year 9999 for a day that never comes.
"""

import heapq
from calendar import isleap, monthrange
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from itertools import islice, takewhile
from typing import Any
from zoneinfo import ZoneInfo

from dateutil import rrule

from dispatch.errors import BadInput, argument
from dispatch.protocol.timestamps import from_datetime, to_datetime
from dispatch.when.days_off import DaysOff
from dispatch.when.durations import DAY, MINUTE
from dispatch.when.reading import local
from dispatch.when.rrule import MOST_TIMES, Rule

# Long enough for a 29 February that has to be a Monday.
_YEARS_SEARCHED = 40
MOST_YEARS_COUNTED = 100
# One short of the calendar's end, so that every time has a date in every zone.
_LAST_YEAR = date.max.year - 1
_MINUTES_IN = {"MINUTELY": 1, "HOURLY": 60}
_NO_DAYS_OFF = DaysOff()
_DAY_PARTS = ("BYMONTH", "BYMONTHDAY", "BYYEARDAY", "BYWEEKNO", "BYSETPOS")


@dataclass(frozen=True, slots=True)
class Timetable:
    rule: Rule
    zone: ZoneInfo
    # Naive. It gives whatever the rule leaves open, such as the time of day.
    start: datetime
    # No time is later. A count has been turned into this too.
    ends_at: int | None = None
    # The end that was given as a day or a time. A count may end it sooner.
    until: int | None = None
    days_off: DaysOff = _NO_DAYS_OFF
    # One time of the rule that it had before, which an edit would otherwise have moved into the past.
    leftover: int | None = None

    @property
    def pattern(self) -> "Timetable":
        """Every time that the rule gives, without an end or days off."""
        return Timetable(self.rule, self.zone, self.start)

    @property
    def begins_at(self) -> int:
        return from_datetime(self.start.replace(tzinfo=self.zone))

    def has_pattern_of(self, other: "Timetable") -> bool:
        ours, theirs = (
            (replace(each.rule, text="", count=None, until=None), each.zone.key, each.start)
            for each in (self, other)
        )
        return ours == theirs

    def has(self, instant: int) -> bool:
        return self.next_after(instant - 1) == instant

    def is_off(self, instant: int) -> bool:
        return self.days_off.through(local(instant, self.zone).date()) is not None

    def period_start(self, instant: int) -> int:
        """When its day began, or its hour or minute if the rule counts those."""
        wall = local(instant, self.zone)
        if self.rule.frequency not in _MINUTES_IN:
            return from_datetime(datetime.combine(wall, time(), self.zone))
        offset = (wall.utcoffset() or timedelta()) // timedelta(milliseconds=1)
        return instant - (instant + offset) % (_MINUTES_IN[self.rule.frequency] * MINUTE)

    @property
    def without_days_off(self) -> "Timetable":
        return replace(self, days_off=_NO_DAYS_OFF)

    def next_after(self, instant: int) -> int | None:
        return next(self.times_after(instant), None)

    def times_after(self, instant: int) -> Iterator[int]:
        """Rising. A skipped local time moves forward by the clocks' jump; a repeated one is its first."""
        leftover = [] if self.leftover is None else [self.leftover]
        while True:
            for found in heapq.merge(leftover, self._instants(self._earliest_wall(instant))):
                if self.ends_at is not None and found > self.ends_at:
                    return
                if found <= instant:
                    continue
                if self.days_off and (through := self.days_off.through(local(found, self.zone).date())):
                    # The search starts again after the days off, which may hold a great many times.
                    instant = max(
                        found, from_datetime(datetime.combine(through, time(23, 59, 59), self.zone))
                    )
                    break
                yield (instant := found)
            else:
                return

    def _earliest_wall(self, instant: int) -> datetime:
        """Just after the clocks go forward, the times that they skipped are still to come."""
        instant = min(instant, from_datetime(datetime(_LAST_YEAR, 12, 31, 23, 59, 59, tzinfo=self.zone)))
        offsets = (to_datetime(at).astimezone(self.zone).utcoffset() for at in (instant, instant - DAY))
        return to_datetime(instant).replace(tzinfo=None) + min(offset or timedelta() for offset in offsets)

    def _instants(self, earliest: datetime) -> Iterator[int]:
        # A time that moved forward may overtake the next ones, so it waits here for its turn.
        waiting: list[int] = []
        for wall in self._walls(max(earliest, self.start)):
            first, second = (from_datetime(wall.replace(tzinfo=self.zone, fold=fold)) for fold in (0, 1))
            heapq.heappush(waiting, first)
            while first <= second and waiting and waiting[0] <= first:
                yield heapq.heappop(waiting)
        yield from sorted(waiting)

    def _walls(self, earliest: datetime) -> Iterator[datetime]:
        year, found_in = earliest.year, earliest.year
        clocks: dict[int, list[time]] = {}
        while year <= min(found_in + _YEARS_SEARCHED, _LAST_YEAR):
            for day in self._days(year, earliest.date()):
                if (phase := self._phase(day)) not in clocks:
                    clocks[phase] = self._clocks(phase)
                for clock in clocks[phase]:
                    if (wall := datetime.combine(day, clock)) >= earliest:
                        found_in = year
                        yield wall
            year += 1

    def _days(self, year: int, earliest: date) -> Iterator[date]:
        """The days that the BY… parts allow, whatever the interval."""
        if self.rule.clamps:
            yield from (day for day in self._clamped_days(year) if day >= earliest)
            return
        is_yearly = self.rule.frequency == "YEARLY"
        first_month = earliest.month if year == earliest.year else 1
        for month in [1] if is_yearly else range(first_month, 13):
            # With this interval the second period is past the end of the calendar.
            period = rrule.rrule(
                rrule.YEARLY if is_yearly else rrule.MONTHLY,
                date(year, month, 1),
                interval=12 * date.max.year,
                wkst=self.rule.week_start,
                **self._day_parts(),
            )
            days = (found.date() for found in period if found.date() >= earliest)
            yield from filter(self._year_of_chosen_week, days) if self._counts_weeks_itself else days

    @property
    def _counts_weeks_itself(self) -> bool:
        """dateutil misnumbers some weeks around the turn of a year, but must count them to pick among them."""
        return "BYWEEKNO" in self.rule.numbers and "BYSETPOS" not in self.rule.numbers

    def _clamped_days(self, year: int) -> Iterator[date]:
        numbers, start = self.rule.numbers, self.start
        is_once_a_year = self.rule.frequency == "YEARLY" and "BYMONTHDAY" not in numbers
        for month in sorted(set(numbers.get("BYMONTH", [start.month] if is_once_a_year else range(1, 13)))):
            length = monthrange(year, month)[1]
            days = (day if day > 0 else length + 1 + day for day in numbers.get("BYMONTHDAY", [start.day]))
            yield from sorted({date(year, month, min(day, length)) for day in days if day > 0})

    def _day_parts(self) -> dict[str, Any]:
        rule, start = self.rule, self.start
        parts: dict[str, Any] = {
            name.lower(): rule.numbers[name] for name in _DAY_PARTS if name in rule.numbers
        }
        if self._counts_weeks_itself:
            del parts["byweekno"]
        if rule.weekdays:
            return parts | {"byweekday": [rrule.weekday(*day) for day in rule.weekdays]}
        if parts.keys() & {"bymonthday", "byyearday"}:
            return parts
        if rule.frequency == "WEEKLY" or "BYWEEKNO" in rule.numbers:
            return parts | {"byweekday": start.weekday()}
        if rule.frequency == "YEARLY":
            return {"bymonth": start.month, "bymonthday": start.day} | parts
        return parts | ({"bymonthday": start.day} if rule.frequency == "MONTHLY" else {"byweekday": range(7)})

    def _phase(self, day: date) -> int:
        """How many of the rule's periods lie between the day's beginning and the next one that counts."""
        return (self._period(self.start) - self._period(datetime.combine(day, time()))) % self.rule.interval

    def _period(self, wall: datetime) -> int:
        frequency, day = self.rule.frequency, wall.toordinal()
        if frequency in _MINUTES_IN:
            return (day * 1440 + wall.hour * 60 + wall.minute) // _MINUTES_IN[frequency]
        if "BYWEEKNO" in self.rule.numbers:
            return self._year_of_chosen_week(wall.date()) or wall.year
        week = (day - 1 - self.rule.week_start) // 7
        return {"DAILY": day, "WEEKLY": week, "MONTHLY": wall.year * 12 + wall.month, "YEARLY": wall.year}[
            frequency
        ]

    def _year_of_chosen_week(self, day: date) -> int | None:
        """None unless BYWEEKNO names the day's week. A week belongs to the year that has its fourth day."""
        fourth = day + timedelta(3 - (day.weekday() - self.rule.week_start) % 7)
        before = fourth.timetuple().tm_yday - 1
        after = 364 + isleap(fourth.year) - before
        is_chosen = {before // 7 + 1, -(after // 7) - 1} & set(self.rule.numbers["BYWEEKNO"])
        return fourth.year if is_chosen else None

    def _clocks(self, phase: int) -> list[time]:
        rule, start = self.rule, self.start
        size = _MINUTES_IN.get(rule.frequency, 1440)
        hours = set(rule.numbers.get("BYHOUR", range(24) if size < 1440 else [start.hour]))
        minutes = set(rule.numbers.get("BYMINUTE", range(60) if size < 60 else [start.minute]))
        [second] = rule.numbers.get("BYSECOND", [0 if "BYMINUTE" in rule.numbers else start.second])
        return [
            time(minute // 60, minute % 60, second)
            for begins in range(phase * size, 1440, rule.interval * size)
            for minute in range(begins, begins + size)
            if minute // 60 in hours and minute % 60 in minutes
        ]


def lay_out(
    endless: Timetable, not_before: int, until: int | None = None, count: int | None = None
) -> tuple[Timetable, int]:
    """Give a new timetable its end, and answer it with its first time. Refuses one that is of no use."""
    until, count = read_ends(endless.rule, endless.zone, until, count)
    check_days_off(endless, not_before)
    times = list(islice(endless.times_after(not_before - 1), 2))
    if len(times) < (1 if count == 1 else 2):
        how_often = "only one time" if times else "no time"
        raise BadInput(
            f"The rule gives {how_often} within {_YEARS_SEARCHED} years",
            f"check its parts and {argument('at')}",
        )
    if until is not None and until < times[0]:
        raise BadInput("The series would end before its first time", "give a later end")
    timetable = replace(endless, ends_at=until, until=until)
    if count is not None:
        timetable = replace(timetable, ends_at=_last_of(count, timetable, times[0]))
    return timetable, times[0]


def read_ends(
    rule: Rule, zone: ZoneInfo, until: int | None, count: int | None
) -> tuple[int | None, int | None]:
    """The last instant and the count, each from its option or else from the rule."""
    if count is not None and not 1 <= count <= MOST_TIMES:
        raise BadInput(
            f"{argument('count')} must be from 1 to {MOST_TIMES}", "leave it out for a series without an end"
        )
    for name, given, in_rule in (("until", until, rule.until), ("count", count, rule.count)):
        if given is not None and in_rule is not None:
            raise BadInput(f"Both {argument(name)} and the rule's {name.upper()} are given", "leave one out")
    if rule.until is not None:
        until = from_datetime(rule.until.replace(tzinfo=rule.until.tzinfo or zone))
    return until, count or rule.count


def check_days_off(timetable: Timetable, not_before: int) -> None:
    if (code := timetable.days_off.holidays) is None or not (
        first := timetable.pattern.next_after(not_before - 1)
    ):
        return
    horizon = first + _YEARS_SEARCHED * 365 * DAY
    if replace(timetable.pattern, days_off=DaysOff(code), ends_at=horizon).next_after(first - 1) is None:
        raise BadInput(
            f"Every time of the rule is a public holiday in {code}", f"leave out {argument('skip_holidays')}"
        )


def _last_of(count: int, timetable: Timetable, first: int) -> int:
    horizon = first + MOST_YEARS_COUNTED * 366 * DAY
    times = list(islice(takewhile(lambda at: at <= horizon, timetable.times_after(first - 1)), count))
    if len(times) < count and timetable.next_after(times[-1]) is not None:
        raise BadInput(f"{count} times would take over {MOST_YEARS_COUNTED} years", "leave the count out")
    return times[-1]
