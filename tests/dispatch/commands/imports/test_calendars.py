"""A calendar's events become messages and series, once."""

from contextlib import closing

import pytest

from dispatch.commands.imports.rows import Defaults
from dispatch.errors import StoreUnavailable
from persistence.store.sql_store import SqlStore
from tests.support.commands import said, succeed
from worker.client import Client
from worker.formats.read import read_records
from worker.settings import load_settings

BERLIN = "DTSTART;TZID=Europe/Berlin:20400305T090000"  # A Monday. The clocks change on the 25th.
OUTLOOKS_ZONE = """BEGIN:VTIMEZONE
TZID:Customized Time Zone
BEGIN:STANDARD
DTSTART:16010101T030000
TZOFFSETFROM:+0200
TZOFFSETTO:+0100
RRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=-1SU;BYMONTH=10
END:STANDARD
BEGIN:DAYLIGHT
DTSTART:16010101T020000
TZOFFSETFROM:+0100
TZOFFSETTO:+0200
RRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=-1SU;BYMONTH=3
END:DAYLIGHT
END:VTIMEZONE"""


def event(*lines, summary="Stand-up", uid="one"):
    return "\n".join(["BEGIN:VEVENT", f"UID:{uid}", f"SUMMARY:{summary}", *lines, "END:VEVENT"])


def calendar(*parts):
    return "\n".join(["BEGIN:VCALENDAR", "VERSION:2.0", *parts, "END:VCALENDAR", ""]).replace("\n", "\r\n")


def moved(day, *lines):
    return event(f"RECURRENCE-ID;TZID=Europe/Berlin:204003{day}T090000", *lines, summary="Moved")


@pytest.fixture
def load(rig, alice, tmp_path):
    def load(content, *options):
        (path := tmp_path / "team.ics").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return rig.cli("import", path, "--strand", alice.strand_id, "--tz", "UTC", "--json", *options)

    return load


def march(rig):
    items = succeed(rig, "agenda", "--since", "2040-03-01", "--until", "2040-03-31")["items"]
    return [f"{item['due_at'][8:16]} {item['text']}" for item in items]


def test_each_event_is_a_message_at_its_start(rig, load):
    content = calendar(
        OUTLOOKS_ZONE,
        event("DTSTART:20400301T090000Z", summary="UTC\\, and\\nmore"),
        event("DTSTART:20400302T090000", summary="Floating").replace("\n", "  \n"),
        event("DTSTART;TZID=Tokyo Standard Time:20400303T180000", summary="Windows"),
        event("DTSTART;TZID=Customized Time Zone:20400326T110000", summary="Outlook"),
        event("DTSTART;VALUE=DATE:20400327", summary="All day"),
        event("DTSTART:20400328T090000Z", summary="Café"),
        event("DTSTART:20400304T090000Z", "STATUS:CANCELLED"),
        event("DTSTART:20200304T090000Z"),
        event("DTSTART;VALUE=DATE:20200304"),
    )
    folded_in_a_character = content.encode().replace("é".encode(), b"\xc3\r\n \xa9")
    assert [problem["row"] for problem in load(content).json["problems"]] == [5]

    ran = load(folded_in_a_character, "--time", "9am")

    assert (ran.status, said(ran)) == (0, "Warning: Left out, as in the past: 2 rows.")
    assert march(rig) == [
        *("01T09:00 UTC, and\nmore", "02T09:00 Floating", "03T09:00 Windows"),
        *("26T09:00 Outlook", "27T09:00 All day", "28T09:00 Café"),
    ]


@pytest.mark.parametrize(
    ("rule", "series"),
    [("FREQ=WEEKLY;COUNT=4", 0), ("FREQ=WEEKLY;UNTIL=20400326T070000Z", 0), ("FREQ=WEEKLY;BYDAY=MO", 1)],
)
def test_a_recurring_event_keeps_its_local_time_and_its_exceptions_and_is_imported_once(
    rig, load, rule, series
):
    content = calendar(
        event(BERLIN, f"RRULE:{rule}", "EXDATE:20400312T080000Z", "RDATE;TZID=Europe/Berlin:20400330T100000"),
        moved(19, "DTSTART;TZID=Europe/Berlin:20400320T120000"),
    )

    first, again = load(content), load(content)

    assert (first.err, again.err, again.json["counts"]["created"]) == ("", "", 0)
    assert march(rig) == ["05T08:00 Stand-up", "20T11:00 Moved", "26T07:00 Stand-up", "30T08:00 Stand-up"]
    assert len(succeed(rig, "series", "list")["items"]) == series


def test_an_event_that_began_long_ago_in_a_zone_of_outlooks_goes_on_from_now(rig, load):
    start = "DTSTART;TZID=Customized Time Zone:20120305T090000"

    assert (
        load(calendar(OUTLOOKS_ZONE, event(start, "RRULE:FREQ=WEEKLY;INTERVAL=1;BYDAY=MO;WKST=SU"))).status
        == 0
    )

    assert [entry[:8] for entry in march(rig)] == ["05T08:00", "12T08:00", "19T08:00", "26T07:00"]


def test_a_later_export_brings_its_new_exceptions_and_a_changed_event_is_only_warned_of(rig, load):
    weekly = (BERLIN, "RRULE:FREQ=WEEKLY")
    load(calendar(event(*weekly)))

    load(calendar(event(*weekly, "EXDATE;VALUE=DATE:20400305"), moved(19, "DTSTART:20400319T150000Z")))
    changed = load(calendar(event(BERLIN, "RRULE:FREQ=DAILY;COUNT=3")))

    assert "differs from series:" in changed.err
    assert march(rig) == ["12T08:00 Stand-up", "19T15:00 Moved", "26T07:00 Stand-up"]


def test_an_exported_message_without_a_text_is_not_sent_as_its_placeholder(load):
    ran = load(calendar(event(BERLIN, "X-SENDLATER-KIND:send", summary="send")))

    assert (ran.json["items"], "without its text: 1 row" in ran.err) == ([], True)


def test_a_series_that_was_stopped_is_not_started_again(rig, load):
    content = calendar(event(BERLIN, "RRULE:FREQ=WEEKLY"))
    succeed(rig, "series", "stop", load(content).json["items"][0]["series"])

    assert (load(content).json["counts"]["existing"], march(rig)) == (1, [])


def test_an_import_that_stopped_before_its_series_was_added_is_completed(rig, load, monkeypatch):
    def fail(*_):
        raise StoreUnavailable("The database is away")

    content = calendar(event(BERLIN, "RRULE:FREQ=WEEKLY", "EXDATE:20400312T080000Z"))
    with monkeypatch.context() as broken:
        broken.setattr(SqlStore, "add_series", fail)
        assert load(content).status == 1

    assert load(content).status == 0
    assert [entry[:2] for entry in march(rig)] == ["05", "19", "26"]


def test_two_imports_that_both_found_no_series_start_one(any_rig, box, tmp_path):
    strand_id = any_rig.enrol(box).strand_id
    (path := tmp_path / "team.ics").write_text(
        calendar(event(BERLIN, "RRULE:FREQ=WEEKLY", "EXDATE:20400312T080000Z"))
    )
    records = read_records(path, None, print)

    with closing(Client(load_settings(), print)) as client:
        jobs = [
            client.run(client.commands.check_import(records, Defaults(strand=strand_id))) for _ in range(2)
        ]
        for job in jobs:
            client.run(job.write(lambda: None))

    assert len(succeed(any_rig, "series", "list")["items"]) == 1
    assert [entry[:2] for entry in march(any_rig)] == ["05", "19", "26"]


BAD = {
    "cut short": calendar(event(BERLIN))[:-20],
    "no events": calendar(),
    "no start": calendar(event()),
    "cannot be read": calendar(event(BERLIN, "EXDATE:soon")),
    "'Mars/Olympus' is unknown": calendar(event("DTSTART;TZID=Mars/Olympus:20400305T090000")),
    "no 'SUMMARY'": calendar(event(BERLIN, summary="")),
    "once a minute": calendar(event(BERLIN, "RRULE:FREQ=SECONDLY")),
    "several rules": calendar(event(BERLIN, "RRULE:FREQ=DAILY", "RRULE:FREQ=WEEKLY")),
    "from one time onwards": calendar(
        event(BERLIN, "RRULE:FREQ=DAILY"), event("RECURRENCE-ID;RANGE=THISANDFUTURE:20400306T080000Z", BERLIN)
    ),
    "does not change its clocks yearly": calendar(OUTLOOKS_ZONE.replace("YEARLY", "SECONDLY"), event(BERLIN)),
    "limit of 20,000 events": calendar(*[event(BERLIN)] * 20_001),
}


def test_a_calendar_that_cannot_be_read_whole_is_refused(alice, load):
    for cause, content in BAD.items():
        ran = load(content)
        assert (ran.status, cause in said(ran)) == (2, True), ran.err
    assert alice.entries == {}
