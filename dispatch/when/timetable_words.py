"""From the words that describe a series to its timetable."""

from datetime import tzinfo

from dispatch.when.rrule import parse_rule
from dispatch.when.times import named_zone, parse_span, parse_start
from dispatch.when.timetable import Timetable, lay_out


def read_timetable(
    rule: str, at: str, until: str | None, count: int | None, now: int, zone: tzinfo
) -> tuple[Timetable, int]:
    """The timetable that a command's options describe, and its first time."""
    start, not_before = parse_start(at, now, zone)
    end = None if until is None else parse_span(until, now, zone)[1]
    return lay_out(Timetable(parse_rule(rule), named_zone(zone), start), not_before, end, count)
