"""Taking a time apart into its day, time of day and zone, which may come in any order."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache

from dispatch.when.clocks import CLOCKS, PARTS_OF_DAY, Clock, Dial, PartOfDay
from dispatch.when.dates import DAYS, Calendar, Days
from dispatch.when.vocabulary import in_english
from dispatch.when.zones import SaidZone, offset_zone, zone_in_words

_SUGGESTED_HOUR = 9
# In words.
_LONGEST_PHRASE = 20
_LONGEST_CLOCK = 7
_LONGEST_ZONE = 5
# Each pattern is replaced in turn, so that the tables of forms need to know one spelling only.
_RESPELLINGS = tuple(
    (re.compile(pattern, re.ASCII), replacement)
    for pattern, replacement in (
        (r"(?<=:\d\d:\d\d),(?=\d)", "."),
        (r"(?<=\d{8})t(\d\d)(\d\d)(\d\d)?(?!\d)", r"t\1:\2:\3"),
        (r":(?=$|[z+-])", ""),
        (r"(?<=\d)t(?=\d|noon|midnight)", " at "),
        (r"(?<=[日号])(?=[\d午上下])|,", " "),
        (r"(?<= )\(([a-z][^()]*)\)$", r"\1"),
        (r"@ ?", " at "),
        (r"\bto?ni(?:ght|te)\b", "today night"),
        (r"\bthis (?=morning|afternoon|evening|lunch)", "today "),
    )
)
_PARTS = [
    (re.compile(rf"\b(?:(?:in|at|by|on) )?(?:the )?(?:{names})\b(?: of\b)?"), part)
    for names, part in PARTS_OF_DAY.items()
]
_TIME = re.compile(
    r"(?:on )?(?P<lead>(?:at |by )?(?:around |about )?)(?P<clock>.+?)(?: sharp)?"
    r"(?:(?P<gap> ?)(?P<offset>z|(?:utc|gmt)(?:[+-]\d\d?(?::?[0-5]\d)?)?|[+-]\d\d(?::?[0-5]\d)?))?",
    re.ASCII,
)
_CLOCK_LIKE = r"\d\d?(?:[:.h]\d\d){0,2}(?: ?[ap]\.?m\.?)?"
_RANGE = re.compile(
    rf"(?:from |between )?(?<![\d/.:-])({_CLOCK_LIKE}) ?(?:-|to|until|till|and) ?{_CLOCK_LIKE}(?![\d/-])",
    re.ASCII,
)


@dataclass(frozen=True, slots=True)
class Phrase:
    day: Callable[[Calendar], Days] | None = None
    clock: Clock | None = None
    part: PartOfDay | None = None
    zone: SaidZone | None = None
    # What follows the clock's hyphen, where that could be the end of a range as well as a UTC offset.
    dashed: str | None = None

    @property
    def is_likely_morning(self) -> bool:
        """As in `3:30`, which nothing else places in the morning or the afternoon."""
        return self.clock is not None and self.clock.dial is Dial.LIKELY and self.part is None

    def times_of_day(self) -> list[timedelta]:
        """Each that it could mean. Without any, the one that a refusal suggests."""
        if self.clock:
            return self.clock.choices(self.part, self.day is not None)
        return [timedelta(hours=self.part.usual if self.part else _SUGGESTED_HOUR)]


# The rows of an import repeat their days and times, and each is looked at more than once.
@lru_cache(maxsize=256)
def take_apart(words: str, own_zone: tzinfo, now: datetime) -> Phrase | None:
    """None if the words are not a time."""
    is_timestamp = re.search(r"\dt\d|\d:\d\d:\d\d", words, re.ASCII)
    for pattern, replacement in _RESPELLINGS:
        words = pattern.sub(replacement, words)
    phrase = _with_zone(words, own_zone, now)
    # Only beside a year, or a slip of the keyboard could be some language's month.
    if phrase is None and re.search(r"(?<![\d:])\d{4}(?!\d)", words):
        phrase = _with_zone(in_english(words), own_zone, now)
    return replace(phrase, dashed=None) if phrase and phrase.dashed and is_timestamp else phrase


def start_of_range(words: str) -> str | None:
    """The words without the range's end, if they hold a range of times."""
    start, found = _RANGE.subn(r"at \1 ", words, count=1)
    return start.replace("at at ", "at ") if found else None


def _with_zone(words: str, own_zone: tzinfo, now: datetime) -> Phrase | None:
    if len(tokens := words.split()) > _LONGEST_PHRASE:
        return None
    if phrase := _with_part_of_day(" ".join(tokens)):
        return phrase
    for inside, outside in _cuts(tokens, range(_LONGEST_ZONE, 0, -1)):
        if (
            inside[0].isalpha()
            and (zone := zone_in_words(inside, own_zone, now))
            and (phrase := _with_part_of_day(outside))
            and phrase.zone is None
        ):
            return replace(phrase, zone=zone)
    return None


def _with_part_of_day(words: str) -> Phrase | None:
    for pattern, part in _PARTS:
        if found := pattern.search(words):
            rest = " ".join(f"{words[: found.start()]} {words[found.end() :]}".split())
            phrase = _day_and_clock(rest, has_part=True) if rest else Phrase()
            return phrase and replace(phrase, part=part)
    return _day_and_clock(words, has_part=False)


def _day_and_clock(words: str, has_part: bool) -> Phrase | None:
    if day := _find_day(words):
        return Phrase(day)
    for inside, outside in _cuts(words.split(), range(1, _LONGEST_CLOCK + 1)):
        time = _TIME.fullmatch(inside)
        if time is None or (read_clock := CLOCKS.find(time["clock"])) is None:
            continue
        if outside and (day := _find_day(outside)) is None:
            continue
        # `1 March 22` may end in a year.
        has_context = bool(time["lead"] or has_part or (outside and not re.search(r"\d", outside)))
        if not has_context and time["clock"].replace(" ", "").isdigit():
            continue
        if (clock := read_clock(None)).is_bare and not (has_context or outside):
            continue
        zone = offset_zone(time["offset"]) if time["offset"] else None
        dashed = time["gap"] + time["offset"] if (time["offset"] or "").startswith("-") else None
        return Phrase(day if outside else None, clock, None, zone and SaidZone(zone, is_offset=True), dashed)
    return None


def _find_day(words: str) -> Callable[[Calendar], Days] | None:
    return DAYS.find(re.sub("^(?:on|by|at) ", "", words))


def _cuts(tokens: list[str], lengths: range) -> Iterator[tuple[str, str]]:
    """Each run of tokens with what is left without it. Runs at the end come first, then those at the start."""
    runs = [(start, start + length) for length in lengths for start in range(len(tokens) - length + 1)]
    for start, end in sorted(
        runs, key=lambda run: (run[1] < len(tokens), run[0] > 0 and run[1] < len(tokens))
    ):
        yield " ".join(tokens[start:end]), " ".join(tokens[:start] + tokens[end:])
