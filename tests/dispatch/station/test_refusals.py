"""Credentials that die or are replaced."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from dispatch.model.deliveries import State
from dispatch.model.holders import HolderState
from sandbox import faults
from tests.support.grants import (
    first_grant,
    notices,
    reach_half_life,
    refreshes,
    state_of,
    wait_for_pause,
)
from tests.support.pipeline import ago, gate, reach, stop_while_frozen, texts, wait_for_reason
from tests.support.waiting import wait_until

DEATHS = {
    "grant revoked": lambda holder: holder.kill_grant(),
    "grant expired": lambda holder: holder.expire_grant(),
    "logged out": lambda holder: holder.log_out(),
    "device revoked": lambda holder: holder.revoke_device(),
}


@pytest.mark.parametrize("death", DEATHS)
def test_dead_credentials_pause_that_holder_alone_until_its_bundle_is_added_again(rig, make_box, death):
    box = make_box()
    alice, bob = rig.enrol(box), rig.enrol(box, "bob")
    waiting = [alice.app.schedule(f"{n}", ago(9 - n)) for n in range(2)]
    others = bob.app.schedule("bob's", ago(1))
    rig.sync()
    DEATHS[death](alice)
    rig.start()

    wait_for_pause(rig)
    rig.wait_for(others, State.SENT)
    assert [rig.delivery(plan_id).state for plan_id in waiting] == [State.SCHEDULED] * 2
    rig.add(alice.new_bundle(new_device=death.startswith("device")))

    rig.wait_for(waiting[-1], State.SENT)
    assert (texts(alice), notices(rig)) == (["0", "1"], ["alice"])
    assert state_of(rig) is state_of(rig, "bob") is HolderState.ACTIVE


def test_a_device_that_may_still_read_but_not_send_is_paused_by_its_first_submit(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    alice.revoke_device(keep_grant=True)
    rig.start()

    wait_for_reason(rig, plan_id, "device_revoked")

    assert (rig.client.holder_view("alice").reason, notices(rig)) == ("device_revoked", ["alice"])
    assert rig.delivery(plan_id).state == State.FROZEN


def test_a_grant_found_dead_by_its_refresh_pauses_an_idle_holder_and_is_not_tried_again(rig, box):
    alice = rig.enrol(box)
    rig.sql("UPDATE duties SET due_at = NULL")
    alice.log_out()
    reach_half_life(rig)
    rig.start()

    wait_until(lambda: rig.sql("SELECT 1 FROM duties WHERE duty = 'refresh' AND due_at IS NULL"))

    assert (rig.client.holder_view("alice").reason, notices(rig)) == ("session_logged_out", ["alice"])
    assert refreshes(box) == [400]


def test_a_worker_stopped_while_it_claims_a_refused_grant_leaves_no_lease_behind(any_rig, make_box):
    any_rig.enrol(make_box()).kill_grant()
    any_rig.enrol(slow := make_box(), "bob")
    any_rig.sql("UPDATE duties SET due_at = NULL WHERE duty <> 'sync'")
    bobs_list, claiming = gate(slow, "list"), any_rig.pause("after", "claim_one")
    engine = any_rig.start()
    claiming.wait()
    reach(bobs_list)
    leased = "SELECT name, duty FROM duties JOIN holders ON id = holder_id WHERE token IS NOT NULL"

    with ThreadPoolExecutor() as aside:
        stopping = aside.submit(engine.stop)
        wait_until(lambda: ("bob", "sync") not in any_rig.sql(leased), what="the stop to cancel the syncs")
        claiming.resume()
        stopping.result()

    assert any_rig.sql(leased) == []


def test_a_holder_whose_grant_dies_a_second_time_is_told_a_second_time(rig, make_box):
    alice = rig.enrol(make_box())
    rig.start()
    alice.kill_grant()
    wait_for_pause(rig)
    rig.add(alice.new_bundle())

    alice.kill_grant()

    wait_for_pause(rig)
    assert notices(rig) == ["alice"] * 2


def test_a_stray_401_of_an_unfamiliar_kind_does_not_pause_a_holder_whose_grant_works(rig, box):
    plan_id = rig.enrol(box).app.schedule("hello", ago(1))
    box.inject(faults.Problem(401, "did_proof_required"), "get")
    rig.start()

    rig.wait_for(plan_id, State.SENT)

    assert (state_of(rig), notices(rig)) == (HolderState.ACTIVE, [])


@pytest.mark.parametrize("new_device", [False, True], ids=["same device", "new device"])
def test_a_retry_after_new_credentials_has_the_new_grant_and_the_old_bytes(rig, box, new_device):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    stop_while_frozen(rig, box, plan_id)
    alice.kill_grant()
    rig.add(alice.new_bundle(new_device))

    rig.start()

    rig.wait_for(plan_id, State.SENT)
    first, *_, last = box.submits
    assert (last.body, last.grant) == (first.body, first_grant(alice))
    assert last.grant != first.grant


def test_a_refused_old_signature_fails_that_delivery_alone_and_is_never_made_again(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("old", ago(9))
    stop_while_frozen(rig, box, plan_id)
    alice.revoke_device()
    rig.add(alice.new_bundle(new_device=True))
    follower = alice.app.schedule("new", ago(0))

    rig.start()

    assert rig.wait_for(plan_id, State.FAILED).reason == "device_revoked"
    rig.wait_for(follower, State.SENT)
    assert len({submit.body for submit in box.submits if submit.text == "old"}) == 1
    assert (texts(alice), state_of(rig), notices(rig)) == (["new"], HolderState.ACTIVE, ["alice"])


@pytest.mark.parametrize("keep_grant", [False, True], ids=["with its grant", "before its grant"])
def test_a_device_revoked_after_a_lost_reply_leaves_the_delivery_unknown(rig, box, keep_grant):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    box.inject(faults.DropReply())
    settling = rig.pause("before", "settle")
    rig.start()
    settling.wait()
    assert texts(alice) == ["hello"]

    alice.revoke_device(keep_grant)
    settling.resume()

    rig.wait_for(plan_id, State.UNKNOWN)
    assert state_of(rig) is HolderState.PAUSED
    rig.add(alice.new_bundle(new_device=True))
    rig.wait_for(plan_id, State.SENT)
    assert texts(alice) == ["hello"]
