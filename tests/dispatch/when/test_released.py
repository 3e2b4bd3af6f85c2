"""Inputs that release 0.1.0 read rightly, with what it answered. They must go on meaning that."""

import json
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from dispatch.when.times import parse_span, parse_when
from dispatch.when.timetable_words import read_timetable
from tests.dispatch.when.cells import read_when

LINES = Path(__file__).with_name("released.jsonl").read_text(encoding="utf-8").splitlines()


def cell(text, now, zone, order):
    when = read_when(text, now, ZoneInfo(zone), order)
    # A row's id follows from its identity, so another would import the row a second time.
    return [when.identity, when.instant]


def rule(text, at, now, zone):
    timetable, first = read_timetable(text, at, None, None, now, ZoneInfo(zone))
    return [timetable.rule.text, timetable.zone.key, list(islice(timetable.times_after(first - 1), 6))]


READERS = {
    "when": lambda text, now, zone: parse_when(text, now, ZoneInfo(zone)),
    "span": lambda text, now, zone: list(parse_span(text, now, ZoneInfo(zone))),
    "cell": cell,
    "rule": rule,
}


@pytest.mark.parametrize("kind", READERS)
def test_what_the_release_read_rightly_means_what_it_did(kind):
    cases = [case[1:] for case in map(json.loads, LINES) if case[0] == kind]

    assert cases
    assert [[given, READERS[kind](*given)] for given, _ in cases] == cases
