"""One message per plan, whoever else is sending."""

import pytest

from dispatch.errors import StoreUnavailable
from dispatch.model.deliveries import State
from tests.support.pipeline import (
    ago,
    raising_once,
    stop_while_frozen,
    submitted,
    texts,
    wait_until_retired,
)
from tests.support.waiting import wait_until


def test_two_engines_submit_each_plan_once_and_in_order(make_rig, any_url, box):
    rig = make_rig(any_url, lease="5m", request_timeout="1m")
    holders = [rig.enrol(box, f"holder{n}") for n in range(4)]
    last = [[holder.app.schedule(f"{n}", ago(60 - n)) for n in range(8)][-1] for holder in holders]
    rig.start()
    rig.start()

    for plan_id in last:
        rig.wait_for(plan_id, State.SENT)

    assert [texts(holder) for holder in holders] == [[f"{n}" for n in range(8)]] * 4
    assert len(box.submits) == 32


def test_twin_plans_make_one_message_and_are_both_sent(rig, box):
    alice, due = rig.enrol(box), ago(1)
    twins = [alice.app.schedule("twin", due) for _ in range(2)]
    rig.start()

    sent = [rig.wait_for(plan_id, State.SENT) for plan_id in twins]

    [message] = alice.messages
    assert [delivery.event_id for delivery in sent] == [message.event_id] * 2
    wait_until(lambda: not alice.entries, what="both plans to be retired")


@pytest.mark.parametrize("delete", [True, False], ids=["and deletes it", "and keeps it"])
def test_a_plan_that_the_holders_app_sends_first_is_sent_with_that_messages_ids(rig, box, delete):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    rig.sync()
    alice.app.send_now(plan_id, delete)

    rig.start()

    delivery = rig.wait_for(plan_id, State.SENT)
    [message] = alice.messages
    assert (delivery.event_id, delivery.message_id) == (message.event_id, message.message_id)


def test_a_frozen_plan_that_the_holders_app_sends_and_deletes_is_sent(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    stop_while_frozen(rig, box, plan_id)
    event_id, before = alice.app.send_now(plan_id), len(box.submits)

    rig.start()

    assert rig.wait_for(plan_id, State.SENT).event_id == event_id
    assert (len(box.submits), texts(alice)) == (before, ["hello"])


def test_a_settle_that_the_database_loses_ends_in_one_message(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    lose = raising_once(StoreUnavailable("The database went away."))
    rig.hooks.before["settle"].append(lambda batch: batch[0].attempt and lose())
    rig.start()

    rig.wait_for(plan_id, State.SENT)

    assert (rig.results(plan_id), texts(alice)) == (["unknown", "duplicate"], ["hello"])


def test_a_sent_plan_that_is_written_again_is_not_sent_again(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("first", ago(9))
    rig.start()
    rig.wait_for(plan_id, State.SENT)
    wait_until_retired(rig, plan_id)

    alice.app.schedule("second", ago(8), plan_id=plan_id)
    follower = alice.app.schedule("follower", ago(7))
    rig.sync()

    rig.wait_for(follower, State.SENT)
    assert (submitted(box), rig.delivery(plan_id).state) == (["first", "follower"], State.SENT)
