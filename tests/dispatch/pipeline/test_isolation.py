"""One holder's trouble is its own. Each trouble here outlasts the test's wait, so no stopwatch is needed."""

import pytest

from dispatch.model.deliveries import State
from dispatch.model.holders import HolderState
from dispatch.pipeline.lanes import DELIVERIES_PER_HOLDER
from dispatch.station import link
from tests.support.pipeline import ago, gate, reach, texts
from tests.support.waiting import wait_until


@pytest.fixture
def patient_rig(make_rig, sqlite_url):
    return make_rig(sqlite_url, request_timeout="10m")


@pytest.mark.system
@pytest.mark.parametrize("operation", ["describe", "list", "submit", "delete"])
def test_a_hanging_station_with_many_holders_stops_nobody_else(
    patient_rig, box, make_box, monkeypatch, operation
):
    # So few that this many holders fill them, as they do the slots for syncing and retiring.
    monkeypatch.setattr(link, "_DELIVERY_SLOTS", 8)
    rig = patient_rig
    for n in range(18):
        rig.enrol(box, f"stuck{n}").app.schedule("stuck", ago(60))
    hanging = gate(box, operation, times=None)
    rig.start()
    reach(hanging)

    alice = make_box(feed=False).add_holder("alice")
    plan_id = alice.app.schedule("free", ago(1))
    rig.add(alice.bundle)

    rig.wait_for(plan_id, State.SENT)
    wait_until(lambda: not alice.entries, what="the plan to be retired")
    hanging.open()


def test_one_holders_backlog_leaves_room_for_another_on_the_same_station(patient_rig, box, monkeypatch):
    monkeypatch.setattr(link, "_DELIVERY_SLOTS", DELIVERIES_PER_HOLDER + 1)
    rig = patient_rig
    busy, quiet = rig.enrol(box, "busy"), rig.enrol(box, "quiet")
    for n in range(DELIVERIES_PER_HOLDER + 8):
        busy.app.schedule(f"backlog {n}", ago(60), busy.add_strand())
    backlog = gate(box, holder=busy, times=None)
    rig.start()
    wait_until(lambda: len(box.submits) >= DELIVERIES_PER_HOLDER, what="the backlog to be under way")

    plan_id = quiet.app.schedule("quiet", ago(1))
    rig.client.sync(rig.views.holders("quiet"))

    rig.wait_for(plan_id, State.SENT)
    assert busy.messages == []
    backlog.open()


def test_a_dead_grant_pauses_only_its_holder_until_the_bundle_is_added_again(any_rig, box):
    alice, bob = any_rig.enrol(box), any_rig.enrol(box, "bob")
    waiting = alice.app.schedule("waiting", ago(9))
    any_rig.sync()
    alice.kill_grant()
    any_rig.start()
    wait_until(lambda: any_rig.client.holder_view("alice").state is HolderState.PAUSED)

    free = bob.app.schedule("free", ago(1))
    any_rig.client.sync(any_rig.views.holders("bob"))
    any_rig.wait_for(free, State.SENT)
    assert any_rig.delivery(waiting).state == State.SCHEDULED

    assert any_rig.add(alice.new_bundle()).state is HolderState.ACTIVE
    any_rig.wait_for(waiting, State.SENT)
    assert texts(alice) == ["waiting"]


def test_two_holders_with_the_same_plan_id_do_not_touch_each_other(any_rig, box):
    alice, bob = any_rig.enrol(box), any_rig.enrol(box, "bob")
    plan_id = alice.app.schedule("from alice", ago(-3600))
    bob.app.schedule("from bob", ago(1), plan_id=plan_id)
    any_rig.sync()
    alice.app.delete(plan_id)
    any_rig.sync()

    any_rig.start()

    wait_until(lambda: all(delivery.state.is_final for delivery in any_rig.deliveries()))
    assert {delivery.holder: delivery.state for delivery in any_rig.deliveries()} == {
        "alice": State.CANCELLED,
        "bob": State.SENT,
    }
    assert (texts(alice), texts(bob)) == ([], ["from bob"])
