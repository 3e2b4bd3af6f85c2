"""Refused credentials, and a Station that is no longer the one that was recorded."""

import pytest

from dispatch.model.deliveries import State
from dispatch.model.holders import HolderState
from sandbox import faults
from tests.support.pipeline import ago, texts, wait_for_reason
from tests.support.processes import PATIENCE


def test_a_401_reloads_a_grant_that_was_replaced_meanwhile(rig, box):
    alice = rig.enrol(box)
    plan_id, old = alice.app.schedule("hello", ago(1)), alice.bundle
    # Until the submit is under way, the claim could still learn of the new grant by itself.
    box.inject(gate := faults.Gate())
    rig.start()
    assert gate.reached.wait(PATIENCE)

    alice.kill_grant()
    rig.add(new := alice.new_bundle())
    gate.open()

    rig.wait_for(plan_id, State.SENT)
    first, second = box.submits
    assert (first.grant, second.grant) == (old["grant"]["session_grant"], new["grant"]["session_grant"])
    assert first.body == second.body
    assert rig.results(plan_id) == ["unauthorized", "committed"]
    assert rig.client.holder_view("alice").state is HolderState.ACTIVE


def test_one_stray_401_does_not_pause_a_holder_whose_grant_works(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    box.inject(faults.Problem(401, "unauthenticated"))
    rig.start()

    rig.wait_for(plan_id, State.SENT)

    assert rig.results(plan_id) == ["unauthorized", "committed"]
    assert rig.client.holder_view("alice").state is HolderState.ACTIVE


@pytest.mark.parametrize(
    "change",
    [{"service_id": "ak:did_core:webvh:zAnotherStation"}, {"trust_domain": "ak:trust_domain:other.example"}],
    ids=["service id", "trust domain"],
)
def test_no_credential_goes_to_a_station_whose_identity_has_changed(rig, box, change):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    rig.sync()
    box.describe_as(**change)
    before = len(box.requests)
    rig.start()

    wait_for_reason(rig, plan_id, "station_changed")

    assert [request for request in box.requests[before:] if request.holder] == []
    box.describe_as()
    rig.wait_for(plan_id, State.SENT)
    assert texts(alice) == ["hello"]


def test_sync_does_not_advise_waiting_once_a_login_has_ended(rig, box):
    rig.enrol(box).log_out()

    synced = rig.cli("sync")

    assert "so see 'sendlater holder list --needs-action'." in synced.err
