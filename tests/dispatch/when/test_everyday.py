"""Times as people say them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo, available_timezones

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dispatch.errors import BadInput
from dispatch.protocol.timestamps import from_datetime, to_datetime
from dispatch.when.times import describe, find_zone, parse_clock, parse_day, parse_span, parse_when


def at(text):
    return from_datetime(datetime.fromisoformat(text))


BERLIN, NEW_YORK = ZoneInfo("Europe/Berlin"), ZoneInfo("America/New_York")
NOW = at("2027-02-24T10:00+01:00")  # A Wednesday.


def read(text, now=NOW, zone=BERLIN):
    """What the clock in `zone` shows at that time, and the warnings."""
    warnings = []
    instant = parse_when(text, now, zone, warnings.append)
    return f"{to_datetime(instant).astimezone(zone):%Y-%m-%d %H:%M}", warnings


def refusal(text, now=NOW, zone=BERLIN, parse=parse_when):
    with pytest.raises(BadInput) as raised:
        parse(text, now, zone)
    return str(raised.value)


def choices(message):
    return re.findall("'([^']+)'", message.rpartition("; ")[2])


SAID = {
    "2027-02-24 10:00": ["right now", "ASAP"],
    "2027-02-24 10:15": ["in a quarter of an hour", "in fifteen minutes", "after 15 min", "now + 15m"],
    "2027-02-24 10:30": ["in half an hour", "in a half hour", "thirty minutes from now"],
    "2027-02-24 10:45": ["in forty-five minutes", "in three quarters of an hour"],
    "2027-02-24 11:30": ["in an hour and a half", "in one and a half hours", "90 minutes later"],
    "2027-02-24 12:00": ["2 hours from now", "in two hours' time", "in a couple of hours", "midday"],
    "2027-02-24 14:00": ["this afternoon", "today afternoon", "2 o'clock pm"],
    "2027-02-24 17:00": ["end of day", "EOD", "by the end of the day", "close of business", "5 pm sharp"],
    "2027-02-24 18:00": ["this evening", "6 this evening", "at six in the evening"],
    "2027-02-24 20:00": ["tonight", "tonight 8pm", "tonight at 8", "8 tonight", "8 at night", "at 20h"],
    "2027-02-25 00:00": ["tonight at midnight", "midnight tonight", "tonight at 12"],
    "2027-02-25 01:30": ["tonight at 1:30", "tonight 1:30am", "tomorrow 01:30", "tomorrow 1:30:00"],
    "2027-02-25 08:45": ["quarter to 9 tomorrow morning", "tomorrow a quarter to nine am"],
    "2027-02-25 09:00": [
        *("tomorrow morning", "first thing tomorrow", "tomorrow morning at 9", "tmrw 9am", "tomorrow @ 9a"),
        *(
            "tomorrow 9h",
            "tomorrow 0900",
            "tomorrow 9 Uhr",
            "tomorrow at nine in the morning",
            "the 25th 9am",
        ),
        *("tomorrow, 9 a. m.", "tomorrow around 9am.", "in 1 day at 9am", "thursday morning", "25/2 9am"),
    ],
    "2027-02-25 09:30": [
        *("tomorrow 9.30am", "tomorrow 9h30", "tomorrow 9.30", "930am tomorrow", "tomorrow nine thirty am"),
        *("half past nine tomorrow morning", "9h30", "25.2. 9:30"),
    ],
    "2027-02-25 12:00": ["tomorrow lunchtime", "tomorrow at lunch", "12 noon tomorrow"],
    "2027-02-25 15:30": ["tomorrow afternoon at 3:30", "tomorrow 3:30 in the afternoon", "tomorrow 15.30"],
    "2027-02-26 09:00": [
        "this friday 9am",
        "day after tomorrow 9am",
        "9am this coming Fri.",
        "fri the 26th 9am",
    ],
    "2027-02-26 17:00": ["end of week", "end of the week", "friday eod", "end of day friday"],
    "2027-02-27 01:00": ["friday night at 1"],
    "2027-02-27 09:00": ["in 3 days at 9am", "9am in three days", "3 days from now at 9am"],
    "2027-02-28 17:00": ["end of the month", "last day of the month 5pm"],
    "2027-03-01 09:00": [
        *("next monday 9am", "monday next week 9am", "next week on Monday at 9am", "1st of next month 9am"),
        *("the 1st of March at 9am", "March the 1st, 9am", "first monday of March 9am", "1-Mar-2027 09:00"),
        *("20270301T090000", "20270301T0800Z", "Mon Mar  1 09:00:00 CET 2027", "2027. 03. 01. 9:00"),
        *("Mon, 01 Mar 2027 08:00:00 GMT", "Mon, 01 Mar 2027 03:00:00 -0500", "2027-03-01 09:00:00,000"),
        "Mon Mar 01 2027 09:00:00 GMT+0100 (Central European Standard Time)",
        *("1. März 2027 um 9:00 Uhr", "lundi 1er mars 2027 à 9h", "1 de marzo de 2027 9:00"),
        *("1 марта 2027 \u0433. 9:00", "2027. március 1. 9:00", "1 marca 2027 09:00", "1. Mrz 2027 9:00"),
        *("2027年3月1日 9時", "2027年3月1日(月) 午前9:00", "2027년 3월 1일 오전 9:00", "2027年3月1日上午9点"),
        *(
            "\uff12\uff10\uff12\uff17/\uff13/\uff11\u3000\uff19\uff1a\uff10\uff10",
            "\u200e2027-\u200e03-01 9:00",
        ),
    ],
    "2027-03-03 09:00": ["next wednesday 9am", "a week from today at 9am"],
    "2027-03-05 09:00": ["friday next week 9am", "a week on friday 9am", "friday week at 9am"],
    "2027-03-10 10:00": ["in a fortnight", "two weeks from now"],
    "2027-03-26 16:00": ["last friday of next month 4pm"],
    "2027-04-24 10:00": ["in 2 months", "two months from now", "in 2 months at 10am"],
    "2027-02-25 15:00": [
        *("tomorrow 9am ET", "9am ET tomorrow", "tomorrow 9am EST", "tomorrow 9am (Eastern Time)"),
        *(
            "tomorrow 9am America/New_York",
            "tomorrow 9am New York time",
            "tomorrow 6am PT",
            "tomorrow 2pm UK time",
        ),
        *(
            "tomorrow 11pm in Tokyo",
            "tomorrow 15:00 +01:00",
            "tomorrow 4pm UTC+2",
            "tomorrow 7:30pm GMT+5:30",
        ),
        *("tomorrow morning ET", "tomorrow 3pm Europe/Paris", "tomorrow 9am Eastern Standard Time"),
    ],
}


@pytest.mark.parametrize(("text", "expected"), [(text, time) for time in SAID for text in SAID[time]])
def test_an_everyday_time_is_read_without_a_warning(text, expected):
    assert read(text) == (expected, [])


@pytest.mark.parametrize(
    ("text", "expected", "other"),
    [
        ("tomorrow 3:30", "2027-02-25 03:30", "'2027-02-25 15:30'"),
        ("1 March 2027 5.45", "2027-03-01 05:45", "'2027-03-01 17:45'"),
        ("9:30", "2027-02-25 09:30", "'2027-02-24 21:30'"),
        ("in 3M", "2027-02-24 10:03", "'in 3 months'"),
        ("+6M", "2027-02-24 10:06", "'in 6 months'"),
        ("in 15 weeks", "2027-06-09 11:00", "'2027-06-09 10:00'"),
        ("40 days from now", "2027-04-05 11:00", "'2027-04-05 10:00'"),
        ("1 July 9am EST", "2027-07-01 16:00", "10:00 in America/New_York"),
        ("1 July 9am CET", "2027-07-01 10:00", "10:00 in Europe/Berlin"),
        ("tomorrow 9am PDT", "2027-02-25 17:00", "08:00 in America/Los_Angeles"),
        ("tomorrow 09:00-05:00", "2027-02-25 15:00", "end of a range"),
        ("2027-03-01 23:00-01:00", "2027-03-02 01:00", "end of a range"),
        ("next week 9am", "2027-03-01 09:00", "Mon 2027-03-01"),
        ("5 Jan 9am", "2028-01-05 09:00", "Wed 2028-01-05"),
        ("morning", "2027-02-25 09:00", "tomorrow"),
    ],
)
def test_a_doubtful_time_is_read_with_a_warning_that_gives_the_other_reading(text, expected, other):
    found, [warning] = read(text)

    assert found == expected
    assert other in warning


@pytest.mark.parametrize(("unit", "size"), [("s", 1), ("m", 60), ("h", 3600), (" h", 3600), ("d", 86_400)])
def test_no_delay_is_taken_for_a_time_of_day(unit, size):
    for count in (*range(100), 930, 1200, 2400):
        assert parse_when(f"in {count}{unit}", NOW, BERLIN) == NOW + count * size * 1000
        assert "lacks 'in'" in refusal(f"{count}{unit}")


@pytest.mark.parametrize("text", ["in 3m", "in 1H30M", "in 2520h", "in 2 weeks", "tomorrow 7:30", "11:30"])
def test_a_time_that_only_resembles_a_doubtful_one_draws_no_warning(text):
    assert read(text)[1] == []


def test_a_zone_without_summer_time_warns_only_in_summer():
    found, [warning] = read("1 July 09:00", zone=find_zone("EST"))

    assert (found, "10:00 in America/New_York" in warning) == ("2027-07-01 09:00", True)
    assert read("1 March 09:00", zone=find_zone("EST"))[1] == read("in 2h", zone=find_zone("EST"))[1] == []


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("2027-03-15 14:00-15:00", "2027-03-15 14:00"),
        ("2027-03-15 09:00-10:00", "2027-03-15 09:00"),
        ("2027-03-15 9:00-10", "2027-03-15 09:00"),
        ("2027-03-15 14:00 -15:00", "2027-03-15 14:00"),
        ("2027-03-15 9:00 \u2013 9:45", "2027-03-15 09:00"),
        ("tomorrow from 2pm to 3pm", "2027-02-25 14:00"),
        ("tomorrow 9am-10am", "2027-02-25 09:00"),
    ],
)
def test_a_range_is_refused_with_its_start_and_the_way_to_write_an_offset(text, start):
    message = refusal(text)

    assert ("range" in message, choices(message)) == (True, [start])
    assert parse_when(message.split()[-1], NOW, BERLIN) > NOW


@pytest.mark.parametrize(
    "text",
    [
        "2027-03-15 09:00:00-10:00",
        "2027-03-15T09:00-10:00",
        "2027-03-15 14:00-05:00",
        "2027-03-15 09:00 -1000",
    ],
)
def test_an_offset_that_is_not_written_like_a_range_stays_one(text):
    assert read(text) == ("2027-03-15 20:00", [])


def test_the_zones_own_offset_is_never_a_range():
    assert parse_when("2027-11-07 01:30-05:00", NOW, NEW_YORK) == at("2027-11-07T01:30-05:00")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tomorrow 9am IST", "'Asia/Kolkata' or 'Europe/Dublin' or 'Asia/Jerusalem'"),
        ("9:00 CST", "'America/Chicago' or 'America/Havana' or 'Asia/Shanghai'"),
        ("tomorrow morning 3pm", "not in the morning"),
        ("tomorrow half past 3", "ambiguous"),
        ("tomorrow 9 o'clock", "ambiguous"),
        ("3/4 9am", "ambiguous"),
        ("this morning", "in the past"),
        ("2 hours ago", "in the past"),
        ("monday this week 9am", "in the past"),
        ("tomorrow 10 to 11am", "range"),
        ("5th friday of March 9am", "does not exist"),
        ("in 99999 years", "after the year 9999"),
        *[
            (text, "not a time")
            for text in ["15.03", "1h30", "fri 5 10am", "2030", "9am christmas", "tomorrow 9am ET PT"]
        ],
        *[(text, "not a time") for text in ["1 listopada 2027 9:00", "1 out 9am", "morning evening"]],
    ],
)
def test_what_cannot_be_told_is_refused(text, cause):
    assert cause in refusal(text)


def test_an_abbreviation_of_several_zones_is_read_as_the_holders_own():
    assert read("tomorrow 9am IST", zone=ZoneInfo("Asia/Kolkata")) == ("2027-02-25 09:00", [])


def test_a_date_without_a_year_is_the_coming_one_unless_it_has_just_passed():
    boxing_day = at("2027-12-26T10:00+01:00")

    assert read("Jan 5 9am", boxing_day) == ("2028-01-05 09:00", [])
    assert read("Tue 29 Feb 9am", boxing_day) == ("2028-02-29 09:00", [])
    assert "in the past" in refusal("Dec 1 9am", boxing_day)
    assert len(read("Dec 26 9am", at("2028-01-02T10:00Z"))[1]) == 1


def test_after_midnight_tonight_may_be_either_night():
    message = refusal("tonight at 2", at("2027-02-24T00:30+01:00"))

    assert choices(message) == ["2027-02-24 02:00", "2027-02-25 02:00"]


@pytest.mark.parametrize(
    ("text", "day"),
    [("today", 24), ("on friday", 26), ("in 3 days", 27), ("Feb 28", 28), ("end of month", 28), ("wed", 24)],
)
def test_a_bare_day_is_read(text, day):
    assert parse_day(text, NOW, BERLIN) == date(2027, 2, day)


@pytest.mark.parametrize(
    ("text", "offered"),
    [("next friday", ["2027-02-26", "2027-03-05"]), ("Feb 20", ["today", "2028-02-20"]), ("next week", [])],
)
def test_a_refused_day_offers_only_days(text, offered):
    assert choices(refusal(text, parse=parse_day)) == offered


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("yesterday", "02-23T00:00", "02-23T23:59:59"),
        ("last friday", "02-19T00:00", "02-19T23:59:59"),
        ("Jan 5", "01-05T00:00", "01-05T23:59:59"),
        ("this week", "02-22T00:00", "02-28T23:59:59"),
        ("last month", "01-01T00:00", "01-31T23:59:59"),
        ("3 days ago", "02-21T10:00", "02-21T10:00"),
        ("in 3 days", "02-27T10:00", "02-27T10:00"),
        ("2027-01-01 08:00", "01-01T08:00", "01-01T08:00"),
    ],
)
def test_a_span_may_be_asked_for_in_the_past(text, first, last):
    assert parse_span(text, NOW, BERLIN, allow_past=True) == (at(f"2027-{first}+01"), at(f"2027-{last}+01"))


def test_a_bare_time_of_day_is_told_from_any_other_time():
    assert [parse_clock(text) for text in ("10:00", "9.30pm", "evening")] == [
        time(10),
        time(21, 30),
        time(18),
    ]
    assert {parse_clock(text) for text in ("mon 10:00", "in 2h", "10:00Z", "tomorrow", "soon")} == {None}


@pytest.mark.parametrize(
    ("name", "minutes"),
    [("GMT+2", 120), ("utc+2", 120), ("UTC-03:30", -210), ("+0545", 345), ("Tokyo Standard Time", 540)],
)
def test_a_zone_may_be_an_offset_or_have_its_windows_name(name, minutes):
    assert to_datetime(NOW).astimezone(find_zone(name)).utcoffset() == timedelta(minutes=minutes)


@pytest.mark.parametrize(("name", "hours"), [("CEST", 2), ("PDT", -7), ("BST", 1), ("JST", 9), ("EEST", 3)])
def test_every_zone_suggested_for_an_abbreviation_has_its_offset(name, hours):
    with pytest.raises(BadInput) as raised:
        find_zone(name)

    july = datetime(2027, 7, 1, tzinfo=UTC)
    offsets = {july.astimezone(find_zone(choice)).utcoffset() for choice in choices(str(raised.value))}
    assert offsets == {timedelta(hours=hours)}


ZONES = st.sampled_from([*sorted(available_timezones() - {"Factory", "localtime"}), "UTC+5:30", "GMT-11"])
# Days on which many zones change their clocks, and then any time at all.
INSTANTS = st.one_of(
    *(
        st.integers(0, 96).map(lambda n, day=day: at(day) + n * 900_000)
        for day in ("2027-10-31T00Z", "2027-11-07T00Z")
    ),
    st.integers(NOW // 1000, at("9999-12-31T23:59:59Z") // 1000).map(lambda seconds: seconds * 1000),
)


@settings(derandomize=True, deadline=None, max_examples=1000)
@given(INSTANTS, ZONES.map(find_zone))
def test_a_time_that_is_said_back_means_the_same_when_it_is_typed_in(instant, zone):
    said = describe(instant, NOW, zone)

    assert parse_when(said, NOW, zone) == parse_when(said.partition(" (")[0], NOW, zone) == instant


WORDS = sorted({word for texts in SAID.values() for text in texts for word in text.split()})


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from([*WORDS, "ago", "last", "9999", "0", "-"]), max_size=6).map(" ".join))
def test_any_jumble_of_everyday_words_is_a_time_to_come_or_is_refused(text):
    with suppress(BadInput):
        assert parse_when(text, NOW, BERLIN) >= NOW
