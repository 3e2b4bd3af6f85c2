"""Valid Commits: where they lead, what they report, and what is kept of them."""

import json
import random
from base64 import b64decode
from dataclasses import astuple, replace
from hashlib import sha256
from pathlib import Path

import pytest

from dispatch.mls import Group, OwnKeyPackage, Removed, join, verify_external_commit, verify_group_info
from dispatch.mls.crypto import HPKE, derive_secret
from dispatch.mls.tree_checks import verify_tree
from tests.support.mls.meeting import Meeting, refused
from tests.support.mls.people import (
    CAPABILITIES,
    Person,
    add,
    new_extensions,
    psk,
    remove,
    required,
    update,
)


def identities(leaves):
    return [leaf.identity for leaf in leaves]


def test_a_commit_reports_who_made_it_and_what_it_changed(meeting):
    others, renamed = meeting.others, Person(b"renamed")
    info = meeting.step(
        others.adding(Person(b"newcomer")),
        remove(1),
        others.propose(update(others.new_leaf(5)), by=5),
        new_extensions({0xF1C0: b"binding"}),
        by=2,
        new_self=renamed,
        authenticated_data=b"in clear",
    )
    assert (info.authenticated_data, info.external) == (b"in clear", False)
    assert (info.signer.identity, info.committer.signature_key) == (b"member 2", renamed.signature_key)
    assert identities(info.new_leaves) == [b"newcomer", b"member 4", b"renamed"]
    assert identities(info.removed_leaves) == [b"member 1"]
    assert info.extensions == meeting.group.extensions == {0xF1C0: b"binding"}
    assert identities(meeting.group.leaves.values())[:4] == [b"creator", b"newcomer", b"renamed", b"us"]


def test_adds_and_pre_shared_keys_need_no_path(meeting):
    info = meeting.step(meeting.others.adding(Person()), path=False)
    assert info.committer == info.signer == meeting.group.leaves[0]
    meeting.step(psk((meeting.group.group_id, meeting.group.epoch)), path=False)
    meeting.others.psks[b"shared"] = b"a secret"
    meeting.step(psk(b"shared"), path=False, psks={b"shared": b"a secret"})


def test_new_extensions_replace_the_old_wholesale():
    meeting = Meeting(extensions={0xF1C0: b"one", 0xF1C2: b"two"})
    meeting.step(new_extensions({0xF1C2: b"three"}))
    assert meeting.group.extensions == {0xF1C2: b"three"}
    meeting.step(new_extensions({}))
    assert meeting.group.extensions == {}


def test_a_member_who_is_being_removed_need_not_meet_new_requirements(meeting):
    meeting.step(meeting.others.adding(Person(capabilities=replace(CAPABILITIES, extensions=()))))
    meeting.step(new_extensions(required(extensions=[0xF1C0])), remove(6))
    assert 6 not in meeting.group.leaves


def test_default_types_count_as_supported_without_being_listed(meeting):
    meeting.step(new_extensions({5: b"\0", **required(extensions=[1, 5], proposals=[1, 7], credentials=[1])}))
    meeting.step(meeting.others.adding(Person(extensions={1: b"\2id"})))
    assert meeting.group.leaves[6].extensions == {1: b"\2id"}


def test_a_member_may_be_removed_and_added_again_at_once(meeting):
    info = meeting.step(meeting.others.adding(meeting.others.person(1)), remove(1))
    assert info.new_leaves[0].signature_key == info.removed_leaves[0].signature_key


@pytest.mark.parametrize("replacing", [False, True], ids=["joining", "replacing an old leaf"])
def test_an_external_commit_is_followed_and_can_be_verified_by_anybody(meeting, replacing):
    others = meeting.others
    base = verify_group_info(others.group_info(by=4), others.tree.data)
    joiner = others.person(1) if replacing else Person(b"recovered")
    commit = others.commit(*[remove(1)] * replacing, by=joiner, authenticated_data=b"binding").commit

    applied = meeting.group.apply(commit)

    assert applied.group.secrets == others.secrets
    assert applied.commit == verify_external_commit(base, commit)
    assert (applied.commit.external, applied.commit.authenticated_data) == (True, b"binding")
    assert applied.commit.signer == applied.commit.committer == applied.group.leaves[1 if replacing else 6]


def test_an_external_commit_doubles_a_full_tree():
    meeting = Meeting(before=2, after=1)
    meeting.step(by=Person(b"fifth"))
    assert (len(meeting.group.tree.nodes), meeting.group.leaves[4].identity) == (15, b"fifth")


def test_our_removal_is_a_result_of_its_own_and_a_new_welcome_brings_us_back(meeting):
    again = meeting.us.own_key_package()
    sent = meeting.others.commit(remove(3), add(again.package.data), by=5)
    result = meeting.group.apply(sent.commit)
    assert isinstance(result, Removed)
    assert (result.commit.removed_leaves, result.commit.signer.identity) == (
        (meeting.group.own_leaf,),
        b"member 4",
    )
    assert join(sent.welcome, again).group.secrets == meeting.others.secrets


def test_removal_is_seen_when_it_leaves_the_committer_alone():
    assert isinstance(Meeting().apply(remove(1)), Removed)


def test_applying_a_commit_leaves_the_old_state_as_it_was(meeting):
    group, others = meeting.group, meeting.others
    before = group.to_bytes()
    commit = others.commit(others.adding(Person()), remove(1), new_extensions({0xF1C0: b"x"}), by=2).commit
    first = group.apply(commit)
    assert group == Group.from_bytes(before)
    assert group.to_bytes() == before
    assert group.apply(commit) == first


def test_stored_state_holds_nothing_of_an_earlier_epoch_and_no_key_to_a_message(meeting):
    old = meeting.group
    meeting.step(by=2)
    stored, epoch_secret = meeting.group.to_bytes(), meeting.others.epoch_secret
    replaced_keys = [key for node, key in old.keys.items() if node != 2 * old.own_index]
    unneeded = [derive_secret(epoch_secret, label) for label in (b"encryption", b"sender data", b"confirm")]
    assert len(replaced_keys) == 3
    assert all(secret in stored for secret in astuple(meeting.group.secrets))
    for secret in (
        *astuple(old.secrets),
        *replaced_keys,
        meeting.own.init_private_key,
        epoch_secret,
        *unneeded,
    ):
        assert secret not in stored
    assert meeting.us.seed not in stored + meeting.own.to_bytes()


def test_no_secret_shows_in_a_repr(meeting):
    applied, own = meeting.apply(), meeting.own
    shown = repr((applied, applied.group.secrets, own))
    for secret in (*astuple(applied.group.secrets), *applied.group.keys.values(), own.init_private_key):
        assert repr(secret)[2:-1] not in shown
    assert "creator" in shown


def test_a_group_and_a_package_that_were_stored_in_the_first_layout_still_work():
    recorded = json.loads(Path(__file__).with_name("first_layout.json").read_bytes())
    kept = {name: b64decode(text) for name, text in recorded.items()}
    followed = Group.from_bytes(kept["group"]).apply(kept["commit"])
    joined = join(kept["welcome"], OwnKeyPackage.from_bytes(kept["package"]))
    for group in (followed.group, joined.group):
        assert group.export(b"label", b"context", 32) == kept["exported"]


def test_stored_state_that_is_damaged_or_of_another_layout_is_refused(meeting):
    stored = meeting.group.to_bytes()
    with refused("the stored state is damaged"):
        Group.from_bytes(stored[:-40] + bytes(8) + stored[-32:])
    later = b"\2" + stored[1:-32]
    with refused("the stored state is of another kind or version"):
        Group.from_bytes(later + sha256(later).digest())
    with refused("the stored state is of another kind or version"):
        OwnKeyPackage.from_bytes(stored)


@pytest.mark.parametrize("length", [0, -1, 8161])
def test_an_export_of_an_impossible_length_is_refused(meeting, length):
    with refused("a secret of that length cannot be derived"):
        meeting.group.export(b"label", b"", length)


@pytest.mark.parametrize("seed", range(3))
def test_we_keep_up_with_a_random_history_and_hold_just_the_keys_of_our_path(seed):
    chance, meeting = random.Random(seed), Meeting(before=5, after=3)
    others = meeting.others
    for _ in range(40):
        members = [index for index in meeting.group.leaves if index != meeting.group.own_index]
        by, *rest = chance.sample(members, len(members))
        adds = [others.adding(Person()) for _ in range(chance.choice([0, 0, 1, 3]))]
        removes = [remove(index) for index in rest[1 : chance.choice([0, 0, 2, 4])]]
        updates = [others.propose(update(others.new_leaf(at)), by=at) for at in rest[: chance.randrange(2)]]
        match chance.randrange(5):
            case 0:
                meeting.step(*removes[:1], by=Person())
            case 1 if adds:
                meeting.step(*adds, by=by, path=False)
            case _:
                meeting.step(*adds, *removes, *updates, by=by)

        group = meeting.group
        verify_tree(group.tree, group.group_id, group.extensions)
        assert group.keys.keys() <= {2 * group.own_index, *group.tree.direct_path(group.own_index)}
        for node, key in group.keys.items():
            public = HPKE.kem.deserialize_private_key(key).raw.public_key().public_bytes_raw()
            assert public == group.tree.key_at(node)
