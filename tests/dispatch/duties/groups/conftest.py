import pytest

from tests.support.membership import consenting, wait_for_stock, wait_in_step, wait_until_rested


@pytest.fixture
def box(make_box):
    """With a change feed, which shows a Welcome at once, and a limit that the tests' short backoffs cannot fill."""
    return make_box(rate_limit=3000, poll_seconds=300)


@pytest.fixture
def alice(rig, box):
    return consenting(rig, box)


@pytest.fixture
def outside(rig, alice):
    """A Realm that the device has not been added to, while a worker runs and its KeyPackages are in stock."""
    alice.mls.running = False
    rig.start()
    wait_for_stock(alice)
    wait_until_rested(rig)
    return alice.mls.add_realm(members=2)


@pytest.fixture
def room(rig, alice):
    """A Realm whose group the device is in, while a worker runs."""
    room = alice.mls.add_realm(members=2)
    rig.start()
    wait_in_step(rig, room)
    wait_for_stock(alice)
    wait_until_rested(rig)
    return room
