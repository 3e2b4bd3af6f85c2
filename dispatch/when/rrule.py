"""A rule as it is stored: a single word, or an RRULE of RFC 5545. `rule_words.py` reads what people type."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from dispatch.errors import BadInput, argument
from dispatch.when.durations import quote

MOST_TIMES = 10_000
DAY_CODES = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
LONGEST_RULE = 500
# RFC 7529's way to say that a day which a month lacks becomes its last.
CLAMPING = "RSCALE=GREGORIAN;SKIP=BACKWARD"
WORDS = {
    "hourly": "FREQ=HOURLY",
    "daily": "FREQ=DAILY",
    "weekdays": "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR",
    "weekly": "FREQ=WEEKLY",
    "monthly": f"FREQ=MONTHLY;{CLAMPING}",
    "yearly": f"FREQ=YEARLY;{CLAMPING}",
}

_LONGEST_INTERVAL = 10_000
_FREQUENCIES = ("MINUTELY", "HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY")
# Where the least is negative, a number may count from the end, and zero means nothing.
_RANGES = {
    "BYSECOND": (0, 59),
    "BYMINUTE": (0, 59),
    "BYHOUR": (0, 23),
    "BYMONTHDAY": (-31, 31),
    "BYYEARDAY": (-366, 366),
    "BYWEEKNO": (-53, 53),
    "BYMONTH": (1, 12),
    "BYSETPOS": (-366, 366),
}
_PARTS = ("FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY", *_RANGES, "RSCALE", "SKIP")
_ONLY_WITH = {"BYYEARDAY": ("YEARLY",), "BYWEEKNO": ("YEARLY",), "BYSETPOS": ("MONTHLY", "YEARLY")}
_DAY = re.compile(rf"([+-]?[1-9][0-9]?)?({'|'.join(DAY_CODES)})")


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    # The form that is stored and shown.
    text: str
    frequency: str
    interval: int
    week_start: int
    # Each is a weekday, and which of them in the month or year if not all.
    weekdays: tuple[tuple[int, int | None], ...]
    # The other BY… parts.
    numbers: Mapping[str, tuple[int, ...]]
    count: int | None
    # Naive if it is a local time.
    until: datetime | None
    # Whether a day that a month lacks becomes its last, instead of being left out.
    clamps: bool = False

    @property
    def unit_within_a_day(self) -> timedelta | None:
        return {"MINUTELY": timedelta(minutes=1), "HOURLY": timedelta(hours=1)}.get(self.frequency)

    @property
    def names_days(self) -> bool:
        return bool(self.weekdays or self.numbers.keys() - {"BYHOUR", "BYMINUTE", "BYSECOND"})


def parse_rule(text: str) -> Rule:
    if len(text) > LONGEST_RULE:
        raise BadInput("The rule is too long", f"use at most {LONGEST_RULE} characters")
    word = text.strip().lower()
    tidied = word if word in WORDS else "".join(text.upper().split()).removeprefix("RRULE:").strip(";")
    parts = _split(WORDS.get(tidied, tidied), text)
    if (frequency := parts.get("FREQ")) not in _FREQUENCIES:
        raise BadInput(f"The rule needs a FREQ that is one of {', '.join(_FREQUENCIES)}")
    rule = Rule(
        text=tidied,
        frequency=frequency,
        interval=_number("INTERVAL", parts.get("INTERVAL", "1"), 1, _LONGEST_INTERVAL),
        week_start=_week_start(parts.get("WKST", "MO")),
        weekdays=tuple(map(_weekday, parts["BYDAY"].split(","))) if "BYDAY" in parts else (),
        numbers={
            name: tuple(_number(name, item, *_RANGES[name]) for item in parts[name].split(","))
            for name in _RANGES
            if name in parts
        },
        count=_number("COUNT", parts["COUNT"], 1, MOST_TIMES) if "COUNT" in parts else None,
        until=_until(parts["UNTIL"]) if "UNTIL" in parts else None,
        clamps=_clamps(parts),
    )
    _check_combination(rule)
    return rule


def _split(rule: str, typed: str) -> dict[str, str]:
    if rule.startswith("DTSTART") or ";DTSTART" in rule:
        raise BadInput(
            "The rule has a DTSTART",
            f"leave it out, and give the start with {argument('at')} and {argument('tz')}",
        )
    if "=" not in rule:
        raise BadInput(
            f"{quote(typed)} is not a rule",
            f"write {', '.join(WORDS)}, or an RRULE like 'FREQ=WEEKLY;INTERVAL=2;BYDAY=TU'",
        )
    parts: dict[str, str] = {}
    for part in rule.split(";"):
        name, _, value = part.partition("=")
        if part == "FREQ=SECONDLY" or (name == "BYSECOND" and "," in value):
            raise BadInput(
                "A series repeats once a minute at most", "use FREQ=MINUTELY, and one BYSECOND at most"
            )
        if name not in _PARTS:
            raise BadInput(f"The rule's part {quote(name)} is not one of {', '.join(_PARTS)}")
        if name in parts:
            raise BadInput(f"The rule has {name} twice", "give it once")
        parts[name] = value
    return parts


def _number(name: str, text: str, least: int, most: int) -> int:
    if (
        re.fullmatch(r"[+-]?[0-9]+", text)
        and least <= (number := int(text)) <= most
        and (number or not least)
    ):
        return number
    but = " other than 0" if least < 0 else ""
    raise BadInput(f"The rule's {name} is {quote(text)}", f"give a whole number from {least} to {most}{but}")


def _week_start(text: str) -> int:
    if text not in DAY_CODES:
        raise BadInput(f"The rule's WKST is {quote(text)}", f"give one of {', '.join(DAY_CODES)}")
    return DAY_CODES.index(text)


def _weekday(text: str) -> tuple[int, int | None]:
    if not (match := _DAY.fullmatch(text)):
        raise BadInput(f"The rule's BYDAY has {quote(text)}", "write days like MO, 2TU or -1FR")
    return DAY_CODES.index(match[2]), int(match[1]) if match[1] else None


def _until(text: str) -> datetime:
    try:
        if re.fullmatch(r"[0-9]{8}(T[0-9]{6}Z?)?", text):
            return datetime.fromisoformat(text if "T" in text else f"{text}T235959")
    except ValueError:
        pass
    raise BadInput(f"The rule's UNTIL is {quote(text)}", "write one like 20301231 or 20301231T170000Z")


def _clamps(parts: Mapping[str, str]) -> bool:
    if parts.get("RSCALE", "GREGORIAN") != "GREGORIAN":
        raise BadInput(f"The rule's RSCALE is {quote(parts['RSCALE'])}", "only GREGORIAN is known")
    if parts.get("SKIP", "OMIT") not in ("OMIT", "BACKWARD"):
        raise BadInput(f"The rule's SKIP is {quote(parts['SKIP'])}", "give OMIT or BACKWARD")
    return parts.get("SKIP") == "BACKWARD"


def _check_combination(rule: Rule) -> None:
    counts_otherwise = rule.weekdays or rule.numbers.keys() & _ONLY_WITH.keys()
    if rule.clamps and (counts_otherwise or rule.frequency not in ("MONTHLY", "YEARLY")):
        raise BadInput("The rule's SKIP is for a day of the month, with FREQ=MONTHLY or FREQ=YEARLY")
    for name, frequencies in _ONLY_WITH.items():
        if name in rule.numbers and rule.frequency not in frequencies:
            raise BadInput(f"The rule's {name} needs FREQ={' or FREQ='.join(frequencies)}")
    times_a_day = len(rule.numbers.get("BYHOUR", [0])) * len(rule.numbers.get("BYMINUTE", [0]))
    if "BYSETPOS" in rule.numbers and times_a_day > 1:
        raise BadInput("The rule's BYSETPOS chooses among days, so give one BYHOUR and BYMINUTE at most")
    if not (positions := [abs(position) for _, position in rule.weekdays if position]):
        return
    if rule.frequency not in ("MONTHLY", "YEARLY"):
        raise BadInput("A numbered day in the rule's BYDAY needs FREQ=MONTHLY or FREQ=YEARLY")
    if len(positions) < len(rule.weekdays):
        raise BadInput("The rule's BYDAY mixes numbered days with plain ones", "make a series for each")
    # dateutil reads past the end of the year when it is asked for a 53rd weekday.
    most = 52 if rule.frequency == "YEARLY" and "BYMONTH" not in rule.numbers else 5
    if max(positions) > most:
        raise BadInput("The rule's BYDAY counts too far", f"number a day from -{most} to {most}")
