"""The MLS working group's vectors for suite 1. A passive member has no secret tree and no private messages."""

import json
from dataclasses import astuple

import pytest

from dispatch.mls import (
    Group,
    OwnKeyPackage,
    PublicGroup,
    crypto,
    join,
    parse_key_package,
    schedule,
    tree_math,
)
from dispatch.mls.codec import Reader, decode, length_prefix, u8, vector
from dispatch.mls.leaves import read_leaf
from dispatch.mls.messages import (
    Add,
    Remove,
    Update,
    check_membership_tag,
    parse_message,
    read_message,
    read_path,
    read_proposal,
    verified_signer,
)
from dispatch.mls.paths import derive_path_keys, merge_path, open_path
from dispatch.mls.proposals import Changes
from dispatch.mls.public_group import GroupContext
from dispatch.mls.tree import Tree, read_tree
from dispatch.mls.tree_checks import verify_tree
from dispatch.mls.welcome import open_welcome
from dispatch.protocol.encoding import from_b64u
from tests.support.mls.people import Person
from tests.support.vectors import load_encryption_vector, load_mls_vectors

# The vectors wrap each KeyPackage in an MLSMessage, which is a version and a wire format.
MESSAGE_HEADER = 4


def unhexed(value, name=None):
    if isinstance(value, dict):
        return {name: unhexed(member, name) for name, member in value.items()}
    if isinstance(value, list):
        return [unhexed(item) for item in value]
    if isinstance(value, str):
        return value.encode() if name == "label" else bytes.fromhex(value)
    return value


def cases(name, count):
    found = [unhexed(case) for case in load_mls_vectors(name) if case.get("cipher_suite", 1) == 1]
    assert len(found) == count
    return found


def own_package(case):
    package = parse_key_package(case["key_package"][MESSAGE_HEADER:])
    return OwnKeyPackage(package, case["init_priv"], case.get("encryption_priv", b""))


def follow(case):
    """Joins and applies every Commit, through the stored form each time. Returns the number of Commits."""
    psks = {psk["psk_id"]: psk["psk"] for psk in case["external_psks"]}
    group = join(case["welcome"], own_package(case), tree=case["ratchet_tree"], psks=psks).group
    assert group.epoch_authenticator == case["initial_epoch_authenticator"]
    for epoch in case["epochs"]:
        stored = Group.from_bytes(group.to_bytes())
        assert stored == group
        group = stored.apply(epoch["commit"], proposals=epoch["proposals"], psks=psks).group
        assert group.epoch_authenticator == epoch["epoch_authenticator"]
        psks[stored.group_id, stored.epoch] = stored.secrets.resumption
    return len(case["epochs"])


def test_a_passive_client_joins_by_each_welcome():
    for case in cases("passive-client-welcome", 8):
        follow(case)


def test_a_passive_client_handles_each_kind_of_commit():
    assert sum(map(follow, cases("passive-client-handling-commit", 13))) == 26


def test_a_passive_client_follows_200_random_epochs():
    assert sum(map(follow, cases("passive-client-random", 1))) == 200


def test_lengths():
    for case in cases("deserialization", 14):
        assert decode(case["vlbytes_header"], Reader.length) == case["length"]
        assert length_prefix(case["length"]) == case["vlbytes_header"]


def test_tree_math():
    for case in cases("tree-math", 10):
        width = tree_math.width_for(2 * case["n_leaves"] - 1)
        assert (width, tree_math.root(width)) == (case["n_nodes"], case["root"])
        for node in range(width):
            if node % 2:
                assert tree_math.children(node) == (case["left"][node], case["right"][node])
            if node != case["root"]:
                assert tree_math.parent(node) == case["parent"][node]
                assert tree_math.sibling(node) == case["sibling"][node]


def test_labelled_primitives():
    (case,) = cases("crypto-basics", 1)
    it = case["ref_hash"]
    assert crypto.ref_hash(it["label"], it["value"]) == it["out"]
    it = case["expand_with_label"]
    assert crypto.expand_with_label(it["secret"], it["label"], it["context"], it["length"]) == it["out"]
    it = case["derive_secret"]
    assert crypto.derive_secret(it["secret"], it["label"]) == it["out"]
    it = case["sign_with_label"]
    assert crypto.is_signed(it["signature"], it["pub"], it["label"], it["content"])
    assert crypto.sign(it["priv"], it["label"], it["content"]) == it["signature"]
    it = case["encrypt_with_label"]
    sealed = crypto.Sealed(it["kem_output"], it["ciphertext"])
    assert crypto.decrypt_with_label(it["priv"], it["label"], it["context"], sealed) == it["plaintext"]


def test_key_schedule_and_exporter():
    (case,) = cases("key-schedule", 1)
    init_secret = case["initial_init_secret"]
    for number, it in enumerate(case["epochs"]):
        context = GroupContext(case["group_id"], number, it["tree_hash"], it["confirmed_transcript_hash"], {})
        assert context.data == it["group_context"]
        joiner = schedule.joiner_secret(init_secret, it["commit_secret"], context.data)
        assert joiner == it["joiner_secret"]
        secret = schedule.epoch_secret(joiner, it["psk_secret"], context.data)
        secrets = schedule.confirmed_secrets(secret, b"text", crypto.mac(it["confirmation_key"], b"text"))
        names = (
            "init_secret membership_key exporter_secret external_secret resumption_psk epoch_authenticator"
        )
        assert astuple(secrets) == tuple(it[name] for name in names.split())
        assert crypto.derive_key_pair(secrets.external).public == it["external_pub"]
        export = it["exporter"]
        assert secrets.export(export["label"], export["context"], export["length"]) == export["secret"]
        init_secret = secrets.init


def test_pre_shared_keys():
    for case in cases("psk_secret", 11):
        encoded = [u8(1) + vector(psk["psk_id"]) + vector(psk["psk_nonce"]) for psk in case["psks"]]
        ids = [decode(data, schedule.read_psk_id) for data in encoded]
        known = {psk["psk_id"]: psk["psk"] for psk in case["psks"]}
        assert schedule.psk_secret(ids, known) == case["psk_secret"]


def test_transcript_hashes():
    (case,) = cases("transcript-hashes", 1)
    # This is a PublicMessage with a wire format before it and without its membership tag.
    message = decode(case["authenticated_content"][2:] + vector(b""), read_message)
    before = case["interim_transcript_hash_before"]
    confirmed = schedule.confirmed_transcript_hash(before, message.content, message.signature)
    assert confirmed == case["confirmed_transcript_hash_after"]
    assert crypto.is_mac(message.confirmation_tag, case["confirmation_key"], confirmed)
    interim = schedule.interim_transcript_hash(confirmed, message.confirmation_tag)
    assert interim == case["interim_transcript_hash_after"]


@pytest.mark.parametrize(("kind", "content_type"), [("proposal", 2), ("commit", 3)])
def test_public_messages(kind, content_type):
    (case,) = cases("message-protection", 1)
    context = GroupContext(
        case["group_id"], case["epoch"], case["tree_hash"], case["confirmed_transcript_hash"], {}
    )
    sender = decode(Person(seed=case["signature_priv"]).leaf(), read_leaf)
    group = PublicGroup(context, Tree((None, None, sender)), b"")
    message = parse_message(case[f"{kind}_pub"], group)
    check_membership_tag(message, context, case["membership_key"])
    assert verified_signer(message, group).signature_key == case["signature_pub"]
    assert message.content.endswith(u8(content_type) + case[kind])


def test_a_welcome_opens():
    (case,) = cases("welcome", 1)
    info, _, _ = open_welcome(case["welcome"], own_package(case), {})
    assert crypto.is_signed(info.signature, case["signer_pub"], b"GroupInfoTBS", info.signed)


def test_tree_validation():
    for case in cases("tree-validation", 14):
        tree = decode(case["tree"], read_tree)
        assert [tree.resolution(node) for node in range(len(tree.nodes))] == case["resolutions"]
        assert (tree.hashes, tree.data) == (case["tree_hashes"], case["tree"])
        verify_tree(tree, case["group_id"], {})


def test_tree_operations():
    for case in cases("tree-operations", 5):
        before = decode(case["tree_before"], read_tree)
        match decode(case["proposal"], read_proposal):
            case Add(package):
                changes = Changes(added=[package])
            case Update(leaf):
                changes = Changes(updated={case["proposal_sender"]: leaf})
            case Remove(index):
                changes = Changes(removed={index: before.leaves[index]})
        after, _ = changes.apply(before)
        assert (before.hash, after.hash) == (case["tree_hash_before"], case["tree_hash_after"])
        assert after.data == case["tree_after"]


def test_every_member_opens_every_other_members_path():
    for case in cases("treekem", 11):
        before, members = decode(case["ratchet_tree"], read_tree), {}
        for leaf in case["leaves_private"]:
            keys = members[leaf["index"]] = {2 * leaf["index"]: leaf["encryption_priv"]}
            for known in leaf["path_secrets"]:
                keys.update(derive_path_keys(known["path_secret"], [known["node"]], before)[0])
        for it in case["update_paths"]:
            path = decode(it["update_path"], read_path)
            tree, steps = merge_path(before, case["group_id"], it["sender"], path, ())
            assert tree.hash == it["tree_hash_after"]
            context = GroupContext(
                case["group_id"], case["epoch"], tree.hash, case["confirmed_transcript_hash"], {}
            )
            for index in members.keys() - {it["sender"]}:
                assert open_path(steps, tree, index, members[index], context.data)[1] == it["commit_secret"]


def test_arkrets_published_key_package_verifies():
    case = load_encryption_vector("keypackage")
    leaf = parse_key_package(from_b64u(case["upload_entry"]["keypackage"], "package")).leaf
    assert json.loads(leaf.identity) == case["actor_id"]
    assert leaf.signature_key == from_b64u(case["leaf_signature_key"], "key")
    assert f"sha256:{crypto.digest(leaf.data).hex()}" == case["leaf_node_sha256"]
    assert (leaf.capabilities.extensions, list(leaf.extensions)) == ((0xF1C0, 0xF1C1, 0xF1C2), [0xF1C1])
