"""A worker acts only under a claim that still stands, and gives its claims back when it stops."""

import pytest

from dispatch.model.claims import Duty
from dispatch.model.deliveries import State
from dispatch.pipeline import lanes
from sandbox import faults
from tests.support.pipeline import after_call, after_release, ago, gate, reach, texts

_PROGRESS = """
    SELECT state, event_id, finished_at, attempt_count, attempt_open, failures, wake_at
    FROM deliveries WHERE kind = 'send'
"""
_CLAIM = "SELECT token FROM duties WHERE duty = 'send'"


@pytest.mark.parametrize("transition", ["freeze", "open_attempts", "settle"])
def test_a_worker_whose_claim_was_taken_over_changes_nothing(any_rig, box, transition):
    alice = any_rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    if transition == "open_attempts":
        box.inject(faults.RetryableUnavailable())
    pause = any_rig.pause("before", transition)
    any_rig.start()
    pause.wait()
    any_rig.sql("UPDATE duties SET token = 1, leased_until = leased_until + 3600000 WHERE duty = 'send'")
    before = (any_rig.sql(_PROGRESS), len(box.submits))
    returned, released = after_call(any_rig, transition), after_release(any_rig)

    pause.resume()

    assert returned.wait(30)
    assert released.wait(30)
    assert (any_rig.sql(_PROGRESS), len(box.submits)) == before
    assert any_rig.sql(_CLAIM) == [(1,)]

    any_rig.sql("UPDATE duties SET leased_until = 0 WHERE duty = 'send'")
    any_rig.wait_for(plan_id, State.SENT)
    assert texts(alice) == ["hello"]


def test_a_graceful_stop_settles_the_attempt_in_flight_and_starts_no_other(rig, box, monkeypatch):
    alice = rig.enrol(box)
    head, follower = alice.app.schedule("the head", ago(2)), alice.app.schedule("follower", ago(1))
    submit, close = gate(box), lanes.Lanes._close

    async def answer_while_closing(self):
        if self._claim.duty is Duty.SEND and submit.reached.is_set():
            submit.open()
        await close(self)

    monkeypatch.setattr(lanes.Lanes, "_close", answer_while_closing)
    rig.start()
    reach(submit)

    rig.stop()

    assert (rig.delivery(head).state, rig.results(head)) == (State.SENT, ["committed"])
    assert rig.delivery(follower).state == State.SCHEDULED
    assert rig.sql("SELECT duty FROM duties WHERE token IS NOT NULL") == []


def test_after_a_stop_with_a_submit_hanging_the_next_worker_need_not_wait_for_the_lease(
    make_rig, any_url, box, monkeypatch
):
    monkeypatch.setattr(lanes, "_GRACE", 0.01)
    rig = make_rig(any_url, lease="1h")
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    reply = gate(box, after_work=True)
    first = rig.start()
    reach(reply)

    first.stop()
    rig.start()

    rig.wait_for(plan_id, State.SENT)
    assert (rig.results(plan_id), texts(alice)) == (["unknown", "duplicate"], ["hello"])
    assert rig.metric("leases_expired_total") == 0
