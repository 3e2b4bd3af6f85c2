"""Reading rules in plain words, such as `every other tuesday`, into RRULEs. The table of clauses is at the end."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date
from functools import cache

from dispatch.errors import BadInput, argument
from dispatch.when.clocks import CLOCKS, SMALL_HOURS
from dispatch.when.dates import DAYS, Calendar
from dispatch.when.durations import quote
from dispatch.when.forms import Match, Misread
from dispatch.when.rrule import CLAMPING, DAY_CODES, LONGEST_RULE, WORDS, Rule, parse_rule
from dispatch.when.vocabulary import (
    MONTH,
    MONTH_NUMBERS,
    ORDINALS,
    TH,
    WEEKDAY_NUMBERS,
    in_digits,
    plain_characters,
)

# An RRULE's parts by name. Those in lower case are notes for `_complete`.
Parts = dict[str, str]

_ORDER = (
    *("FREQ", "INTERVAL", "BYMONTH", "BYMONTHDAY", "BYDAY", "BYSETPOS"),
    *("BYHOUR", "BYMINUTE", "COUNT", "UNTIL"),
)
_EXAMPLES = "write one like 'weekdays', 'mon,wed,fri', 'every other tuesday' or 'last friday of the month', or an RRULE"
_UNITS = {
    name: (frequency, size)
    for frequency, size, names in (
        ("MINUTELY", 1, "m min minute minutely"),
        ("MINUTELY", 30, "half-hour half-hourly"),
        ("HOURLY", 1, "h hr hour hourly"),
        ("DAILY", 1, "d day daily everyday morning afternoon evening night nightly"),
        ("WEEKLY", 1, "w wk week weekly"),
        ("WEEKLY", 2, "fortnight fortnightly"),
        ("MONTHLY", 1, "month monthly"),
        ("MONTHLY", 3, "quarter quarterly"),
        ("YEARLY", 1, "y yr year yearly annually"),
    )
    for name in names.split()
}
_DAY_SETS = (
    {name: [number] for name, number in WEEKDAY_NUMBERS.items()}
    | {code.lower(): [number] for number, code in enumerate(DAY_CODES)}
    | {"weekday": [0, 1, 2, 3, 4], "weekend": [5, 6]}
)
_RESPELLINGS = (
    (r"\b(?:week|work|working|business) ?day(s?)\b", r"weekday\1"),
    (r"\bhalf[- ](?:an )?hour", "half-hour"),
    (r"\beach\b|\bonce (?:a|an|per|every)\b", "every"),
    (r"\b(?:every )?alternat(?:e|ing)\b", "every other"),
    (r"\b(?:second|2nd|next)[- ](?:to[- ])?last\b", "penultimate"),
    (r"\b(?:the )?end of\b", "last day of"),
    (r"\b(?:the )?(?:start|beginning) of\b", "first day of"),
    (r" ?(?:,? and |[,&/+]) ?", ", "),
)


def is_in_words(text: str) -> bool:
    return "=" not in text


def read_rule(text: str) -> Rule:
    """A rule in plain words, or an RRULE."""
    if not is_in_words(text) or len(text) > LONGEST_RULE or text.strip().upper().startswith("DTSTART"):
        return parse_rule(text)
    words = in_digits(" ".join(plain_characters(text).lower().split()).removesuffix("."))
    for pattern, replacement in _RESPELLINGS:
        words = re.sub(pattern, replacement, words)
    try:
        parts = _complete(_read_clauses(words))
    except Misread as error:
        raise BadInput(f"{quote(text)} {error.cause}", error.remedy) from None
    rule = ";".join(f"{name}={parts[name]}" for name in _ORDER if name in parts)
    rule += f";{CLAMPING}" * ("clamps" in parts)
    return parse_rule(next((word for word, meaning in WORDS.items() if meaning == rule), rule))


def _read_clauses(words: str) -> Parts:
    parts: Parts = {}
    position = 0
    while position < len(words):
        for pattern, read in _clauses():
            if match := pattern.match(words, position):
                for name, value in read(match).items():
                    if parts.setdefault(name, value) != value:
                        raise Misread("says two things about how it repeats", "make a series for each")
                position = match.end()
                break
        else:
            raise Misread("is not a rule", _EXAMPLES)
    return parts


def _complete(parts: Parts) -> Parts:
    """Fills in what the clauses leave to each other, and refuses what they leave open."""
    is_numbered = "BYSETPOS" in parts or any(map(str.isdigit, parts.get("BYDAY", "")))
    if "FREQ" not in parts:
        if "doubt" in parts and not parts.keys() & {"monthly", "BYMONTH"}:
            raise Misread("is ambiguous", parts["doubt"])
        if is_numbered or parts.keys() & {"BYMONTHDAY", "monthly"}:
            parts["FREQ"] = "YEARLY" if "BYMONTH" in parts and "BYSETPOS" not in parts else "MONTHLY"
        elif parts.keys() & {"BYDAY", "BYMONTH"}:
            parts["FREQ"] = "WEEKLY" if "BYDAY" in parts else "YEARLY"
        else:
            raise Misread("is not a rule", _EXAMPLES)
    frequency = parts["FREQ"]
    if "except" in parts:
        days = parts.get("BYDAY", ",".join(DAY_CODES)).split(",")
        parts["BYDAY"] = ",".join(day for day in days if day not in parts["except"])
    has_period = frequency == "MONTHLY" or (frequency == "YEARLY" and "BYMONTH" in parts)
    if (is_numbered or "BYMONTHDAY" in parts) and not has_period:
        raise Misread("names a day of the month, but no month", "add 'every month', or a month's name")
    if "BYDAY" in parts and frequency in ("MONTHLY", "YEARLY") and not is_numbered:
        raise Misread("does not say which of those days", "write one like 'first monday of the month'")
    if "BYHOUR" in parts and frequency in ("MINUTELY", "HOURLY"):
        raise Misread("has a time of day, though it repeats within a day", f"give that with {argument('at')}")
    if frequency in ("MONTHLY", "YEARLY") and "BYDAY" not in parts and "strict" not in parts:
        days = parts.get("BYMONTHDAY", "31").split(",")
        if max(map(int, days)) > 28:
            parts["clamps"] = "yes"
    if parts.get("INTERVAL") == "1":
        del parts["INTERVAL"]
    return parts


def _listed(values: Iterable[object]) -> str:
    return ",".join(map(str, dict.fromkeys(values)))


def _position(word: str) -> int:
    named = {"last": -1, "other": 2, "penultimate": -2} | {name: at for at, name in enumerate(ORDINALS, 1)}
    return named.get(word) or int(word.rstrip("stndrh"))


def _positions(words: str) -> list[int]:
    return [_position(word) for word in re.findall(_NTH + r"|\d+", words)]


def _days(words: str) -> str:
    numbers: list[int] = []
    for first, last in re.findall(rf"({_DAY_NAME})s?\b(?:{_THROUGH}({_DAY_NAME})s?\b)?", words):
        numbers += (begins := _DAY_SETS[first])
        if last:
            numbers += [(begins[0] + step) % 7 for step in range((_DAY_SETS[last][-1] - begins[0]) % 7 + 1)]
    return _listed(DAY_CODES[number] for number in sorted(numbers))


def _months(words: str) -> str:
    return _listed(sorted(MONTH_NUMBERS[name] for name in re.findall(rf"\b{MONTH}\b", words)))


def _every(match: Match) -> Parts:
    frequency, size = _UNITS[match["unit"]]
    count = match.groupdict().get("count")
    return {"FREQ": frequency, "INTERVAL": str(size * (_position(count) if count else 1))}


def _every_other_day(match: Match) -> Parts:
    if "weekday" in match["days"]:
        raise Misread("is ambiguous", "write 'every other week on weekdays', or name the days")
    return {"FREQ": "WEEKLY", "INTERVAL": str(_position(match["count"])), "BYDAY": _days(match["days"])}


def _numbered_days(match: Match) -> Parts:
    groups = re.findall(_NUMBERED, match["all"])
    if any(day in ("weekday", "weekend") for _, day in groups):
        if len(groups) > 1:
            raise Misread("says two things about how it repeats", "make a series for each")
        return {"BYDAY": _days(groups[0][1]), "BYSETPOS": _listed(_positions(groups[0][0]))}
    days = [(position, _days(day)) for which, day in groups for position in _positions(which)]
    parts = {"BYDAY": _listed(f"{position}{code}" for position, code in days)}
    if match["every"] and len(days) == 1 and days[0][0] > 1:
        [(which, day)] = groups
        parts["doubt"] = f"write 'every {days[0][0]} weeks on {day}' or '{which} {day} of the month'"
    return parts


def _days_of_month(match: Match) -> Parts:
    parts = {"BYMONTHDAY": _listed(_positions(match["days"]))}
    return parts | ({"BYMONTH": _months(match["month"])} if match.groupdict().get("month") else {})


def _times_of_day(match: Match) -> Parts:
    times = set()
    for words in match["times"].split(", "):
        if (read := CLOCKS.find(words)) is None:
            raise Misread("is not a rule", _EXAMPLES)
        choices = read(None).choices(None, has_day=False)
        if len(choices) > 1 or (
            choices[0].seconds // 3600 in SMALL_HOURS and re.fullmatch(r"\d[:.]\d\d", words)
        ):
            raise Misread("is ambiguous", f"add am or pm to {words}")
        times.add(divmod(choices[0].seconds // 60, 60))
    hours, minutes = (sorted(set(each)) for each in zip(*times, strict=True))
    if len(times) != len(hours) * len(minutes):
        raise Misread("has times of day that differ in their minutes", "make a series for each")
    return {"BYHOUR": _listed(hours), "BYMINUTE": _listed(minutes)}


def _until(match: Match) -> Parts:
    with suppress(OverflowError):
        if read := DAYS.find(match["day"].replace(",", "")):
            days = read(Calendar(date(2000, 1, 1)))
            if days.is_fixed and len(days.choices) == 1:
                return {"UNTIL": days.choices[0].isoformat().replace("-", "")}
    raise Misread(
        "does not end with a full date", f"write it as YYYY-MM-DD, or give it with {argument('until')}"
    )


def _refuse(cause: str, remedy: str) -> Callable[[Match], Parts]:
    def refuse(match: Match) -> Parts:
        raise Misread(cause, match.expand(remedy))

    return refuse


def _list_of(item: str) -> str:
    return rf"{item}(?:,? {item})*"


_THROUGH = "(?: ?- ?| to | through | thru )"
_DAY_NAME = f"(?:{'|'.join(sorted(_DAY_SETS, key=len, reverse=True))})"
_DAY_LIST = _list_of(rf"{_DAY_NAME}s?\b(?:{_THROUGH}{_DAY_NAME}s?\b)?")
_UNIT = f"(?P<unit>{'|'.join(sorted(_UNITS, key=len, reverse=True))})"
_NTH = rf"(?:\d\d?{TH}|last|penultimate|{'|'.join(ORDINALS)})"
_NTHS = rf"{_NTH}(?:, (?:the )?{_NTH})*"
_NUMBERED = rf"({_NTHS}) ({_DAY_NAME})s?\b"
_ON = "(?:on )?(?:every )?(?:the )?"
_MONTH_LIST = _list_of(rf"{MONTH}\b")

# The first that fits reads on from where the last one stopped.
_CLAUSES: tuple[tuple[str, Callable[[Match], Parts]], ...] = (
    (r"bi-?(week|month)ly", _refuse("is ambiguous", r"write 'every other \1', or name the two days")),
    (r"(?:twice|\d+ times) (?:a|per) \w+", _refuse("does not say when", "name the days or times")),
    (r"every (?:\d+ ?)?(?:s|sec|second)s?$", _refuse("is too often", "repeat once a minute at most")),
    (rf"(?:on )?(?P<every>every )?(?:the )?(?P<all>{_NUMBERED}(?:, (?:the )?{_NUMBERED})*)", _numbered_days),
    (rf"{_ON}(?P<days>{_NTHS}) day(?= of)", _days_of_month),
    (rf"(?:of )?every (?:(?P<count>other|\d+{TH}?|{'|'.join(ORDINALS)}) ?)?{_UNIT}s?", _every),
    (rf"(?=[a-z-]+ly\b|everyday){_UNIT}", _every),
    (rf"{_ON}(?P<days>\d\d?){TH}? (?:of )?(?P<month>{_MONTH_LIST})", _days_of_month),
    (rf"{_ON}(?P<month>{MONTH}) (?:the )?(?P<days>\d\d?){TH}?(?! times)", _days_of_month),
    (rf"(?:on )?every (?P<count>other|\d+) (?P<days>{_DAY_LIST})", _every_other_day),
    (rf"{_ON}(?P<days>{_NTHS})(?: day)?", _days_of_month),
    (
        rf"{_ON}(?P<days>{_DAY_LIST})(?: morning| afternoon| evening| night)?s?",
        lambda m: {"BYDAY": _days(m["days"])},
    ),
    (rf"(?:except|but not|but) (?:on )?(?P<days>{_DAY_LIST})", lambda m: {"except": _days(m["days"])}),
    (r"(?:of|in) (?:the |a )?month", lambda _: {"monthly": "yes"}),
    (rf"(?:in|of|of every|every) (?P<months>{_MONTH_LIST})", lambda m: {"BYMONTH": _months(m["months"])}),
    (r"or (?:else )?the month's last day", lambda _: {}),
    (r"if there is (?:such a day|1)", lambda _: {"strict": "yes"}),
    (r"(?:for )?(?P<count>\d+) times?", lambda m: {"COUNT": m["count"]}),
    (r"(?:until|till) (?P<day>.+)", _until),
    (r"at (?P<times>.+?)(?=$|,? (?:every|on|until|till|for|except|daily|\d+ times?)\b)", _times_of_day),
)


@cache
def _clauses() -> list[tuple[re.Pattern[str], Callable[[Match], Parts]]]:
    return [(re.compile(rf"(?:{pattern})(?:$|,? )", re.ASCII), read) for pattern, read in _CLAUSES]
