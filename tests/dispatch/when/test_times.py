import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dispatch.errors import BadInput
from dispatch.protocol.timestamps import format_timestamp, from_datetime
from dispatch.when.times import describe, find_zone, parse_when

seeded = settings(derandomize=True, deadline=None, max_examples=400)


def at(text):
    return from_datetime(datetime.fromisoformat(text))


BERLIN = ZoneInfo("Europe/Berlin")
NOW = at("2027-02-24T10:00+01:00")  # A Wednesday.
ZONES = [UTC, BERLIN, *map(ZoneInfo, ["America/Santiago", "Australia/Lord_Howe", "Pacific/Kiritimati"])]


def refusal(text, now=NOW, zone=BERLIN):
    with pytest.raises(BadInput) as raised:
        parse_when(text, now, zone)
    return str(raised.value)


def choices(message):
    return re.findall("'([^']+)'", message.rpartition("; ")[2])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2027-03-01T09:00:00.250Z", "2027-03-01T09:00:00.250Z"),
        ("2027-03-01t09:00:00.2z", "2027-03-01T09:00:00.200Z"),
        ("2027-03-01T09:00:00.999999999Z", "2027-03-01T09:00:00.999Z"),
        ("2027-03-01T09:00:00-05:30", "2027-03-01T09:00-05:30"),
        ("2027-03-01 09:00 +0800", "2027-03-01T09:00+08:00"),
        ("2027-03-01 09:00 UTC", "2027-03-01T09:00Z"),
        ("9999-12-31T23:59:59.999Z", "9999-12-31T23:59:59.999Z"),
        ("2027-03-01 09:00", "2027-03-01T09:00+01:00"),
        ("2027-03-01 09:00:30", "2027-03-01T09:00:30+01:00"),
        ("2027-07-01T09:00", "2027-07-01T09:00+02:00"),
        ("today 17:00", "2027-02-24T17:00+01:00"),
        ("today 10:00", "2027-02-24T10:00+01:00"),
        ("tomorrow 9am", "2027-02-25T09:00+01:00"),
        ("  TOMORROW\tat  9:30 PM ", "2027-02-25T21:30+01:00"),
        ("9 a.m. tomorrow", "2027-02-25T09:00+01:00"),
        ("tomorrow 12am", "2027-02-25T00:00+01:00"),
        ("tomorrow 12pm", "2027-02-25T12:00+01:00"),
        ("tomorrow at 17", "2027-02-25T17:00+01:00"),
        ("noon", "2027-02-24T12:00+01:00"),
        ("midnight", "2027-02-25T00:00+01:00"),
        ("14:30", "2027-02-24T14:30+01:00"),
        ("at 2 pm", "2027-02-24T14:00+01:00"),
        ("9am", "2027-02-25T09:00+01:00"),
        ("10:00", "2027-02-25T10:00+01:00"),
        ("mon 14:30", "2027-03-01T14:30+01:00"),
        ("on Monday at 2pm", "2027-03-01T14:00+01:00"),
        ("sat noon", "2027-02-27T12:00+01:00"),
        ("wed 10:01", "2027-02-24T10:01+01:00"),
        ("wed 10:00", "2027-03-03T10:00+01:00"),
        ("1 March 2027 9am", "2027-03-01T09:00+01:00"),
        ("Mar 1, 2027 09:00", "2027-03-01T09:00+01:00"),
        ("Mon, 1st Mar 2027, 9am", "2027-03-01T09:00+01:00"),
        ("9am on March 1", "2027-03-01T09:00+01:00"),
        ("sept 3 9am", "2027-09-03T09:00+02:00"),
        ("25/12/2027 09:00", "2027-12-25T09:00+01:00"),
        ("12/25/2027 09:00", "2027-12-25T09:00+01:00"),
        ("03.03.2027 09:00", "2027-03-03T09:00+01:00"),
        ("in 90s", "2027-02-24T10:01:30+01:00"),
        ("In 2 Hours", "2027-02-24T12:00+01:00"),
        ("+2h", "2027-02-24T12:00+01:00"),
        ("now", "2027-02-24T10:00+01:00"),
    ],
)
def test_a_time_is_read_in_the_given_zone(text, expected):
    assert parse_when(text, NOW, BERLIN) == at(expected)


def test_tomorrow_follows_the_local_date_rather_than_the_utc_one():
    assert parse_when("tomorrow 9am", at("2027-02-24T23:30Z"), BERLIN) == at("2027-02-26T09:00+01:00")


def test_across_a_clock_change_tomorrow_keeps_the_hour_and_a_delay_keeps_its_length():
    eve = at("2027-03-27T09:00+01:00")

    assert parse_when("tomorrow 9am", eve, BERLIN) == at("2027-03-28T09:00+02:00")
    assert parse_when("in 1d", eve, BERLIN) == at("2027-03-28T10:00+02:00")


def test_a_skipped_hour_that_is_over_does_not_block_the_next_occurrence():
    assert parse_when("02:30", at("2027-03-28T12:00+02:00"), BERLIN) == at("2027-03-29T02:30+02:00")


@pytest.mark.parametrize(
    ("text", "cause", "expected"),
    [
        ("today 9am", "in the past", ["2027-02-25 09:00", "now"]),
        ("yesterday 17:00", "in the past", ["2027-02-24 17:00", "now"]),
        ("2027-02-24T08:59:59.999Z", "in the past", ["2027-02-25 08:59:59.999+00:00", "now"]),
        ("0001-01-01 00:00", "in the past", ["2027-02-25 00:00", "now"]),
        ("5 Feb 9am", "in the past", ["2028-02-05 09:00", "now"]),
        ("03/04/2027 14:00", "ambiguous", ["2027-03-04 14:00", "2027-04-03 14:00"]),
        ("03/04/2027", "ambiguous and has no time of day", ["2027-03-04 09:00", "2027-04-03 09:00"]),
        ("01/04/2027 14:00", "ambiguous", ["2027-04-01 14:00"]),
        ("tomorrow at 9", "ambiguous", ["2027-02-25 09:00", "2027-02-25 21:00"]),
        ("at 9", "ambiguous", ["2027-02-24 21:00", "2027-02-25 09:00"]),
        ("friday midnight", "ambiguous", ["2027-02-26 00:00", "2027-02-27 00:00"]),
        ("next fri 9am", "ambiguous", ["2027-02-26 09:00", "2027-03-05 09:00"]),
        ("2027-03-28 02:30", "skipped in Europe/Berlin", ["2027-03-28 01:30", "2027-03-28 03:30"]),
        ("2027-10-31 02:30", "twice in Europe/Berlin", ["2027-10-31 02:30+02:00", "2027-10-31 02:30+01:00"]),
        ("2027-03-01", "no time of day", ["2027-03-01 09:00"]),
        ("25/12/2027", "no time of day", ["2027-12-25 09:00"]),
        ("March 1", "no time of day", ["2027-03-01 09:00"]),
        ("tomorrow", "no time of day", ["2027-02-25 09:00"]),
        ("today", "no time of day", ["now", "in 1h"]),
        ("2h", "lacks 'in'", ["in 2h"]),
    ],
)
def test_a_doubtful_time_is_refused_with_choices_that_are_accepted(text, cause, expected):
    message = refusal(text)

    assert cause in message
    assert choices(message) == expected
    assert len({parse_when(choice, NOW, BERLIN) for choice in expected}) == len(expected)


def test_between_the_two_passes_of_a_repeated_hour_only_the_second_is_offered():
    assert choices(refusal("02:30", now=at("2027-10-31T02:45+02:00"))) == ["2027-10-31 02:30+01:00"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2027-02-29 09:00", "date that does not exist"),
        ("31 April 2027 9am", "date that does not exist"),
        ("13/13/2027 09:00", "date that does not exist"),
        ("0000-01-01 09:00", "date that does not exist"),
        ("tue 2027-03-01 09:00", "not a Tuesday"),
        ("tomorrow 24:00", "time of day that does not exist"),
        ("13pm", "time of day that does not exist"),
        ("2027-06-30T23:59:60Z", "time of day that does not exist"),
        ("2027-03-01T09:00+24:00", "offset"),
        ("10000-01-01 09:00", "after the year 9999"),
        ("9999-12-31T23:59:59-01:00", "after the year 9999"),
        ("in 5", "no unit; add one, as in 'in 30s'"),
        ("in -5m", "negative"),
        *[(text, "not a time") for text in ["tomorrow 14:00-15:00", "9am-10", "1 March 22", "03-04"]],
        *[(text, "not a time") for text in ["", "soon", "30", "1803891600", "03/04/27 9am", "9am 10am"]],
        *[(text, "not a time") for text in ["tomorrow 9am XYZ", "ju 1 9am", "\u0669am", "xyz 1 may 9am"]],
    ],
)
def test_an_impossible_time_is_refused_with_its_cause(text, cause):
    assert cause in refusal(text)


def test_a_refusal_quotes_little_of_the_input_and_no_control_characters():
    message = refusal("\x1b[2J" + "tomorrow " * 10_000)

    assert "too long" in message
    assert len(message) < 120
    assert message.isprintable()


DAYS = st.sampled_from(["", "today", "tomorrow", "sun", "next sun", "29 feb", "jan 1", "03/04/2027"]) | (
    st.sampled_from(["2027-03-28", "2027-10-31", "2027-09-05", "2027-04-04", "9999-12-31", "0001-01-01"])
)
CLOCKS = st.sampled_from(["", "0:00", "1:45", "02:30", "12", "9pm", "23:59:59.9999", "midnight", "25:61"])
OFFSETS = st.sampled_from(["", "", "", "z", "+23:59", "-23:59", "-99"])
PHRASES = st.tuples(DAYS, CLOCKS, OFFSETS).map(" ".join)
NOWS = st.sampled_from([NOW, at("2027-10-31T00:45Z"), at("2027-03-28T00:45Z"), at("9999-12-31T12:00Z")])


@seeded
@given(st.text() | st.text("0123456789:-/.+ tzapmin") | PHRASES, NOWS, st.sampled_from(ZONES))
def test_any_text_gives_a_sendable_instant_or_a_refusal(text, now, zone):
    try:
        instant = parse_when(text, now, zone)
    except BadInput:
        return
    assert now <= instant <= at("9999-12-31T23:59:59.999Z")


@seeded
@given(PHRASES, NOWS.filter(lambda now: now < at("9999-01-01T00:00Z")), st.sampled_from(ZONES))
def test_every_choice_in_a_refusal_is_accepted(text, now, zone):
    offered = []
    try:
        parse_when(text, now, zone)
    except BadInput as error:
        offered = choices(str(error))
    assert all(parse_when(choice, now, zone) >= now for choice in offered)


@seeded
@given(st.integers(NOW, at("9999-12-31T23:59:59.999Z")), st.sampled_from(ZONES))
def test_a_printed_timestamp_reads_back_in_any_zone(instant, zone):
    assert parse_when(format_timestamp(instant), NOW, zone) == instant


@pytest.mark.parametrize(
    ("instant", "expected"),
    [
        ("2027-02-24T11:05Z", "Wed 2027-02-24 12:05:00 CET (in 2 h 5 min)"),
        ("2027-07-01T07:00Z", "Thu 2027-07-01 09:00:00 CEST (in 126 d 22 h)"),
        ("2027-02-24T09:00Z", "Wed 2027-02-24 10:00:00 CET (now)"),
        ("2027-02-24T08:58:30Z", "Wed 2027-02-24 09:58:30 CET (1 min 30 s ago)"),
    ],
)
def test_the_echo_gives_local_time_and_distance(instant, expected):
    assert describe(at(instant), NOW, BERLIN) == expected


def test_the_echo_falls_back_to_utc_where_the_local_year_would_be_10000():
    assert describe(at("9999-12-31T23:59Z"), NOW, BERLIN).startswith("Fri 9999-12-31 23:59:00 UTC")


@pytest.mark.parametrize("name", ["America/New_York", " america/new york "])
def test_a_zone_is_found_in_any_letter_case(name):
    assert find_zone(name) == ZoneInfo("America/New_York")


@pytest.mark.parametrize("name", ["Asia/Tokio", "tokyo", "Tokio"])
def test_an_unknown_zone_is_refused_with_close_matches(name):
    with pytest.raises(BadInput, match="like 'Asia/Tokyo'"):
        find_zone(name)


@pytest.mark.parametrize("name", ["", "../x", "/x", "Europe", "Europe/../UTC", "zone.tab", "a\0b"])
def test_a_path_is_not_a_zone(name):
    with pytest.raises(BadInput, match="not a time zone"):
        find_zone(name)


def test_no_name_means_the_zone_in_tz(monkeypatch):
    for name in ("Asia/Tokyo", "America/Lima"):
        monkeypatch.setenv("TZ", name)
        assert find_zone(None) == ZoneInfo(name)


@pytest.mark.parametrize("value", ["Mars/Olympus", "../x", "Europe"])
def test_an_unreadable_tz_is_refused_with_the_way_out(monkeypatch, value):
    monkeypatch.setenv("TZ", value)

    with pytest.raises(BadInput, match="--tz"):
        find_zone(None)
