"""Time zones by their names, abbreviations and offsets."""

import difflib
import functools
import io
import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import tzlocal

from dispatch.errors import BadInput, argument
from dispatch.when.durations import quote, tidy
from dispatch.when.forms import Misread
from dispatch.when.vocabulary import plain_characters

_OFFSET = re.compile(r"(?:utc|gmt)? ?([+-]) ?(\d\d?)(?::?([0-5]\d))?", re.ASCII)
_CONTINENTS = ("africa/", "america/", "asia/", "atlantic/", "australia/", "europe/", "indian/", "pacific/")
# Names for a region's clocks, whatever the season.
_REGIONS = {
    name: region
    for region, names in {
        "America/New_York": "et eastern",
        "America/Chicago": "ct central",
        "America/Denver": "mt mountain",
        "America/Los_Angeles": "pt pacific",
        "Asia/Kolkata": "india",
        "Asia/Shanghai": "china beijing",
        "Asia/Tokyo": "japan",
        "Australia/Sydney": "aet",
        "Europe/London": "uk",
    }.items()
    for name in names.split()
}
# For each region, its abbreviations and the hours by which they are ahead of UTC.
_ABBREVIATIONS: dict[str, dict[str, float]] = {
    "America/New_York": {"est": -5, "edt": -4},
    "America/Chicago": {"cst": -6, "cdt": -5},
    "America/Denver": {"mst": -7, "mdt": -6},
    "America/Los_Angeles": {"pst": -8, "pdt": -7},
    "America/Anchorage": {"akst": -9, "akdt": -8},
    "America/Halifax": {"ast": -4, "adt": -3},
    "America/St_Johns": {"nst": -3.5, "ndt": -2.5},
    "America/Sao_Paulo": {"brt": -3},
    "America/Havana": {"cst": -5},
    "Pacific/Honolulu": {"hst": -10},
    "Europe/London": {"bst": 1},
    "Europe/Lisbon": {"wet": 0, "west": 1},
    "Europe/Berlin": {"cet": 1, "cest": 2, "mez": 1, "mesz": 2},
    "Europe/Athens": {"eet": 2, "eest": 3},
    "Europe/Moscow": {"msk": 3},
    "Africa/Lagos": {"wat": 1},
    "Africa/Maputo": {"cat": 2},
    "Africa/Johannesburg": {"sast": 2},
    "Africa/Nairobi": {"eat": 3},
    "Asia/Kolkata": {"ist": 5.5},
    "Europe/Dublin": {"ist": 1},
    "Asia/Jerusalem": {"ist": 2, "idt": 3},
    "Asia/Riyadh": {"ast": 3},
    "Asia/Dubai": {"gst": 4},
    "Asia/Karachi": {"pkt": 5},
    "Asia/Jakarta": {"wib": 7},
    "Asia/Shanghai": {"cst": 8},
    "Asia/Hong_Kong": {"hkt": 8},
    "Asia/Singapore": {"sgt": 8},
    "Asia/Tokyo": {"jst": 9},
    "Asia/Seoul": {"kst": 9},
    "Australia/Perth": {"awst": 8},
    "Australia/Adelaide": {"acst": 9.5, "acdt": 10.5},
    "Australia/Sydney": {"aest": 10, "aedt": 11},
    "Pacific/Auckland": {"nzst": 12, "nzdt": 13},
}
# Zones that keep winter time all year, under a name that people also use for a region that does not.
_WINTER_ZONES = {"EST": "America/New_York", "MST": "America/Denver"}


@dataclass(frozen=True, slots=True)
class SaidZone:
    """A zone that a time names for itself."""

    zone: tzinfo
    # For an abbreviation, which is one fixed offset: the region whose clocks have it in some season.
    region: tzinfo | None = None
    # Whether it is a bare offset, which says nothing about where the person is.
    is_offset: bool = False


def find_zone(name: str | None) -> tzinfo:
    """By its IANA or Windows name in any letter case, or as an offset like `UTC+2`. `None` is the machine's own."""
    if name is None:
        try:
            return tzlocal.reload_localzone()
        except (LookupError, OSError, ValueError):
            raise BadInput(
                "this machine's time zone cannot be read",
                f"pass {argument('tz')} or set TZ to a name like 'Europe/Berlin'",
            ) from None
    words = tidy(plain_characters(name))
    # Looked up in the list rather than opened, because ZoneInfo treats a name as a path.
    if key := _zone_names().get(words.replace(" ", "_")) or _region_named(words):
        return ZoneInfo(key)
    try:
        if zone := offset_zone(words):
            return zone
    except Misread as error:
        raise BadInput(f"{quote(name)} {error.cause}", error.remedy) from None
    raise BadInput(f"{quote(name)} is not a time zone", f"use a name like {either(_suggestions(words))}")


def named_zone(zone: tzinfo) -> ZoneInfo:
    """For what is stored, and read again on other machines with `stored_zone`."""
    if name := _zone_names().get(str(zone).lower()):
        return ZoneInfo(name)
    if isinstance(zone, timezone) or str(zone).startswith("UTC"):
        return _fixed(zone.utcoffset(datetime.now(UTC)) or timedelta())
    raise BadInput(
        "this machine's time zone has no name", f"pass {argument('tz')} with one like 'Europe/Berlin'"
    )


def stored_zone(key: str) -> ZoneInfo:
    zone = offset_zone(key.lower()) if key.startswith(("UTC+", "UTC-")) else None
    return ZoneInfo(key) if zone is None else named_zone(zone)


def zone_label(zone: tzinfo) -> str:
    """IANA's names for offsets have the opposite sign, so people are shown the offset itself."""
    if found := re.fullmatch(r"Etc/GMT([+-][1-9]\d?)", str(zone)):
        return str(timezone(timedelta(hours=-int(found[1]))))
    return str(zone)


def offset_zone(words: str) -> timezone | None:
    if words in ("z", "utc", "gmt"):
        return UTC
    if not (match := _OFFSET.fullmatch(words)):
        return None
    if int(match[2]) > 23:
        raise Misread("has an impossible UTC offset", "keep it between -23:59 and +23:59")
    size = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return timezone(-size if match[1] == "-" else size)


def zone_in_words(words: str, own: tzinfo, now: datetime) -> SaidZone | None:
    """What a few words of a time mean as a zone. An abbreviation that the `own` zone uses is that zone's."""
    if words.startswith(("utc", "gmt")) and (zone := offset_zone(words)):
        return SaidZone(zone, is_offset=True)
    for days in range(0, 366, 73) if words.isalpha() else ():
        season = (now + timedelta(days)).astimezone(own)
        if words == (season.tzname() or "").lower():
            return SaidZone(timezone(season.utcoffset() or timedelta(), words.upper()), own)
    if len(meanings := _meanings(words)) > 1:
        choices = [region for region, _ in meanings]
        raise Misread(
            f"has {words.upper()}, which names several zones", f"put {either(choices)} in its place"
        )
    if meanings:
        return SaidZone(timezone(meanings[0][1], words.upper()), ZoneInfo(meanings[0][0]))
    place = words.removeprefix("in ").removesuffix(" time")
    key = _region_named(words) or _REGIONS.get(place)
    if key is None and "/" in place:
        key = _zone_names().get(place.replace(" ", "_"))
    # A city needs its `in` or `time`, since Christmas and Easter are zones too.
    if key is None and place != words:
        key = _cities().get(place.replace(" ", "_"))
    return None if key is None else SaidZone(ZoneInfo(key))


def region_mistaken_for(zone: tzinfo) -> ZoneInfo | None:
    return ZoneInfo(_WINTER_ZONES[str(zone)]) if str(zone) in _WINTER_ZONES else None


def either(choices: Iterable[str]) -> str:
    return " or ".join(map(repr, dict.fromkeys(choices)))


def _region_named(words: str) -> str | None:
    if words.endswith(" standard time"):
        from icalendar.timezone.windows_to_olson import WINDOWS_TO_OLSON

        return next((key for name, key in WINDOWS_TO_OLSON.items() if name.lower() == words), None)
    return _REGIONS.get(words.removesuffix(" time"))


def _meanings(abbreviation: str) -> list[tuple[str, timedelta]]:
    return [
        (region, timedelta(hours=hours[abbreviation]))
        for region, hours in _ABBREVIATIONS.items()
        if abbreviation in hours
    ]


def _suggestions(words: str) -> list[str]:
    if len(meanings := _meanings(words)) == 1:
        return [meanings[0][0], str(timezone(meanings[0][1]))]
    if meanings:
        return [region for region, _ in meanings]
    # Among places only, since a name that looks like another abbreviation or offset is another time.
    places = _cities() | {name: key for name, key in _zone_names().items() if name.startswith(_CONTINENTS)}
    close = difflib.get_close_matches(words.replace(" ", "_"), places, cutoff=0.75)
    return [places[name] for name in close] or ["Europe/Berlin"]


@functools.cache
def _fixed(offset: timedelta) -> ZoneInfo:
    hours, rest = divmod(offset, timedelta(hours=1))
    if not rest and -12 <= hours <= 14:
        return ZoneInfo(f"Etc/GMT{-hours:+}" if hours else "UTC")
    # IANA has no zone for this offset, so here is its file: RFC 8536's header, one local time type and its name.
    key = str(timezone(offset))
    file = struct.pack(">4s16x6LlBB", b"TZif", 0, 0, 0, 0, 1, len(key) + 1, int(offset.total_seconds()), 0, 0)
    return ZoneInfo.from_file(io.BytesIO(file + key.encode() + b"\0"), key)


@functools.cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"Factory", "localtime"}}


@functools.cache
def _cities() -> dict[str, str]:
    zones = sorted(_zone_names().items(), reverse=True)
    return {name.rpartition("/")[2]: key for name, key in zones if name.startswith(_CONTINENTS)}
