"""Reading the calendar dates and weekday names that people type."""

import re
from contextlib import suppress
from datetime import date

from dispatch.errors import BadInput
from dispatch.when.durations import quote

# Spelled out, because `calendar` and `strftime` follow the locale.
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)

_DATES = tuple(
    re.compile(rf"(?:(?P<weekday>[a-z]+),? )?{form}", re.ASCII)
    for form in (
        r"(?P<year>\d{4,})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)[-/.](?P<month>\d\d?)(?P<either_order>[-/.])(?P<year>\d{4,})",
        r"(?P<day>\d\d?)(?:st|nd|rd|th)? (?P<month>[a-z]+)\.?(?:,? (?P<year>\d{4,}))?",
        r"(?P<month>[a-z]+)\.? (?P<day>\d\d?)(?:st|nd|rd|th)?(?:,? (?P<year>\d{4,}))?",
    )
)


def read_dates(text: str, words: str, this_year: int) -> list[date]:
    for form in _DATES:
        if (match := form.fullmatch(words)) and (month := _month(match["month"])) is not None:
            break
    else:
        return []
    year, day = int(match["year"] or this_year), int(match["day"])
    if year > date.max.year:
        raise OverflowError
    dates = []
    for month_and_day in (
        {(month, day), (day, month)} if "either_order" in form.groupindex else {(month, day)}
    ):
        with suppress(ValueError):
            dates.append(date(year, *month_and_day))
    if not dates:
        raise BadInput(f"{quote(text)} names a date that does not exist", "check the day and the month")
    if match["weekday"] is None:
        return dates
    if (weekday := name_position(match["weekday"], WEEKDAYS)) is None:
        return []
    if dates := [day for day in dates if day.weekday() == weekday]:
        return dates
    raise BadInput(f"{quote(text)} is not a {WEEKDAYS[weekday].title()}", "correct the date or the weekday")


def _month(word: str) -> int | None:
    if word.isdigit():
        return int(word)
    return None if (position := name_position(word, _MONTHS)) is None else position + 1


def name_position(word: str, names: tuple[str, ...]) -> int | None:
    """A name may be cut to three letters or more."""
    return next((at for at, name in enumerate(names) if len(word) >= 3 and name.startswith(word)), None)
