"""News of a scope stops text that was cleared before it came, up to the moment of the submit."""

import pytest

from dispatch.model.deliveries import State
from tests.support.commands import HOUR, refuse, send, succeed
from tests.support.pipeline import (
    age_answers,
    ago,
    gate,
    make_due,
    reach,
    stop_while_frozen,
    submitted,
    wait_for_reason,
)

CHANGES = {
    "plaintext_not_allowed": lambda holder: holder.set_plaintext(service_ids=[]),
    "scope_encrypted": lambda holder: holder.encrypt(holder.strand_id),
}


def due_with_a_fresh_answer(rig, holder):
    plan_id = send(rig, holder, "secret")
    make_due(rig, holder, plan_id)
    age_answers(rig, 0)
    return plan_id


@pytest.mark.parametrize("step", ["freeze", "open_attempts"])
@pytest.mark.parametrize("reason", CHANGES)
def test_news_that_comes_after_the_look_up_stops_the_submit(rig, box, reason, step):
    alice = rig.enrol(box)
    plan_id = due_with_a_fresh_answer(rig, alice)
    if step != "freeze":
        stop_while_frozen(rig, box, plan_id)
    before, paused = len(box.submits), rig.pause("after", step)
    rig.start()
    paused.wait()
    CHANGES[reason](alice)
    other = alice.app.schedule("other", ago(-HOUR), alice.add_strand())
    rig.sync()
    wait_for_reason(rig, other, reason)
    paused.resume()

    wait_for_reason(rig, plan_id, reason)
    assert len(box.submits) == before


def test_encryption_that_a_command_finds_stops_text_for_the_scopes_other_strands(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    plan_id = due_with_a_fresh_answer(rig, alice)
    alice.encrypt(alice.strand_id)
    refuse(rig, 2, "scope_encrypted", "send", "more", "--strand", alice.add_strand(), "--at", "in 1h")
    rig.start()

    assert (rig.wait_for(plan_id, State.FAILED).reason, box.submits) == ("scope_encrypted", [])


def test_a_refusal_for_encryption_outlasts_the_worker_that_got_it(rig, box):
    alice = rig.enrol(box)
    other = succeed(rig, "send", "other", "--strand", alice.add_strand(), "--at", "in 5m")["id"]
    first = due_with_a_fresh_answer(rig, alice)
    submit, engine = gate(box), rig.start()
    reach(submit)
    alice.encrypt(alice.strand_id)
    submit.open()
    rig.wait_for(first, State.FAILED)
    engine.stop()
    make_due(rig, alice, other)
    rig.sql("UPDATE deliveries SET scope_due_at = NULL")
    rig.start()

    assert (rig.wait_for(other, State.FAILED).reason, submitted(box)) == ("scope_encrypted", ["secret"])
