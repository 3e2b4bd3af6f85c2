"""The time of an imported row: any WHEN, dates as spreadsheets export them, and a day and a time in two cells."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from enum import Enum, auto

from dispatch.errors import BadInput, argument
from dispatch.when.durations import quote, tidy
from dispatch.when.moments import is_delay, plain_words, read_days, read_moment, read_phrase
from dispatch.when.reading import Reading
from dispatch.when.vocabulary import WEEKDAY_NUMBERS, plain_characters

_ORDERS = ("dmy", "mdy", "ymd")
_NUMERIC_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d?)(?![\d:])\.?", re.ASCII)
_NAMED_MONTH = re.compile(
    r"\b([0-9][0-9]?)(?:[-/]([^\W\d]{3,9})\.?[-/]([0-9]{4}|[0-9]{2})\b"
    r"|\.? ([^\W\d]{3,9})\.? ([0-9]{2})(?= [0-9][0-9]?:))"
)
_YEAR = re.compile(r"(?<![\d+:.-])\d{4}(?!\d)", re.ASCII)
# Days since 1899, from 2009 to 2173: a date whose cell has lost its format. Or a time, as a share of the day.
_SERIAL = re.compile(r"[4-9]\d{4}(?:[.,]\d+)?", re.ASCII)
_SHARE_OF_A_DAY = re.compile(r"0[.,](?:\d|\d{3,}|75)", re.ASCII)
_DAY_ZERO = datetime.fromisoformat("1899-12-30")
# Spreadsheets and databases give a bare time one of these days, and a bare day the time of midnight.
_NO_DAY = re.compile(r"^(?:1899-12-3[01]|1900-01-0[01]|1904-01-01|1970-01-01)[ t](?=\d)", re.ASCII)
_MIDNIGHT = re.compile(r"(?<=\d)[ t](?:00?:00(?::00(?:\.0+)?)?z?|12:00(?::00)? ?am)$", re.ASCII)
# Thai spreadsheets count the years from 543 BC.
_BUDDHIST_YEARS = range(2543, 2743)


@dataclass(frozen=True, slots=True)
class When:
    # The same on every run: the instant or, where that depends on the clock, the words.
    identity: int | str
    instant: int | None
    # Why it cannot be scheduled now, which matters only to a row that has not been imported before.
    refusal: str | None = None
    doubts: tuple[str, ...] = ()


class Shape(Enum):
    """How much of a time a cell holds."""

    WHOLE = auto()
    # A date at midnight, which may be meant as a time or as a day.
    MIDNIGHT = auto()
    DAY = auto()
    WEEKDAY = auto()
    CLOCK = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, slots=True)
class TimeCells:
    now: int
    zone: tzinfo
    date_order: str | None

    def words(self, cell: str) -> str:
        """The cell as a WHEN. Those that depend on the clock are a row's identity, so this must not change them."""
        words = tidy(plain_characters(cell)).removeprefix("'")
        if _SERIAL.fullmatch(words) or _SHARE_OF_A_DAY.fullmatch(words):
            days = float(words.replace(",", "."))
            moment = _DAY_ZERO + timedelta(seconds=round(days * 86_400))
            words = moment.isoformat(" ") if days % 1 or days < 1 else moment.date().isoformat()
        words = _NAMED_MONTH.sub(
            lambda found: f"{found[1]} {found[2] or found[4]} {_year(found[3] or found[5])}", words
        )
        found = _NUMERIC_DATE.search(words)
        # Beside a date that has its year, 9.30.00 is a time.
        if found and not _YEAR.search(before := words[: found.start()]):
            words = before + self._only_date(cell, found).isoformat() + words[found.end() :]
        return _NO_DAY.sub("", words)

    def shape(self, words: str) -> Shape:
        with suppress(BadInput):
            phrase = read_phrase(plain := plain_words(words), self._reading(words))
            if phrase and phrase.day and (phrase.clock or phrase.part):
                return Shape.MIDNIGHT if _MIDNIGHT.search(words) else Shape.WHOLE
            if phrase and not phrase.day:
                return Shape.CLOCK
            if is_delay(plain):
                return Shape.WHOLE
            if phrase:
                return Shape.WEEKDAY if plain in WEEKDAY_NUMBERS else Shape.DAY
        return Shape.UNKNOWN

    def when(self, words: str, typed: str) -> When:
        """A refusal quotes `typed`."""
        plain, reading = plain_words(words), self._reading(typed)
        try:
            moment = read_moment(plain, reading)
        except BadInput as error:
            with suppress(BadInput):
                if (past := read_moment(plain, self._reading(typed, allows_past=True))).is_fixed:
                    is_past = f"{quote(typed)} is in the past; correct the time or remove the row."
                    return When(past.instant, past.instant, is_past)
            return When(words, None, error.message)
        doubts = moment.doubts
        if moment.wall and (year := moment.wall.year) in _BUDDHIST_YEARS:
            doubts += (
                f"{quote(typed)} is read as the year {year}; for the Buddhist year, write {year - 543}.",
            )
        return When(moment.instant if moment.is_fixed else words, moment.instant, None, doubts)

    def wall(self, words: str) -> datetime | None:
        """What a clock shows at that time, in the zone that the words may name."""
        with suppress(BadInput):
            reading = self._reading(words, allows_past=True)
            moment = read_moment(plain_words(words), reading)
            return moment.wall or reading.wall(moment.instant)
        return None

    def agrees(self, words: str, shape: Shape, wall: datetime) -> bool:
        """Whether the words say nothing other than `wall`, as far as they go."""
        if shape is Shape.WEEKDAY:
            return WEEKDAY_NUMBERS[plain_words(words)] == wall.weekday()
        if shape in (Shape.DAY, Shape.MIDNIGHT):
            with suppress(BadInput):
                days = read_days(plain_words(without_midnight(words)), self._reading(words))
                return days is not None and wall.date() in days.choices
            return False
        return self.wall(f"{wall.date()} at {words}" if shape is Shape.CLOCK else words) == wall

    def _reading(self, text: str, allows_past: bool = False) -> Reading:
        return Reading(text, self.now, self.zone, self.zone, allows_past=allows_past)

    def _only_date(self, cell: str, found: re.Match[str]) -> date:
        readings = {}
        for order in [self.date_order] if self.date_order else _ORDERS:
            parts = dict(zip(order, found.group(1, 3, 4), strict=True))
            if len(parts["y"]) > 1:
                with suppress(ValueError):
                    readings[order] = date(_year(parts["y"]), int(parts["m"]), int(parts["d"]))
        if not readings:
            in_order = f" in the order {self.date_order}" if self.date_order else ""
            raise BadInput(f"{quote(cell)} is not a date{in_order}", "check the day and the month")
        if len(set(readings.values())) > 1:
            choices = " or ".join(
                f"{argument('date_order')} {order} for {day}" for order, day in readings.items()
            )
            raise BadInput(f"{quote(cell)} is ambiguous", f"give {choices}")
        return readings.popitem()[1]


def without_midnight(words: str) -> str:
    return _MIDNIGHT.sub("", words)


def _year(digits: str) -> int:
    return int(digits) + (2000 if len(digits) == 2 else 0)
