"""The ways to name a time of day, which is held as the time since midnight. The tables are at the end."""

from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, auto

from dispatch.when.forms import Forms, Match, Misread

HALF_A_DAY = timedelta(hours=12)
WHOLE_DAY = timedelta(hours=24)
# Hours that people who write no am or pm seldom mean.
SMALL_HOURS = range(1, 7)

_AFTERNOON_MARKS = ("p", "午後", "下午", "오후")


class Dial(Enum):
    """How sure it is which half of the day is meant."""

    SURE = auto()
    # `3:30` is read on the 24-hour clock, though a person may mean the afternoon.
    LIKELY = auto()
    EITHER = auto()


@dataclass(frozen=True, slots=True)
class PartOfDay:
    name: str
    # The hour that it means by itself.
    usual: int
    # The hours that it may qualify. Beyond 24 they lie in the following night.
    first: int
    last: int


@dataclass(frozen=True, slots=True)
class Clock:
    since_midnight: timedelta
    dial: Dial = Dial.SURE
    # Whether it needs `at` or a day beside it, because alone it may be a year, a date or a delay.
    is_bare: bool = False
    is_midnight: bool = False

    def choices(self, part: PartOfDay | None, has_day: bool) -> list[timedelta]:
        said = self.since_midnight
        halves = [said] if self.dial is Dial.SURE else [said % HALF_A_DAY, said % HALF_A_DAY + HALF_A_DAY]
        if part is None:
            if self.is_midnight and has_day:
                # It may open the day or close it.
                return [said, WHOLE_DAY]
            return halves if self.dial is Dial.EITHER else [said]
        first, last = timedelta(hours=part.first), timedelta(hours=part.last)
        fitting = [at for half in halves for at in (half, half + WHOLE_DAY) if first <= at < last]
        if not fitting:
            raise Misread(f"names a time that is not in the {part.name}", "leave out one of the two")
        return fitting[-1:]


def _digits(match: Match, _: None) -> Clock:
    said = match.groupdict()
    hour, minute, half = int(said["hour"]), int(said.get("minute") or 0), said.get("half")
    second, _dot, fraction = (said.get("second") or "0").partition(".")
    # Japanese counts from 午後0時.
    least = 0 if half and not half.isascii() else 1
    if minute > 59 or int(second) > 59 or not (least <= hour <= 12 if half else hour <= 23):
        raise Misread("names a time of day that does not exist", "write one like '21:30' or '9pm'")
    if half:
        dial, hour = Dial.SURE, hour % 12 + 12 * (half in _AFTERNOON_MARKS)
    elif not 1 <= hour <= 12:
        dial = Dial.SURE
    elif said.get("minute") is None:
        dial = Dial.EITHER
    else:
        dial = Dial.SURE if said["hour"][0] == "0" or said.get("second") else Dial.LIKELY
    milliseconds = int(fraction[:3].ljust(3, "0"))
    return Clock(timedelta(hours=hour, minutes=minute, seconds=int(second), milliseconds=milliseconds), dial)


def _bare(match: Match, _: None) -> Clock:
    clock = _digits(match, None)
    return Clock(clock.since_midnight, clock.dial, is_bare=True)


def _round_the_clock(match: Match, _: None) -> Clock:
    """From languages that write no am or pm."""
    clock = _digits(match, None)
    is_doubtful = clock.dial is not Dial.SURE and int(match["hour"]) in SMALL_HOURS
    return Clock(clock.since_midnight, Dial.LIKELY if is_doubtful else Dial.SURE)


def _bare_round_the_clock(match: Match, _: None) -> Clock:
    clock = _round_the_clock(match, None)
    return Clock(clock.since_midnight, clock.dial, is_bare=True)


def _spoken(match: Match, _: None) -> Clock:
    clock = _digits(match, None)
    return Clock(clock.since_midnight, Dial.EITHER if clock.dial is Dial.LIKELY else clock.dial)


def _around_the_hour(match: Match, _: None) -> Clock:
    clock = _digits(match, None)
    minutes = 30 if match["share"] == "half" else int(match["minutes"] or 15)
    return Clock(clock.since_midnight + timedelta(minutes=-minutes if match["to"] else minutes), clock.dial)


_HOUR = r"(?P<hour>\d\d?)"
_MINUTE = r"(?P<minute>\d\d)"
_HALF = r" ?(?P<half>[ap])(?:\.? ?m)?\.?"
_SECONDS = r"(?::(?P<second>\d\d(?:\.\d+)?))?"
_EASTERN_HALF = "(?P<half>午前|午後|上午|下午|오전|오후) ?"

CLOCKS = Forms[None, Clock](
    (rf"{_HOUR}:{_MINUTE}{_SECONDS}(?:{_HALF}| ?(?:h|hrs|uhr|uur))?", _digits),
    (rf"{_HOUR}(?:\.?{_MINUTE})?{_HALF}", _digits),
    # In `fri 5 10am`, the 5 is a day.
    (rf"{_HOUR} (?P<minute>1[3-9]|[2-5]\d){_HALF}", _digits),
    (r"(?:12 ?)?(?:noon|midday)", lambda *_: Clock(HALF_A_DAY)),
    (r"(?:12 ?)?midnight", lambda *_: Clock(timedelta(), is_midnight=True)),
    (_HOUR, _bare),
    (rf"{_HOUR} ?o'? ?clock(?:{_HALF})?", _digits),
    # Alone, 15.03 may be a date, and 1h30 a delay.
    (rf"{_HOUR}\.(?P<minute>0[1-9]|1[0-2])", _bare),
    (rf"{_HOUR}\.{_MINUTE}(?:\.(?P<second>\d\d))?(?: ?(?:uhr|uur))?", _digits),
    (rf"(?P<hour>[0-6]) ?h ?{_MINUTE}", _bare_round_the_clock),
    (rf"{_HOUR} ?h ?{_MINUTE}", _round_the_clock),
    (r"(?P<hour>[01]?\d|2[0-3]) ?h", _bare_round_the_clock),
    (rf"{_HOUR} ?(?:uhr|uur)", _round_the_clock),
    (rf"(?P<hour>\d\d){_MINUTE}(?: ?hrs| hours)?", _bare_round_the_clock),
    (rf"{_EASTERN_HALF}{_HOUR}:{_MINUTE}{_SECONDS}", _digits),
    (rf"{_HOUR}:{_MINUTE}{_SECONDS} ?{_EASTERN_HALF}", _digits),
    (rf"(?:{_EASTERN_HALF})?{_HOUR}[時时点시](?: ?(?P<minute>\d\d?)[分분])?", _round_the_clock),
    (
        # Without its unit, `10 to 11` is a range.
        r"(?:(?:a )?(?P<share>half|quarter)|(?P<minutes>[12]?\d)(?: minutes?|(?= past)))"
        rf" (?:past|after|(?<!half )(?P<to>to|before)) {_HOUR}(?:{_HALF})?",
        _around_the_hour,
    ),
    (r"(?P<hour>[1-9]|1[0-2]) (?P<minute>15|30|45)", _spoken),
)

NIGHT = PartOfDay("night", 20, 17, 29)
END_OF_DAY = PartOfDay("afternoon", 17, 12, 24)
PARTS_OF_DAY = {
    "first thing(?: in the morning)?|start of (?:the )?day|morning": PartOfDay("morning", 9, 1, 12),
    "lunch(?: ?time)?": PartOfDay("lunch hour", 12, 11, 15),
    "afternoon": PartOfDay("afternoon", 14, 12, 19),
    "(?:end|close) of (?:the )?(?:work ?|working |business )?(?:day|business)|eod|cob": END_OF_DAY,
    "evening": PartOfDay("evening", 18, 16, 25),
    "night": NIGHT,
}
