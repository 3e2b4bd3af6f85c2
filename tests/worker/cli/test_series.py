"""`--repeat` and `sendlater series …`, as people use them."""

import pytest

from dispatch.model.deliveries import Kind, State
from tests.support.commands import TARGET, refuse, said, succeed
from tests.support.pipeline import stop_while_frozen
from tests.support.privacy import MARKER, everything_stored
from tests.support.series import DAY, begin, history, planned, wait_until_reached
from worker.documents import timestamp
from worker.storage import new_master_key


@pytest.fixture
def alice(rig, box):
    return rig.enrol(box)


def repeat(rig, holder, *options, rule="daily"):
    when = ("--at", "2097-03-09 02:30", "--tz", "america/new_york", "--repeat", rule)
    return succeed(rig, "send", "hello", "--strand", holder.strand_id, *when, *options)


def upcoming(rig, series_id):
    return [(o["due_at"][5:16], o["state"]) for o in succeed(rig, "series", "show", series_id)["upcoming"]]


def test_a_series_is_started_listed_and_shown_with_its_local_times(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)

    started = repeat(rig, alice, "--count", "3")

    [first] = rig.deliveries()
    assert started == {
        "id": started["id"],
        "kind": "send",
        "holder": "alice",
        "state": "active",
        "reason": None,
        "repeat": "daily",
        "tz": "America/New_York",
        "until": "2097-03-11T06:30:00.000Z",
        "next": {"id": first.id, "due_at": "2097-03-09T07:30:00.000Z", "state": "scheduled"},
    }
    assert succeed(rig, "series", "list") == {"items": [started]}
    ending = started["id"][-8:]
    assert upcoming(rig, ending) == [
        ("03-09T07:30", "scheduled"),
        ("03-10T07:30", None),
        ("03-11T06:30", None),
    ]
    assert "Sun 2097-03-10 03:30:00 EDT" in rig.cli("series", "show", ending).out
    assert "Sat 2097-03-09 02:30:00 EST" in rig.cli("series", "list").out


def test_a_recurring_reminder_says_back_its_first_times(rig, alice):
    ran = rig.cli("remind", TARGET, "--at", "2097-03-09 9am", "--tz", "UTC", "--repeat", "weekdays")

    assert "First: Mon 2097-03-11 09:00:00 UTC" in ran.out
    assert "Then:  Tue 2097-03-12 09:00:00 UTC" in ran.out
    assert [alice.app.read(key)["due_at"] for key in planned(alice)] == ["2097-03-11T09:00:00.000Z"]


def test_skip_takes_the_next_occurrence_or_a_named_one(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    series_id = repeat(rig, alice, "--until", "2097-03-13")["id"]

    skipped = succeed(rig, "series", "skip", series_id)
    for when in ("2097-03-12", "12 March 2097 2:30am", "2097-03-10 02:30"):
        succeed(rig, "series", "skip", series_id, "--at", when)

    assert (skipped["skipped"]["state"], skipped["next"]["due_at"]) == (
        "cancelled",
        "2097-03-10T07:30:00.000Z",
    )
    assert [state for _, state in upcoming(rig, series_id)] == [
        "cancelled",
        "cancelled",
        None,
        "cancelled",
        None,
    ]
    assert planned(alice) == []
    refuse(rig, 2, "no occurrence at", "series", "skip", series_id, "--at", "2097-03-14")
    assert "Next: Wed 2097-03-13" in rig.cli("series", "skip", series_id).out
    assert "None is left" in rig.cli("series", "skip", series_id).out
    refuse(rig, 3, "nothing left to skip", "series", "skip", series_id)


def test_stop_cancels_an_occurrence_that_was_moved_too_and_may_be_repeated(rig, alice):
    series = begin(rig, alice, 5000, kind="reminder")
    succeed(rig, "edit", series.occurrences[0].delivery.id, "--at", "in 9d")
    engine = rig.start()
    wait_until_reached(rig, series, DAY)
    engine.stop()
    assert len(planned(alice)) == 2

    stopped = succeed(rig, "series", "stop", series.id)

    assert (stopped["state"], stopped["next"]) == ("stopped", None)
    assert succeed(rig, "series", "stop", series.id) == stopped
    assert {found.state for found in rig.deliveries(Kind.REMINDER)} == {State.CANCELLED}
    assert (planned(alice), upcoming(rig, series.id)) == ([], [])
    assert rig.sql("SELECT template FROM series") == [(None,)]


def test_stop_holds_while_the_station_is_down_but_nothing_starts(rig, box, alice):
    series_id = repeat(rig, alice)["id"]
    box.go_down()

    refuse(
        rig, 1, "nothing was scheduled", "remind", TARGET, "--at", "9am", "--tz", "UTC", "--repeat", "daily"
    )
    ran = rig.cli("series", "stop", series_id)

    assert (ran.status, "could not be told" in said(ran)) == (0, True)
    assert [series["state"] for series in succeed(rig, "series", "list")["items"]] == ["stopped"]
    assert [found.state for found in rig.deliveries()] == [State.CANCELLED]


def test_stop_says_so_if_an_occurrence_is_on_its_way(rig, box, alice):
    series = begin(rig, alice, 5000)
    first_id = series.occurrences[0].delivery.id
    stop_while_frozen(rig, box, first_id)

    refuse(rig, 3, f"too late to cancel {first_id}", "series", "stop", series.id)

    assert succeed(rig, "series", "show", series.id)["state"] == "stopped"
    assert succeed(rig, "audit")["items"][0]["command"] == "series stop"


def test_series_commands_are_audited_and_refused_to_a_relay(rig, alice, monkeypatch):
    series_id = repeat(rig, alice)["id"]
    succeed(rig, "series", "skip", series_id)
    monkeypatch.setenv("SENDLATER_RELAY_ONLY", "true")

    for command in ("skip", "stop"):
        refuse(rig, 2, "RELAY_ONLY", "series", command, series_id)
    refuse(rig, 2, "RELAY_ONLY", "remind", TARGET, "--at", "9am", "--tz", "UTC", "--repeat", "daily")

    audit = [(entry["command"], entry["id"]) for entry in succeed(rig, "audit")["items"]]
    assert audit == [("series skip", series_id), ("send --repeat", series_id)]


def test_bad_input_is_refused_and_leaves_nothing(rig, box, alice):
    remind = ("remind", TARGET, "--at", "9am", "--tz", "UTC")
    refuse(rig, 2, "add --repeat", *remind, "--count", "2")
    refuse(rig, 2, "is not a rule", *remind, "--repeat", "\x1b[31mdaily")
    refuse(rig, 2, "target is malformed", "remind", "ak:x", *remind[2:], "--repeat", "daily")
    assert (planned(alice), succeed(rig, "series", "list")) == ([], {"items": []})

    series_id = repeat(rig, alice, rule="FREQ=HOURLY")["id"]
    rig.enrol(box, "bob")
    refuse(rig, 2, "several occurrences", "series", "skip", series_id, "--at", "2097-03-11")
    refuse(rig, 2, "No series' id", "series", "stop", series_id, "--holder", "bob")
    for ending in ("", "%", "\0", "\udc80"):
        refuse(rig, 2, "No series' id", "series", "stop", ending)


def test_a_series_is_sealed_and_outlives_its_master_key(make_rig, any_url, box, monkeypatch):
    rig = make_rig(any_url)
    alice = rig.enrol(box)
    series = begin(rig, alice, 5000, text=MARKER)
    begin(rig, alice, -DAY, kind="reminder", text=MARKER)
    stored = everything_stored(rig)
    assert [value for value in (MARKER, TARGET, alice.strand_id) if value.encode() in stored] == []
    newest = new_master_key()
    monkeypatch.setenv("SENDLATER_MASTER_KEY", f"{newest},{rig.env['SENDLATER_MASTER_KEY']}")
    succeed(rig, "keys", "rotate")

    rig = make_rig(any_url, master_key=newest)
    rig.start()

    wait_until_reached(rig, series, DAY)
    assert history(rig, series) == [(0, State.SENT), (DAY, State.SCHEDULED)]
    assert alice.app.read(rig.deliveries()[1].id)["message_payload"]["content"]["body"] == MARKER
    removed = succeed(rig, "holder", "remove", "alice", "--yes")["removed"]
    assert (removed["series"], removed["occurrences"]) == (2, 3)


def test_a_series_is_expanded_between_two_instants_without_what_is_skipped(rig, alice):
    series = begin(rig, alice, -DAY)
    first, now = series.reached, rig.store.now()
    succeed(rig, "series", "skip", series.id, "--at", timestamp(first + DAY))

    [opened] = rig.store.open_series(series.holder_id)

    coming = [(o.due_at - first, o.state) for o in opened.between(now, first + 3 * DAY, now)]
    assert coming == [(0, State.SCHEDULED), (2 * DAY, None), (3 * DAY, None)]
    assert [o.due_at for o in opened.between(first + 2 * DAY, first + 2 * DAY, now)] == [first + 2 * DAY]
    assert (opened.text, opened.strand_id, opened.target_ref) == ("stand-up", alice.strand_id, None)
