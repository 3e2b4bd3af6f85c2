"""The words for numbers, weekdays and months, and the many ways in which keyboards spell the same thing."""

import functools
import re
from collections import defaultdict

# Spelled out, because `calendar` and `strftime` follow the locale.
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
ORDINALS = ("first", "second", "third", "fourth", "fifth")


def _cut_short(names: tuple[str, ...]) -> dict[str, int]:
    """A name may be cut to three letters or more."""
    return {name[:length]: at for at, name in enumerate(names) for length in range(len(name), 2, -1)}


WEEKDAY_NUMBERS = {"weds": 2} | _cut_short(WEEKDAYS)
MONTH_NUMBERS = {name: at + 1 for name, at in _cut_short(MONTHS).items()}
WEEKDAY = f"(?:{'|'.join(WEEKDAY_NUMBERS)})"
MONTH = f"(?:{'|'.join(MONTH_NUMBERS)})"
TH = "(?:st|nd|rd|th)"

_UNITS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_TEENS = (
    *("ten", "eleven", "twelve", "thirteen", "fourteen"),
    *("fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90}
_NUMBERS = {name: value for value, name in enumerate(_UNITS + _TEENS, 1)} | _TENS
_NUMBER_WORD = re.compile(
    rf"\b(?:({'|'.join(_TENS)})[- ]({'|'.join(_UNITS)})|({'|'.join(_NUMBERS)}))\b",
)
_PLAIN_CHARACTERS = str.maketrans(
    {chr(wide): chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | {"\u2019": "'"}
    # Windows puts direction marks between the parts of a date.
    | dict.fromkeys("\u200b\u200e\u200f", "")
)
_LANGUAGES = (
    *("bg", "ca", "cs", "da", "de", "de_AT", "el", "es", "et", "fi", "fr", "hr", "hu", "id"),
    *("it", "lt", "lv", "nb", "nl", "pl", "pt", "ro", "ru", "sk", "sl", "sv", "tr", "uk"),
)
# What stands between the parts of a long date, or before its time, in those languages.
_FILLERS = re.compile(
    r"(?<!\S)(?:de|del|den|um|om|a las|a la|alle|ore|klo?|r|à|às|\u0432|\u0433|\u0440)\.?(?!\S)"
)


def plain_characters(text: str) -> str:
    return text.translate(_PLAIN_CHARACTERS)


def in_digits(words: str) -> str:
    return _NUMBER_WORD.sub(
        lambda found: str(sum(_NUMBERS[name] for name in found.groups() if name)),
        words,
    )


def ordinal(number: int) -> str:
    ending = "th" if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{ending}"


def in_english(words: str) -> str:
    """With the months and weekdays of other languages translated, as a spreadsheet's long dates need."""
    names = _foreign_names()
    translated = re.sub(r"[^\W\d]+(?:-feira)?", lambda found: names.get(found[0], found[0]), words)
    return " ".join(_FILLERS.sub("", translated).split())


@functools.cache
def _foreign_names() -> dict[str, str]:
    from babel import Locale

    meanings = defaultdict(set)
    for locale in map(Locale.parse, _LANGUAGES):
        for context in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                for number, name in locale.months[context][width].items():
                    meanings[name.lower().removeprefix("de ").rstrip(".")].add(MONTHS[number - 1])
            for number, name in locale.days[context]["wide"].items():
                meanings[name.lower()].add(WEEKDAYS[number])
    # Excel's German March is not CLDR's.
    meanings["mrz"].add("march")
    # A word of two meanings is left alone: `listopad` is November in Polish and October in Croatian.
    return {
        name: english.pop()
        for name, english in meanings.items()
        if len(english) == 1 and len(name) > 2 and name not in MONTH_NUMBERS and name not in WEEKDAY_NUMBERS
    }
