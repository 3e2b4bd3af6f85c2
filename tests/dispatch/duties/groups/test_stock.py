"""KeyPackages, from a holder's consent to their removal."""

import pytest

from dispatch.duties.groups import stock
from dispatch.errors import BadInput
from dispatch.model.groups import GROUP_NOT_JOINED, Standing, Trouble
from dispatch.when.durations import HOUR
from sandbox import faults
from tests.support.feed import follow, in_an_hour, write_a_page
from tests.support.membership import (
    ask,
    group_requests,
    membership,
    wait_for_stock,
    wait_in_step,
    wait_until_rested,
)
from tests.support.pipeline import UNAVAILABLE, requests
from tests.support.waiting import wait_until


def without_consent(holder):
    return {name: value for name, value in holder.bundle.items() if name != "recovery_public_key"}


def test_a_holder_who_has_not_consented_causes_no_request_until_they_do(rig, box):
    bob = rig.enrol(box, "bob")
    room = bob.mls.add_realm()
    write_a_page(bob)
    follow(rig, box)

    wait_until(lambda: rig.sql("SELECT 1 FROM duties WHERE duty = 'groups' AND due_at IS NULL"))
    assert (group_requests(box), bob.mls.packages, bob.queue_length) == ({}, {}, 0)

    bob.mls.opt_in()
    rig.add(bob.bundle)
    wait_in_step(rig, room, "bob")


def test_a_full_stock_costs_one_request_and_none_after_a_restart(rig, box, outside):
    rig.stop()
    rig.sql("UPDATE duties SET due_at = 0 WHERE duty = 'groups'")

    rig.start()

    wait_until_rested(rig)
    assert group_requests(box)["upload_packages"] == 1


@pytest.mark.parametrize(
    "fault", [UNAVAILABLE, faults.DropRequest(), faults.Problem(403, "capability_denied")]
)
def test_a_failed_upload_is_repeated_with_the_same_packages(rig, box, alice, fault):
    box.inject(fault, "upload_packages", times=2)

    rig.start()

    wait_for_stock(alice)
    assert len(rig.sql("SELECT 1 FROM key_packages")) == 8


def test_a_package_can_be_used_although_the_answer_to_its_upload_was_lost(rig, box, alice):
    room = alice.mls.add_realm()
    box.inject(faults.DropReply(), "upload_packages")

    rig.start()

    wait_in_step(rig, room)


def test_only_the_packages_that_were_accepted_count(rig, box, alice):
    alice.mls.reject_packages(3)

    rig.start()

    wait_for_stock(alice)
    assert len(requests(box, "upload_packages")) == 2


def test_packages_are_replaced_before_they_expire_and_a_late_welcome_for_an_old_one_opens(
    rig, box, alice, outside
):
    rig.sql("UPDATE key_packages SET expires_at = expires_at - :passed", passed=24 * HOUR)
    rig.sql("UPDATE duties SET due_at = 0 WHERE duty = 'groups'")
    wait_until(lambda: alice.mls.packages["published"] == 16)

    outside.add_device()

    wait_in_step(rig, outside)
    assert group_requests(box)["revoke_packages"] == 0


def test_burnt_packages_are_replaced_once_a_plan_waits_for_a_group(rig, alice, outside, monkeypatch):
    alice.mls.burn_packages(8)
    alice.mls.running = True
    plan_id = alice.app.schedule("hello", in_an_hour(), outside.strand_id)
    wait_until(lambda: rig.sql("SELECT 1 FROM deliveries WHERE id = :id AND scope IS NOT NULL", id=plan_id))
    monkeypatch.setattr(stock, "TRUSTED_FOR", 1000)
    assert not outside.has_device

    rig.sql("UPDATE deliveries SET reason = :reason", reason=GROUP_NOT_JOINED)
    ask(rig, outside)

    wait_in_step(rig, outside)
    assert rig.delivery(plan_id).reason != GROUP_NOT_JOINED


def test_withdrawing_consent_revokes_the_packages_and_ends_all_requests(rig, box, alice, room):
    rig.add(without_consent(alice))

    wait_until(lambda: rig.sql("SELECT 1 FROM duties WHERE duty = 'groups' AND due_at IS NULL"))
    assert alice.mls.packages == {"consumed": 1, "revoked": 8}
    left = membership(rig, room)
    assert (left.standing, left.reason, left.epoch) == (Standing.REMOVED, Trouble.CONSENT_WITHDRAWN, None)
    assert "The keys to 1 of alice's encrypted conversations were erased" in rig.warnings[-1]


@pytest.mark.parametrize("key", ["", "short", 7, "A" * 44])
def test_a_bundle_whose_recovery_public_key_is_not_a_key_is_refused_and_erases_nothing(rig, alice, room, key):
    with pytest.raises(BadInput, match="recovery_public_key"):
        rig.add(alice.bundle | {"recovery_public_key": key})

    assert membership(rig, room).current


def test_adding_the_bundle_again_keeps_the_group(rig, alice, room):
    rig.add(alice.bundle)
    room.update()
    ask(rig, room)

    wait_in_step(rig, room)
    assert (alice.mls.packages, rig.warnings) == ({"consumed": 1, "published": 8}, [])


def test_removing_the_holder_revokes_their_packages(rig, alice, room):
    removed = rig.cli("holder", "remove", "alice", "--yes", "--json").json["removed"]

    assert (removed["mls_groups"], removed["key_packages"]) == (1, 8)
    assert alice.mls.packages == {"consumed": 1, "revoked": 8}


def test_a_station_that_fails_does_not_stop_a_removal(rig, box, alice, room):
    box.inject(UNAVAILABLE, "revoke_packages")

    ran = rig.cli("holder", "remove", "alice", "--yes")

    assert (ran.status, rig.views.holders()) == (0, [])
    assert "KeyPackages could not be revoked (temporarily_unavailable)" in ran.err
