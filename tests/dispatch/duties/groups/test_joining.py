"""Opening a Welcome."""

import copy
import json
from dataclasses import replace

import pytest

from dispatch.model.group_joining import Invitation
from dispatch.model.groups import Standing, Trouble
from dispatch.protocol.signing import SigningKey
from dispatch.runtime.services import Services
from dispatch.when.durations import DAY
from sandbox import faults
from sandbox.mls.committer import Committer
from tests.support.membership import (
    consenting,
    membership,
    wait_for_standing,
    wait_for_stock,
    wait_in_step,
    wait_until_rested,
)
from tests.support.pipeline import UNAVAILABLE, requests
from tests.support.privacy import everything_stored
from tests.support.waiting import wait_until


@pytest.mark.parametrize(("spelling", "dialect"), [("A", "A"), ("B", "B")])
def test_the_device_joins_realms_and_direct_conversations_in_either_spelling(
    any_rig, make_box, spelling, dialect
):
    rig, box = any_rig, make_box(mls_spelling=spelling, dialect=dialect, roster_page=2, rate_limit=3000)
    alice = consenting(rig, box)
    rooms = [
        alice.mls.add_realm(members=4),
        alice.mls.add_realm(role="granted", members=2, foreign=True),
        alice.mls.add_direct("bob"),
    ]

    rig.start()

    for room in rooms:
        assert wait_in_step(rig, room).epoch.root.context.genesis_event_ref == room.genesis_ref
    wait_until(lambda: (alice.mls.packages, alice.queue_length) == ({"consumed": 3, "published": 8}, 0))
    wait_until_rested(rig)
    assert rig.metric("group_steps_total", step="welcome", result="applied") == 3
    assert len(rig.sql("SELECT 1 FROM key_packages")) == 8


def test_a_holder_with_more_groups_than_packages_joins_them_all(rig, alice):
    rooms = [alice.mls.add_direct(f"friend{number}") for number in range(11)]

    rig.start()

    for room in rooms:
        wait_in_step(rig, room)


def test_nothing_of_a_group_can_be_read_from_the_database(rig, alice, room):
    stored = everything_stored(rig)

    hidden = [*alice.mls.secrets, room.realm_id.encode(), room.state_ref.encode()]
    assert [each for each in hidden if each in stored or each.hex().encode() in stored] == []


def test_commits_that_followed_the_welcome_are_applied_too(rig, alice, outside):
    rig.stop()
    outside.add_device()
    outside.update()
    outside.add_members()

    rig.start()

    wait_in_step(rig, outside)


def test_a_roster_with_a_recovery_in_it_is_checked_against_that_recovery_s_base(rig, box, outside):
    outside.recover()
    outside.add_device()

    wait_in_step(rig, outside)
    assert len(requests(box, "group_material")) == 2


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [
        ("claim_gone", Trouble.CLAIM_GONE),
        ("binding", Trouble.BINDING_MISMATCH),
        ("confirmation_tag", Trouble.WELCOME_INVALID),
        ("proof", Trouble.WELCOME_INVALID),
    ],
)
def test_a_flawed_welcome_installs_nothing_and_a_later_one_mends_that(rig, box, alice, outside, flaw, reason):
    outside.add_device(flaw)

    assert wait_for_standing(rig, outside, Standing.BROKEN, reason).epoch is None
    assert requests(box, "consume") == []
    wait_for_stock(alice)

    wait_until(lambda: alice.queue_length == 0, what="the acknowledgement")
    outside.remove_device()
    outside.add_device()
    wait_in_step(rig, outside)


@pytest.mark.parametrize(
    "flaw", ["omit_leaf", "manifest_signature", "attestation_signature", "records_digest"]
)
def test_a_flawed_roster_installs_nothing_until_the_station_mends_it(rig, alice, outside, flaw):
    outside.spoil_roster(flaw)
    outside.add_device()

    assert wait_for_standing(rig, outside, Standing.BROKEN, Trouble.ROSTER_INVALID).epoch is None
    outside.spoil_roster(None)
    wait_in_step(rig, outside)


def test_a_welcome_of_a_rival_commit_that_was_never_published_installs_nothing(rig, outside, monkeypatch):
    commit, welcome, rivals = Committer.commit, Committer.welcome, []

    def commit_twice(committer, *arguments):
        rivals.append((rival := copy.deepcopy(committer), commit(rival, *arguments)))
        return commit(committer, *arguments)

    monkeypatch.setattr(Committer, "commit", commit_twice)
    monkeypatch.setattr(Committer, "welcome", lambda _, __, *rest: welcome(*rivals[-1], *rest))
    outside.add_device()

    broken = wait_for_standing(rig, outside, Standing.BROKEN, Trouble.WELCOME_INVALID)
    assert (broken.epoch, broken.was_joined) == (None, False)


def test_a_claim_whose_receipt_is_not_the_station_s_installs_nothing(rig, outside):
    outside.add_device("claim_signature")

    # The roster carries the same receipt, and is checked first.
    assert wait_for_standing(rig, outside, Standing.BROKEN, Trouble.ROSTER_INVALID).epoch is None


def test_a_roster_that_is_unavailable_for_longer_than_the_claim_lasts_loses_no_welcome(
    rig, box, alice, outside
):
    outside.fail_roster()
    outside.add_device()
    wait_for_standing(rig, outside, Standing.JOINING, "revision_unavailable")

    alice.mls.expire_claims(forget=True)
    outside.fail_roster(0)

    wait_in_step(rig, outside)
    wait_until(lambda: alice.queue_length == 0, what="the acknowledgement")
    wait_until_rested(rig)
    assert (len(requests(box, "query_claim")), len(requests(box, "consume"))) == (1, 1)


def test_a_welcome_that_is_never_borne_out_ends_as_broken(rig, outside):
    outside.fail_roster()
    outside.add_device()
    wait_for_standing(rig, outside, Standing.JOINING)

    rig.sql("UPDATE welcomes SET received_at = received_at - :age", age=3 * DAY)

    wait_for_standing(rig, outside, Standing.BROKEN, "revision_unavailable")
    assert rig.sql("SELECT 1 FROM welcomes WHERE due_at IS NOT NULL") == []


def test_a_welcome_is_not_given_up_as_old_while_the_clock_is_in_doubt(rig, outside, monkeypatch):
    asked = []

    async def is_clock_in_doubt(_services, holder):
        asked.append(holder)
        return True

    monkeypatch.setattr(Services, "is_clock_in_doubt", is_clock_in_doubt)
    outside.fail_roster()
    outside.add_device()
    wait_for_standing(rig, outside, Standing.JOINING)

    rig.sql("UPDATE welcomes SET received_at = received_at - :age", age=3 * DAY)
    wait_until(lambda: asked, what="a try that finds the Welcome old")
    outside.fail_roster(0)

    wait_in_step(rig, outside)


def test_a_commit_between_two_pages_of_the_roster_starts_it_again(rig, make_box):
    box = make_box(roster_page=1)
    room = consenting(rig, box).mls.add_realm(members=2)
    commit = box.inject(faults.Meanwhile(room.update), "roster", match="cursor")

    rig.start()

    wait_until(lambda: commit.hits)
    wait_until(lambda: 400 in [request.status for request in requests(box, "roster")])
    wait_in_step(rig, room)


def test_a_welcome_for_keys_that_a_restored_database_lacks_says_so(rig, outside):
    rig.stop()
    rig.sql("DELETE FROM key_packages")
    outside.add_device()

    rig.start()

    broken = wait_for_standing(rig, outside, Standing.BROKEN, Trouble.KEY_PACKAGE_LOST)
    assert "pair a new one" in broken.advice[1]


def test_a_forged_welcome_does_not_harm_a_group_that_we_are_in(rig, box, alice, room):
    before = membership(rig, room).epoch
    forged = {
        "welcome_id": "ak:mls_welcome_delivery:019a0000-0000-7000-8000-000000000001",
        "keypackage_claim_ref": "ak:keypackage_claim:019a0000-0000-7000-8000-000000000001",
        "realm_id": room.realm_id,
        "effective_scope": {"kind": "realm", "realm_id": room.realm_id},
        "commit_event_ref": room.state_ref,
        "recipient_actor_id": {"kind": "account", "account_id": alice.bundle["account_id"]},
        "recipient_endpoint": {"kind": "device", "device_id": alice.bundle["device_id"]},
        "ciphertext_base64url": "AAAA",
    }
    others = [
        None,
        {**forged, "welcome_id": 1.5},
        {**forged, "recipient_endpoint": {}},
        {**forged, "x": [0] * 999},
    ]
    page = {"deliveries": [{"delivery_kind": "mls_welcome", "mls_welcome": w} for w in (forged, *others)]}
    box.inject(faults.RawReply(200, json.dumps(page)), "queue")

    rig.sql("UPDATE holders SET queue_asks = queue_asks + 1")
    rig.sql("UPDATE duties SET due_at = 0 WHERE duty = 'groups'")

    wait_until(lambda: rig.metric("group_steps_total", step="welcome", result="refused"))
    wait_until_rested(rig)
    assert (membership(rig, room).current, len(rig.sql("SELECT 1 FROM welcomes"))) == (before, 2)


@pytest.mark.parametrize("fault", [faults.DropReply(), UNAVAILABLE])
def test_a_consume_is_repeated_with_the_same_bytes(rig, box, alice, outside, fault):
    box.inject(fault, "consume", times=2)
    outside.add_device()

    # The sandbox refuses a second consume that differs from the first.
    wait_until(lambda: len(requests(box, "consume")) == 3 and requests(box, "consume")[2].status == 200)
    assert alice.mls.packages["consumed"] == 1


def test_a_welcome_from_a_creator_whose_leaf_has_its_own_key_is_checked_with_the_device_s(
    rig, box, outside, monkeypatch
):
    vouched_by = Invitation.vouched_by

    def with_another_leaf_key(*arguments):
        ours, author = vouched_by(*arguments)
        return ours, replace(author, signature_key=SigningKey(bytes(32)).public_key)

    monkeypatch.setattr(Invitation, "vouched_by", with_another_leaf_key)
    outside.add_device()

    wait_in_step(rig, outside)
    assert len(requests(box, "query_keys")) == 1
