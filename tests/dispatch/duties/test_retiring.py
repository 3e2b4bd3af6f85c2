"""What becomes of the plan at the Station once its delivery is final."""

import pytest

from dispatch.model.deliveries import State
from sandbox import faults
from tests.support.pipeline import (
    REFUSED,
    UNAVAILABLE,
    ago,
    submitted,
    wait_until_retired,
)
from tests.support.waiting import wait_until


def test_a_delete_that_keeps_failing_is_finished_by_the_next_worker(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    outage = box.inject(UNAVAILABLE, "delete", times=None)
    first = rig.start()
    wait_until(lambda: outage.hits >= 2, what="a failed retry of the delete")
    first.stop()
    assert alice.app.read(plan_id) is not None

    outage.clear()
    rig.start()

    wait_until_retired(rig, plan_id)
    assert (alice.entries, submitted(box)) == ({}, ["hello"])


def test_a_delete_whose_reply_is_lost_leaves_the_delivery_sent(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    lost = box.inject(faults.DropReply(), "delete")
    rig.start()

    rig.wait_for(plan_id, State.SENT)
    wait_until_retired(rig, plan_id)

    assert (lost.hits, alice.entries, rig.delivery(plan_id).state) == (1, {}, State.SENT)


@pytest.mark.parametrize("mirrored", [True, False], ids=["seen by a sync", "seen by the delete"])
def test_an_edit_after_the_freeze_is_left_alone_and_never_sent(rig, box, mirrored):
    alice = rig.enrol(box)
    plan_id, follower = alice.app.schedule("frozen", ago(9)), alice.app.schedule("follower", ago(8))
    pause = rig.pause("after", "freeze")
    rig.start()
    pause.wait()

    alice.app.edit(plan_id, "edited")
    if mirrored:
        rig.sync()
    pause.resume()

    rig.wait_for(follower, State.SENT)
    wait_until_retired(rig, plan_id)
    assert alice.app.read(plan_id)["message_payload"]["content"]["body"] == "edited"
    assert (rig.delivery(plan_id).state, submitted(box)) == (State.SENT, ["frozen", "follower"])


def test_failed_and_expired_plans_stay_at_the_station(make_rig, sqlite_url, box):
    rig = make_rig(sqlite_url, max_late="1h")
    alice = rig.enrol(box)
    expired, failed = alice.app.schedule("expired", ago(3601)), alice.app.schedule("failed", ago(9))
    sent = alice.app.schedule("sent", ago(8))
    box.inject(REFUSED)
    rig.start()

    rig.wait_for(sent, State.SENT)
    for plan_id in (expired, failed, sent):
        wait_until_retired(rig, plan_id)

    assert [delivery.state for delivery in rig.deliveries()] == [State.EXPIRED, State.FAILED, State.SENT]
    assert [alice.app.read(plan_id) is not None for plan_id in (expired, failed, sent)] == [True, True, False]
    assert submitted(box) == ["failed", "sent"]


def test_an_expired_plan_that_is_given_a_new_time_is_sent(make_rig, sqlite_url, box):
    rig = make_rig(sqlite_url, max_late="1h")
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(3601))
    rig.start()
    rig.wait_for(plan_id, State.EXPIRED)

    alice.app.edit(plan_id, at=ago(1))
    rig.sync()

    rig.wait_for(plan_id, State.SENT)
    assert submitted(box) == ["hello"]


def test_a_delete_that_is_refused_for_good_is_given_up_and_the_text_is_then_erased(make_rig, sqlite_url, box):
    rig = make_rig(sqlite_url, retry_for="1s")
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    refusal = box.inject(faults.Problem(403, "capability_denied"), "delete", times=None)
    rig.start()
    rig.wait_for(plan_id, State.SENT)

    wait_until_retired(rig, plan_id)

    assert (refusal.hits <= 2, rig.store.prune(0, 0, 10).bodies) == (True, 1)
    rig.sync()
    assert (rig.delivery(plan_id).state, submitted(box)) == (State.SENT, ["hello"])
