"""A worker may die at any step from making a KeyPackage to acknowledging its Welcome."""

import pytest

from tests.support.membership import consenting, wait_for_stock, wait_in_step
from tests.support.pipeline import gate, reach
from tests.support.waiting import wait_until

STORE_CALLS = ("save_packages", "keep_welcomes", "key_package", "save_welcome", "save_group")
REQUESTS = (
    "upload_packages",
    "queue",
    "query_claim",
    "read_event",
    "roster",
    "group_material",
    "consume",
    "ack",
)


def take_over(rig):
    """The parked worker never returns, and neither its lease nor its memo outlives it."""
    rig.sql("UPDATE duties SET leased_until = 1 WHERE duty IN ('groups', 'feed') AND token IS NOT NULL")


def assert_nothing_is_lost(rig, alice, room):
    wait_in_step(rig, room)
    wait_until(lambda: (alice.mls.packages["consumed"], alice.queue_length) == (1, 0), what="consume and ack")


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("method", STORE_CALLS)
def test_at_a_call_of_the_store(make_rig, sqlite_url, make_box, method, when):
    rig = make_rig(sqlite_url, sync_interval="200ms")
    alice = consenting(rig, make_box(feed=False, rate_limit=3000))
    room, parked = alice.mls.add_realm(), rig.pause(when, method)
    rig.start()
    parked.wait()

    take_over(rig)

    assert_nothing_is_lost(rig, alice, room)


@pytest.mark.parametrize("after_work", [False, True])
@pytest.mark.parametrize("operation", REQUESTS)
def test_at_a_request(make_rig, sqlite_url, make_box, operation, after_work):
    rig, box = make_rig(sqlite_url, sync_interval="200ms"), make_box(feed=False, rate_limit=3000)
    alice = consenting(rig, box)
    room, parked = alice.mls.add_realm(), gate(box, operation, after_work)
    rig.start()
    reach(parked)

    take_over(rig)

    assert_nothing_is_lost(rig, alice, room)
    parked.open()


@pytest.mark.parametrize("when", ["before", "after"])
def test_while_the_feed_stores_a_welcome(any_rig, box, when):
    rig = any_rig
    alice = consenting(rig, box)
    rig.start()
    wait_for_stock(alice)
    parked = rig.pause(when, "keep_welcomes")
    room = alice.mls.add_realm()
    parked.wait()

    take_over(rig)

    assert_nothing_is_lost(rig, alice, room)
