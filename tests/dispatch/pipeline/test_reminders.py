"""A reminder fires once for each time that it is set to, unless a snooze defers it."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dispatch.model.deliveries import Kind, State
from dispatch.protocol.timestamps import parse_timestamp
from tests.support.commands import HOUR, OTHER_TARGET, TARGET, refuse, said, succeed, use_webhook
from tests.support.pipeline import ago, gate, reach, wait_for_reason, wait_past
from tests.support.waiting import wait_until

LATER = "2099-01-01T09:00:00.000Z"


@pytest.fixture
def _patient_reads(monkeypatch):
    """On a loaded machine a slow read would be taken for a Station that is down."""
    monkeypatch.setattr("dispatch.pipeline.wake._SECONDS_FOR_THE_STATION", 30)


def enrol(rig, box, receiver):
    alice = rig.enrol(box)
    use_webhook(rig, receiver)
    return alice


def seen(rig):
    """The ids of the firings after a sync, earliest first."""
    rig.sync()
    return [firing.id for firing in rig.deliveries(Kind.REMINDER)]


def fired(receiver):
    return [hook.json["data"]["id"] for hook in receiver.received]


def test_a_reminder_set_by_command_fires_once_and_stays_at_the_station(any_rig, box, receiver):
    alice = enrol(any_rig, box, receiver)
    reminder = succeed(any_rig, "remind", TARGET, "--at", "in 300ms", "--note", "dentist")
    any_rig.start()
    any_rig.start()

    any_rig.wait_for(reminder["id"], State.SENT)

    [hook], [key] = receiver.received, alice.entries
    data = {"holder": "alice", "id": reminder["id"]}
    assert hook.verified
    assert hook.json == {"type": "reminder.due", "timestamp": reminder["due_at"], "data": data}
    assert hook.received_at * 1000 >= parse_timestamp(reminder["due_at"])
    assert (alice.app.read(key)["target_ref"], alice.app.read(key)["note"]) == (TARGET, "dentist")
    assert box.submits == []


def test_a_fired_reminder_fires_again_for_a_new_time_but_not_for_a_new_note(any_rig, box, receiver):
    alice, at = enrol(any_rig, box, receiver), ago(9)
    key = alice.app.remind(TARGET, at)
    [first] = seen(any_rig)
    any_rig.start()
    any_rig.wait_for(first, State.SENT)

    alice.app.remind(TARGET, at, "a new note", key)
    assert seen(any_rig) == [first]
    alice.app.remind(TARGET, ago(1), key=key)
    _, second = seen(any_rig)

    any_rig.wait_for(second, State.SENT)
    assert fired(receiver) == [first, second]
    assert len({hook.headers["webhook-id"] for hook in receiver.received}) == 2


@pytest.mark.usefixtures("_patient_reads")
def test_a_reminder_deleted_moved_or_cancelled_since_the_last_sync_does_not_fire(rig, box, receiver):
    alice = enrol(rig, box, receiver)
    keys = [alice.app.remind(TARGET, ago(9 - number)) for number in range(4)]
    deleted, moved, cancelled, kept = seen(rig)
    alice.app.delete(keys[0])
    alice.app.remind(TARGET, ago(-HOUR), key=keys[1])
    succeed(rig, "cancel", cancelled)
    rig.sql("UPDATE duties SET due_at = NULL WHERE duty = 'sync'")

    rig.start()

    rig.wait_for(kept, State.SENT)
    assert fired(receiver) == [kept]
    assert [rig.delivery(firing).reason for firing in (deleted, moved)] == ["plan_deleted", "rescheduled"]
    assert rig.deliveries(Kind.REMINDER)[-1].state == State.SCHEDULED
    assert alice.app.read(keys[2]) is None


def test_moving_a_reminder_by_command_answers_its_new_firing_and_can_be_repeated(rig, box, receiver):
    enrol(rig, box, receiver)
    first = succeed(rig, "remind", TARGET, "--at", "in 1h")["id"]

    moved = succeed(rig, "edit", first, "--at", LATER)
    assert succeed(rig, "edit", first, "--at", LATER) == moved
    refuse(rig, 3, f"is now {moved['id']}", "send-now", first)
    due = succeed(rig, "send-now", moved["id"])
    assert succeed(rig, "send-now", moved["id"]) == due

    rig.start()
    rig.wait_for(due["id"], State.SENT)
    assert len({first, moved["id"], due["id"]}) == 3
    assert fired(receiver) == [due["id"]]


def test_with_the_station_down_reminders_and_snoozes_work_from_the_mirror(rig, box, receiver):
    alice = enrol(rig, box, receiver)
    alice.app.remind(TARGET, ago(9))
    alice.app.remind(OTHER_TARGET, ago(8))
    alice.app.snooze(OTHER_TARGET, ago(-HOUR))
    awake, snoozed = seen(rig)
    box.go_down()

    rig.start()

    rig.wait_for(awake, State.SENT)
    wait_for_reason(rig, snoozed, "snoozed")
    assert fired(receiver) == [awake]


def test_a_reminder_does_not_wait_for_a_station_that_hangs(make_rig, sqlite_url, box, receiver):
    rig = make_rig(sqlite_url, request_timeout="10m")
    alice = enrol(rig, box, receiver)
    alice.app.remind(TARGET, time.time() + 1)
    [firing] = seen(rig)
    hanging = gate(box, "*", times=None)

    rig.start()

    reach(hanging)
    rig.wait_for(firing, State.SENT)
    hanging.open()


def test_a_snooze_by_command_defers_its_target_alone_until_a_shorter_one_ends(any_rig, box, receiver):
    alice = enrol(any_rig, box, receiver)
    alice.app.remind(TARGET, ago(9))
    alice.app.remind(OTHER_TARGET, ago(8))
    snoozed, other = seen(any_rig)
    assert succeed(any_rig, "snooze", TARGET, "--until", LATER)["until"] == LATER
    any_rig.start()
    any_rig.wait_for(other, State.SENT)
    wait_for_reason(any_rig, snoozed, "snoozed")
    assert any_rig.delivery(snoozed).due_at == parse_timestamp(LATER)

    end = succeed(any_rig, "snooze", TARGET, "--until", "in 500ms")["until"]

    any_rig.wait_for(snoozed, State.SENT)
    assert fired(receiver) == [other, snoozed]
    assert receiver.received[1].received_at * 1000 >= parse_timestamp(end)
    # The holder's app derives the same key, so its write follows our two.
    key = alice.app.snooze(TARGET, ago(1))
    assert alice.entries[key] == 3


@pytest.mark.usefixtures("_patient_reads")
def test_another_clients_snooze_is_seen_at_firing_time_and_deleting_it_wakes_the_holder(rig, box, receiver):
    alice = enrol(rig, box, receiver)
    alice.app.remind(TARGET, ago(9))
    [firing] = seen(rig)
    snooze = alice.app.snooze(TARGET, ago(-HOUR))
    rig.sql("UPDATE duties SET due_at = NULL WHERE duty = 'sync'")
    rig.start()
    wait_for_reason(rig, firing, "snoozed")
    assert receiver.received == []

    alice.app.delete(snooze)
    rig.sync()

    rig.wait_for(firing, State.SENT)
    assert fired(receiver) == [firing]


def test_a_snooze_deleted_while_the_reminder_is_being_deferred_does_not_hold_it(rig, box, receiver):
    alice = enrol(rig, box, receiver)
    alice.app.remind(TARGET, ago(9))
    snooze = alice.app.snooze(TARGET, ago(-HOUR))
    [firing] = seen(rig)
    deferring, deferred = rig.pause("before", "settle"), rig.pause("after", "settle")
    rig.start()
    deferring.wait()

    alice.app.delete(snooze)
    rig.sync()
    deferring.resume()

    deferred.wait()
    assert rig.delivery(firing).due_at <= rig.store.now()


def test_a_snooze_loses_to_a_later_one_that_another_device_writes_meanwhile(rig, box):
    alice = rig.enrol(box)
    writing, keys = gate(box, "put"), []

    def rival():
        reach(writing)
        wait_past(time.time() + 0.05)
        keys.append(alice.app.snooze(TARGET, ago(-HOUR)))
        writing.open()

    with ThreadPoolExecutor(1) as background:
        background.submit(rival)
        refuse(rig, 3, "Another device's snooze", "snooze", TARGET, "--until", LATER)

    assert alice.entries == {keys[0]: 1}


def test_with_no_channel_a_reminder_warns_fails_and_can_be_retried_once_there_is_one(rig, box, receiver):
    rig.enrol(box)
    ran = rig.cli("remind", TARGET, "--at", "in 100ms", "--json")
    assert "has no channel" in said(ran)
    rig.start()
    assert rig.wait_for(ran.json["id"], State.FAILED).reason == "no_channel"

    use_webhook(rig, receiver)
    succeed(rig, "retry", ran.json["id"])

    wait_until(lambda: fired(receiver) == [ran.json["id"]], what="the reminder")
    assert rig.deliveries(Kind.NOTICE) == []


@pytest.mark.parametrize(("command", "when"), [("remind", "--at"), ("snooze", "--until")])
def test_nothing_is_set_for_a_bad_target_or_with_the_station_down(rig, box, command, when):
    alice = rig.enrol(box)
    refuse(rig, 2, "target is malformed", command, "ak:lunch", when, "in 1h")
    box.go_down()
    refuse(rig, 1, "nothing was", command, TARGET, when, "in 1h")

    assert (alice.entries, rig.deliveries(Kind.REMINDER)) == ({}, [])


@pytest.mark.parametrize("change", ["deleted", "moved"])
def test_a_reminder_that_was_deleted_or_moved_is_not_retried_even_with_the_station_down(
    rig, box, receiver, change
):
    alice = rig.enrol(box)
    use_webhook(rig, receiver)
    key = alice.app.remind(TARGET, time.time() - 1)
    rig.sync()
    [firing] = rig.deliveries(Kind.REMINDER)
    receiver.fail_next(503, 1)
    pause = rig.pause("after", "settle")
    rig.start()
    pause.wait()

    alice.app.delete(key) if change == "deleted" else alice.app.remind(TARGET, time.time() + HOUR, key=key)
    rig.sync()
    box.go_down()
    pause.resume()

    wait_until(lambda: rig.delivery(firing.id).state.is_final)
    assert rig.delivery(firing.id).reason == {"deleted": "plan_deleted", "moved": "rescheduled"}[change]
    assert len(receiver.received) == 1


def test_cancelling_a_reminder_by_the_id_it_had_before_a_move_names_the_new_one(rig, box):
    rig.enrol(box)
    old = succeed(rig, "remind", TARGET, "--at", "in 1h")["id"]
    new = succeed(rig, "edit", old, "--at", "in 2h")["id"]

    refuse(rig, 3, new, "cancel", old)

    succeed(rig, "cancel", new)
    succeed(rig, "cancel", old)
