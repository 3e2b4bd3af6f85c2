"""The device's queue is emptied, at the cost of few requests."""

import json

import pytest

from dispatch.model.deliveries import State
from dispatch.when.durations import MINUTE
from sandbox import faults
from tests.support.feed import follow, in_an_hour, wait_until_idle, write_a_page
from tests.support.pipeline import UNAVAILABLE, requests
from tests.support.waiting import wait_until


def follow_a_plan(rig, box, holder):
    rig.wait_for(holder.app.schedule("hello", in_an_hour()), State.SCHEDULED)
    wait_until_idle(rig, box)


@pytest.mark.parametrize("dialect", ["A", "B"])
def test_a_full_page_is_acknowledged_at_once(rig, make_box, dialect):
    box = make_box(poll_seconds=300, dialect=dialect)
    alice = rig.enrol(box)
    write_a_page(alice)
    assert alice.queue_length == 100

    follow(rig, box)

    assert (alice.queue_length, [request.status for request in requests(box, "ack")]) == (0, [200])


def test_a_few_items_wait_ten_minutes_and_are_acknowledged_together_even_after_a_restart(rig, make_box):
    box = make_box(poll_seconds=0.1)
    alice = rig.enrol(box)
    engine = rig.start()
    for _ in range(2):
        rig.wait_for(alice.app.schedule("hello", in_an_hour()), State.SCHEDULED)
    polls = len(requests(box, "subscribe"))
    wait_until(lambda: len(requests(box, "subscribe")) > polls + 1, what="more polls")
    engine.stop()
    assert (alice.queue_length, requests(box, "ack")) == (2, [])
    memo = json.loads(rig.sql("SELECT memo FROM duties WHERE duty = 'feed'")[0].memo)
    memo["queue"]["since"] -= 10 * MINUTE
    rig.sql("UPDATE duties SET memo = :memo WHERE duty = 'feed'", memo=json.dumps(memo))

    rig.start()

    wait_until(lambda: alice.queue_length == 0, what="the acknowledgement")
    assert len(requests(box, "ack")) == 1


@pytest.mark.parametrize("fault", [UNAVAILABLE, faults.Problem(400, "param_invalid"), faults.DropRequest()])
def test_a_failed_acknowledgement_neither_stops_the_feed_nor_is_repeated_at_each_poll(rig, box, fault):
    alice = rig.enrol(box)
    write_a_page(alice)
    box.inject(fault, "ack")
    follow(rig, box)

    follow_a_plan(rig, box, alice)
    assert (len(requests(box, "ack")), len(requests(box, "list"))) == (1, 1)

    write_a_page(alice)
    wait_until(lambda: alice.queue_length < 100, what="the next full page")
