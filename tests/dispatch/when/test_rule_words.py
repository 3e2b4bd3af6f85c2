"""Rules in plain words, and the zone and first time that a series gets."""

from datetime import UTC, date, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from dispatch.errors import BadInput, word
from dispatch.protocol.timestamps import from_datetime, to_datetime
from dispatch.when.rrule import CLAMPING, DAY_CODES, parse_rule
from dispatch.when.rule_wording import describe_rule
from dispatch.when.rule_words import read_rule
from dispatch.when.times import describe
from dispatch.when.timetable_words import read_timetable
from dispatch.when.zones import find_zone, stored_zone, zone_label

NOW = from_datetime(datetime(2027, 1, 1, 12, tzinfo=UTC))


def series(rule, at, zone="UTC", limit=3, **options):
    """Its zone, what that zone's clocks show at its first times, and the warnings."""
    warnings = []
    timetable, first = read_timetable(rule, at, None, None, NOW, find_zone(zone), warnings.append, **options)
    zone = stored_zone(timetable.zone.key)
    times = [to_datetime(at).astimezone(zone) for at in islice(timetable.times_after(first - 1), limit)]
    return zone_label(zone), [f"{at:%a %Y-%m-%d %H:%M}" for at in times], list(map(word, warnings))


# What is said back; the stored rule; and other ways to say it.
RULES = [
    ("every hour", "hourly", ["Hourly", "once an hour"]),
    ("every 30 minutes", "FREQ=MINUTELY;INTERVAL=30", ["every half hour", "every 30m", "half-hourly"]),
    ("every day", "daily", ["each day", "everyday", "every morning"]),
    ("every 3 days", "FREQ=DAILY;INTERVAL=3", ["every three days", "every third day", "every 3rd day"]),
    ("every other day", "FREQ=DAILY;INTERVAL=2", ["every second day", "every 2 days"]),
    ("every weekday", "weekdays", ["mon-fri", "Monday to Friday", "on working days", "every business day"]),
    ("every Saturday and Sunday", "FREQ=WEEKLY;BYDAY=SA,SU", ["weekends", "sat & sun", "every weekend"]),
    (
        "every Monday, Wednesday and Friday",
        "FREQ=WEEKLY;BYDAY=MO,WE,FR",
        [
            "mon,wed,fri",
            "mon wed fri",
            "Mo/We/Fr",
            "on Mondays, Wednesdays, and Fridays",
            "weekly on fri, mon, wed",
        ],
    ),
    ("every day on weekdays", "FREQ=DAILY;BYDAY=MO,TU,WE,TH,FR", ["every day except weekends"]),
    ("every other week", "FREQ=WEEKLY;INTERVAL=2", ["fortnightly", "every two weeks"]),
    (
        "every other Tuesday",
        "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU",
        [
            "alternate tuesdays",
            "every 2 weeks on tue",
            "tuesday every other week",
            "every second week on tuesday",
        ],
    ),
    ("every month", "monthly", ["once a month"]),
    ("every 3 months", f"FREQ=MONTHLY;INTERVAL=3;{CLAMPING}", ["quarterly", "every quarter"]),
    ("every month, if there is such a day", "FREQ=MONTHLY", []),
    (
        "every month on the last Friday",
        "FREQ=MONTHLY;BYDAY=-1FR",
        ["last friday of the month", "every last friday", "the last Friday of each month"],
    ),
    ("every month on the second Tuesday", "FREQ=MONTHLY;BYDAY=2TU", ["every second tuesday of the month"]),
    ("every month on the first Monday and third Monday", "FREQ=MONTHLY;BYDAY=1MO,3MO", ["1st and 3rd mon"]),
    (
        "every month on the last weekday",
        "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1",
        ["last business day of the month"],
    ),
    ("every month on the 1st and 15th", "FREQ=MONTHLY;BYMONTHDAY=1,15", ["1st and 15th of every month"]),
    ("every month on the 15th", "FREQ=MONTHLY;BYMONTHDAY=15", ["every 15th", "every 15th day of the month"]),
    (
        "every month on the last day",
        "FREQ=MONTHLY;BYMONTHDAY=-1",
        ["end of month", "last day of every month"],
    ),
    (
        "every month on the 31st, or else the month's last day",
        f"FREQ=MONTHLY;BYMONTHDAY=31;{CLAMPING}",
        ["monthly on the 31st"],
    ),
    ("every year", "yearly", ["annually", "once a year"]),
    ("every year on the 15th of March", "FREQ=YEARLY;BYMONTH=3;BYMONTHDAY=15", ["every March 15", "15 mar"]),
    ("every year on the fourth Thursday of November", "FREQ=YEARLY;BYMONTH=11;BYDAY=4TH", ["4th thu in nov"]),
    ("every day at 09:00 and 17:00", "FREQ=DAILY;BYHOUR=9,17;BYMINUTE=0", ["daily at 9am and 5pm"]),
    ("every Monday, 5 times", "FREQ=WEEKLY;BYDAY=MO;COUNT=5", ["mondays five times"]),
    ("every day, until 2030-12-31", "FREQ=DAILY;UNTIL=20301231", ["daily until Dec 31, 2030"]),
]


@pytest.mark.parametrize(("said", "stored", "others"), RULES, ids=[said for said, _, _ in RULES])
def test_a_rule_is_read_in_words_and_said_back(said, stored, others):
    assert {text: read_rule(text).text for text in (said, *others)} == dict.fromkeys((said, *others), stored)
    assert describe_rule(parse_rule(stored)) == said


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("weekly", "every Sunday"),
        ("monthly", "every month on the 31st, or else the month's last day"),
        ("FREQ=MONTHLY", "every month on the 31st, if there is such a day"),
        ("yearly", "every year on the 31st of January"),
        ("FREQ=YEARLY;BYWEEKNO=2", "FREQ=YEARLY;BYWEEKNO=2"),
    ],
)
def test_what_a_rule_leaves_to_its_start_is_said_too(rule, said):
    assert describe_rule(parse_rule(rule), datetime.fromisoformat("2027-01-31 09:00")) == said


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("biweekly", "ambiguous; write 'every other week'"),
        ("every second tuesday", "'every 2 weeks on tuesday' or 'second tuesday of the month'"),
        ("twice a week", "name the days"),
        ("every other weekday", "ambiguous"),
        ("daily at 9", "add am or pm"),
        ("daily at 3:30", "add am or pm"),
        ("daily at 9:00 and 17:30", "a series for each"),
        ("daily weekly", "two things"),
        ("monthly on friday", "which of those days"),
        ("weekly on the 15th", "no month"),
        ("daily until friday", "--until"),
        ("every 0 days", "INTERVAL"),
        ("every 30 seconds", "once a minute"),
        ("every blue moon", "is not a rule"),
    ],
)
def test_words_that_leave_the_rule_open_are_refused(text, cause):
    with pytest.raises(BadInput, match=cause):
        read_rule(text)


@pytest.mark.parametrize(
    ("rule", "at", "expected"),
    [
        ("every other tuesday", "2027-01-06 09:00", ["2027-01-12", "2027-01-26", "2027-02-09"]),
        ("every 2 months on the 5th", "2027-01-06 09:00", ["2027-02-05", "2027-04-05", "2027-06-05"]),
        ("quarterly", "2027-08-31 09:00", ["2027-08-31", "2027-11-30", "2028-02-29"]),
        ("yearly", "2028-02-29 09:00", ["2028-02-29", "2029-02-28", "2030-02-28"]),
        ("every weekday at 9am", "tomorrow", ["2027-01-04", "2027-01-05", "2027-01-06"]),
    ],
)
def test_the_first_times_of_a_rule_in_words(rule, at, expected):
    assert [time[4:] for time in series(rule, at)[1]] == [f"{day} 09:00" for day in expected]


@pytest.mark.parametrize("week", [1, 52, 53])
@pytest.mark.parametrize("interval", [1, 2, 3])
def test_a_numbered_week_counts_for_the_year_that_it_belongs_to(week, interval):
    start = date.fromisocalendar(2032, week, 1)
    days = (start + timedelta(ahead) for ahead in range(40 * 366))
    expected = [
        f"{day:%a %Y-%m-%d} 09:00"
        for day in days
        if day.weekday() in (0, 6) and day.isocalendar().week == week
        if (day.isocalendar().year - 2032) % interval == 0
    ][:12]
    rule = f"FREQ=YEARLY;INTERVAL={interval};BYWEEKNO={week};BYDAY=MO,SU"

    assert series(rule, f"{start} 09:00", limit=len(expected))[1] == expected


@pytest.mark.parametrize(
    ("at", "zone", "first"),
    [
        ("2027-03-05T08:00:00+09:00", "UTC+09:00", "08:00"),
        ("2027-03-05T04:00:00+05:30", "UTC+05:30", "04:00"),
        ("2027-03-05T20:00:00-08:00", "UTC-08:00", "20:00"),
        ("2027-03-05 8pm PT", "America/Los_Angeles", "20:00"),
        ("2027-03-05 8pm PST", "America/Los_Angeles", "20:00"),
    ],
)
def test_weekdays_are_those_of_the_zone_that_the_start_names(at, zone, first):
    times = [f"{day} {first}" for day in ("Fri 2027-03-05", "Mon 2027-03-08", "Tue 2027-03-09")]

    assert series("weekdays", at) == (zone, times, [])


@pytest.mark.parametrize(
    ("rule", "at", "options", "warns"),
    [
        ("weekdays", "2027-03-05T09:00:00+01:00", {}, False),
        ("weekdays", "2027-03-05T08:00:00Z", {}, False),
        ("weekdays", "2027-03-04T23:30:00Z", {}, True),
        ("daily", "2027-03-05T06:00:00+09:00", {}, True),
        ("weekdays", "2027-03-05T06:00:00+09:00", {"keep_zone": True}, True),
    ],
)
def test_otherwise_an_offset_only_fixes_the_first_time(rule, at, options, warns):
    zone, _, warnings = series(rule, at, "Europe/Paris", **options)

    assert (zone, ["give --tz" in warning for warning in warnings]) == ("Europe/Paris", [True] * warns)


def test_a_series_in_a_zone_without_summer_time_warns_even_in_winter():
    assert "--tz America/New_York" in series("daily", "2027-01-04 09:00", "EST")[2][0]


def listed(name, values, most=3):
    parts = st.lists(values, min_size=1, max_size=most, unique=True)
    return st.just("") | parts.map(lambda chosen: f"{name}={','.join(map(str, chosen))}")


def rules(frequencies, *parts):
    common = (
        listed("INTERVAL", st.integers(1, 4), 1),
        st.sampled_from(["", "", "", "BYHOUR=8,17;BYMINUTE=0,30", "BYHOUR=3", "BYMINUTE=5"]),
        st.sampled_from(["", "", "COUNT=7", "UNTIL=20330615", "WKST=SU", "WKST=TH"]),
        st.just("") | listed("BYMONTH", st.integers(1, 12)),
    )
    frequency = st.sampled_from([f"FREQ={name}" for name in frequencies])
    return st.tuples(frequency, *common, *parts).map(lambda chosen: ";".join(filter(None, chosen)))


NUMBERED = st.tuples(st.sampled_from(["1", "2", "5", "-1", "-2"]), st.sampled_from(DAY_CODES)).map("".join)
MONTH_DAYS = listed("BYMONTHDAY", st.sampled_from([1, 2, 3, 15, 22, 28, 29, 30, 31, -1, -2]))
ANY_RULE = st.one_of(
    rules(["WEEKLY", "DAILY", "HOURLY", "MINUTELY"], listed("BYDAY", st.sampled_from(DAY_CODES), 6)),
    rules(["MONTHLY", "YEARLY"], MONTH_DAYS, st.sampled_from(["", CLAMPING])),
    rules(["MONTHLY", "YEARLY"], listed("BYDAY", NUMBERED)),
    rules(
        ["MONTHLY", "YEARLY"],
        st.just("BYDAY=MO,TU,WE,TH,FR"),
        listed("BYSETPOS", st.sampled_from([1, 2, -1])),
    ),
    st.sampled_from([text for said, _, others in RULES for text in (said, *others)]),
)


@settings(derandomize=True, deadline=None, max_examples=500)
@given(ANY_RULE, st.dates(date(2027, 1, 2), date(2028, 12, 31)), st.sampled_from(["UTC", "Asia/Tokyo"]))
def test_a_rule_that_is_said_back_means_the_same_when_it_is_typed_in(rule, day, name):
    zone = ZoneInfo(name)
    try:
        timetable, first = read_timetable(rule, f"{day} 09:15", None, None, NOW, zone)
    except BadInput:
        assume(False)
    said = describe_rule(timetable.rule, timetable.start)

    again, _ = read_timetable(said, describe(first, NOW, zone), None, None, NOW, zone)

    assert list(islice(again.times_after(0), 20)) == list(islice(timetable.times_after(first - 1), 20)), said
