"""iCalendar: each event's summary is a message at its start."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache
from typing import Any
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from icalendar import Calendar
from icalendar.timezone.windows_to_olson import WINDOWS_TO_OLSON

from dispatch.errors import BadInput
from dispatch.model.records import MOST_ROWS, Record, Recurrence
from dispatch.when.durations import quote
from dispatch.when.zones import find_zone

MOST_LINES = 200_000

# An exported agenda has these as X-SENDLATER-… properties, with its text percent-encoded.
_OWN_COLUMNS = ("text", "strand", "kind", "series", "markdown", "reply_to")
_TIMING = ("DTSTART", "RRULE", "RDATE", "EXDATE", "RECURRENCE-ID")
_ZONE_RULES = re.compile(r"(?ims)^BEGIN:VTIMEZONE\b(?:(?!^(?:BEGIN|END):VTIMEZONE).)*")
_YEARLY_CHANGE = re.compile(
    r"(?i)(?!.*BY(?:HOUR|MINUTE|SECOND)=\d+,)RRULE:(?=.*FREQ=YEARLY)(?=.*BYMONTH=\d+(?!\d*,))"
)
_DAMAGED = ("The calendar is damaged or cut short", "export it again")


def calendar_records(text: str, warn: Callable[[str], None]) -> Iterator[Record]:
    """A record's number is its event's place in the file."""
    calendars = _parse(text)
    if tasks := sum(len(calendar.walk("VTODO")) for calendar in calendars):
        warn(f"Tasks are left out, and the calendar has {tasks:,}.")
    events = [(calendar, event) for calendar in calendars for event in calendar.walk("VEVENT")]
    if not events:
        raise BadInput("The calendar has no events", "check that it is the right one")
    changes = defaultdict(list)
    for _, event in events:
        if "RECURRENCE-ID" in event:
            changes[str(event.get("UID"))].append(event)
    cancelled = {str(event.get("UID")) for _, event in events if _is_cancelled(event) and "RRULE" in event}
    for number, (calendar, event) in enumerate(events, 1):
        uid = str(event.get("UID"))
        if _is_cancelled(event) or _is_cancelled(calendar) or ("UID" in event and uid in cancelled):
            continue
        try:
            own_changes = [] if "RECURRENCE-ID" in event else changes[uid]
            yield from list(_Event(number, event, calendar.get("X-WR-TIMEZONE")).records(own_changes))
        except BadInput as error:
            yield Record(number, problem=error.message)
        except (AttributeError, OverflowError, TypeError, ValueError):
            yield Record(number, problem="One of its times cannot be read; correct the event.")


def _parse(text: str) -> list[Any]:
    text = re.sub(r"\r\n?", "\n", text).strip().replace("\n ", "").replace("\n\t", "")
    if text.count("\n") > MOST_LINES or text.count("BEGIN:VEVENT") > MOST_ROWS:
        raise BadInput(
            f"The calendar is beyond the limit of {MOST_ROWS:,} events or {MOST_LINES:,} lines",
            "export a shorter span of time",
        )
    text = "\n".join(line.rstrip(" \t") for line in text.split("\n"))
    # The library counts a zone's changes out from the year 1601, however often they are said to come.
    for zone in _ZONE_RULES.finditer(text):
        if not all(map(_YEARLY_CHANGE.match, re.findall(r"(?im)^RRULE.*", zone[0]))):
            raise BadInput("A time zone in the calendar does not change its clocks yearly", "export it again")
    if not text[-20:].upper().endswith("END:VCALENDAR"):
        raise BadInput(*_DAMAGED)
    try:
        with warnings.catch_warnings(action="ignore"):
            # As bytes, since the library may take a string for a path.
            return list(Calendar.from_ical(text.encode(errors="replace"), multiple=True))
    except Exception:
        # Its parsers of lines, values and zones have errors of many kinds between them.
        raise BadInput(*_DAMAGED) from None


def _is_cancelled(component: Any) -> bool:
    return str(component.get("STATUS") or component.get("METHOD")).upper() in ("CANCELLED", "CANCEL")


class _Event:
    def __init__(self, number: int, event: Any, calendars_zone: str | None) -> None:
        if broken := next((name for name, _ in event.errors if name in _TIMING), None):
            raise BadInput(f"Its {broken} cannot be read", "correct the event")
        if "DTSTART" not in event:
            raise BadInput("It has no start", "give the event one")
        self._number = number
        self._event = event
        self._start: date | datetime = event["DTSTART"].dt
        self._zone = self._find_zone(calendars_zone)

    def records(self, changes: Sequence[Any]) -> Iterator[Record]:
        """`changes` are the events that replace single times of this one."""
        event = self._event
        if "EXRULE" in event or isinstance(event.get("RRULE"), list):
            raise BadInput("It has several rules", "make an event for each")
        if any(change["RECURRENCE-ID"].params.get("RANGE") for change in changes):
            raise BadInput("It is changed from one time onwards", "split it into two events")
        replaced = [change["RECURRENCE-ID"].dt for change in changes]
        left_out = [self._wall(each) for each in (*self._listed("EXDATE"), *replaced)]
        starts = self._listed("RDATE")
        if "RRULE" in event:
            wall = self._wall(self._start)
            start = wall if isinstance(wall, datetime) else datetime.combine(wall, datetime.min.time())
            rule = Recurrence(str(event.get("UID", "")), event["RRULE"].to_ical().decode(), start, left_out)
            yield replace(self._record(self._start), recurrence=rule)
        else:
            starts.insert(0, self._start)
        excluded = set(left_out)
        for each in starts:
            wall = self._wall(each)
            if excluded.isdisjoint((wall, wall.date() if isinstance(wall, datetime) else wall)):
                yield self._record(each)

    def _record(self, start: date | datetime) -> Record:
        event = self._event
        cells = {"text": str(event.get("SUMMARY", "")).strip(), "at": start.isoformat()}
        if "X-SENDLATER-KIND" in event and "DESCRIPTION" not in event:
            # An exported message whose text sendlater cannot read has only a placeholder.
            del cells["text"]
        if self._zone:
            cells["tz"] = str(self._zone)
        for name in _OWN_COLUMNS:
            if (value := event.get(f"X-SENDLATER-{name.replace('_', '-')}")) is not None:
                cells[name] = unquote(str(value))
        cells = {name: value for name, value in cells.items() if value}
        return Record(self._number, cells, headings={"text": "SUMMARY"}, has_history=True)

    def _listed(self, name: str) -> list[date | datetime]:
        lines = self._event.get(name, [])
        values = [value.dt for line in (lines if isinstance(lines, list) else [lines]) for value in line.dts]
        # A period is its start and its end.
        return [value[0] if isinstance(value, tuple) else value for value in values]

    def _wall(self, moment: date | datetime) -> date | datetime:
        if not isinstance(moment, datetime) or moment.tzinfo is None:
            return moment
        return moment.astimezone(self._zone or UTC).replace(tzinfo=None)

    def _find_zone(self, calendars_zone: str | None) -> tzinfo | None:
        """None leaves it to the holder's."""
        own, name = getattr(self._start, "tzinfo", None), self._event["DTSTART"].params.get("TZID")
        if name is None or not isinstance(self._start, datetime):
            if calendars_zone:
                return find_zone(str(calendars_zone))
            # A single time in UTC needs no zone, and is better shown in the holder's.
            return ZoneInfo("UTC") if own and "RRULE" in self._event else None
        if own is None:
            raise BadInput(f"Its time zone {quote(name)} is unknown", "export the calendar with its zones")
        if isinstance(own, ZoneInfo):
            return own
        if "RRULE" not in self._event:
            return None
        if alike := _zone_like(tuple(moment.astimezone(own).utcoffset() for moment in _coming_year())):
            return alike
        raise BadInput(f"Its time zone {quote(name)} is like no known one", "give the event a usual zone")


@cache
def _coming_year() -> list[datetime]:
    return [datetime.now(UTC) + timedelta(weeks=weeks) for weeks in range(53)]


@cache
def _zone_like(offsets: tuple[timedelta | None, ...]) -> ZoneInfo | None:
    """Outlook describes a zone under a name of its own, and a series needs a name that every machine knows."""
    for zone in map(ZoneInfo, WINDOWS_TO_OLSON.values()):
        if all(
            moment.astimezone(zone).utcoffset() == at
            for moment, at in zip(_coming_year(), offsets, strict=True)
        ):
            return zone
    return None
