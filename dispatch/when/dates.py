"""The ways to name a day. The table of them is at the end."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta
from dateutil.relativedelta import weekday as nth_weekday

from dispatch.when.forms import Forms, Match, Misread
from dispatch.when.vocabulary import MONTH, MONTH_NUMBERS, ORDINALS, TH, WEEKDAY, WEEKDAY_NUMBERS, WEEKDAYS

_WEEK = timedelta(7)
# A date without a year that passed this recently is more likely a slip than next year's.
_JUST_PASSED = timedelta(31)
_HALF_A_YEAR = timedelta(183)
_FRIDAY, _SATURDAY = 4, 5
_NEAR_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1, "tmrw": 1, "tmr": 1}
_STEPS = {"last": -1, "this": 0, "the": 0, None: 0, "next": 1}


@dataclass(frozen=True, slots=True)
class Calendar:
    today: date
    # Whether a day in the past may be meant.
    looks_back: bool = False


@dataclass(frozen=True, slots=True)
class Days:
    # More than one if the words are ambiguous.
    choices: tuple[date, ...]
    # A bare weekday means next week's once its time has passed today.
    comes_round: bool = False
    # Whether it is the same day whenever it is read.
    is_fixed: bool = False
    # The last day, if the words name a week or a month.
    through: date | None = None
    # Why a person may have meant another day.
    doubt: str | None = None


def shift(day: date, count: int, unit: str) -> date:
    """By calendar days, weeks, months or years. A day that the month lacks becomes its last."""
    if unit.startswith(("mo", "y")):
        try:
            return day + relativedelta(months=count * (12 if unit[0] == "y" else 1))
        except ValueError:
            raise OverflowError from None
    return day + timedelta(count * {"d": 1, "w": 7, "f": 14}[unit[0]])


def _near(match: Match, calendar: Calendar) -> Days:
    further = {"after": 1, "before": -1, None: 0}[match["further"]]
    return Days((calendar.today + timedelta(_NEAR_DAYS[match["near"]] + further),))


def _coming(weekday: int, first: date) -> date:
    return first + timedelta((weekday - first.weekday()) % 7)


def _weekday(match: Match, calendar: Calendar) -> Days:
    return Days((_coming(WEEKDAY_NUMBERS[match["weekday"]], calendar.today),), comes_round=True)


def _next_weekday(match: Match, calendar: Calendar) -> Days:
    """People disagree on "next Friday" until this week's has passed, and on whether Sunday ends a week."""
    today = calendar.today
    day = _coming(WEEKDAY_NUMBERS[match["weekday"]], today + timedelta(1))
    is_this_week = day.weekday() > today.weekday() or day.isoweekday() % 7 > today.isoweekday() % 7
    return Days((day, day + _WEEK) if is_this_week else (day,))


def _last_weekday(match: Match, calendar: Calendar) -> Days:
    return Days((_coming(WEEKDAY_NUMBERS[match["weekday"]], calendar.today - _WEEK),))


def _monday(match: Match, calendar: Calendar) -> date:
    return calendar.today - timedelta(calendar.today.weekday()) + _STEPS[match["step"]] * _WEEK


def _weekday_of_week(match: Match, calendar: Calendar) -> Days:
    day = _coming(WEEKDAY_NUMBERS[match["weekday"]], _monday(match, calendar))
    is_doubtful = calendar.today.weekday() == 6
    return Days((day,), doubt="since a week ends on Sunday" if is_doubtful else None)


def _counted(match: Match, calendar: Calendar) -> Days:
    count = 1 if match["count"] in ("a", None) else int(match["count"])
    start = match.groupdict().get("start") or "today"
    if start in WEEKDAY_NUMBERS:
        day = _coming(WEEKDAY_NUMBERS[start], calendar.today)
    else:
        day = calendar.today + timedelta(_NEAR_DAYS[start])
    return Days((shift(day, -count if match[0].endswith(" ago") else count, match["unit"]),))


def _period(first: date, last: date, calendar: Calendar) -> Days:
    if not calendar.looks_back and first < calendar.today <= last:
        first = calendar.today
    return Days((first,), through=last, doubt="the first of those days")


def _week(match: Match, calendar: Calendar) -> Days:
    monday = _monday(match, calendar)
    return _period(monday, monday + timedelta(6), calendar)


def _weekend(match: Match, calendar: Calendar) -> Days:
    saturday = _coming(_SATURDAY, _monday(match, calendar))
    return _period(saturday, saturday + timedelta(1), calendar)


def _first_of_month(match: Match, calendar: Calendar) -> date:
    if (name := match.groupdict().get("month")) is None:
        return shift(calendar.today.replace(day=1), _STEPS[match["step"]], "month")
    first = calendar.today.replace(day=1)
    return shift(first, (MONTH_NUMBERS[name] - first.month) % 12, "month")


def _month(match: Match, calendar: Calendar) -> Days:
    first = _first_of_month(match, calendar)
    return _period(first, first + relativedelta(day=31), calendar)


def _end_of_week(match: Match, calendar: Calendar) -> Days:
    return Days((_coming(_FRIDAY, _monday(match, calendar)),))


def _end_of_month(match: Match, calendar: Calendar) -> Days:
    return Days((_first_of_month(match, calendar) + relativedelta(day=31),))


def _start_of_month(match: Match, calendar: Calendar) -> Days:
    return Days((_first_of_month(match, calendar),))


def _day_of_named_month(match: Match, calendar: Calendar) -> Days:
    first = _first_of_month(match, calendar)
    return Days(_existing([(first.year, first.month, int(match["day"]))]))


def _weekday_of_month(match: Match, calendar: Calendar) -> Days:
    first, which = _first_of_month(match, calendar), match["which"]
    nth = -1 if which == "last" else ORDINALS.index(which) + 1 if which in ORDINALS else int(which[0])
    day = first + relativedelta(
        day=1 if nth > 0 else 31, weekday=nth_weekday(WEEKDAY_NUMBERS[match["weekday"]], nth)
    )
    return Days(_existing([(day.year, day.month, day.day)] if day.month == first.month else []))


def _day_of_month(match: Match, calendar: Calendar) -> Days:
    months = (shift(calendar.today.replace(day=1), ahead, "month") for ahead in range(3))
    days = _existing((first.year, first.month, int(match["day"])) for first in months)
    return _on_weekday(match, Days((next(day for day in days if day >= calendar.today),)))


def _date(match: Match, calendar: Calendar) -> Days:
    month, day = MONTH_NUMBERS.get(match["month"]) or int(match["month"]), int(match["day"])
    orders = {(month, day), (day, month)} if "either_order" in match.re.groupindex else {(month, day)}
    if (year := match.groupdict().get("year")) is None:
        return _on_weekday(match, _without_year(orders, calendar))
    if int(year) > date.max.year:
        raise OverflowError
    return _on_weekday(match, Days(_existing((int(year), *order) for order in orders), is_fixed=True))


def _without_year(orders: set[tuple[int, int]], calendar: Calendar) -> Days:
    today, chosen = calendar.today, {}
    for order in orders:
        with suppress(Misread):
            days = _existing((today.year + ahead, *order) for ahead in (-1, 0, 1))
            if calendar.looks_back:
                chosen[min(days, key=lambda day: abs(day - today))] = False
                continue
            is_recent = any(today - _JUST_PASSED <= day < today for day in days)
            for day in days:
                if day.year >= today.year and day >= today - _JUST_PASSED:
                    chosen[day] = is_recent or (day.year > today.year and day - today > _HALF_A_YEAR)
                    break
    return Days(
        _existing((day.year, day.month, day.day) for day in chosen),
        doubt="since that day has already passed once" if any(chosen.values()) else None,
    )


def _existing(candidates: Iterable[tuple[int, int, int]]) -> tuple[date, ...]:
    days = []
    for year_month_day in candidates:
        with suppress(ValueError):
            days.append(date(*year_month_day))
    if not days:
        raise Misread("names a date that does not exist", "check the day and the month")
    return tuple(sorted(days))


def _on_weekday(match: Match, days: Days) -> Days:
    if (weekday := WEEKDAY_NUMBERS.get(match["weekday"])) is None:
        return days
    if choices := tuple(day for day in days.choices if day.weekday() == weekday):
        return replace(days, choices=choices)
    raise Misread(f"is not a {WEEKDAYS[weekday].title()}", "correct the date or the weekday")


_NEAR = f"(?:{'|'.join(_NEAR_DAYS)})"
_WEEKDAY = rf"(?P<weekday>{WEEKDAY})\.?"
_ON = rf"(?:{_WEEKDAY} )?"
_STEP = "(?P<step>last|this|the|next)"
_COUNT = r"(?P<count>\d{1,5}|a) ?(?P<unit>d|days?|w|wks?|weeks?|fortnights?|mos?|months?|y|yrs?|years?)"
_OF_MONTH = rf"(?:of|in) (?:(?:{_STEP} )?month|(?P<month>{MONTH}))"
_YEAR = r"(?P<year>\d{4,})"
_MONTH_NAME = rf"(?P<month>{MONTH})\.?"
_DAY = rf"(?P<day>\d\d?)(?:{TH}|er|\.)?"

# Commas have been taken out of the words.
DAYS = Forms[Calendar, Days](
    (rf"{_ON}{_YEAR}(?:[-/]|\. ?)(?P<month>\d\d?)(?:[-/]|\. ?)(?P<day>\d\d?)\.?", _date),
    (rf"{_ON}(?P<day>\d\d?)(?:[-/]|\. ?)(?P<month>\d\d?)(?P<either_order>[-/]|\. ?){_YEAR}\.?", _date),
    (rf"{_ON}(?P<year>[2-9]\d\d\d)(?P<month>\d\d)(?P<day>\d\d)", _date),
    (rf"{_ON}(?P<day>\d\d?)(?P<either_order>/)(?P<month>\d\d?)", _date),
    (rf"{_ON}(?P<day>\d\d?)\.(?P<month>\d\d?)\.", _date),
    (rf"{_ON}(?:the )?{_DAY}(?: of |[- ])?{_MONTH_NAME}(?:[- ]{_YEAR})?", _date),
    (rf"{_ON}{_MONTH_NAME} (?:the )?{_DAY}(?: {_YEAR})?", _date),
    (rf"{_ON}{_YEAR}\.?[- ]{_MONTH_NAME}[- ]{_DAY}", _date),
    (
        rf"{_ON}(?:{_YEAR} ?[年년] ?)?(?P<month>\d\d?) ?[月월] ?(?P<day>\d\d?) ?[日号일](?: ?\(.\)| ?.曜日)?",
        _date,
    ),
    (rf"(?:(?:the )?day (?P<further>after|before) )?(?P<near>{_NEAR})", _near),
    (rf"(?:this )?(?:coming )?{_WEEKDAY}", _weekday),
    (rf"next {_WEEKDAY}", _next_weekday),
    (rf"last {_WEEKDAY}", _last_weekday),
    (rf"{_WEEKDAY} (?:of )?{_STEP} week", _weekday_of_week),
    (rf"{_STEP} week (?:on )?{_WEEKDAY}", _weekday_of_week),
    (rf"(?:in |after |\+ ?){_COUNT}(?:'? time)?", _counted),
    (rf"{_COUNT} (?:ago|later|from now)", _counted),
    (rf"{_COUNT} (?:(?:from|after|on) )?(?P<start>{_NEAR}|{WEEKDAY})", _counted),
    (rf"(?P<start>{_NEAR}|{WEEKDAY}) (?:in (?P<count>\d\d?|a) )?(?P<unit>weeks?|fortnight)", _counted),
    (rf"{_ON}(?:the )?(?P<day>\d\d?){TH}", _day_of_month),
    (rf"(?:the )?(?P<day>\d\d?){TH} of {_STEP} month", _day_of_named_month),
    (
        rf"(?:the )?(?P<which>last|[1-5]{TH}|{'|'.join(ORDINALS)}) {_WEEKDAY} {_OF_MONTH}",
        _weekday_of_month,
    ),
    (rf"(?:the )?(?:start|beginning|first|first day) {_OF_MONTH}", _start_of_month),
    (rf"(?:the )?(?:end|last day) {_OF_MONTH}", _end_of_month),
    (rf"(?:the )?end of (?:{_STEP} )?week", _end_of_week),
    (rf"(?:{_STEP} )?weekend", _weekend),
    (rf"{_STEP} week", _week),
    (rf"{_STEP} month", _month),
)
