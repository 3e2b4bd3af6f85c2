"""Reading the times that people type, and saying back what was understood.

Input with two readings is refused, and the refusal spells out each as an input that is accepted.
"""

import difflib
import functools
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import tzlocal

from dispatch.errors import BadInput, argument
from dispatch.protocol.timestamps import from_datetime, to_datetime
from dispatch.when.dates import WEEKDAYS, name_position, read_dates
from dispatch.when.durations import format_duration, parse_duration, quote, tidy

__all__ = ["describe", "find_zone", "named_zone", "parse_duration", "parse_span", "parse_start", "parse_when"]

_LAST_INSTANT = from_datetime(datetime.max.replace(tzinfo=UTC))
_EXAMPLES = "write one like 'tomorrow 9am', 'mon 14:30' or 'in 2h', or YYYY-MM-DD HH:MM"
_ALWAYS_VALID = ("now", "in 1h")
_SUGGESTED_TIME = time(9)
_DAYS_AHEAD = {"yesterday": -1, "today": 0, "tomorrow": 1}

_CLOCK = (
    r"(?P<clock>noon|midnight|(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?)(?: ?(?P<offset>z|utc|gmt|[+-]\d\d(?::?[0-5]\d)?))?"
)
_LAYOUTS = (
    re.compile(rf"(?:on )?(?:(?P<day>.+?)(?:,? |(?<=\d)t))??(?:at )?{_CLOCK}", re.ASCII),
    re.compile(rf"(?:at )?{_CLOCK},? (?:on )?(?P<day>.+)", re.ASCII),
)


def find_zone(name: str | None) -> tzinfo:
    """An IANA zone by name, in any letter case. `None` is the machine's own."""
    if name is None:
        try:
            return tzlocal.reload_localzone()
        except (LookupError, OSError, ValueError):
            raise BadInput(
                "this machine's time zone cannot be read",
                f"pass {argument('tz')} or set TZ to a name like 'Europe/Berlin'",
            ) from None
    # Looked up in the list rather than opened, because ZoneInfo treats a name as a path.
    zones, wanted = _zone_names(), tidy(name).replace(" ", "_")
    if wanted in zones:
        return ZoneInfo(zones[wanted])
    spellings = {key.rpartition("/")[2]: zone for key, zone in sorted(zones.items(), reverse=True)} | zones
    close = [spellings[key] for key in difflib.get_close_matches(wanted, spellings, cutoff=0.75)]
    raise BadInput(
        f"{quote(name)} is not a time zone", f"use a name like {_either(close or ['Europe/Berlin'])}"
    )


def named_zone(zone: tzinfo) -> ZoneInfo:
    """For what is stored, and read again on other machines."""
    if (name := _zone_names().get(str(zone).lower())) is None:
        raise BadInput(
            "this machine's time zone has no name", f"pass {argument('tz')} with one like 'Europe/Berlin'"
        )
    return ZoneInfo(name)


def parse_when(text: str, now: int, zone: tzinfo) -> int:
    """The instant that `text` names, which is never before `now`."""
    return _read_within_calendar(text, now, zone, repeats=False)[0]


def parse_start(text: str, now: int, zone: tzinfo) -> tuple[datetime, int]:
    """A series' naive local start, in whole seconds, and its instant. The clocks may skip or repeat it."""
    instant, wall = _read_within_calendar(text, now, zone, repeats=True)
    if wall is None or wall.microsecond:
        instant = min(instant + -instant % 1000, _LAST_INSTANT)
        wall = _local(instant, zone).replace(tzinfo=None, fold=0)
    return wall, instant


def parse_span(text: str, now: int, zone: tzinfo) -> tuple[int, int]:
    """The first and last instants of the day that `text` names; or twice the time, read as a series does."""
    reading = _Reading(text, now, zone, zone)
    with suppress(OverflowError):
        if len(walls := reading.walls(tidy(text).removeprefix("on "), time(23, 59, 59))) == 1:
            last = reading.only_instant(walls, repeats=True)
            first = from_datetime(datetime.combine(walls[0], time(), zone))
            return first, min(last, _LAST_INSTANT)
    instant, _ = _read_within_calendar(text, now, zone, repeats=True)
    return instant, instant


def describe(instant: int, now: int, zone: tzinfo) -> str:
    """For example `Mon 2027-03-01 09:00:00 CET (in 2 h 5 min)`."""
    local, gap = _local(instant, zone), format_duration(abs(instant - now))
    relative = "now" if instant == now else f"in {gap}" if instant > now else f"{gap} ago"
    weekday = WEEKDAYS[local.weekday()][:3].title()
    return f"{weekday} {local.date()} {local:%H:%M:%S} {local.tzname()} ({relative})"


def _read_within_calendar(text: str, now: int, zone: tzinfo, repeats: bool) -> tuple[int, datetime | None]:
    with suppress(OverflowError):
        if (found := _read(text, now, zone, repeats))[0] <= _LAST_INSTANT:
            return found
    raise BadInput(f"{quote(text)} is after the year 9999", "choose an earlier time")


def _read(text: str, now: int, zone: tzinfo, repeats: bool) -> tuple[int, datetime | None]:
    """The instant, and what the clock in `zone` was said to show, if that is how it was named."""
    words = tidy(text)
    if words == "now":
        return now, None
    if delay := re.fullmatch(r"(?:in |\+ ?)(.+)", words):
        return now + parse_duration(delay[1], lead="in "), None

    reading = _Reading(text, now, zone, zone)
    if walls := reading.walls(words.removeprefix("on "), _SUGGESTED_TIME):
        cause = "is ambiguous and has no time of day" if len(walls) > 1 else "has no time of day"
        raise reading.refusal(cause, walls)
    for layout in _LAYOUTS:
        if (match := layout.fullmatch(words)) and not _may_be_something_else(match):
            reading = _Reading(text, now, _offset_zone(text, match["offset"]) or zone, zone)
            walls = [wall for clock in _clocks(text, match) for wall in reading.walls(match["day"], clock)]
            if match["day"] and match["clock"] == "midnight":
                # It may open the day or close it.
                walls += [wall + timedelta(1) for wall in walls]
            if walls:
                return reading.only_instant(walls, repeats), None if match["offset"] else walls[0]
    try:
        parse_duration(words)
    except BadInput:
        raise BadInput(f"{quote(text)} is not a time", _EXAMPLES) from None
    raise BadInput(f"{quote(text)} is a delay that lacks 'in'", f"write {'in ' + words!r}")


@dataclass(frozen=True, slots=True)
class _Reading:
    """One input, read against the clock. Its datetimes are naive: they are what a wall clock shows."""

    text: str
    now: int
    zone: tzinfo
    # Differs from `zone` when the input carries its own offset.
    default_zone: tzinfo

    def walls(self, day: str | None, clock: time) -> list[datetime]:
        """Everything that `clock` on `day` could mean; nothing if those words do not name a day."""
        today = datetime.combine(_local(self.now, self.zone).date(), clock)
        if day is None:
            return [self._next(today, 1)]
        if day in _DAYS_AHEAD:
            return [today + timedelta(_DAYS_AHEAD[day])]
        if (weekday := name_position(day.removeprefix("next "), WEEKDAYS)) is not None:
            wall = self._next(today + timedelta((weekday - today.weekday()) % 7), 7)
            # People disagree on whether "next Monday" is the coming one.
            return [wall, wall + timedelta(7)] if day.startswith("next ") else [wall]
        return [datetime.combine(found, clock) for found in read_dates(self.text, day, today.year)]

    def only_instant(self, walls: list[datetime], repeats: bool) -> int:
        if len(walls) > 1:
            raise self.refusal("is ambiguous", walls)
        first, second = self._instants(walls[0])
        if max(first, second) < self.now:
            raise self.refusal("is in the past", [self._probably_meant(walls[0])], "now")
        if repeats and first >= self.now:
            return first
        if first < second:
            raise self.refusal(f"happens twice in {self.zone}, as the clocks go back", walls)
        if first > second:
            raise self.refusal(f"is skipped in {self.zone}, as the clocks go forward", walls)
        return first

    def refusal(self, cause: str, walls: Iterable[datetime], *others: str) -> BadInput:
        instants = sorted({instant for wall in walls for instant in self._instants(wall)})
        choices = [self._spell(instant) for instant in instants if self.now <= instant <= _LAST_INSTANT]
        return BadInput(
            f"{quote(self.text)} {cause}", f"write {_either([*choices, *others] or _ALWAYS_VALID)}"
        )

    def _next(self, wall: datetime, step_days: int) -> datetime:
        while max(self._instants(wall)) <= self.now:
            wall += timedelta(step_days)
        return wall

    def _probably_meant(self, past: datetime) -> datetime:
        """A recent time suggests a slip of the day, and an older one a slip of the year."""
        [upcoming] = self.walls(None, past.time())
        if timedelta(7) < upcoming - past < timedelta(365):
            with suppress(ValueError):
                return past.replace(year=past.year + 1)
        return upcoming

    def _instants(self, wall: datetime) -> list[int]:
        """By the offsets before and after a clock change: rising if repeated, falling if skipped."""
        return [from_datetime(wall.replace(tzinfo=self.zone, fold=fold)) for fold in (0, 1)]

    def _spell(self, instant: int) -> str:
        """The plainest input that names exactly this instant."""
        local = _local(instant, self.zone)
        precision = "milliseconds" if local.microsecond else "seconds" if local.second else "minutes"
        if local.tzinfo is self.default_zone and self._instants(local) == [instant, instant]:
            return local.replace(tzinfo=None).isoformat(" ", precision)
        return local.isoformat(" ", precision)


def _may_be_something_else(match: re.Match[str]) -> bool:
    """`tomorrow 14:00-15:00` is a range rather than an offset, and `1 March 22` may end in a year."""
    day, clock = match["day"] or "", match["clock"]
    if match["offset"] and not match["offset"].isalpha() and not re.match(r"\d{4}", day):
        return True
    return clock.isdigit() and f"at {clock}" not in match.string and not day.isalpha()


def _clocks(text: str, match: re.Match[str]) -> list[time]:
    """Every time of day that the match could mean."""
    if match["hour"] is None:
        return [time(12 if match["clock"] == "noon" else 0)]
    hours = [hour := int(match["hour"])]
    if match["half"]:
        hours = [hour % 12 + 12 * (match["half"] == "p")] if 1 <= hour <= 12 else []
    elif match["minute"] is None and 1 <= hour <= 12:
        hours = [hour % 12, hour % 12 + 12]
    second, _, fraction = (match["second"] or "0").partition(".")
    rest = int(match["minute"] or 0), int(second), int(fraction[:3].ljust(3, "0")) * 1000
    with suppress(ValueError):
        if clocks := [time(hour, *rest) for hour in hours]:
            return clocks
    raise BadInput(
        f"{quote(text)} names a time of day that does not exist", "write one like '21:30' or '9pm'"
    )


def _offset_zone(text: str, offset: str | None) -> tzinfo | None:
    if offset is None:
        return None
    if offset.isalpha():
        return UTC
    if (hours := int(offset[1:3])) > 23:
        raise BadInput(f"{quote(text)} has an impossible UTC offset", "keep it between -23:59 and +23:59")
    size = timedelta(hours=hours, minutes=int(offset[3:].lstrip(":") or 0))
    return timezone(-size if offset[0] == "-" else size)


def _local(instant: int, zone: tzinfo) -> datetime:
    try:
        return to_datetime(instant).astimezone(zone)
    except OverflowError:
        # East of Greenwich, the last hours of 9999 have no local date.
        return to_datetime(instant)


def _either(choices: Iterable[str]) -> str:
    return " or ".join(map(repr, dict.fromkeys(choices)))


@functools.cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"Factory", "localtime"}}
