"""Never early, in order within a Strand, and given up on when too late."""

import time

import pytest

from dispatch.commands.edits import Edit
from dispatch.model.deliveries import State
from dispatch.when.durations import HOUR
from sandbox import faults
from tests.support.pipeline import UNAVAILABLE, ago, gate, reach, submitted, texts
from tests.support.waiting import wait_until

FOR_AN_HOUR = faults.Problem(503, "temporarily_unavailable", retry_after=3600)


@pytest.fixture
def far_sighted(monkeypatch):
    """Engines claim an hour ahead, so a message that waits for a later one's time never goes."""
    for module in ("duties.engine", "pipeline.lanes"):
        monkeypatch.setattr(f"dispatch.{module}.LOOK_AHEAD", HOUR)


def start_and_load(rig):
    rig.sync()
    loaded = rig.pause("after", "load")
    rig.start()
    loaded.wait()
    loaded.resume()


def test_a_plan_claimed_ahead_of_time_is_not_submitted_early(any_rig, box):
    alice = any_rig.enrol(box)
    plan_id = alice.app.schedule("hello", time.time() + 0.8)
    any_rig.start()

    delivery = any_rig.wait_for(plan_id, State.SENT)

    assert box.submits[0].received_at >= delivery.due_at / 1000


def test_a_newcomer_does_not_wait_for_the_time_of_a_later_message_in_hand(far_sighted, any_rig, box):
    alice = any_rig.enrol(box)
    alice.app.schedule("later", time.time() + 1800)
    start_and_load(any_rig)

    sooner = alice.app.schedule("sooner", ago(1))
    any_rig.sync()

    any_rig.wait_for(sooner, State.SENT)
    assert submitted(box) == ["sooner"]


def test_a_message_in_hand_that_is_brought_forward_goes_at_its_new_time(far_sighted, any_rig, box):
    plan_id = any_rig.enrol(box).app.schedule("hello", time.time() + 1800)
    start_and_load(any_rig)

    any_rig.client.edit(any_rig.delivery(plan_id), Edit(at=any_rig.store.now()))

    any_rig.wait_for(plan_id, State.SENT)
    assert submitted(box) == ["hello"]


def test_a_newcomer_between_a_submit_and_a_later_message_leaves_the_submit_alone(far_sighted, rig, box):
    alice, submit = rig.enrol(box), gate(box)
    first = alice.app.schedule("first", ago(9))
    alice.app.schedule("later", time.time() + 1800)
    start_and_load(rig)
    reach(submit)
    second = alice.app.schedule("second", ago(1))
    rig.sync()
    wait_until(
        lambda: rig.sql("SELECT 1 FROM duties WHERE duty = 'send' AND again_at IS NULL"), what="a reload"
    )

    submit.open()

    rig.wait_for(second, State.SENT)
    assert (submitted(box), rig.results(first)) == (["first", "second"], ["committed"])


def test_messages_commit_by_due_time_and_then_by_id(rig, box):
    alice, due = rig.enrol(box), ago(10)
    ids = [f"ak:scheduled_send:01900000-0000-7000-8000-00000000000{n}" for n in range(4)]
    alice.app.schedule("fourth", due + 1, plan_id=ids[0])
    alice.app.schedule("third", due, plan_id=ids[2])
    alice.app.schedule("second", due, plan_id=ids[1])
    alice.app.schedule("first", due - 1, plan_id=ids[3])
    rig.start()

    rig.wait_for(ids[0], State.SENT)

    assert texts(alice) == ["first", "second", "third", "fourth"]


def test_a_follower_waits_for_a_retrying_predecessor_while_other_strands_go_on(any_rig, box):
    alice = any_rig.enrol(box)
    alice.app.schedule("the head", ago(9))
    follower = alice.app.schedule("follower", ago(8))
    elsewhere = alice.app.schedule("elsewhere", ago(7), alice.add_strand())
    outage = box.inject(UNAVAILABLE, match="the head", times=None)
    any_rig.start()

    any_rig.wait_for(elsewhere, State.SENT)
    wait_until(lambda: outage.hits >= 2, what="a failed retry")
    assert "follower" not in submitted(box)
    outage.clear()

    any_rig.wait_for(follower, State.SENT)
    assert texts(alice) == ["elsewhere", "the head", "follower"]


def test_a_follower_found_while_its_predecessor_sleeps_is_not_frozen(any_rig, box):
    alice = any_rig.enrol(box)
    head = alice.app.schedule("the head", ago(9))
    box.inject(FOR_AN_HOUR)
    any_rig.start()
    wait_until(lambda: any_rig.delivery(head) and any_rig.results(head) == ["retryable"])
    freeze = any_rig.pause("after", "freeze")

    follower = alice.app.schedule("follower", ago(8))
    any_rig.sync()

    freeze.wait()
    assert (any_rig.delivery(follower).state, submitted(box)) == (State.SCHEDULED, ["the head"])


def test_a_hanging_submit_holds_up_only_its_own_strand(make_rig, sqlite_url, box):
    rig = make_rig(sqlite_url, request_timeout="5m")
    alice = rig.enrol(box)
    queued = [alice.app.schedule(f"queued {n}", ago(100 - n)) for n in range(40)]
    elsewhere = alice.app.schedule("elsewhere", ago(1), alice.add_strand())
    hanging = gate(box, match="queued")
    rig.start()
    reach(hanging)

    rig.wait_for(elsewhere, State.SENT)

    assert sorted(submitted(box)) == ["elsewhere", "queued 0"]
    hanging.open()
    rig.wait_for(queued[0], State.SENT)


def test_a_follower_expires_behind_a_predecessor_that_is_still_retrying(any_rig, box):
    alice = any_rig.enrol(box)
    head, follower = alice.app.schedule("the head", ago(2)), alice.app.schedule("follower", ago(1))
    any_rig.sync()
    any_rig.sql("UPDATE deliveries SET max_late = 2000 WHERE id = :id", id=follower)
    box.inject(FOR_AN_HOUR)
    any_rig.start()

    assert any_rig.wait_for(follower, State.EXPIRED).reason == "too_late"

    assert (any_rig.delivery(head).state, submitted(box)) == (State.FROZEN, ["the head"])


def test_a_follower_goes_once_its_predecessor_has_failed(rig, box):
    alice = rig.enrol(box)
    head, follower = alice.app.schedule("the head", ago(2)), alice.app.schedule("follower", ago(1))
    box.inject(faults.Rejected("capability_denied"))
    rig.start()

    rig.wait_for(follower, State.SENT)

    assert (rig.delivery(head).state, texts(alice)) == (State.FAILED, ["follower"])
