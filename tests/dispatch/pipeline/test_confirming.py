"""The plan is read at the Station just before the freeze, so another device's last change wins."""

import time

import pytest

from dispatch.model.clock import Clock
from dispatch.model.deliveries import State
from dispatch.model.policy import CONFIRM_LIFETIME
from dispatch.pipeline import confirm as confirming
from dispatch.when.durations import MINUTE, SECOND
from sandbox import faults
from tests.support.pipeline import (
    ago,
    gate,
    reach,
    requests,
    submitted,
    texts,
    wait_for_reason,
    wait_past,
)
from tests.support.waiting import wait_until


@pytest.fixture
def stale_mirror():
    """Starts an engine that has the plans in hand, and that will not sync before it confirms."""

    def start(rig):
        rig.sync()
        rig.sql("UPDATE duties SET due_at = NULL WHERE duty = 'sync'")
        pause = rig.pause("after", "load")
        rig.start()
        pause.wait()
        return pause

    return start


def test_an_edit_by_another_device_just_before_the_confirm_wins(rig, box, stale_mirror):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("old", ago(1))
    pause = stale_mirror(rig)

    alice.app.edit(plan_id, "new")
    pause.resume()

    rig.wait_for(plan_id, State.SENT)
    assert submitted(box) == ["new"]


def test_a_plan_put_off_just_before_the_confirm_waits_and_lets_its_follower_go(rig, box, stale_mirror):
    alice, later = rig.enrol(box), int(time.time()) + 3600
    plan_id, follower = alice.app.schedule("put off", ago(2)), alice.app.schedule("follower", ago(1))
    pause = stale_mirror(rig)

    alice.app.edit(plan_id, at=later)
    pause.resume()

    rig.wait_for(follower, State.SENT)
    delivery = rig.delivery(plan_id)
    assert (delivery.state, delivery.due_at, delivery.event_id) == (State.SCHEDULED, later * 1000, None)
    assert submitted(box) == ["follower"]


def test_a_delete_by_another_device_just_before_the_confirm_wins(rig, box, stale_mirror):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("deleted", ago(1))
    pause = stale_mirror(rig)

    alice.app.delete(plan_id)
    pause.resume()

    assert rig.wait_for(plan_id, State.CANCELLED).reason == "plan_deleted"
    assert box.submits == []


def test_a_newer_revision_that_will_not_open_blocks_the_old_text(rig, box, stale_mirror):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("old", ago(1))
    pause = stale_mirror(rig)

    alice.app.write_unreadable(plan_id)
    pause.resume()

    assert rig.wait_for(plan_id, State.FAILED).reason == "entry_unreadable"
    assert box.submits == []


def test_an_edit_mirrored_between_the_confirm_and_the_freeze_wins(any_rig, box):
    alice = any_rig.enrol(box)
    plan_id = alice.app.schedule("old", ago(1))
    pause = any_rig.pause("before", "freeze")
    any_rig.start()
    pause.wait()

    alice.app.edit(plan_id, "new")
    any_rig.sync()
    pause.resume()

    any_rig.wait_for(plan_id, State.SENT)
    assert submitted(box) == ["new"]


def test_a_confirm_that_was_answered_too_slowly_is_made_again(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("old", ago(1))
    answer = gate(box, "get", after_work=True)
    rig.start()
    reach(answer)

    alice.app.edit(plan_id, "new")
    wait_past(time.time() + CONFIRM_LIFETIME / 1000 + 0.05)
    answer.open()

    rig.wait_for(plan_id, State.SENT)
    assert submitted(box) == ["new"]


def test_a_confirm_that_went_stale_on_its_way_to_the_database_does_not_freeze(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("old", ago(1))
    pause = rig.pause("before", "freeze")
    rig.start()
    pause.wait()

    alice.app.edit(plan_id, "new")
    wait_past(time.time() + CONFIRM_LIFETIME / 1000 + 0.05)
    pause.resume()

    rig.wait_for(plan_id, State.SENT)
    assert submitted(box) == ["new"]


def test_a_plan_stays_scheduled_while_the_station_is_down(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("patient", ago(1))
    rig.sync()
    box.go_down()
    rig.start()

    wait_for_reason(rig, plan_id, "unreachable")

    waiting = rig.delivery(plan_id)
    assert (waiting.state, waiting.event_id, waiting.attempt_count) == (State.SCHEDULED, None, 0)
    box.come_up()
    rig.wait_for(plan_id, State.SENT)
    assert texts(alice) == ["patient"]


def test_a_few_due_plans_are_each_confirmed_by_key(rig, box, stale_mirror):
    alice = rig.enrol(box)
    plan_ids = [alice.app.schedule(f"message {n}", ago(9 - n)) for n in range(3)]
    pause = stale_mirror(rig)
    lists = len(requests(box, "list"))

    pause.resume()

    rig.wait_for(plan_ids[-1], State.SENT)
    assert len(requests(box, "get")) >= 3
    assert len(requests(box, "list")) == lists


def test_many_due_plans_share_a_list_which_still_honours_edits_and_deletes(
    rig, box, stale_mirror, monkeypatch
):
    # On a slow machine a list would age out, and reads by key would rightly take over.
    monkeypatch.setattr(confirming, "_SHARED_FOR", MINUTE)
    alice = rig.enrol(box)
    plan_ids = [alice.app.schedule(f"message {n}", ago(1), alice.add_strand()) for n in range(20)]
    pause = stale_mirror(rig)
    lists = len(requests(box, "list"))

    alice.app.edit(plan_ids[0], "edited")
    alice.app.delete(plan_ids[1])
    pause.resume()

    wait_until(lambda: all(delivery.state.is_final for delivery in rig.deliveries()))
    assert sorted(submitted(box)) == sorted(["edited", *(f"message {n}" for n in range(2, 20))])
    assert rig.delivery(plan_ids[1]).state == State.CANCELLED
    assert 1 <= len(requests(box, "list")) - lists < 10
    assert len(requests(box, "get")) < 10


def test_a_step_back_of_the_clock_does_not_keep_an_old_list_fresh(rig, box, stale_mirror, monkeypatch):
    monkeypatch.setattr(confirming, "_SHARED_FOR", 0)
    alice = rig.enrol(box)
    plan_ids = [alice.app.schedule(f"message {n}", ago(60), alice.add_strand()) for n in range(20)]
    pause, listed = stale_mirror(rig), gate(box, "list", after_work=True)
    pause.resume()
    reach(listed)

    alice.app.delete(plan_ids[0])
    now = Clock.now
    monkeypatch.setattr(Clock, "now", lambda clock: now(clock) - SECOND)
    listed.open()

    wait_until(lambda: rig.delivery(plan_ids[0]).state.is_final)
    assert rig.delivery(plan_ids[0]).state == State.CANCELLED


@pytest.mark.parametrize(
    "fault", [faults.Truncate(), faults.RawReply(200, '{"account_data_entries":[]}')], ids=["broken", "stale"]
)
def test_many_due_plans_are_confirmed_by_key_when_the_list_is_no_use(rig, box, stale_mirror, fault):
    alice = rig.enrol(box)
    plan_ids = [alice.app.schedule(f"message {n}", ago(9 - n)) for n in range(6)]
    pause = stale_mirror(rig)

    injection = box.inject(fault, "list", times=None)
    pause.resume()

    rig.wait_for(plan_ids[-1], State.SENT)
    assert texts(alice) == [f"message {n}" for n in range(6)]
    assert injection.hits
