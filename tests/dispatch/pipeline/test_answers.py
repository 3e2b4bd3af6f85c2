"""Only a commit of our own Event is `sent`, and what may have landed is never called failed."""

import pytest

from dispatch.model.deliveries import State
from sandbox import faults
from tests.support.pipeline import REFUSED, UNAVAILABLE, ago, stop_while_frozen, texts
from tests.support.waiting import wait_until

NOT_COMMITS = {
    "empty": faults.RawReply(200),
    "html": faults.RawReply(200, "<html><body>OK</body></html>", "text/html"),
    "status alone": faults.RawReply(200, '{"status":"committed"}'),
    "another event": faults.WrongCommit(),
}


@pytest.mark.parametrize("reply", NOT_COMMITS.values(), ids=NOT_COMMITS)
def test_a_200_without_a_commit_of_our_event_is_not_sent_and_is_tried_again(rig, box, reply):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    box.inject(reply)
    rig.start()

    rig.wait_for(plan_id, State.SENT)

    assert (rig.results(plan_id), texts(alice)) == (["unknown", "committed"], ["hello"])
    assert box.submits[0].body == box.submits[1].body


def test_a_refusal_with_no_doubtful_attempt_before_it_is_failed(rig, box):
    plan_id = rig.enrol(box).app.schedule("hello", ago(1))
    box.inject(UNAVAILABLE)
    box.inject(REFUSED)
    rig.start()

    assert rig.wait_for(plan_id, State.FAILED).reason == "capability_denied"
    assert rig.results(plan_id) == ["retryable", "rejected"]


def test_a_refusal_after_a_lost_request_is_unknown(rig, box):
    plan_id = rig.enrol(box).app.schedule("hello", ago(1))
    box.inject(faults.DropRequest())
    box.inject(UNAVAILABLE)
    box.inject(REFUSED)
    rig.start()

    assert rig.wait_for(plan_id, State.UNKNOWN).reason == "capability_denied"
    assert rig.results(plan_id) == ["unknown", "retryable", "rejected"]


def test_a_refusal_after_a_lost_reply_is_sent_if_the_event_reads_back(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    box.inject(faults.DropReply())
    box.inject(REFUSED)
    rig.start()

    rig.wait_for(plan_id, State.SENT)

    assert (rig.results(plan_id), texts(alice)) == (["unknown", "rejected"], ["hello"])
    assert rig.metric("deliveries_total", kind="send", state="unknown") == 0


def test_a_later_read_back_moves_unknown_to_sent_and_retires_the_plan(any_rig, box):
    alice = any_rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    box.inject(faults.DropReply())
    box.inject(REFUSED)
    pause = any_rig.pause("before", "open_attempts")
    any_rig.start()
    pause.wait()
    blind = box.inject(UNAVAILABLE, "read_event", times=None, match=box.submits[0].event_id)
    pause.resume()
    any_rig.wait_for(plan_id, State.UNKNOWN)
    assert alice.app.read(plan_id) is not None

    blind.clear()

    assert any_rig.wait_for(plan_id, State.SENT).reason is None
    wait_until(lambda: not alice.entries, what="the plan to be retired")
    assert (len(box.submits), texts(alice)) == (2, ["hello"])


def test_a_frozen_plan_that_is_deleted_is_cancelled_if_nothing_can_have_landed(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    stop_while_frozen(rig, box, plan_id)

    alice.app.delete(plan_id)
    rig.start()

    assert rig.wait_for(plan_id, State.CANCELLED).reason == "plan_deleted"
    assert alice.messages == []


def test_a_frozen_plan_that_is_deleted_is_unknown_if_an_attempt_may_have_landed(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    box.inject(faults.DropRequest())
    stop_while_frozen(rig, box, plan_id)

    alice.app.delete(plan_id)
    rig.start()

    assert rig.wait_for(plan_id, State.UNKNOWN).reason == "plan_deleted"
    assert alice.messages == []
