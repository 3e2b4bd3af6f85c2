"""A cancel that succeeds means never sent, and one that comes too late says so."""

import pytest

from dispatch.model.deliveries import State
from tests.support.pipeline import (
    ago,
    gate,
    reach,
    submitted,
    texts,
    wait_past,
    wait_until_retired,
)
from tests.support.waiting import wait_until


def cancel_with_the_station_down(rig, box, plan_id):
    box.go_down()
    ran = rig.cli("cancel", plan_id)
    box.come_up()
    assert (ran.status, rig.delivery(plan_id).state) == (0, State.CANCELLED)
    return ran


def test_a_plan_cancelled_before_the_claim_never_reaches_the_station(rig, box):
    alice = rig.enrol(box)
    plan_id, follower = alice.app.schedule("cancelled", ago(9)), alice.app.schedule("follower", ago(8))
    rig.sync()

    assert rig.cli("cancel", plan_id).status == 0
    rig.start()

    rig.wait_for(follower, State.SENT)
    assert submitted(box) == ["follower"]
    assert (rig.delivery(plan_id).state, alice.app.read(plan_id)) == (State.CANCELLED, None)


@pytest.mark.parametrize("moment", [("after", "load"), ("before", "freeze")], ids=["claimed", "confirmed"])
def test_a_plan_cancelled_between_claim_and_freeze_never_reaches_the_station(any_rig, box, moment):
    alice = any_rig.enrol(box)
    plan_id, follower = alice.app.schedule("cancelled", ago(9)), alice.app.schedule("follower", ago(8))
    any_rig.sync()
    pause = any_rig.pause(*moment)
    any_rig.start()
    pause.wait()

    assert any_rig.cli("cancel", plan_id).status == 0
    pause.resume()

    any_rig.wait_for(follower, State.SENT)
    assert submitted(box) == ["follower"]
    assert any_rig.delivery(plan_id).state == State.CANCELLED


def test_a_cancel_that_is_still_writing_to_the_station_blocks_the_freeze(any_rig, box, background):
    alice = any_rig.enrol(box)
    plan_id, follower = alice.app.schedule("cancelled", ago(9)), alice.app.schedule("follower", ago(8))
    any_rig.sync()
    deleting = gate(box, "delete")
    cancel = background.submit(any_rig.client.cancel, any_rig.delivery(plan_id))
    reach(deleting)
    freeze = any_rig.pause("after", "freeze")
    any_rig.start()
    freeze.wait()

    deleting.open()
    freeze.resume()

    assert cancel.result(30).state == State.CANCELLED
    any_rig.wait_for(follower, State.SENT)
    assert submitted(box) == ["follower"]


def test_a_cancel_after_the_freeze_is_refused_with_the_real_state(any_rig, box):
    alice = any_rig.enrol(box)
    plan_id = alice.app.schedule("on its way", ago(9))
    pause = any_rig.pause("after", "freeze")
    any_rig.start()
    pause.wait()

    ran = any_rig.cli("cancel", plan_id)

    assert ran.status == 3
    assert "which is frozen" in ran.err
    assert alice.app.read(plan_id) is not None
    pause.resume()
    any_rig.wait_for(plan_id, State.SENT)
    assert texts(alice) == ["on its way"]


def test_a_cancel_during_or_after_the_submit_is_refused_with_the_real_state(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("on its way", ago(9))
    submit = gate(box)
    rig.start()
    reach(submit)

    during = rig.cli("cancel", plan_id)
    submit.open()
    rig.wait_for(plan_id, State.SENT)
    after = rig.cli("cancel", plan_id)

    assert (during.status, after.status) == (3, 3)
    assert "which is frozen" in during.err
    assert "which is sent" in after.err
    assert texts(alice) == ["on its way"]


def test_a_cancel_with_the_station_down_warns_and_deletes_the_plan_later(rig, box):
    alice = rig.enrol(box)
    plan_id, follower = alice.app.schedule("cancelled", ago(9)), alice.app.schedule("follower", ago(8))
    rig.sync()

    ran = cancel_with_the_station_down(rig, box, plan_id)

    assert "still have the plan" in " ".join(ran.err.split())
    assert alice.app.read(plan_id) is not None
    rig.start()
    rig.wait_for(follower, State.SENT)
    wait_until(lambda: alice.app.read(plan_id) is None, what="the queued delete")
    assert submitted(box) == ["follower"]


@pytest.mark.parametrize("seen_by", ["sync", "delete"])
def test_an_edit_made_before_a_queued_cancel_does_not_revive_the_plan(rig, box, seen_by):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("first", ago(9))
    rig.sync()
    alice.app.edit(plan_id, "edited")
    cancel_with_the_station_down(rig, box, plan_id)

    if seen_by == "sync":
        rig.sync()
    else:
        rig.sql("UPDATE duties SET due_at = NULL WHERE duty = 'sync'")
    rig.start()

    wait_until(lambda: alice.app.read(plan_id) is None, what="the queued delete")
    assert (rig.delivery(plan_id).state, box.submits) == (State.CANCELLED, [])


def test_an_earlier_edit_that_only_opens_after_a_queued_cancel_does_not_revive_the_plan(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("first", ago(9))
    rig.sync()
    alice.rotate_secret()
    alice.app.edit(plan_id, "edited")
    cancel_with_the_station_down(rig, box, plan_id)
    rig.sync()

    rig.add(alice.new_bundle())
    rig.sync()

    assert rig.delivery(plan_id).state == State.CANCELLED
    rig.start()
    wait_until(lambda: alice.app.read(plan_id) is None, what="the queued delete")
    assert box.submits == []


def test_an_edit_made_after_a_queued_cancel_is_the_holders_last_word(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("first", ago(9))
    rig.sync()
    cancel_with_the_station_down(rig, box, plan_id)
    wait_past(rig.delivery(plan_id).finished_at / 1000 + 0.002)
    alice.app.edit(plan_id, "after all")

    rig.start()

    rig.wait_for(plan_id, State.SENT)
    wait_until_retired(rig, plan_id)
    assert submitted(box) == ["after all"]
