"""No crash, takeover, skip or stop makes two occurrences, or brings one back."""

import time

import pytest

from dispatch.errors import StoreUnavailable
from dispatch.model.deliveries import Kind, State
from sandbox import faults
from tests.support.commands import TARGET, heard, succeed, use_webhook
from tests.support.pipeline import UNAVAILABLE, after_call, gate, reach, requests, texts
from tests.support.series import (
    DAY,
    HOUR,
    begin,
    history,
    look_now,
    planned,
    reread,
    wait_for_history,
    wait_until_reached,
)
from tests.support.waiting import wait_until

SENT, SCHEDULED, CANCELLED = State.SENT, State.SCHEDULED, State.CANCELLED


def ready_to_advance(rig, holder, ago=5000, **options):
    """A series whose first occurrence is out of the way, and the occurrence a day after that."""
    series = begin(rig, holder, ago, **options)
    succeed(rig, "cancel", series.occurrences[0].delivery.id)
    return series, series.occurrence(series.reached + DAY)


def die_after_the_write(rig, box):
    """The Station has the occurrence, and the database was never told."""
    write = gate(box, "put", after_work=True)
    engine = rig.start()
    reach(write)
    engine.stop()
    write.open()


@pytest.mark.parametrize(
    ("when", "step"),
    [("after", "reserve_occurrence"), ("before", "advance_series"), ("after", "advance_series")],
)
def test_a_snoozed_weekly_reminder_wakes_once_and_has_one_successor_despite_a_crash(
    rig, box, receiver, when, step
):
    alice = rig.enrol(box)
    use_webhook(rig, receiver)
    series = begin(rig, alice, 5000, "weekly", "reminder")
    alice.app.snooze(TARGET, time.time() + 600)
    crashes = [StoreUnavailable("gone")]

    def crash_once(_claim, _series, taken):
        if crashes and (step == "reserve_occurrence" or taken.reached > series.reached):
            raise crashes.pop()

    getattr(rig.hooks, when)[step].append(crash_once)
    rig.start()
    rig.start()
    wait_until(lambda: rig.deliveries(Kind.REMINDER)[0].reason == "snoozed")
    assert receiver.received == []

    succeed(rig, "snooze", TARGET, "--until", "now")
    wait_until(lambda: rig.deliveries(Kind.REMINDER)[0].state is SENT)
    look_now(rig)

    wait_until_reached(rig, series, 7 * DAY)

    wait_until(lambda: not crashes, what="the crash")
    rig.stop()
    assert [kind for kind, _ in heard(rig, receiver)] == ["reminder.due"]
    assert history(rig, series)[1:] == [(7 * DAY, SCHEDULED)]
    assert [alice.entries[key] for key in planned(alice)] == [1, 1]


def test_a_lost_reply_makes_one_occurrence(rig, box):
    alice = rig.enrol(box)
    series, following = ready_to_advance(rig, alice)
    box.inject(faults.DropReply(), "put")
    rig.start()

    wait_until_reached(rig, series, DAY)

    assert alice.entries == {following.entry_key: 1}


@pytest.mark.parametrize("change", ["edit", "delete"])
def test_what_the_app_did_to_a_half_written_occurrence_stands(rig, box, change):
    alice = rig.enrol(box)
    series, following = ready_to_advance(rig, alice)
    die_after_the_write(rig, box)
    if change == "edit":
        alice.app.edit(following.entry_key, "changed")
    else:
        alice.app.delete(following.entry_key)
    theirs = alice.app.read(following.entry_key)
    rig.start()

    wait_until_reached(rig, series, DAY)

    assert alice.app.read(following.entry_key) == theirs
    firing = reread(rig, series).next_firing(rig.store.now())
    assert firing.at - series.reached == (DAY if change == "edit" else 2 * DAY)


def test_a_half_written_catch_up_is_found_again_and_sent_once(rig, box):
    alice = rig.enrol(box)
    series, _ = ready_to_advance(rig, alice, DAY + HOUR)
    no_listing = box.inject(UNAVAILABLE, "list", times=None)
    die_after_the_write(rig, box)
    assert history(rig, series) == [(0, CANCELLED)]
    no_listing.clear()
    rig.start()

    wait_until_reached(rig, series, 2 * DAY)

    assert history(rig, series) == [(0, CANCELLED), (DAY, SENT), (2 * DAY, SCHEDULED)]
    assert texts(alice) == ["stand-up"]
    assert len(requests(box, "put")) == 3


@pytest.mark.parametrize(("command", "kind"), [("skip", "reminder"), ("stop", "send")])
def test_a_write_that_lands_after_a_skip_or_stop_is_deleted_unsent(any_rig, box, command, kind):
    rig, alice = any_rig, any_rig.enrol(box)
    series, following = ready_to_advance(rig, alice, kind=kind)
    write = gate(box, "put")
    rig.start()
    reach(write)

    succeed(rig, "series", command, series.id)
    write.open()

    deleted = "SELECT 1 FROM entries WHERE key = :key AND revision = 2 AND status = 'deleted'"
    wait_until(lambda: rig.sql(deleted, key=following.entry_key), what="the late write to be deleted")
    assert (history(rig, series), planned(alice)) == ([(0, CANCELLED), (DAY, CANCELLED)], [])
    assert reread(rig, series).is_active == (command == "skip")


@pytest.mark.parametrize("command", ["skip", "stop"])
def test_nothing_is_written_after_a_skip_or_stop_that_beat_the_reservation(any_rig, box, command):
    rig, alice = any_rig, any_rig.enrol(box)
    series, _ = ready_to_advance(rig, alice)
    reservation, advanced = rig.pause("before", "reserve_occurrence"), after_call(rig, "advance_series")
    rig.start()
    reservation.wait()

    succeed(rig, "series", command, series.id)
    reservation.resume()

    assert advanced.wait(30)
    assert len(requests(box, "put")) == 1
    assert reread(rig, series).is_active == (command == "skip")


def test_a_stop_deletes_what_a_dead_worker_wrote(rig, box):
    alice = rig.enrol(box)
    series, following = ready_to_advance(rig, alice)
    die_after_the_write(rig, box)
    assert planned(alice) == [following.entry_key]

    succeed(rig, "series", "stop", series.id)

    assert planned(alice) == []


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_worker_that_lost_its_claim_revives_nothing(any_rig, box, when):
    rig, alice = any_rig, any_rig.enrol(box)
    series, following = ready_to_advance(rig, alice)
    stalled = rig.pause(when, "reserve_occurrence")
    rig.start()
    stalled.wait()
    rig.sql("UPDATE duties SET leased_until = 1 WHERE duty = 'series'")
    rig.start()
    wait_until_reached(rig, series, DAY)
    succeed(rig, "cancel", following.first_delivery_id)

    advanced = after_call(rig, "advance_series")
    stalled.resume()

    assert advanced.wait(30)
    wait_for_history(rig, series, [(0, CANCELLED), (DAY, CANCELLED)])
    assert planned(alice) == []


def test_a_stop_cancels_an_old_occurrence_that_was_brought_back(rig, box):
    alice = rig.enrol(box)
    series = begin(rig, alice, DAY + HOUR, max_late=2 * HOUR)
    first = series.occurrences[0].delivery.id
    rig.start()
    wait_for_history(rig, series, [(0, State.EXPIRED), (DAY, SENT), (2 * DAY, SCHEDULED)])
    succeed(rig, "edit", first, "--at", "in 1h")

    succeed(rig, "series", "stop", series.id)

    assert rig.delivery(first).state is CANCELLED
