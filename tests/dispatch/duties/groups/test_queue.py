"""No acknowledgement deletes a Welcome that is not dealt with."""

import pytest

from dispatch.model.groups import Standing
from dispatch.when.durations import HOUR
from sandbox import faults
from tests.support.feed import write_a_page
from tests.support.membership import (
    ask,
    consenting,
    wait_for_standing,
    wait_for_stock,
    wait_in_step,
    wait_until_rested,
)
from tests.support.pipeline import requests
from tests.support.waiting import wait_until


@pytest.fixture
def unfollowed(rig, make_box):
    """A holder at a Station without a feed, whose queue has just been read."""
    box = make_box(feed=False, rate_limit=3000)
    alice = consenting(rig, box)
    rig.start()
    wait_for_stock(alice)
    wait_until_rested(rig)
    return box, alice


def test_an_unopened_welcome_stays_in_the_queue_for_an_hour_while_a_page_gathers_behind_it(
    rig, box, alice, outside
):
    outside.fail_roster()
    outside.add_device()
    wait_for_standing(rig, outside, Standing.JOINING)
    reads = len(requests(box, "queue"))

    write_a_page(alice)
    wait_until(lambda: len(requests(box, "queue")) >= reads + 2, what="both pages to be read")
    assert (alice.queue_length, requests(box, "ack")) == (101, [])

    rig.sql("UPDATE welcomes SET received_at = received_at - :age", age=HOUR + 1)
    ask(rig, outside)
    wait_until(lambda: alice.queue_length == 0, what="the acknowledgement")
    outside.fail_roster(0)
    rig.add(alice.bundle)
    wait_in_step(rig, outside)


def test_a_welcome_that_the_feed_never_showed_is_found_before_the_queue_is_emptied(
    rig, alice, outside, monkeypatch
):
    monkeypatch.setattr("dispatch.duties.feed.welcomes_for", lambda *_: [])
    outside.add_device()

    write_a_page(alice)

    wait_in_step(rig, outside)
    wait_until(lambda: alice.queue_length == 0, what="the acknowledgement")


def test_without_a_feed_the_queue_is_read_every_other_sync_interval(make_rig, sqlite_url, make_box):
    rig = make_rig(sqlite_url, sync_interval="100ms")
    box = make_box(feed=False, rate_limit=3000)
    alice = consenting(rig, box)
    rig.start()
    wait_until(lambda: len(requests(box, "queue")) >= 2)

    wait_in_step(rig, alice.mls.add_realm())


def test_with_a_feed_an_idle_holder_s_queue_is_not_polled(make_rig, sqlite_url, box):
    rig = make_rig(sqlite_url, sync_interval="100ms")
    consenting(rig, box)
    looks = []
    rig.hooks.after["group_work"].append(
        lambda claim, _: claim.holder.followed_at and looks.append(len(box.requests))
    )
    rig.start()

    wait_until(lambda: len(looks) > 16, what="the duty to come round often")

    assert [request for request in box.requests[looks[6] :] if request.operation == "queue"] == []


def test_an_ask_finds_a_welcome_that_lies_behind_several_pages(rig, unfollowed):
    _, alice = unfollowed
    write_a_page(alice)
    write_a_page(alice)
    room = alice.mls.add_realm()

    ask(rig, room)

    wait_in_step(rig, room)
    wait_until(lambda: alice.queue_length == 0, what="the acknowledgement")


def test_a_page_that_cannot_be_read_is_not_acknowledged(rig, unfollowed):
    box, alice = unfollowed
    room = alice.mls.add_realm()
    garbled = box.inject(faults.RawReply(200, '{"deliveries": {}, "ack_token": "all"}'), "queue", times=None)

    ask(rig, room)

    wait_until(lambda: garbled.hits >= 2)
    assert requests(box, "ack") == []
    garbled.clear()
    wait_in_step(rig, room)


def test_a_pause_by_hand_misses_no_welcome(rig, unfollowed):
    _, alice = unfollowed
    rig.cli("holder", "pause", "alice")
    room = alice.mls.add_realm()

    ask(rig, room)

    wait_in_step(rig, room)
