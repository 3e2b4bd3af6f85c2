"""`series edit`, `pause`, `resume`, `skip` and `unskip`, holidays and `--reveal`, as people use them."""

from datetime import UTC, datetime, timedelta

import pytest

from dispatch.model.deliveries import State
from dispatch.station.station_clock import StationClock
from tests.support.commands import TARGET, refuse, said, succeed
from tests.support.pipeline import stop_while_frozen, texts
from tests.support.privacy import MARKER, everything_stored
from tests.support.series import begin, planned
from tests.support.waiting import wait_until

BERLIN = ("--tz", "Europe/Berlin")


@pytest.fixture
def box(make_box):
    """Only a Station with a change feed lists its Realms, and so their Strands' titles."""
    return make_box()


def start(rig, holder, *options, at="2097-03-04 09:00", rule="daily", text="hello"):
    """4 March 2097 is a Monday."""
    when = ("--at", at, *BERLIN, "--repeat", rule)
    return succeed(rig, "send", text, "--strand", holder.strand_id, *when, *options)["id"]


def coming(rig, series_id, count=10):
    upcoming = succeed(rig, "series", "show", series_id)["upcoming"]
    return [each["due_at"][5:16] for each in upcoming if each["state"] != "cancelled"][:count]


def written(holder):
    [key] = planned(holder)
    return holder.app.read(key)


def test_an_edit_is_written_at_once_and_said_back_in_the_holders_zone(any_rig, box):
    rig, alice = any_rig, box.add_holder("alice")
    rig.add(alice.bundle | {"timezone": "Asia/Tokyo"})
    alice.rename(alice.strand_id, "Stand-up")
    series_id = start(rig, alice, "--count", "3", rule="weekly")

    ran = rig.cli("series", "edit", series_id[-6:], "--text", MARKER, "--at", "10:30")

    assert (ran.status, ran.err) == (0, "")
    assert "Stand-up, every Monday in Europe/Berlin." in ran.out.splitlines()[0]
    assert [line[:34] for line in ran.out.splitlines()[1:]] == [
        "Was:   Mon 2097-03-04 17:00:00 JST",
        "Next:  Mon 2097-03-04 18:30:00 JST",
        "Then:  Mon 2097-03-11 18:30:00 JST",
        "Until: Mon 2097-03-18 18:30:00 JST",
    ]
    assert "which is 2097-03-04 10:30 in Europe/Berlin" in ran.out
    plan = written(alice)
    assert (plan["send_at"], plan["message_payload"]["content"]["body"]) == (
        "2097-03-04T09:30:00.000Z",
        MARKER,
    )
    assert MARKER.encode() not in everything_stored(rig)


def test_running_workers_send_an_edited_series_once_at_its_new_time(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    series_id = start(rig, alice)
    rig.start()
    rig.start()

    succeed(rig, "series", "edit", series_id, "--text", "new", "--at", "now")

    states = [State.SENT, State.SCHEDULED, State.CANCELLED]
    wait_until(lambda: [each.state for each in rig.deliveries()] == states, what="the next to be written")
    assert texts(alice) == ["new"]


def test_mentions_outlast_an_edit_and_a_move(rig, alice):
    ann, other = alice.add_member("Ann Lee", handle="ann:example.org"), alice.add_strand(title="Planning")
    series_id = start(rig, alice, "--mention", "ann", "--markdown")

    ran = rig.cli("series", "edit", series_id, "--text", "**later**", "--strand", "planning")

    assert ("/Planning" in ran.out, "It mentions Ann Lee" in ran.out) == (True, True), ran
    payload = written(alice)["message_payload"]
    assert (payload["strand_id"], payload["content"]["format"]) == (other, "markdown")
    assert [each["subject_account_id"] for each in payload["content"]["mentions"]] == [ann]


def test_a_reminders_note_and_rule_are_edited(rig, alice):
    series_id = succeed(rig, "remind", TARGET, "--at", "2097-03-04 9am", *BERLIN, "--repeat", "daily")["id"]

    edited = succeed(
        rig, "series", "edit", series_id, "--text", "Timesheet", "--repeat", "every friday at 4pm"
    )

    assert (written(alice)["note"], edited["next"]["due_at"]) == ("Timesheet", "2097-03-08T15:00:00.000Z")
    refuse(rig, 2, "not sent to a Strand", "series", "edit", series_id, "--strand", alice.strand_id)


def test_a_time_that_the_clocks_skip_moves_forward_after_an_edit_too(rig, alice):
    series_id = start(rig, alice, "--count", "3", at="2097-03-30 09:00")

    succeed(rig, "series", "edit", series_id, "--at", "02:30")

    assert coming(rig, series_id) == ["03-30T01:30", "03-31T01:30", "04-01T00:30"]


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("nothing to change", ()),
        ("text is empty", ("--text", " ")),
        ("shorten it", ("--text", "x" * 70_000)),
        ("is in the past", ("--at", "2020-01-01 09:00")),
        ("is in the past", ("--until", "2020-01-01")),
        ("UNTIL is in the past", ("--repeat", "FREQ=DAILY;UNTIL=20200101")),
        ("is not a rule", ("--repeat", "now and then")),
        ("no time within", ("--repeat", "FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30")),
        ("its own times of day", ("--repeat", "daily at 9am and 5pm", "--at", "10:00")),
        ("would end before its next time", ("--at", "2098-01-01 09:00")),
        ("must be from 1", ("--count", "0")),
        ("leave one out", ("--count", "2", "--repeat", "FREQ=DAILY;COUNT=3")),
        ("is not a time zone", ("--tz", "Mars")),
        ("DE-BW, DE-BY", ("--skip-holidays", "DE-XX", "--text", "new")),
        ("nowhere", ("--strand", "nowhere")),
    ],
)
def test_a_bad_edit_is_refused_and_changes_nothing(rig, alice, words, options):
    series_id = start(rig, alice, "--until", "2097-12-31")
    before = (succeed(rig, "series", "show", series_id), alice.entries, succeed(rig, "audit"))

    refuse(rig, 2, words, "series", "edit", series_id, *options)

    assert (succeed(rig, "series", "show", series_id), alice.entries, succeed(rig, "audit")) == before


def test_a_series_is_paused_and_resumed_and_may_be_stopped_meanwhile(rig, alice):
    series_id = start(rig, alice)

    paused = succeed(rig, "series", "pause", series_id)

    assert (paused["state"], paused["next"], planned(alice), coming(rig, series_id)) == (
        "paused",
        None,
        [],
        [],
    )
    assert succeed(rig, "agenda", "--until", "2097-03-06")["items"] == []
    refuse(rig, 3, "is paused, so it has no next time", "series", "skip", series_id)
    assert "It is still paused" in rig.cli("series", "skip", series_id, "--at", "2097-03-05").out
    assert "Next: Mon 2097-03-04" in rig.cli("series", "resume", series_id).out
    assert coming(rig, series_id, 2) == ["03-04T08:00", "03-06T08:00"]
    assert written(alice)["send_at"] == "2097-03-04T08:00:00.000Z"
    assert "series resume" in rig.cli("series", "pause", series_id).out
    assert succeed(rig, "series", "stop", series_id)["state"] == "stopped"
    refuse(rig, 3, "is stopped", "series", "resume", series_id)


def test_a_pause_says_so_if_an_occurrence_is_on_its_way(rig, box, alice):
    series = begin(rig, alice, 5000)
    stop_while_frozen(rig, box, first_id := series.occurrences[0].delivery.id)

    refuse(rig, 3, f"is paused, but it was too late to cancel {first_id}", "series", "pause", series.id)

    assert succeed(rig, "series", "show", series.id)["state"] == "paused"
    assert succeed(rig, "audit")["items"][0]["command"] == "series pause"


def test_every_day_that_is_named_is_skipped_or_none_is(rig, alice):
    series_id = start(rig, alice, "--count", "4")
    skip = ("series", "skip", series_id, "--at", "2097-03-06", "--at", "2097-03-04")
    refuse(rig, 2, "no occurrence at '2097-04-01'", *skip, "--at", "2097-04-01")
    assert len(coming(rig, series_id)) == 4

    ran = rig.cli(*skip, "--json")

    assert ran.err == ""
    assert [each["due_at"][5:10] for each in ran.json["all_skipped"]] == ["03-04", "03-06"]
    assert (coming(rig, series_id), planned(alice)) == (["03-05T08:00", "03-07T08:00"], [])

    back = succeed(rig, "series", "unskip", *skip[2:])

    assert [each["state"] for each in back["unskipped"]] == ["scheduled", None]
    assert (len(coming(rig, series_id)), written(alice)["send_at"][:10]) == (4, "2097-03-04")


def test_a_day_without_a_year_is_the_coming_one(rig, alice):
    series_id = succeed(rig, "remind", TARGET, "--at", "in 1h", "--tz", "UTC", "--repeat", "daily")["id"]
    # Any day but the 29th of February comes round within the year.
    gone = next(day for ago in (40, 41) if (day := datetime.now(UTC) - timedelta(ago)).day != 29)

    skipped = succeed(rig, "series", "skip", series_id, "--at", f"{gone:%b} {gone.day}")["skipped"]

    assert skipped["due_at"][:10] == f"{gone.year + 1}-{gone:%m-%d}"


def test_a_span_is_skipped_whatever_the_rule_becomes(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    series_id = start(rig, alice, rule="weekly")

    skipped = succeed(rig, "series", "skip", series_id, "--from", "2097-03-04", "--through", "2097-03-13")

    assert [each["due_at"][5:10] for each in skipped["all_skipped"]] == ["03-04", "03-11"]
    assert skipped["days_off"]["skipped"] == [{"from": "2097-03-04", "through": "2097-03-13"}]
    assert written(alice)["send_at"][:10] == "2097-03-18"
    succeed(rig, "series", "edit", series_id, "--repeat", "daily")
    assert "Brought back one time" in rig.cli("series", "unskip", series_id, "--at", "2097-03-06").out
    assert coming(rig, series_id, 3) == ["03-06T08:00", "03-14T08:00", "03-15T08:00"]
    assert "2097-03-04 to 2097-03-05, 2097-03-07 to 2097-03-13" in rig.cli("series", "show", series_id).out


def test_a_span_takes_every_time_of_its_days_and_one_that_was_moved_into_it(rig, alice):
    series_id = start(rig, alice, rule="FREQ=MINUTELY")
    moved = succeed(rig, "edit", rig.deliveries()[0].id, "--at", "2097-04-01 12:00Z")["id"]

    ran = rig.cli("series", "skip", series_id, "--from", "2097-03-05", "--through", "2098-03-04")

    assert "Skipped 1000 or more times" in ran.out
    assert (rig.delivery(moved).state, alice.app.read(moved)) == (State.CANCELLED, None)
    since = ("--since", "2097-03-04 23:59", "--until", "2098-03-05 00:00", *BERLIN)
    assert len(succeed(rig, "agenda", *since)["items"]) == 2


@pytest.mark.parametrize(
    ("words", "arguments"),
    [
        ("has no end", ("skip", "--from", "2097-03-05")),
        (
            "before it begins",
            ("skip", "--from", "2097-03-05", "--through", "2097-03-04", "--at", "2097-03-04"),
        ),
        ("whole days", ("skip", "--through", "2097-03-05 09:00")),
        ("what to bring back", ("unskip",)),
        ("no occurrence at", ("unskip", "--at", "2097-03-01")),
    ],
)
def test_days_that_cannot_be_found_are_refused(rig, alice, words, arguments):
    series_id = start(rig, alice)

    refuse(rig, 2, words, "series", *arguments, series_id)

    assert coming(rig, series_id, 1) == ["03-04T08:00"]


def test_holidays_are_left_out_until_they_are_unskipped_or_given_up(rig, alice):
    remind = ("remind", TARGET, "--at", "2097-12-25 9am", *BERLIN, "--skip-holidays", "de-by")
    refuse(rig, 2, "add --repeat", *remind)
    assert "except on public holidays in DE-BY" in rig.cli(*remind, "--repeat", "daily").out
    succeed(rig, "series", "stop", succeed(rig, "series", "list")["items"][0]["id"])

    series_id = start(rig, alice, "--skip-holidays", "DE-BY", at="2097-12-25 09:00")

    assert (written(alice)["send_at"][:10], coming(rig, series_id, 1)) == ("2097-12-27", ["12-27T08:00"])
    succeed(rig, "series", "unskip", series_id, "--at", "2097-12-26")
    assert (written(alice)["send_at"][:10], coming(rig, series_id, 2)) == (
        "2097-12-26",
        ["12-26T08:00", "12-27T08:00"],
    )
    assert "days_off" not in succeed(rig, "series", "edit", series_id, "--skip-holidays", "none")
    assert written(alice)["send_at"][:10] == "2097-12-25"
    succeed(rig, "series", "edit", series_id, "--skip-holidays", "US")
    assert written(alice)["send_at"][:10] == "2097-12-26"


def test_only_reveal_shows_the_text_and_it_is_audited(rig, alice, monkeypatch):
    alice.rename(alice.strand_id, "Stand-up")
    series_id = start(rig, alice, text=MARKER)

    for arguments in (("list",), ("show", series_id)):
        for blind in (rig.cli("series", *arguments), rig.cli("series", *arguments, "--json")):
            assert (blind.status, MARKER in blind.out, "Stand-up" in blind.out) == (0, False, False)
        shown = succeed(rig, "series", *arguments, "--reveal")
        [shown] = shown.get("items", [shown])
        assert (shown["text"], shown["strand"], shown["strand_title"]) == (
            MARKER,
            alice.strand_id,
            "Stand-up",
        )
        assert succeed(rig, "audit")["items"][0]["command"] == f"series {arguments[0]} --reveal"
        assert MARKER[:20] in rig.cli("series", *arguments, "--reveal").out

    monkeypatch.setenv("SENDLATER_RELAY_ONLY", "true")
    refuse(rig, 2, "RELAY_ONLY", "series", "list", "--reveal")
    refuse(rig, 2, "RELAY_ONLY", "series", "show", series_id, "--reveal")


def test_each_change_is_audited_and_refused_to_a_relay(rig, alice, monkeypatch):
    series_id = start(rig, alice)
    changes = [
        ("edit", "--text", "new"),
        ("pause",),
        ("resume",),
        ("skip",),
        ("unskip", "--at", "2097-03-04"),
    ]

    for change in changes:
        succeed(rig, "series", *change, series_id)
    monkeypatch.setenv("SENDLATER_RELAY_ONLY", "true")
    for change in changes:
        refuse(rig, 2, "RELAY_ONLY", "series", *change, series_id)

    audit = [(entry["command"], entry["id"]) for entry in succeed(rig, "audit")["items"]][::-1]
    assert audit[1:] == [(f"series {change[0]}", series_id) for change in changes]


def test_under_a_wrong_clock_a_series_can_be_paused_but_not_resumed(rig, alice, monkeypatch):
    series_id = start(rig, alice)
    monkeypatch.setattr(StationClock, "disagrees", True)

    succeed(rig, "series", "pause", series_id)

    assert "clock disagrees" in said(refuse(rig, 1, "nothing was changed", "series", "resume", series_id))
