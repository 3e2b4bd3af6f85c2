"""The times that a rule gives."""

from datetime import UTC, datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from dateutil.rrule import rrulestr

from dispatch.errors import BadInput
from dispatch.protocol.timestamps import format_timestamp, from_datetime
from dispatch.when.times import parse_span
from dispatch.when.timetable_words import read_timetable

NOW = from_datetime(datetime(2027, 1, 1, 12, 0, 7, 250_000, tzinfo=UTC))


def instants(rule, at, zone="UTC", limit=4, until=None, count=None, now=NOW):
    timetable, first = read_timetable(rule, at, until, count, now, ZoneInfo(zone))
    found = list(islice(timetable.times_after(first - 1), limit))
    # A worker only ever asks for one, from wherever the series has got to.
    assert [timetable.next_after(instant) for instant in found[:-1]] == found[1:]
    return found


def times(*arguments, **options):
    return [format_timestamp(instant)[:16] for instant in instants(*arguments, **options)]


def days(*arguments, **options):
    return [time[:10] for time in times(*arguments, **options)]


def test_a_skipped_local_time_moves_forward_and_is_back_the_next_day():
    expected = ["2027-03-13T07:30", "2027-03-14T07:30", "2027-03-15T06:30"]

    assert times("daily", "2027-03-13 02:30", "America/New_York", 3) == expected
    assert times("daily", "2027-03-14 02:30", "America/New_York", 2) == expected[1:]


def test_a_repeated_local_time_fires_the_first_time_and_is_back_the_next_day():
    expected = ["2027-10-30T00:30", "2027-10-31T00:30", "2027-11-01T01:30"]

    assert times("daily", "2027-10-30 03:30", "Europe/Helsinki", 3) == expected
    assert times("daily", "2027-10-31 03:30", "Europe/Helsinki", 2) == expected[1:]


def test_a_start_in_the_second_pass_of_an_hour_is_not_brought_forward():
    assert times("daily", "2027-10-31T03:30+02:00", "Europe/Helsinki", 1) == ["2027-11-01T01:30"]


@pytest.mark.parametrize(
    ("rule", "at", "expected"),
    [
        ("FREQ=HOURLY", "01:30", ["06:30", "07:30", "08:30", "09:30"]),
        ("FREQ=MINUTELY;INTERVAL=45", "01:30", ["06:30", "07:00", "07:15", "07:45"]),
    ],
)
def test_times_that_the_clocks_skip_neither_double_nor_overtake_others(rule, at, expected):
    assert [time[11:] for time in times(rule, f"2027-03-14 {at}", "America/New_York")] == expected


def test_a_day_that_a_zone_leaves_out_makes_no_second_firing():
    found = times("daily", "2011-12-29 09:00", "Pacific/Apia", 3, now=0)

    assert found == ["2011-12-29T19:00", "2011-12-30T19:00", "2011-12-31T19:00"]


@pytest.mark.parametrize(
    ("rule", "start", "expected"),
    [
        ("monthly", "2027-01-31", ["2027-01-31", "2027-02-28", "2027-03-31", "2027-04-30"]),
        ("Monthly", "2028-01-30", ["2028-01-30", "2028-02-29", "2028-03-30", "2028-04-30"]),
        ("monthly", "2027-02-28", ["2027-02-28", "2027-03-28", "2027-04-28", "2027-05-28"]),
        ("monthly", "2027-11-05", ["2027-11-05", "2027-12-05", "2028-01-05", "2028-02-05"]),
        ("weekdays", "2027-01-02", ["2027-01-04", "2027-01-05", "2027-01-06", "2027-01-07"]),
        (" weekdays ", "2027-01-07", ["2027-01-07", "2027-01-08", "2027-01-11", "2027-01-12"]),
        ("weekly", "2027-01-20", ["2027-01-20", "2027-01-27", "2027-02-03", "2027-02-10"]),
        ("rrule:freq=daily; count=2;", "2027-01-20", ["2027-01-20", "2027-01-21"]),
        ("FREQ=DAILY;UNTIL=20270121", "2027-01-20", ["2027-01-20", "2027-01-21"]),
        ("FREQ=DAILY;UNTIL=20270122T085959Z", "2027-01-20", ["2027-01-20", "2027-01-21"]),
        ("FREQ=YEARLY;BYWEEKNO=2;COUNT=2", "2027-01-06", ["2027-01-13", "2028-01-12"]),
        ("daily", "9998-12-30", ["9998-12-30", "9998-12-31"]),
    ],
)
def test_the_days_of_a_rule(rule, start, expected):
    assert days(rule, f"{start} 09:00") == expected


@pytest.mark.parametrize(
    "rule",
    [
        "FREQ=MINUTELY;INTERVAL=7;BYHOUR=9,10;BYDAY=SA",
        "FREQ=MINUTELY;INTERVAL=2000",
        "FREQ=HOURLY;INTERVAL=5;BYMINUTE=0,20",
        "FREQ=HOURLY;INTERVAL=31;BYMONTHDAY=1,2,3",
        "FREQ=DAILY;INTERVAL=11;BYHOUR=17,8;BYSECOND=30",
        "FREQ=DAILY;BYMONTH=2;BYDAY=MO,FR",
        "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU,SU;WKST=SU",
        "FREQ=WEEKLY;INTERVAL=3;BYDAY=TU,SU",
        "FREQ=MONTHLY",
        "FREQ=MONTHLY;INTERVAL=5;BYMONTHDAY=-1,15",
        "FREQ=MONTHLY;BYDAY=5FR,-5MO",
        "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1",
        "FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13",
        "FREQ=YEARLY;INTERVAL=2;BYMONTH=1,2,7",
        "FREQ=YEARLY;BYMONTH=11;BYDAY=4TH",
        "FREQ=YEARLY;BYDAY=52SU,-52MO",
        "FREQ=YEARLY;BYWEEKNO=1,53;BYDAY=MO",
        "FREQ=YEARLY;BYYEARDAY=100,-1",
        "FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=29",
    ],
)
def test_a_rule_gives_what_dateutil_counts_out_from_the_start(rule):
    counted = rrulestr(rule, dtstart=datetime(2027, 1, 31, 9, 15, tzinfo=UTC))

    assert instants(rule, "2027-01-31 09:15", limit=15) == [from_datetime(at) for at in islice(counted, 15)]


def test_the_earlier_of_a_count_and_an_end_holds_and_a_last_day_is_included():
    def length(**end):
        return len(times("daily", "2027-01-04 23:30", "Asia/Tokyo", 99, **end))

    assert [length(until="2027-01-06"), length(until="wed 23:30"), length(until="wed 23:29")] == [3, 3, 2]
    assert [length(count=1), length(count=5, until="6 Jan"), length(count=2, until="6 Jan")] == [1, 3, 2]


def test_a_start_is_rounded_up_to_a_second_and_a_named_minute_has_no_seconds():
    assert format_timestamp(instants("daily", "now")[1]) == "2027-01-02T12:00:08.000Z"
    assert format_timestamp(instants("FREQ=HOURLY;BYMINUTE=30", "now")[0]) == "2027-01-01T12:30:00.000Z"


def test_a_day_spans_its_local_hours():
    first, last = parse_span("2027-03-14", NOW, ZoneInfo("America/New_York"))

    assert (format_timestamp(first), format_timestamp(last)) == (
        "2027-03-14T05:00:00.000Z",
        "2027-03-15T03:59:59.000Z",
    )


@pytest.mark.parametrize(
    ("rule", "options", "words"),
    [
        ("now and then", {}, "is not a rule"),
        ("", {}, "is not a rule"),
        ("FREQ=DAILY;" * 50, {}, "too long"),
        ("INTERVAL=2", {}, "needs a FREQ"),
        ("FREQ=SECONDLY", {}, "once a minute at most"),
        ("FREQ=MINUTELY;BYSECOND=0,30", {}, "once a minute at most"),
        ("DTSTART:20270101T090000Z\nRRULE:FREQ=DAILY", {}, "give the start with --at"),
        ("FREQ=DAILY;EXDATE=20270101", {}, "'EXDATE' is not one of"),
        ("FREQ=DAILY;FREQ=WEEKLY", {}, "FREQ twice"),
        ("FREQ=DAILY;INTERVAL=0", {}, "INTERVAL is '0'"),
        ("FREQ=DAILY;COUNT=999999999999", {}, "from 1 to 10000"),
        ("FREQ=DAILY;BYHOUR=24", {}, "from 0 to 23"),
        ("FREQ=DAILY;BYHOUR=", {}, "from 0 to 23"),
        ("FREQ=MONTHLY;BYMONTHDAY=0", {}, "other than 0"),
        ("FREQ=WEEKLY;BYDAY=MONDAY", {}, "days like MO"),
        ("FREQ=WEEKLY;WKST=1", {}, "WKST is '1'"),
        ("FREQ=WEEKLY;BYDAY=2TU", {}, "needs FREQ=MONTHLY"),
        ("FREQ=MONTHLY;BYDAY=2TU,WE", {}, "mixes numbered days"),
        ("FREQ=MONTHLY;BYDAY=9TU", {}, "counts too far"),
        ("FREQ=DAILY;BYSETPOS=1", {}, "BYSETPOS needs"),
        ("FREQ=MONTHLY;BYSETPOS=1;BYHOUR=1,2", {}, "chooses among days"),
        ("FREQ=DAILY;UNTIL=20270230", {}, "UNTIL is"),
        ("FREQ=DAILY;UNTIL=00010101", {}, "before its first time"),
        ("FREQ=MINUTELY;BYMONTH=2;BYMONTHDAY=30", {}, "no time within 40 years"),
        ("FREQ=MINUTELY;INTERVAL=2;BYMINUTE=1", {}, "no time within 40 years"),
        ("FREQ=YEARLY;INTERVAL=500", {}, "only one time"),
        ("FREQ=YEARLY;COUNT=9000", {}, "over 100 years"),
        ("FREQ=DAILY;COUNT=3", {"count": 3}, "leave one out"),
        ("FREQ=DAILY;UNTIL=20300101", {"until": "in 90d"}, "leave one out"),
        ("daily", {"count": 0}, "--count must be"),
        ("daily", {"until": "2027-01-03"}, "before its first time"),
        ("daily", {"until": "2026-01-03"}, "in the past"),
        ("daily", {"until": "03/04/2027"}, "ambiguous"),
    ],
)
def test_a_useless_rule_is_refused_by_name(rule, options, words):
    with pytest.raises(BadInput, match=words):
        times(rule, "2027-01-04 09:00", **options)
