"""Each check on a Welcome, a GroupInfo and a tree (RFC 9420 sections 7.9.2 and 12.4.3)."""

from copy import copy
from dataclasses import replace

import pytest

from dispatch.mls import Group, join, verify_group_info, welcome_recipients
from dispatch.mls.codec import decode, items, u8, u16, vector
from dispatch.mls.crypto import new_key_pair
from dispatch.mls.leaves import Source, read_leaf
from dispatch.mls.limits import MAX_LEAVES
from dispatch.mls.tree import ParentNode, read_tree
from tests.support.mls.committer import Committer
from tests.support.mls.meeting import flipped, refused, table
from tests.support.mls.people import CAPABILITIES, Person, add, new_extensions, psk, remove, required

KEY = new_key_pair().public
US = Person(b"us")
OWN = US.own_key_package()
NEEDS = {0xF1C0: b"binding", **required([0xF1C2])}


@pytest.fixture
def others():
    """Leaves 0 to 5. Nodes 1, 3, 7 and 9 have keys, and leaf 3, which came last, is unmerged at 3 and 7."""
    others = Committer(extensions=NEEDS)
    others.commit(*(others.adding(Person(b"member %d" % number)) for number in range(1, 6)))
    others.commit(remove(3), by=4)
    others.commit(by=0)
    others.commit(others.adding(Person(b"latecomer")), path=False)
    assert {node: parent.unmerged for node, parent in others.tree.parents.items()} == {
        1: (),
        3: (3,),
        7: (3,),
        9: (),
    }
    return others


def invite(others, *proposals, **options):
    return others.commit(add(OWN.package.data), *proposals, **options).welcome


def parent(node, **changes):
    return lambda tree: tree.with_nodes({node: replace(tree.nodes[node], **changes)})


def placed(node, value):
    return lambda tree: tree.with_nodes({node: value})


def leaf_of(person, *args, **options):
    return decode(person.leaf(*args, **options), read_leaf)


def listing(*extensions):
    return Person(capabilities=replace(CAPABILITIES, extensions=extensions))


@pytest.mark.parametrize(("by", "path"), [(0, True), (4, True), (2, False)])
def test_we_join_and_can_follow_any_members_next_commit(others, by, path):
    welcome = invite(others, others.adding(Person()), by=by, path=path)
    assert (len(welcome_recipients(welcome)), welcome_recipients(welcome)[0]) == (2, OWN.package.ref)

    joined = join(welcome, OWN)

    group = Group.from_bytes(joined.group.to_bytes())
    assert (joined.signer, group.own_index, group.own_leaf) == (others.tree.leaves[by], 6, OWN.package.leaf)
    assert (group.group_id, group.epoch, group.extensions) == (b"a group", 5, NEEDS)
    for index in (0, 3, 5, 7):
        fork = copy(others)
        assert group.apply(fork.commit(by=index).commit).group.secrets == fork.secrets


def test_a_tree_that_the_welcome_lacks_may_be_given_and_must_be_the_groups(others):
    old_tree = others.tree.data
    welcome = invite(others, info_extensions={0x0A0A: b"ignored"})
    assert join(welcome, OWN, tree=others.tree.data).group.secrets == others.secrets
    with refused("the Welcome has no tree"):
        join(welcome, OWN)
    with refused("the tree is not the one that the GroupInfo names"):
        join(welcome, OWN, tree=old_tree)


@table(
    ("the cipher suite is not suite 1", {"welcome_suite": 3}),
    ("the cipher suite is not suite 1", {"info": lambda info: u16(1) + u16(3) + info[4:]}),
    ("the protocol version is not MLS 1.0", {"info": lambda info: u16(2) + info[2:]}),
    ("the Welcome's GroupInfo does not open", {"sealed_info": flipped}),
    ("the Welcome's GroupInfo does not open", {"sealed_info": b""}),
    ("a key has the wrong length", {"group_secrets": lambda secrets: vector(b"") + secrets[33:]}),
    ("bytes are left over", {"group_secrets": lambda secrets: secrets + b"\0"}),
    (
        "a pre-shared key is for a branch or a reinitialisation",
        {"group_secrets": lambda secrets: secrets[:-1] + items([psk((b"old", 1), usage=2)[2:]])},
    ),
    ("the confirmation tag is wrong", {"info_tag": flipped}),
    ("the GroupInfo's signature is wrong", {"info_signer": Person()}),
    ("the GroupInfo's signature is wrong", {"info_index": 1}),
    ("the GroupInfo's signer is not a member", {"info_index": 7}),
    ("the GroupInfo's signer is not a member", {"info_index": 2**32 - 1}),
    ("the GroupInfo is signed by our own leaf", {"info_index": 6, "info_signer": US}),
    ("a path's secret does not match its public key", {"welcome_path_secret": flipped}),
    ("a path's secret does not match its public key", {"by": 4, "path_keys": lambda keys: [*keys[:-1], KEY]}),
    ("a path's secret does not match its public key", {"by": 4, "path": False, "welcome_path_secret": KEY}),
    ("the tree does not hold our leaf", {"path": False, "tree": placed(12, leaf_of(US))}),
)
def test_a_bad_welcome_is_refused(others, reason, fault):
    welcome = invite(others, **fault)
    with refused(reason):
        join(welcome, OWN)


def test_a_welcome_opens_only_with_the_package_that_it_addresses(others):
    welcome, other = invite(others), US.own_key_package()
    with refused("the Welcome is not for this KeyPackage"):
        join(welcome, other)
    with refused("a secret that was sealed to us does not open"):
        join(welcome, replace(OWN, init_private_key=other.init_private_key))
    with refused("a secret that was sealed to us does not open"):
        join(flipped(welcome), OWN)
    with refused("the message is of another kind"):
        welcome_recipients(others.group_info())


def test_a_welcome_needs_its_pre_shared_keys(others):
    others.psks[b"id"] = b"secret"
    welcome = invite(others, psk(b"id"))
    assert join(welcome, OWN, psks={b"id": b"secret"}).group.secrets == others.secrets
    with refused("a pre-shared key is not available"):
        join(welcome, OWN)


def test_we_do_not_join_a_group_with_an_extension_that_only_we_lack():
    others = Committer(listing(0xFF00))
    with refused("a leaf does not support an extension of the group"):
        join(invite(others, new_extensions({0xFF00: b""})), OWN)


def test_a_path_secret_that_a_welcome_withheld_is_missed_at_the_commit_that_needs_it(others):
    group = join(invite(others, by=4, welcome_path_secret=None), OWN).group
    with refused("no copy of the path's secret is sealed to a key of ours"):
        group.apply(others.commit(by=0).commit)


bad_trees = table(
    ("a parent node was not set by a member below it", parent(9, encryption_key=KEY)),
    ("a parent node was not set by a member below it", parent(7, encryption_key=KEY)),
    ("a parent node was not set by a member below it", parent(3, parent_hash=bytes(32))),
    ("a parent node was not set by a member below it", placed(5, ParentNode(KEY, b"", (3,)))),
    ("a parent node has nobody on one side", placed(2, None)),
    ("a parent node was not set by a member below it", placed(3, None)),
    ("a parent node was not set by a member below it", placed(4, leaf_of(Person()))),
    ("a parent node was not set by a member below it", parent(7, unmerged=())),
    ("unmerged leaves are not in increasing order", parent(3, unmerged=(3, 2))),
    ("unmerged leaves are not in increasing order", parent(3, unmerged=(3, 3))),
    ("an unmerged leaf is not a member below its node", parent(3, unmerged=(3, 4))),
    ("an unmerged leaf is not a member below its node", parent(7, unmerged=(3, 2**32 - 1))),
    ("an unmerged leaf is not a member below its node", placed(6, None)),
    ("a leaf is unmerged at one node but not at a lower one", parent(3, unmerged=())),
    ("two nodes have one encryption key", lambda tree: parent(9, encryption_key=tree.key_at(1))(tree)),
    (
        "two nodes have one encryption key",
        lambda tree: placed(6, leaf_of(Person(), key=tree.key_at(9)))(tree),
    ),
    (
        "two nodes have one encryption key",
        lambda tree: placed(6, leaf_of(Person(), key=tree.key_at(0)))(tree),
    ),
    ("two leaves have one signature key", lambda tree: placed(6, tree.leaves[2])(tree)),
    ("a leaf's signature is wrong", placed(6, leaf_of(Person(), signed_by=Person()))),
    ("a leaf's signature is wrong", placed(6, leaf_of(Person(), Source.UPDATE, (b"another", 3)))),
    ("a leaf's signature is wrong", placed(6, leaf_of(Person(), Source.COMMIT, (b"a group", 2)))),
    ("a leaf has an extension that it does not list", placed(6, leaf_of(Person(extensions={0xFF00: b""})))),
    ("a leaf lacks a capability that the group requires", placed(6, leaf_of(listing(0xF1C0)))),
    ("a leaf does not support an extension of the group", placed(6, leaf_of(listing(0xF1C2)))),
)


@bad_trees
def test_a_bad_tree_is_refused_in_a_welcome(others, reason, fault):
    welcome = invite(others, path=False, tree=fault)
    with refused(reason):
        join(welcome, OWN)


@bad_trees
def test_a_bad_tree_is_refused_beside_a_group_info(others, reason, fault):
    tree = fault(others.tree)
    others.context = replace(others.context, tree_hash=tree.hash)
    with refused(reason):
        verify_group_info(others.group_info(), tree.data)


def test_a_leaf_slipped_in_on_the_committers_side_of_a_parent_must_be_unmerged_there():
    """The parent hash covers only the other side, so this rests on the third condition of section 7.9.2."""
    others = Committer()
    others.commit(*(others.adding(Person()) for _ in range(2)))
    others.commit(remove(1))
    welcome = invite(others, path=False, tree=parent(3, unmerged=()))
    with refused("a parent node was not set by a member below it"):
        join(welcome, OWN)


def test_a_group_info_of_a_new_group_verifies_and_shows_its_one_leaf():
    creator = Person(b"creator")
    others = Committer(creator, extensions=NEEDS)
    public = verify_group_info(others.group_info(), others.tree.data)
    assert (public.group_id, public.epoch, public.extensions) == (b"a group", 0, NEEDS)
    assert [leaf.signature_key for leaf in public.leaves.values()] == [creator.signature_key]
    with refused("the GroupInfo's signature is wrong"):
        verify_group_info(others.group_info(info_signer=Person()), others.tree.data)
    with refused("the tree is not the one that the GroupInfo names"):
        verify_group_info(others.group_info(), Committer(creator).tree.data)


BLANK, LEAF, PARENT = u8(0), u8(1) + u8(1) + US.leaf(), u8(1) + u8(2) + ParentNode(KEY, b"").data


@table(
    ("the tree ends with a blank node", []),
    ("the tree ends with a blank node", [LEAF, BLANK, BLANK]),
    ("a node is of the wrong kind for its place", [PARENT]),
    ("a node is of the wrong kind for its place", [LEAF, LEAF, LEAF]),
    ("a node is of the wrong kind for its place", [u8(1) + u8(3)]),
    ("a list has too many items", [LEAF, u8(1) + u8(2) + ParentNode(KEY, b"", (0, 1, 2)).data, LEAF]),
    ("a list has too many items", [BLANK] * (2 * MAX_LEAVES) + [LEAF]),
)
def test_a_misshapen_tree_is_refused(reason, fault):
    with refused(reason):
        decode(items(fault), read_tree)
