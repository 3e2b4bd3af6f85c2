"""What membership does for the messages that wait for it."""

import time

from dispatch.model.deliveries import Kind, State
from dispatch.model.groups import GROUP_BROKEN, GROUP_NOT_JOINED
from tests.support.feed import in_an_hour
from tests.support.membership import ask, consenting, wait_for_stock, wait_in_step
from tests.support.pipeline import requests, texts, wait_for_reason
from tests.support.waiting import wait_until


def test_a_welcome_ends_a_wait_that_would_otherwise_last_minutes(make_rig, sqlite_url, box):
    rig = make_rig(sqlite_url, retry_base="60s")
    alice = consenting(rig, box)
    alice.mls.running = False
    room = alice.mls.add_realm()
    plan_id = alice.app.schedule("hello", time.time() - 1, room.strand_id)
    rig.start()
    wait_for_stock(alice)
    wait_until(lambda: rig.sql("SELECT 1 FROM deliveries WHERE id = :id AND failures > 0", id=plan_id))
    assert rig.delivery(plan_id).reason == GROUP_NOT_JOINED

    room.add_device()

    rig.wait_for(plan_id, State.SENT, timeout=15)
    assert (texts(alice), box.unreadable) == (["hello"], [])


def test_a_commit_before_the_look_up_is_applied_ahead_so_that_the_message_costs_two_requests(
    rig, box, alice, room
):
    room.update()
    due_at = int(time.time()) + 8

    plan_id = alice.app.schedule("hello", due_at, room.strand_id)

    wait_in_step(rig, room)
    wait_until(lambda: [request.status for request in requests(box, "put_backup")] == [200])
    since = len(box.requests)
    rig.wait_for(plan_id, State.SENT)
    made = [request.operation for request in box.requests[since:] if request.operation != "subscribe"]
    assert made[: made.index("submit") + 1] == ["get", "submit"]
    assert [message.epoch for message in alice.messages] == [room.epoch]


def test_the_holder_is_warned_of_a_coming_plan_when_its_group_breaks(rig, alice, room):
    plan_id = alice.app.schedule("hello", in_an_hour(), room.strand_id)
    wait_until(lambda: rig.sql("SELECT 1 FROM deliveries WHERE id = :id AND scope IS NOT NULL", id=plan_id))
    room.update("binding")

    ask(rig, room)

    wait_for_reason(rig, plan_id, GROUP_BROKEN)
    wait_until(lambda: rig.deliveries(Kind.NOTICE), what="the warning")
