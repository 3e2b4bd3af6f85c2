"""`retry`, `abandon` and `send --max-late`."""

from dispatch.errors import StoreUnavailable
from dispatch.model.deliveries import State
from persistence.store.sql_store import SqlStore
from tests.support.commands import HOUR, refuse, said, send, succeed
from tests.support.pipeline import (
    REFUSED,
    ago,
    gate,
    raising_once,
    reach,
    stop_while_frozen,
    submitted,
    texts,
)


def test_a_failed_send_is_retried_with_the_same_bytes(any_rig, box):
    alice = any_rig.enrol(box)
    plan_id = alice.app.schedule("again", ago(9))
    box.inject(REFUSED)
    engine = any_rig.start()
    any_rig.wait_for(plan_id, State.FAILED)
    engine.stop()

    retried = succeed(any_rig, "retry", plan_id)

    assert (retried["state"], retried["reason"]) == ("frozen", None)
    assert succeed(any_rig, "retry", plan_id) == retried
    any_rig.start()
    any_rig.wait_for(plan_id, State.SENT)
    assert succeed(any_rig, "retry", plan_id)["state"] == "sent"
    first, second = box.submits
    assert (first.body, texts(alice)) == (second.body, ["again"])


def test_retrying_an_expired_plan_restarts_its_late_limit(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("late", ago(48 * HOUR))
    rig.start()
    rig.wait_for(plan_id, State.EXPIRED)

    succeed(rig, "retry", plan_id)

    rig.wait_for(plan_id, State.SENT)
    assert texts(alice) == ["late"]


def test_an_abandoned_send_that_cannot_have_landed_is_cancelled_and_frees_its_strand(any_rig, box):
    alice = any_rig.enrol(box)
    plan_id, follower = alice.app.schedule("given up", ago(9)), alice.app.schedule("follower", ago(8))
    stop_while_frozen(any_rig, box, plan_id)
    refuse(any_rig, 3, "sendlater cancel", "abandon", follower)

    ran = any_rig.cli("abandon", plan_id, "--json")

    assert (ran.status, ran.json["state"], ran.json["reason"]) == (0, "cancelled", "abandoned")
    assert "may still send it" in said(ran)
    assert succeed(any_rig, "abandon", plan_id) == ran.json
    refuse(any_rig, 3, "is cancelled", "retry", plan_id)
    any_rig.start()
    any_rig.wait_for(follower, State.SENT)
    refuse(any_rig, 3, "which is sent", "abandon", follower)
    assert texts(alice) == ["follower"]


def test_a_send_abandoned_in_flight_is_unknown_and_a_retry_makes_no_second_message(any_rig, box):
    alice = any_rig.enrol(box)
    plan_id = alice.app.schedule("in flight", ago(9))
    submit = gate(box, after_work=True)
    engine = any_rig.start()
    reach(submit)

    assert succeed(any_rig, "abandon", plan_id)["state"] == "unknown"
    submit.open()
    engine.stop()
    succeed(any_rig, "retry", plan_id)
    any_rig.start()

    any_rig.wait_for(plan_id, State.SENT)
    assert texts(alice) == ["in flight"]


def test_a_plans_own_late_limit_survives_an_edit_and_spares_the_others(any_rig, box):
    alice = any_rig.enrol(box)
    strict, patient = send(any_rig, alice, "strict", "--max-late", "1s"), send(any_rig, alice, "patient")
    for plan_id in (strict, patient):
        alice.app.edit(plan_id, at=ago(9))
    any_rig.sync()

    any_rig.start()

    assert any_rig.wait_for(strict, State.EXPIRED).reason == "too_late"
    any_rig.wait_for(patient, State.SENT)
    assert submitted(box) == ["patient"]


def test_a_late_limit_that_makes_no_sense_is_refused(rig, box):
    alice = rig.enrol(box)
    command = ("send", "hello", "--strand", alice.strand_id, "--at", "in 1h", "--max-late")

    refuse(rig, 2, "from one second to 100 years", *command, "10ms")
    refuse(rig, 2, "soon", *command, "soon")

    assert alice.entries == {}


def test_a_send_that_loses_the_database_at_the_end_says_not_to_repeat_it(rig, box, monkeypatch):
    alice = rig.enrol(box)
    monkeypatch.setattr(SqlStore, "confirm_audit", raising_once(StoreUnavailable("It is gone; wait.")))

    refuse(rig, 1, "do not repeat it", "send", "hello", "--strand", alice.strand_id, "--at", "in 1h")

    assert len(alice.entries) == 1
