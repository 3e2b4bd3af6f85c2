"""The sandbox's Welcomes and Commits, as a member with other code follows them."""

import random

import cbor2
import pytest

from dispatch import mls
from tests.support.bare_client import jcs, scan
from tests.support.bare_member import unb64


def follow(member, room, group):
    commits = member.commits(room)
    while group.epoch < room.epoch:
        group = group.apply(unb64(commits[group.epoch + 1]["commit_base64url"])).group
    return group


def root_of(member, room, group):
    return group.export(b"ak.epoch-content-root-v1", jcs(member.root_item(room)["root_context"]), 32)


def as_integers(binding):
    return binding | {
        name: int(binding[name]) for name in ("previous_epoch", "next_epoch", "key_access_revision")
    }


@pytest.mark.parametrize(("seed", "members"), [(1, 0), (2, 1), (3, 6), (4, 17)])
def test_a_member_follows_any_run_of_commits_to_the_same_root(alice, member, seed, members):
    member.upload()
    room, choose = alice.mls.add_realm(members=members), random.Random(seed).choice
    group = member.join(*member.welcomes())
    assert root_of(member, room, group) == room.root
    for _ in range(25):
        with_others = [room.remove_member, room.remove_member, room.recover] if room.size > 2 else []
        choose([room.update, room.add_members, lambda: room.add_members(2), *with_others])()

    group = follow(member, room, group)
    assert (root_of(member, room, group), len(group.leaves)) == (room.root, room.size)
    binding = as_integers(member.commits(room)[room.epoch]["governance_binding"])
    assert group.extensions[0xF1C0] == cbor2.dumps(binding, canonical=True)
    assert cbor2.loads(group.extensions[0xF1C2]) == ["ak.content.v1"]
    assert room.root in alice.mls.secrets


def test_a_recovery_has_its_binding_beside_the_old_extensions(member, room):
    group = member.join(*member.welcomes())
    room.recover(finish=False)
    payload = member.commits(room)[room.epoch]
    applied = group.apply(unb64(payload["commit_base64url"]))

    assert (applied.commit.external, "recovery_binding" in payload) == (True, True)
    assert cbor2.loads(applied.commit.authenticated_data) == as_integers(payload["governance_binding"])
    assert applied.group.extensions == group.extensions
    room.cover()
    assert (len(applied.group.leaves), len(follow(member, room, applied.group).leaves)) == (4, 3)


def test_a_removed_device_stays_out_until_it_is_added_by_hand(member, room):
    group = member.join(*member.welcomes())
    room.remove_device()
    assert isinstance(group.apply(unb64(member.commits(room)[room.epoch]["commit_base64url"])), mls.Removed)
    member.upload()
    assert not room.has_device

    welcome_id = room.add_device()
    assert member.welcomes()[1]["welcome_id"] == welcome_id
    assert root_of(member, room, member.join(member.welcomes()[1])) == room.root


@pytest.mark.parametrize("flaw", ["signature", "membership_tag", "confirmation_tag"])
def test_a_commit_can_be_wrong_in_one_part(member, room, flaw):
    group = member.join(*member.welcomes())
    room.update(flaw)
    with pytest.raises(mls.MlsError, match=flaw.replace("_", " ")):
        follow(member, room, group)


def test_a_commit_or_a_welcome_can_have_another_binding_than_its_event(alice, member, room):
    group, other = member.join(*member.welcomes()), alice.mls.add_realm()
    room.update("binding")
    alice.mls.running = False
    member.upload()
    other.add_device("binding")
    for scope, state in ((room, follow(member, room, group)), (other, member.join(member.welcomes()[1]))):
        binding = as_integers(member.commits(scope)[scope.epoch]["governance_binding"])
        assert cbor2.loads(state.extensions[0xF1C0]) == binding | {"key_access_revision": 1}
        assert binding["key_access_revision"] == 0


def test_the_row_follows_epochs_and_revisions(member, room):
    def counters():
        row = member.row(room)
        assert row["current_mls_commit_event_ref"] == room.state_ref
        return row["epoch"], row["current_key_access_revision"], row["covered_key_access_revision"]

    assert counters() == ("2", "0", "0")
    room.add_members(cover=False)
    assert counters() == ("2", "1", "0")
    room.cover()
    room.remove_device()
    assert counters() == ("4", "1", "1")


def test_a_realm_can_be_under_another_scheme(alice, member):
    def scheme(**options):
        room = alice.mls.add_realm(members=0, **options)
        created = member.read_event(room.realm_id.replace(":realm:", ":event:")).json["event"]["payload"][
            "object"
        ]
        row = member.row(room)
        return created.get("initial_encryption_backup_strategy"), row.get("cipher_suite"), row["epoch"]

    strategy, suite, epoch = scheme()
    assert (strategy, epoch) == ("ak.encryption_backup.epoch_content_roots.v1", "0")
    assert scheme(strategy=None) == (None, suite, "0")
    assert scheme(strategy="other", cipher_suite="another") == ("other", "another", "0")
    assert scheme(october=True) == (None, None, 0)


@pytest.mark.parametrize(("create_event", "status"), [("withheld", 200), ("missing", 404)])
def test_the_authority_bundle_has_a_create_event_that_is_not_shown(alice, member, create_event, status):
    room = alice.mls.add_realm(create_event=create_event)
    event_id = room.realm_id.replace(":realm:", ":event:")
    answer = member.read_event(event_id)
    assert (answer.status, "event" in answer.json) == (status, False)

    path, operation = "/_arkret/open/realm-authority/bundle", "ak.open.realm_authority.read.bundle.v1"
    bundle = member.call(
        "POST", path, operation, {"realm_id": room.realm_id, "nonce": "n" * 22}, {"Authorization": None}
    )
    assert bundle.json["genesis_event"]["event_id"] == event_id


def test_a_commit_can_be_withheld(member, room):
    room.withhold(room.update())
    stream = {"kind": "realm", "realm_id": room.realm_id}
    [view] = scan(member, stream, before_position=None, limit=1).json["committed_events"]
    assert (view["commit"]["event_ref"], view["event_disclosure"]) == (room.state_ref, {"status": "withheld"})


def test_a_device_cannot_commit_its_own_way_in(member, room):
    assert member.submit(member.message(kind="ak.mls.commit", realm_id=room.realm_id)).problem == (
        403,
        "capability_denied",
    )


def test_a_group_of_500_is_joined_and_followed(alice, member):
    member.upload()
    room = alice.mls.add_realm(members=498)
    group = member.join(*member.welcomes())
    room.update()
    assert (room.size, root_of(member, room, follow(member, room, group))) == (500, room.root)
