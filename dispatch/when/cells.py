"""The `at` column: any WHEN, and also dates as spreadsheets export them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo

from dispatch.errors import BadInput, argument
from dispatch.when.durations import HOUR, quote, tidy
from dispatch.when.times import parse_when

_ORDERS = ("dmy", "mdy", "ymd")
_NUMERIC_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d?)(?![\d:])\.?", re.ASCII)
_NAMED_MONTH = re.compile(r"\b(\d\d?)[-/]([a-z]{3,9})[-/](\d{4}|\d\d)\b", re.ASCII)
# Days since 1899, from 2009 to 2173: a date whose cell has lost its format.
_SERIAL = re.compile(r"[4-9]\d{4}(?:[.,]\d+)?", re.ASCII)
_DAY_ZERO = datetime.fromisoformat("1899-12-30")
# Two clocks in different years. A time that reads the same by both does not depend on the clock.
_CLOCKS = (0, 400 * 24 * HOUR)


@dataclass(frozen=True, slots=True)
class When:
    # The same on every run: the instant or, where that depends on the clock, the words.
    identity: int | str
    instant: int | None
    # Why it cannot be scheduled now, which matters only to a row that has not been imported before.
    refusal: str | None = None


def read_when(cell: str, now: int, zone: tzinfo, date_order: str | None) -> When:
    words = _as_when(cell, date_order)
    with suppress(BadInput):
        first, second = (parse_when(words, clock, zone) for clock in _CLOCKS)
        if first == second:
            is_past = f"{quote(words)} is in the past; correct the time or remove the row."
            return When(first, first, is_past if first < now else None)
    try:
        return When(words, parse_when(words, now, zone))
    except BadInput as error:
        return When(words, None, error.message)


def _as_when(cell: str, date_order: str | None) -> str:
    words = tidy(cell).removeprefix("'")
    if _SERIAL.fullmatch(words):
        days = float(words.replace(",", "."))
        moment = _DAY_ZERO + timedelta(seconds=round(days * 86_400))
        return moment.isoformat(" ") if days % 1 else moment.date().isoformat()
    words = _NAMED_MONTH.sub(lambda found: f"{found[1]} {found[2]} {_year(found[3])}", words)
    return _NUMERIC_DATE.sub(lambda found: _only_date(cell, found, date_order).isoformat(), words, count=1)


def _only_date(cell: str, found: re.Match[str], date_order: str | None) -> date:
    readings = {}
    for order in [date_order] if date_order else _ORDERS:
        parts = dict(zip(order, found.group(1, 3, 4), strict=True))
        if len(parts["y"]) > 1:
            with suppress(ValueError):
                readings[order] = date(_year(parts["y"]), int(parts["m"]), int(parts["d"]))
    if not readings:
        in_order = f" in the order {date_order}" if date_order else ""
        raise BadInput(f"{quote(cell)} is not a date{in_order}", "check the day and the month")
    if len(set(readings.values())) > 1:
        choices = " or ".join(
            f"{argument('date_order')} {order} for {day}" for order, day in readings.items()
        )
        raise BadInput(f"{quote(cell)} is ambiguous", f"give {choices}")
    return readings.popitem()[1]


def _year(digits: str) -> int:
    return int(digits) + (2000 if len(digits) == 2 else 0)
