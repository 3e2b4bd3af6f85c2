"""What a time means, and what is doubtful about it.

Input with two readings that are equally likely is refused, and the refusal spells out each as an input that is
accepted. Where one is the likelier, it is taken, and a doubt spells out the other.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta, tzinfo

from dispatch.errors import BadInput
from dispatch.protocol.timestamps import to_datetime
from dispatch.when.clocks import END_OF_DAY, HALF_A_DAY, NIGHT, SMALL_HOURS, WHOLE_DAY
from dispatch.when.dates import Days, shift
from dispatch.when.durations import DAY, parse_duration, quote, tidy
from dispatch.when.forms import Forms, Match, Misread
from dispatch.when.phrases import Phrase, start_of_range, take_apart
from dispatch.when.reading import LAST_INSTANT, Reading, local
from dispatch.when.vocabulary import WEEKDAYS, in_digits, plain_characters
from dispatch.when.zones import SaidZone, either, region_mistaken_for

_EXAMPLES = "write one like 'tomorrow 9am', 'mon 14:30' or 'in 2h', or YYYY-MM-DD HH:MM"
# The distance that follows a time which was said back, or the zone's name that follows JavaScript's offset.
_ASIDE = re.compile(r" \((?:now|in \d[^()]*|[^()]* ago)\)$|(?<=gmt[+-]\d{4}) \([^()]*\)$")


@dataclass(frozen=True, slots=True)
class Moment:
    instant: int
    # What a clock was said to show, unless the time was named as a delay.
    wall: datetime | None = None
    zone: SaidZone | None = None
    # Whether it is the same instant whenever it is read.
    is_fixed: bool = False
    doubts: tuple[str, ...] = ()


def plain_words(text: str) -> str:
    return in_digits(_ASIDE.sub("", tidy(plain_characters(text)).removesuffix(".")))


def read_moment(words: str, reading: Reading) -> Moment:
    """`words` have been through `plain_words`."""
    with refusing(reading.text):
        if (moment := _read(words, reading)).instant > LAST_INSTANT:
            raise OverflowError
        return moment


def read_days(words: str, reading: Reading) -> Days | None:
    """None unless the words name a day and nothing more."""
    with refusing(reading.text):
        phrase = read_phrase(words, reading)
        if phrase is None or phrase.day is None or phrase.clock or phrase.zone:
            return None
        return None if phrase.part else phrase.day(reading.calendar)


def read_phrase(words: str, reading: Reading) -> Phrase | None:
    # The zone's seasons are looked at up to a year ahead.
    with refusing(reading.text):
        return take_apart(words, reading.zone, to_datetime(min(reading.now, LAST_INSTANT - 400 * DAY)))


def is_delay(words: str) -> bool:
    return _DELAYS.find(words) is not None


def day_in_words(day: datetime) -> str:
    return f"{WEEKDAYS[day.weekday()][:3].title()} {day.date()}"


@contextmanager
def refusing(text: str) -> Iterator[None]:
    try:
        yield
    except Misread as error:
        raise BadInput(f"{quote(text)} {error.cause}", error.remedy) from None
    except OverflowError:
        raise BadInput(f"{quote(text)} is after the year 9999", "choose an earlier time") from None


def _read(words: str, reading: Reading) -> Moment:
    if read_delay := _DELAYS.find(words):
        try:
            return read_delay(reading)
        except BadInput:
            # It may go on to a time of day, as `in 3 days at 9am` does.
            if read_phrase(words, reading) is None:
                raise
    phrase = read_phrase(words, reading)
    if phrase and not (phrase.clock or phrase.part) and "end of " in words:
        phrase = replace(phrase, part=END_OF_DAY)
    if phrase and (phrase.clock or phrase.part):
        return _on_the_clock(phrase, reading)
    if phrase:
        walls, _ = _walls(phrase, reading)
        cause = "is ambiguous and has no time of day" if len(walls) > 1 else "has no time of day"
        raise reading.refusal(cause, walls)
    if (start := start_of_range(words)) and (phrase := read_phrase(start, reading)) and phrase.clock:
        raise _range_refusal(phrase, _in_its_zone(phrase, reading))
    try:
        parse_duration(words)
    except BadInput:
        raise Misread("is not a time", _EXAMPLES) from None
    or_before = f" or {words + ' ago'!r}" * reading.allows_past
    raise Misread("is a delay that lacks 'in'", f"write {'in ' + words!r}{or_before}")


def _in_its_zone(phrase: Phrase, reading: Reading) -> Reading:
    return replace(reading, zone=phrase.zone.zone) if phrase.zone else reading


def _on_the_clock(phrase: Phrase, default: Reading) -> Moment:
    reading = _in_its_zone(phrase, default)
    walls, days = _walls(phrase, reading)
    doubts = [_range_doubt(phrase, walls[0], days, default)]
    instant, wall, zone = reading.only_instant(walls), walls[0], phrase.zone
    if days and days.doubt:
        doubts.append(f"is read as {day_in_words(wall)}, {days.doubt}; write the full date for another day")
    if phrase.clock is None and days is None and wall.date() > reading.calendar.today:
        doubts.append(f"is read as tomorrow at {wall:%H:%M}, since that time has passed today")
    if phrase.is_likely_morning:
        doubts.append(_afternoon_doubt(wall, days, reading))
    if region := (zone.region if zone else region_mistaken_for(reading.zone)):
        if (there := local(instant, region)).replace(tzinfo=None) != wall:
            doubts.append(_season_doubt(wall, there, reading.zone, region))
        elif zone:
            zone = SaidZone(region)
    said = tuple(f"{quote(reading.text)} {doubt}." for doubt in doubts if doubt)
    return Moment(instant, wall, zone, days is not None and days.is_fixed, said)


def _walls(phrase: Phrase, reading: Reading) -> tuple[list[datetime], Days | None]:
    """Everything that the phrase could mean."""
    clocks, calendar = phrase.times_of_day(), reading.calendar
    if phrase.day is None:
        midnight = datetime.combine(calendar.today, time())
        return [reading.upcoming(midnight + clock % WHOLE_DAY, 1) for clock in clocks], None
    days = phrase.day(calendar)
    walls = [datetime.combine(day, time()) + clock for day in days.choices for clock in clocks]
    if days.comes_round:
        walls = [reading.upcoming(wall, 7) for wall in walls]
    elif phrase.part is NIGHT and days.choices == (calendar.today,) and clocks[0] >= WHOLE_DAY:
        # Said after midnight, "tonight at 2" may be in the night that has not ended.
        walls += [wall - WHOLE_DAY for wall in walls if wall - WHOLE_DAY > reading.wall(reading.now)]
    return walls, days


def _afternoon_doubt(wall: datetime, days: Days | None, reading: Reading) -> str | None:
    if wall.hour == 12:
        return None
    later = wall + HALF_A_DAY
    if days is None:
        later = reading.upcoming(datetime.combine(reading.calendar.today, later.time()), 1)
    is_doubtful = wall.hour in SMALL_HOURS or later < wall
    if not (is_doubtful and (spellings := reading.spellings([later]))):
        return None
    return f"is read as {wall:%H:%M} in the morning; for {later:%H:%M}, write {either(spellings)}"


def _season_doubt(wall: datetime, there: datetime, zone: tzinfo, region: tzinfo) -> str:
    return (
        f"is read in {zone}, which keeps one offset all year, so it is {there:%H:%M} in {region} on that day; "
        f"for {wall:%H:%M} there, name the zone {region}"
    )


def _range_doubt(phrase: Phrase, wall: datetime, days: Days | None, default: Reading) -> str | None:
    """Raises if what looks like a UTC offset is rather the end of a range."""
    if phrase.dashed is None or phrase.zone is None:
        return None
    end = -(phrase.zone.zone.utcoffset(None) or timedelta())
    if any(wall.replace(tzinfo=default.zone, fold=fold).utcoffset() == -end for fold in (0, 1)):
        # The two readings start at the same instant.
        return None
    start = wall - datetime.combine(wall, time())
    looks_like_offset = phrase.dashed.startswith(" ") or re.fullmatch(r"-\d{4}", phrase.dashed)
    if end > start and (end > HALF_A_DAY or not looks_like_offset):
        raise _range_refusal(phrase, default)
    is_short = timedelta() < (end - start) % HALF_A_DAY <= timedelta(hours=2)
    if looks_like_offset or (days and days.is_fixed and not is_short):
        return None
    return f"is read with the UTC offset {phrase.dashed}; if that is the end of a range, leave it out"


def _range_refusal(phrase: Phrase, reading: Reading) -> Misread:
    starts = reading.spellings(walls := _walls(phrase, reading)[0])
    offset = phrase.dashed.strip() if phrase.dashed else "-05:00"
    return Misread(
        "is not a time but a range",
        f"write its start{f', {either(starts)}' if starts else ' alone'}, "
        f"or if a UTC offset is meant, put a T before the time, as in {walls[0].isoformat()}{offset}",
    )


def _by_the_calendar(match: Match, reading: Reading) -> Moment:
    count, now = 1 if match["count"] == "a" else int(match["count"]), reading.wall(reading.now)
    day = shift(now.date(), -count if match[0].endswith(" ago") else count, match["unit"])
    return Moment(replace(reading, repeats=True).only_instant([datetime.combine(day, now.time())]))


def _after(match: Match, reading: Reading) -> Moment:
    length = parse_duration(match["length"], lead="in ")
    instant, doubts = reading.now + length, []
    if found := re.search(r"(?<![\w.])(\d+) ?M\s*$", reading.text):
        doubts.append(f"is read as minutes; for months, write 'in {found[1]} months'")
    if length % DAY == 0 and re.search(r"(?<![a-z])[dwf]", match["length"]):
        with suppress(OverflowError):
            same = reading.wall(reading.now).replace(microsecond=0) + timedelta(milliseconds=length)
            ends = reading.wall(instant).replace(microsecond=0)
            if ends != same and (spellings := reading.spellings([same.replace(second=0)])):
                doubts.append(
                    f"is at {ends:%H:%M}, since the clocks change before then; "
                    f"for {same:%H:%M}, write {either(spellings)}"
                )
    return Moment(instant, doubts=tuple(f"{quote(reading.text)} {doubt}." for doubt in doubts))


def _before(match: Match, reading: Reading) -> Moment:
    instant = max(0, reading.now - parse_duration(match["length"]))
    if instant < reading.now and not reading.allows_past:
        raise reading.refusal("is in the past", [])
    return Moment(instant)


_MONTHS = r"(?P<count>\d{1,5}|a) ?(?P<unit>mos?|months?|y|yrs?|years?)"
_DELAYS = Forms[Reading, Moment](
    (r"(?:right )?now|right away|immediately|asap", lambda _, reading: Moment(reading.now)),
    (rf"(?:in |after |\+ ?){_MONTHS}(?:'?s?'? time)?", _by_the_calendar),
    (rf"{_MONTHS} (?:from now|later|ago)", _by_the_calendar),
    (r"(?:in |after |(?:now ?)?\+ ?)(?:about )?(?P<length>.+?)(?:(?:'s|')? time| from now)?", _after),
    (r"(?P<length>.+) (?:from now|later)", _after),
    (r"(?P<length>.+) ago", _before),
)
