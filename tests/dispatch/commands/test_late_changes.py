"""Cancels and edits of a plan whose time has come."""

import time

import pytest

from dispatch.model.deliveries import State
from tests.support.commands import refuse, succeed
from tests.support.pipeline import REFUSED, ago, texts
from tests.support.waiting import wait_until


@pytest.mark.parametrize("change", [("cancel",), ("edit", "--text", "new")], ids=lambda change: change[0])
@pytest.mark.parametrize("has_deleted", [False, True])
def test_a_message_that_another_device_has_just_sent_cannot_be_changed(rig, box, change, has_deleted):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("old", ago(2))
    rig.sync()
    alice.app.send_now(plan_id, delete=has_deleted)

    refuse(rig, 3, "which is sent", change[0], plan_id, *change[1:])

    assert rig.delivery(plan_id).message_id
    rig.start()
    wait_until(lambda: alice.app.read(plan_id) is None, what="the plan to be retired")
    assert texts(alice) == ["old"]


def test_a_message_sent_a_moment_early_by_another_device_is_not_taken_for_a_cancel(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", time.time() + 1.5)
    rig.sync()
    alice.app.send_now(plan_id)
    rig.sync()

    rig.start()

    rig.wait_for(plan_id, State.SENT)
    assert texts(alice) == ["hello"]


@pytest.mark.parametrize(("age", "state"), [(90_000, State.EXPIRED), (1, State.FAILED)])
def test_a_plan_that_failed_or_expired_can_be_cancelled_so_that_no_app_sends_it(rig, box, age, state):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(age))
    box.inject(REFUSED)
    rig.start()
    rig.wait_for(plan_id, state)

    assert succeed(rig, "cancel", plan_id)["state"] == "cancelled"

    assert alice.app.read(plan_id) is None
    assert texts(alice) == []


def test_new_text_for_an_expired_plan_needs_a_new_time(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("old", ago(90_000))
    rig.start()
    rig.wait_for(plan_id, State.EXPIRED)

    refuse(rig, 3, "--at", "edit", plan_id, "--text", "new")
    succeed(rig, "edit", plan_id, "--text", "new", "--at", "now")

    rig.wait_for(plan_id, State.SENT)
    assert texts(alice) == ["new"]
