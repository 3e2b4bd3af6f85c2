"""Membership shares the Station's allowance, the event loop and the holder's other groups."""

import threading
import time

from dispatch.duties.groups import following
from dispatch.model.deliveries import State
from dispatch.model.groups import Standing
from tests.support.feed import wait_until_idle
from tests.support.membership import (
    ask,
    consenting,
    group_requests,
    wait_for_standing,
    wait_for_stock,
    wait_in_step,
    wait_until_rested,
)
from tests.support.pipeline import gate, reach, requests
from tests.support.waiting import wait_until


def test_joining_a_small_group_costs_nine_requests(rig, box, alice, outside):
    since = len(box.requests)

    outside.add_device()

    wait_in_step(rig, outside)
    wait_until(lambda: alice.queue_length == 0)
    wait_until_rested(rig)
    made = sorted(request.operation for request in box.requests[since:] if request.operation != "subscribe")
    assert made == sorted(
        [
            "query_claim",
            "read_event",
            "roster",
            "group_material",
            "consume",
            "scan",
            "queue",
            "ack",
            "upload_packages",
        ]
    )


def test_a_crowd_that_joins_at_once_keeps_to_a_tight_limit(rig, make_box):
    box = make_box(rate_limit=30, rate_window=0.5, roster_page=1)
    rooms = {
        name: consenting(rig, box, name).mls.add_realm(members=3) for name in ("ann", "ben", "cat", "dan")
    }

    rig.start()

    for name, room in rooms.items():
        wait_in_step(rig, room, name)
    assert [request.operation for request in box.requests if request.status == 429] == []


def test_a_claim_is_fetched_while_a_coming_peak_shuts_out_all_other_background_work(rig, make_box):
    box = make_box(rate_limit=100, poll_seconds=300)
    alice = consenting(rig, box)
    rig.start()
    wait_for_stock(alice)
    wait_until_rested(rig)
    wait_until_idle(rig, box)
    bob = box.add_holder("bob")
    for number in range(60):
        bob.app.schedule(str(number), time.time() + 55)
    rig.add(bob.bundle)
    wait_until(lambda: len(rig.deliveries()) == 60)
    counted = "SELECT 1 FROM stations WHERE allowance LIKE :counted"
    wait_until(lambda: rig.sql(counted, counted='%"deliveries":60%'), what="the peak to be counted")

    room = alice.mls.add_realm()

    wait_for_standing(rig, room, Standing.JOINING, "rate_limited")
    assert (group_requests(box)["query_claim"], requests(box, "roster")) == (1, [])
    ask(rig, room)
    wait_for_standing(rig, room, Standing.JOINED)


def test_a_group_whose_stream_hangs_holds_up_none_of_the_holder_s_others(rig, box, alice, room):
    hanging = gate(box, "scan", match=room.realm_id)
    ask(rig, room)
    reach(hanging)

    other = alice.mls.add_realm()

    wait_in_step(rig, other)
    other.update()
    ask(rig, other)
    wait_in_step(rig, other)
    assert None in [request.status for request in requests(box, "scan")]
    hanging.open()


def test_a_commit_that_takes_long_delays_neither_a_message_nor_another_holder_s_group(
    rig, box, alice, room, monkeypatch
):
    bob = consenting(rig, box, "bob")
    bobs = bob.mls.add_realm()
    wait_in_step(rig, bobs, "bob")
    began, may_end, apply_commit = threading.Event(), threading.Event(), following.apply_commit

    def slowly(*arguments):
        if not began.is_set():
            began.set()
            assert may_end.wait(30)
        return apply_commit(*arguments)

    monkeypatch.setattr(following, "apply_commit", slowly)
    room.update()
    ask(rig, room)
    assert began.wait(30)

    bobs.update()
    ask(rig, bobs, "bob")
    wait_in_step(rig, bobs, "bob")
    rig.wait_for(alice.app.schedule("meanwhile", time.time() - 1), State.SENT)

    may_end.set()
    wait_in_step(rig, room)


def test_a_crash_in_one_group_is_that_group_s_trouble_alone(rig, alice, room, monkeypatch):
    other = alice.mls.add_realm()
    wait_in_step(rig, other)
    apply_commit = following.apply_commit

    def crashing(group, epoch, view):
        assert epoch.root.context.scope.realm_id != room.realm_id
        return apply_commit(group, epoch, view)

    monkeypatch.setattr(following, "apply_commit", crashing)
    for each in (room, other):
        each.update()
        ask(rig, each, stale_epoch=each.epoch - 1)

    wait_in_step(rig, other)
    wait_for_standing(rig, room, Standing.BEHIND, "internal_error")
