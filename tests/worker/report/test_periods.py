from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from dispatch.when.durations import HOUR
from worker.report.periods import Unit, cut, label, parse_past

PARIS = ZoneInfo("Europe/Paris")


def at(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


NOW = at("2025-12-10T12:00Z")


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("now", "2025-12-10T12:00Z"),
        ("24h", "2025-12-09T12:00Z"),
        ("7d ago", "2025-12-03T12:00Z"),
        ("Yesterday", "2025-12-08T23:00Z"),
        ("2025-07-01", "2025-06-30T22:00Z"),
        ("2025-10-26 02:30", "2025-10-26T00:30Z"),
        ("2025-03-01t09:00:00.250z", "2025-03-01T09:00:00.250Z"),
        ("2025-03-01T09:00:00-05:00", "2025-03-01T14:00Z"),
        ("2030-01-01", "2025-12-10T12:00Z"),
    ],
)
def test_past_times_are_read(text, meant):
    assert parse_past(text, NOW, PARIS, "--since") == at(meant)


@pytest.mark.parametrize(
    ("zone", "unit", "since", "until", "hours"),
    [
        ("Europe/Paris", Unit.DAY, "2025-03-29 18:00", "2025-03-31 06:00", [6, 23, 6]),
        ("Europe/Paris", Unit.DAY, "2025-10-26", "2025-10-28", [25, 24]),
        ("America/Santiago", Unit.DAY, "2025-09-06", "2025-09-09", [24, 23, 24]),
        ("Asia/Kolkata", Unit.HOUR, "2025-03-01 09:15", "2025-03-01 11:00", [0.75, 1]),
        ("UTC", Unit.WEEK, "2025-03-01", "2025-03-11", [48, 168, 24]),
        ("UTC", Unit.MONTH, "2024-01-31", "2024-03-02", [24, 29 * 24, 24]),
    ],
)
def test_periods_follow_the_local_calendar(zone, unit, since, until, hours):
    zone = ZoneInfo(zone)
    edges = cut(parse_past(since, NOW, zone, ""), parse_past(until, NOW, zone, ""), unit, zone)

    assert [(end - start) / HOUR for start, end in pairwise(edges)] == hours


def test_an_hour_that_the_clocks_repeat_is_two_periods_with_their_own_labels():
    edges = cut(at("2025-10-26T00:00Z"), at("2025-10-26T02:00Z"), Unit.HOUR, PARIS)

    assert [label(start, Unit.HOUR, PARIS)[11:] for start in edges[:-1]] == ["02:00 CEST", "02:00 CET"]
