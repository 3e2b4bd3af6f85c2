"""Lengths of time as people write them. Inside sendlater a duration is whole milliseconds."""

import re
from fractions import Fraction

from dispatch.errors import BadInput
from dispatch.when.vocabulary import in_digits

MAX_INPUT_LENGTH = 100

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
_LONGEST = 36_525 * DAY
_UNITS = {
    name: size
    for size, names in {
        1: "ms msec msecs millisecond milliseconds",
        SECOND: "s sec secs second seconds",
        MINUTE: "m min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        7 * DAY: "w wk wks week weeks",
        14 * DAY: "fortnight fortnights",
    }.items()
    for name in names.split()
}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?|\.[0-9]+"
_PART = re.compile(rf"({_NUMBER}|an?(?= )) ?([a-z]+)(?:(?:, | )(?:and )?)?")

_IN_FIGURES = (
    (r"^(?:a )?half(?: an?|-| )? ?(?=[a-z])", "0.5 "),
    (r"^(?:a )?quarter(?: of an|-| )? ?(?=h)", "0.25 "),
    (r"^3 quarters of an ", "0.75 "),
    (r"^a couple (?:of )?", "2 "),
    (r"^an? (?=[a-z]+ and a half$)", "1 "),
    (r"^([0-9]+) and a half ", r"\1.5 "),
    (r"^([0-9]+) ([a-z]+) and a half$", r"\1.5 \2"),
)


def parse_duration(text: str, lead: str = "") -> int:
    """Read `500ms`, `1.5s`, `1h30m`, `2 weeks` or `half an hour`. A day is always 24 hours.

    `lead` goes before each example in a refusal, where the duration is part of a longer input.
    """
    words = in_digits(tidy(text))
    for pattern, figures in _IN_FIGURES:
        words = re.sub(pattern, figures, words)
    if re.fullmatch(_NUMBER, words):
        raise BadInput(f"{quote(text)} has no unit", f"add one, as in '{lead}30s', '{lead}15m' or '{lead}2h'")
    if words.startswith("-"):
        raise BadInput(f"{quote(text)} is negative", f"write one like '{lead}30s'")
    parts = _PART.findall(words)
    if any(re.fullmatch("mos?|months?|y|yrs?|years?", unit) for _, unit in parts):
        raise BadInput(f"{quote(text)} has no fixed length", f"count in days or weeks, as in '{lead}30d'")
    sizes = [_UNITS.get(unit, 0) for _, unit in parts]
    # A repeated or misplaced unit, as in `1m30m`, is more likely a slip than a sum.
    if not parts or _PART.sub("", words) or 0 in sizes or sizes != sorted(set(sizes), reverse=True):
        raise BadInput(f"{quote(text)} is not a duration", f"write one like '{lead}30s' or '{lead}1h30m'")
    total = sum(Fraction(1 if number in ("a", "an") else number) * _UNITS[unit] for number, unit in parts)
    if total > _LONGEST:
        raise BadInput(f"{quote(text)} is more than 100 years", f"write a shorter one, like '{lead}30d'")
    if total % 1:
        raise BadInput(f"{quote(text)} splits a millisecond", f"round it, as in '{lead}{round(total)}ms'")
    return int(total)


def format_duration(duration: int) -> str:
    """The leading unit and the one after it, such as `2 h 5 min`."""
    if duration < SECOND:
        return f"{duration} ms"
    # Rounded, so that a moment after `in 2h` was read it does not echo as `1 h 59 min`.
    days, rest = divmod((duration + SECOND // 2) // SECOND * SECOND, DAY)
    parts = {"d": days, "h": rest // HOUR, "min": rest % HOUR // MINUTE, "s": rest % MINUTE // SECOND}
    first = next(index for index, count in enumerate(parts.values()) if count)
    return " ".join(f"{count} {unit}" for unit, count in list(parts.items())[first : first + 2] if count)


def tidy(text: str) -> str:
    """Lower case with single spaces, and short enough that no pattern can take long over it."""
    words = " ".join(text.lower().split())
    if len(words) > MAX_INPUT_LENGTH:
        raise BadInput(f"{quote(text)} is too long", f"use at most {MAX_INPUT_LENGTH} characters")
    return words


def quote(text: str) -> str:
    text = text.strip()
    return repr(text if len(text) <= 40 else text[:37] + "...")
