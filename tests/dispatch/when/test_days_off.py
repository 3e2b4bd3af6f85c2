"""Holidays and skipped spans, and what they leave of a timetable."""

import re
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dispatch.errors import BadInput
from dispatch.protocol.timestamps import from_datetime, to_datetime
from dispatch.when.days_off import MOST_SPANS, DaysOff, read_holidays
from dispatch.when.timetable_words import read_timetable

BERLIN = ZoneInfo("Europe/Berlin")
NOW = from_datetime(datetime(2030, 1, 1, 12, tzinfo=BERLIN))
MAY = date(2030, 5, 1)


def first_times(timetable, count, zone=BERLIN):
    return [
        f"{to_datetime(at).astimezone(zone):%m-%d %H:%M}" for at in islice(timetable.times_after(NOW), count)
    ]


@pytest.mark.parametrize(
    ("typed", "code"),
    [
        ("DE-BY", "DE-BY"),
        (" de_by ", "DE-BY"),
        ("germany/bayern", "DE-BY"),
        ("de-augsburg", "DE-Augsburg"),
        ("uk", "GB"),
        ("United States", "US"),
        ("USA-ca", "US-CA"),
        ("None", None),
    ],
)
def test_a_region_is_named_by_its_code_or_its_name(typed, code):
    assert read_holidays(typed) == code


@pytest.mark.parametrize(
    ("typed", "choice"),
    [
        ("DE-XX", "DE-BW, DE-BY"),
        ("DE-", "DE-BY"),
        ("Germny", "'DE'"),
        ("JP-13", "write JP for"),
        ("", "'DE-BY'"),
        ("__class__", "'DE-BY'"),
    ],
)
def test_an_unknown_region_is_refused_with_choices(typed, choice):
    with pytest.raises(BadInput, match=re.escape(choice)):
        read_holidays(typed)


@pytest.mark.parametrize(
    ("region", "at", "days"),
    [
        ("DE-BY", "2030-06-19", ["06-19", "06-21"]),
        ("DE-BE", "2030-06-19", ["06-19", "06-20"]),
        ("DE", "2030-12-25", ["12-27", "12-30"]),
        # Independence Day 2032 is a Sunday, and is observed on the Monday.
        ("US", "2032-07-02", ["07-02", "07-06"]),
    ],
)
def test_holidays_are_left_out_and_use_up_no_count(region, at, days):
    timetable, first = read_timetable("weekdays", f"{at} 09:00", None, 2, NOW, BERLIN, skip_holidays=region)

    assert first_times(timetable, 5) == [f"{day} 09:00" for day in days]
    assert first == timetable.next_after(NOW)


def test_a_holiday_is_a_day_of_the_series_own_zone():
    auckland = ZoneInfo("Pacific/Auckland")
    timetable, _ = read_timetable("daily", "2030-12-24 00:30", None, None, NOW, auckland, skip_holidays="NZ")

    assert first_times(timetable, 2, auckland) == ["12-24 00:30", "12-27 00:30"]


def test_a_rule_that_falls_only_on_holidays_is_refused():
    with pytest.raises(BadInput, match="Every time of the rule is a public holiday in DE"):
        read_timetable("yearly", "2030-12-25 09:00", None, None, NOW, BERLIN, skip_holidays="DE")


@pytest.mark.parametrize(("through", "times"), [(date(3030, 1, 1), ["01-02 00:00"]), (date.max, [])])
def test_a_long_span_is_passed_over_without_listing_its_times(through, times):
    timetable, _ = read_timetable("FREQ=MINUTELY", "2030-05-01 09:00", None, None, NOW, BERLIN)

    assert first_times(replace(timetable, days_off=DaysOff().skipping((MAY, through))), 1) == times


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 40), st.integers(0, 8)), max_size=8))
def test_the_last_word_on_each_day_holds_and_is_stored(changes):
    days_off, off = DaysOff("DE"), {0, 29, 40}
    for skips, first, more in changes:
        span, days = (
            (MAY + timedelta(first), MAY + timedelta(first + more)),
            set(range(first, first + more + 1)),
        )
        days_off, off = (
            (days_off.skipping(span), off | days) if skips else (days_off.unskipping(span), off - days)
        )

    stored = DaysOff.decode(days_off.encode())

    assert {day for day in range(50) if stored.through(MAY + timedelta(day))} == off


def test_spans_are_limited():
    days_off = DaysOff(skipped=tuple((MAY + timedelta(2 * n),) * 2 for n in range(MOST_SPANS)))

    with pytest.raises(BadInput, match="at most 200 spans"):
        days_off.skipping((date.max, date.max))
