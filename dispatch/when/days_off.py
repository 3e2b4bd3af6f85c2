"""The days on which a series does not fire: spans that were skipped, and a region's public holidays."""

import difflib
import functools
import json
import re
from dataclasses import dataclass, replace
from datetime import date, timedelta

from dispatch.errors import BadInput
from dispatch.when.durations import quote, tidy
from dispatch.when.zones import either

# Its first and last day.
Span = tuple[date, date]

MOST_SPANS = 200
_DAY = timedelta(1)


@dataclass(frozen=True, slots=True)
class DaysOff:
    # A country or one of its regions, such as DE-BY.
    holidays: str | None = None
    # Rising, and with a day or more between any two.
    skipped: tuple[Span, ...] = ()
    # Days that count although they may be holidays.
    unskipped: tuple[Span, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.holidays or self.skipped)

    def through(self, day: date) -> date | None:
        """None unless the day is off. Otherwise a day up to which all are."""
        if span := _span_of(day, self.skipped):
            return span[1]
        if self.holidays and day in _holidays_in(self.holidays, day.year):
            return None if _span_of(day, self.unskipped) else day
        return None

    def skipping(self, span: Span) -> "DaysOff":
        return replace(self, skipped=_plus(self.skipped, span), unskipped=_minus(self.unskipped, span))

    def unskipping(self, span: Span) -> "DaysOff":
        unskipped = _plus(self.unskipped, span) if self.holidays else ()
        return replace(self, skipped=_minus(self.skipped, span), unskipped=unskipped)

    def observing(self, holidays: str | None) -> "DaysOff":
        return self if holidays == self.holidays else DaysOff(holidays, self.skipped)

    def since(self, day: date) -> "DaysOff":
        """Without the spans that ended before that day."""
        skipped, unskipped = (
            tuple(span for span in spans if span[1] >= day) for spans in (self.skipped, self.unskipped)
        )
        return DaysOff(self.holidays, skipped, unskipped)

    def encode(self) -> str | None:
        members = {"holidays": self.holidays, "skipped": self.skipped, "unskipped": self.unskipped}
        return json.dumps(members, default=date.isoformat) if self else None

    @classmethod
    def decode(cls, stored: str | None) -> "DaysOff":
        members = json.loads(stored or "{}")
        skipped, unskipped = (
            tuple(
                (date.fromisoformat(first), date.fromisoformat(last)) for first, last in members.get(name, ())
            )
            for name in ("skipped", "unskipped")
        )
        return cls(members.get("holidays"), skipped, unskipped)


def read_holidays(text: str) -> str | None:
    """The code of a country or region, from its code or English name in any letter case. `none` is None."""
    from holidays import country_holidays
    from holidays.registry import COUNTRIES

    if (words := tidy(text)) == "none":
        return None
    countries = {
        spelling.lower().replace("_", " "): names[1]
        for name, names in COUNTRIES.items()
        for spelling in (name, *names[1:])
    }
    if words in countries:
        return countries[words]
    country, region = [*re.split(r" ?[-_/] ?", words, maxsplit=1), ""][:2]
    if (code := countries.get(country)) is None:
        close = [countries[name] for name in difflib.get_close_matches(country, countries, cutoff=0.6)]
        raise BadInput(
            f"No public holidays are known for {quote(text)}",
            f"write a country's code{f', such as {either(close)}' if close else ', such as US or FR'}, "
            "or a region's, such as 'DE-BY'",
        )
    calendar = country_holidays(code)
    regions = {each.lower(): each for each in calendar.subdivisions}
    regions |= {name.lower(): each for name, each in calendar.subdivisions_aliases.items()}
    if region not in regions:
        choices = ", ".join(f"{code}-{each}" for each in calendar.subdivisions)
        raise BadInput(
            f"{quote(text)} is not a region whose public holidays are known",
            f"write {code} for the whole country" + (choices and f", or one of {choices}"),
        )
    return f"{code}-{regions[region]}"


@functools.lru_cache(maxsize=1024)
def _holidays_in(code: str, year: int) -> frozenset[date]:
    from holidays import country_holidays

    country, _, region = code.partition("-")
    return frozenset(country_holidays(country, region or None, year))


def _span_of(day: date, spans: tuple[Span, ...]) -> Span | None:
    return next((span for span in spans if span[0] <= day <= span[1]), None)


def _plus(spans: tuple[Span, ...], added: Span) -> tuple[Span, ...]:
    merged: list[Span] = []
    for first, last in sorted([*spans, added]):
        if merged and first - merged[-1][1] <= _DAY:
            merged[-1] = merged[-1][0], max(last, merged[-1][1])
        else:
            merged.append((first, last))
    return _within_limit(merged)


def _minus(spans: tuple[Span, ...], taken: Span) -> tuple[Span, ...]:
    before = [(first, min(last, taken[0] - _DAY)) for first, last in spans if first < taken[0]]
    after = [(max(first, taken[1] + _DAY), last) for first, last in spans if last > taken[1]]
    return _within_limit(before + after)


def _within_limit(spans: list[Span]) -> tuple[Span, ...]:
    if len(spans) > MOST_SPANS:
        raise BadInput(f"A series keeps at most {MOST_SPANS} spans of days", "change its rule instead")
    return tuple(spans)
