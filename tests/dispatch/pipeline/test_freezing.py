"""Nothing leaves before the freeze is committed, and nothing but the frozen bytes leaves afterwards."""

import json
import time

import pytest

from dispatch.errors import StoreUnavailable
from dispatch.model.deliveries import State
from dispatch.pipeline import message as sending
from dispatch.protocol.encoding import digest
from sandbox import faults
from tests.support.pipeline import ago, gate, raising_once, reach, stop_while_frozen, texts


def drop_the_trigger(rig):
    rig.sql("DROP TRIGGER frozen_stays_frozen")


def test_the_event_and_the_attempt_are_on_record_when_the_submit_arrives(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    submit = gate(box)
    rig.start()
    reach(submit)

    delivery, results = rig.delivery(plan_id), rig.results(plan_id)
    [(stored_digest,)] = rig.sql("SELECT digest FROM deliveries WHERE id = :id", id=plan_id)
    submit.open()

    body = box.submits[0].body
    assert (delivery.state, results) == (State.FROZEN, [None])
    assert delivery.event_id == json.loads(body)["event"]["event_id"]
    assert stored_digest == digest(body.removeprefix(b'{"event":').removesuffix(b"}"))


@pytest.mark.parametrize(("when", "state"), [("before", State.SCHEDULED), ("after", State.FROZEN)])
def test_a_freeze_of_unknown_result_submits_nothing_then_and_one_message_later(any_rig, box, when, state):
    alice = any_rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    seen = []

    def fail_once(_):
        if not seen:
            any_rig.hooks.before["load"].append(
                lambda _: seen.append((any_rig.delivery(plan_id).state, box.submits))
            )
            seen.append("failed")
            raise StoreUnavailable("The database went away.")

    getattr(any_rig.hooks, when)["freeze"].append(fail_once)
    any_rig.start()

    any_rig.wait_for(plan_id, State.SENT)
    assert seen[:2] == ["failed", (state, [])]
    assert (len(box.submits), texts(alice)) == (1, ["hello"])


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_retry_that_cannot_be_put_on_record_is_not_submitted(rig, box, when):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    box.inject(faults.RetryableUnavailable())
    getattr(rig.hooks, when)["open_attempts"].append(raising_once(StoreUnavailable("It went away.")))
    rig.start()

    rig.wait_for(plan_id, State.SENT)

    unsent = ["unknown"] if when == "after" else []
    assert rig.results(plan_id) == ["retryable", *unsent, "committed"]
    assert len(box.submits) == 2


def test_no_id_is_computed_before_the_plan_is_due(rig, box, monkeypatch):
    signed_at, sign_event = [], sending.sign_event
    monkeypatch.setattr(
        sending, "sign_event", lambda *given: signed_at.append(time.time()) or sign_event(*given)
    )
    alice = rig.enrol(box)
    distant = alice.app.schedule("distant", time.time() + 3600)
    soon = alice.app.schedule("soon", time.time() + 0.8)
    rig.start()

    sent = rig.wait_for(soon, State.SENT)

    assert min(signed_at) >= sent.due_at / 1000
    assert (rig.delivery(distant).event_id, rig.delivery(distant).message_id) == (None, None)


def test_retry_sends_the_frozen_bytes_after_the_plan_is_edited(any_rig, box):
    alice = any_rig.enrol(box)
    plan_id = alice.app.schedule("frozen text", ago(1))
    stop_while_frozen(any_rig, box, plan_id)

    alice.app.edit(plan_id, "edited", ago(0))
    any_rig.sync()
    any_rig.start()

    any_rig.wait_for(plan_id, State.SENT)
    assert len({submit.body for submit in box.submits}) == 1
    assert texts(alice) == ["frozen text"]


def test_retry_is_not_signed_again_by_a_new_device(rig, box):
    alice = rig.enrol(box)
    plan_id, first_device = alice.app.schedule("hello", ago(1)), alice.bundle["device_id"]
    stop_while_frozen(rig, box, plan_id)

    rig.add(alice.new_bundle(new_device=True))
    rig.start()

    rig.wait_for(plan_id, State.SENT)
    assert len({submit.body for submit in box.submits}) == 1
    assert [message.device_id for message in alice.messages] == [first_device]


@pytest.mark.parametrize(
    "columns", ["body", "digest", "event_id", "message_id", "body, digest, event_id, message_id"]
)
def test_stored_values_swapped_in_from_another_delivery_stop_the_submit(rig, box, columns):
    alice = rig.enrol(box)
    swapped = alice.app.schedule("swapped", ago(1))
    other = alice.app.schedule("other", ago(1), alice.add_strand())
    stop_while_frozen(rig, box, swapped, other)
    drop_the_trigger(rig)
    rig.sql(
        f"UPDATE deliveries SET ({columns}) = (SELECT {columns} FROM deliveries WHERE id = :other) WHERE id = :id",
        id=swapped,
        other=other,
    )
    before = len(box.submits)

    rig.start()

    assert rig.wait_for(swapped, State.FAILED).reason == "invariant_violation"
    rig.wait_for(other, State.SENT)
    assert [submit.text for submit in box.submits[before:]] == ["other"]


def test_damaged_stored_bytes_stop_the_submit_and_are_counted(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("damaged", ago(1))
    stop_while_frozen(rig, box, plan_id)
    drop_the_trigger(rig)
    [(body,)] = rig.sql("SELECT body FROM deliveries WHERE id = :id", id=plan_id)
    flipped = bytes(body[:-1]) + bytes([body[-1] ^ 1])
    rig.sql("UPDATE deliveries SET body = :body WHERE id = :id", body=flipped, id=plan_id)
    before = len(box.submits)

    rig.start()

    assert rig.wait_for(plan_id, State.FAILED).reason == "invariant_violation"
    rig.stop()
    assert (len(box.submits), rig.results(plan_id)[-1]) == (before, "invariant_violation")
    assert rig.metric("attempts_total", kind="send", result="invariant_violation") == 1
