"""Each check on a Commit (RFC 9420 sections 6, 7.5, 7.9 and 12), tripped by a member who otherwise behaves.

In `meeting`, leaves 0 to 5 are members and we are leaf 3. Nodes 3, 5, 7 and 9 have keys.
"""

from dataclasses import replace

import pytest

from dispatch.mls import verify_external_commit, verify_group_info
from dispatch.mls.codec import items, u8, u16, u32, vector
from dispatch.mls.crypto import new_key_pair
from dispatch.mls.leaves import Source
from dispatch.mls.limits import MAX_BYTES, MAX_LEAVES
from dispatch.mls.tree import Tree
from tests.support.mls.meeting import Meeting, flipped, refused, table
from tests.support.mls.people import (
    CAPABILITIES,
    Person,
    add,
    external_init,
    new_extensions,
    psk,
    remove,
    required,
    update,
)

KEY = new_key_pair().public
PLAIN = replace(CAPABILITIES, extensions=())


def updating(others, index, *source, **options):
    return others.propose(update(others.new_leaf(index, *source, **options)), by=index)


def with_key(key):
    person = Person()
    return add(person.key_package(leaf=person.leaf(key=key)))


def with_kem_output(kem_output):
    return lambda copies: [vector(kem_output) + copy[33:] for copy in copies]


@table(
    ("the message is for another group", {"group_id": b"another"}),
    ("the message is for another epoch", {"epoch": lambda epoch: epoch + 1}),
    ("the message is for another epoch", {"epoch": lambda epoch: epoch - 1}),
    ("the membership tag is wrong", {"membership_tag": flipped}),
    ("the membership tag is wrong", {"membership_tag": b""}),
    ("the message's signature is wrong", {"signer": Person()}),
    ("the message's signature is wrong", {"sender": u8(1) + u32(1)}),
    ("the sender is not a member", {"sender": u8(1) + u32(6)}),
    ("the sender is not a member", {"sender": u8(1) + u32(2**32 - 1)}),
    ("the message is from our own leaf, which sends none", {"sender": u8(1) + u32(3)}),
    ("the sender is of an unsupported kind", {"sender": u8(2) + u32(0)}),
    ("the sender is of an unsupported kind", {"sender": u8(3)}),
    ("the message is neither a proposal nor a Commit", {"body": u8(1) + vector(b"hello")}),
    ("a proposal is neither a value nor a reference", {"body": u8(3) + items([u8(3)]) + u8(0)}),
    ("the confirmation tag is wrong", {"confirmation_tag": flipped}),
    ("the confirmation tag is wrong", {"confirmation_tag": b""}),
)
def test_a_badly_framed_commit_is_refused(meeting, reason, fault):
    with refused(reason):
        meeting.apply(**fault)


@table(
    ("a path's leaf has the wrong source", {"leaf_source": Source.UPDATE}),
    ("a path's leaf has the wrong source", {"leaf_source": Source.KEY_PACKAGE}),
    ("a leaf's signature is wrong", {"leaf_place": (b"another", 0)}),
    ("a leaf's signature is wrong", {"leaf_place": (b"a group", 1)}),
    ("a leaf has an extension that it does not list", {"new_self": Person(extensions={0xFF00: b""})}),
    ("a path's leaf has the wrong parent hash", {"parent_hash": flipped}),
    ("a path's leaf has the wrong parent hash", {"parent_hash": b""}),
    ("a path has the wrong number of nodes", {"path_nodes": lambda nodes: nodes[:-1]}),
    ("a path has the wrong number of nodes", {"path_nodes": lambda nodes: [*nodes, vector(KEY) + u8(0)]}),
    ("a path's secret has the wrong number of copies", {"copies": lambda copies: copies[1:]}),
    ("a path's secret has the wrong number of copies", {"copies": lambda copies: copies * 2}),
    ("two nodes have one encryption key", {"path_keys": lambda keys: [keys[1], *keys[1:]]}),
    ("two nodes have one encryption key", {"leaf_key": KEY, "path_keys": lambda keys: [KEY, *keys[1:]]}),
    ("a secret that was sealed to us does not open", {"copies": lambda copies: list(map(flipped, copies))}),
    ("a secret that was sealed to us does not open", {"provisional": lambda it: replace(it, epoch=0)}),
    ("a KEM output is invalid", {"copies": with_kem_output(b"short")}),
    ("a KEM output is invalid", {"copies": with_kem_output(bytes(32))}),
    ("a key has the wrong length", {"path_secret": b""}),
    ("a path's secret does not match its public key", {"path_secret": flipped}),
    ("a path's secret does not match its public key", {"path_keys": lambda keys: [*keys[:-1], KEY]}),
)
def test_a_bad_path_is_refused(meeting, reason, fault):
    with refused(reason):
        meeting.apply(**fault)


@pytest.mark.parametrize(
    "node", [0, 2, 3, 9], ids=["its leaf's", "another leaf's", "its path's", "a parent's"]
)
@pytest.mark.parametrize("in_leaf", [True, False], ids=["in the leaf", "in a parent"])
def test_a_path_may_not_reuse_a_key(meeting, node, in_leaf):
    key = meeting.group.tree.key_at(node)
    with refused("a path reuses a key of the tree"):
        meeting.apply(**{"leaf_key": key} if in_leaf else {"path_keys": lambda keys: [key, *keys[1:]]})


def test_a_path_that_is_sealed_under_the_old_extensions_is_refused(meeting):
    with refused("a secret that was sealed to us does not open"):
        meeting.apply(new_extensions({0xF1C0: b"x"}), provisional=lambda it: replace(it, extensions={}))


def test_a_committer_may_not_take_another_members_signature_key(meeting):
    with refused("two leaves have one signature key"):
        meeting.apply(new_self=meeting.others.person(1))


@table(
    ("a Commit holds an Update by its own sender", lambda it: [update(it.new_leaf(0))]),
    ("a Commit holds an Update by its own sender", lambda it: [updating(it, 0)]),
    ("an Update's leaf has the wrong source", lambda it: [updating(it, 1, Source.COMMIT)]),
    ("an Update's leaf has the wrong source", lambda it: [updating(it, 1, Source.KEY_PACKAGE)]),
    ("an Update keeps the leaf's old key", lambda it: [updating(it, 1, key=it.tree.key_at(2))]),
    ("a leaf's signature is wrong", lambda it: [it.propose(update(it.new_leaf(2)), by=1)]),
    ("two leaves have one signature key", lambda it: [updating(it, 1, person=it.person(2))]),
    ("two nodes have one encryption key", lambda it: [updating(it, 1, key=it.tree.key_at(4))]),
    ("a Commit removes its own sender", lambda it: [remove(0)]),
    ("a Remove names a leaf that is not a member", lambda it: [remove(6)]),
    ("a Remove names a leaf that is not a member", lambda it: [remove(2**32 - 1)]),
    ("a Remove names a leaf that is not a member", lambda it: [it.adding(Person()), remove(6)]),
    ("a Commit changes a leaf twice", lambda it: [remove(1), remove(1)]),
    ("a Commit changes a leaf twice", lambda it: [updating(it, 1), remove(1)]),
    ("a Commit changes a leaf twice", lambda it: [remove(1), updating(it, 1)]),
    ("a Commit changes a leaf twice", lambda it: [updating(it, 1), updating(it, 1)]),
    ("two leaves have one signature key", lambda it: [it.adding(person) for person in [Person()] * 2]),
    ("two leaves have one signature key", lambda it: [it.adding(it.person(1))]),
    ("two nodes have one encryption key", lambda it: [with_key(it.tree.key_at(2))]),
    ("two nodes have one encryption key", lambda it: [with_key(it.tree.key_at(9))]),
    ("a Commit replaces the group's extensions twice", lambda it: [new_extensions({})] * 2),
    ("an extension appears twice", lambda it: [u16(7) + items([u16(0xF1C0) + vector(b"")] * 2)]),
    ("a leaf does not support an extension of the group", lambda it: [new_extensions({0xFF00: b""})]),
    ("a leaf lacks a capability that the group requires", lambda it: [new_extensions(required([0xFF00]))]),
    ("a leaf lacks a capability that the group requires", lambda it: [new_extensions(required([], [8]))]),
    ("a leaf lacks a capability that the group requires", lambda it: [new_extensions(required([], [], [2]))]),
    (
        "a leaf lacks a capability that the group requires",
        lambda it: [it.adding(Person(capabilities=PLAIN)), new_extensions(required([0xF1C0]))],
    ),
    ("the input ends too soon", lambda it: [new_extensions({3: b"\0"})]),
    ("a member's Commit holds an ExternalInit", lambda it: [external_init(KEY)]),
    ("a pre-shared key is not available", lambda it: [psk(b"unknown")]),
    ("a pre-shared key is not available", lambda it: [psk((b"a group", it.context.epoch - 1))]),
    ("a Commit names a pre-shared key twice", lambda it: [psk((b"a group", it.context.epoch))] * 2),
    ("a pre-shared key's nonce has the wrong length", lambda it: [psk(b"id", nonce=bytes(31))]),
    ("a pre-shared key is for a branch or a reinitialisation", lambda it: [psk((b"a group", 1), usage=2)]),
    ("a pre-shared key is for a branch or a reinitialisation", lambda it: [psk((b"a group", 1), usage=3)]),
    ("a pre-shared key is of an unknown kind", lambda it: [u16(4) + u8(3)]),
    ("reinitialising a group is not supported", lambda it: [u16(5) + vector(b"new") + u16(1) * 2 + u8(0)]),
    ("a proposal is of an unknown kind", lambda it: [u16(0xF000) + vector(b"")]),
    ("a list has too many items", lambda it: [remove(9)] * (MAX_LEAVES + 1)),
    ("the membership tag is wrong", lambda it: [it.propose(remove(1), by=2, membership_tag=flipped)]),
    ("the message's signature is wrong", lambda it: [it.propose(remove(1), by=2, signer=Person())]),
    ("the message is for another epoch", lambda it: [it.propose(remove(1), by=2, epoch=0)]),
)
def test_a_bad_list_of_proposals_is_refused(meeting, reason, fault):
    with refused(reason):
        meeting.apply(*fault(meeting.others))


@pytest.mark.parametrize(
    "proposals",
    [
        lambda it: [],
        lambda it: [it.adding(Person()), remove(1)],
        lambda it: [it.adding(Person()), updating(it, 1)],
        lambda it: [it.adding(Person()), new_extensions({})],
    ],
    ids=["empty", "remove", "update", "extensions"],
)
def test_a_commit_that_needs_a_path_is_refused_without_one(meeting, proposals):
    with refused("the Commit lacks the path that it needs"):
        meeting.apply(*proposals(meeting.others), path=False)


@pytest.mark.parametrize(
    ("reason", "extensions"),
    [
        ("a leaf lacks a capability that the group requires", required([0xF1C2])),
        ("a leaf does not support an extension of the group", {0xF1C0: b""}),
    ],
)
@pytest.mark.parametrize(
    "arrive",
    [
        lambda it, person: it.apply(it.others.adding(person)),
        lambda it, person: it.apply(updating(it.others, 1, person=person)),
        lambda it, person: it.apply(new_self=person),
        lambda it, person: it.apply(by=person),
    ],
    ids=["add", "update", "path", "external"],
)
def test_every_new_leaf_must_support_the_group(reason, extensions, arrive):
    meeting = Meeting(before=2, extensions=extensions)
    with refused(reason):
        arrive(meeting, Person(capabilities=PLAIN))


@table(
    ("an external Commit needs exactly one ExternalInit", lambda it: ([], {"external_inits": []})),
    ("an external Commit needs exactly one ExternalInit", lambda it: ([external_init(KEY)], {})),
    ("an external Commit holds a proposal that it may not", lambda it: ([it.adding(Person())], {})),
    ("an external Commit holds a proposal that it may not", lambda it: ([new_extensions({})], {})),
    ("a Commit holds an Update by its own sender", lambda it: ([update(it.new_leaf(0))], {})),
    ("an external Commit removes more than one member", lambda it: ([remove(1), remove(2)], {})),
    ("an external Commit refers to a proposal", lambda it: ([it.propose(remove(1), by=2)], {})),
    ("a new member sent something other than a Commit with a path", lambda it: ([], {"path": False})),
    ("the message's signature is wrong", lambda it: ([], {"signer": it.person(0)})),
    ("the message is for another epoch", lambda it: ([], {"epoch": 0})),
    ("a path reuses a key of the tree", lambda it: ([remove(1)], {"leaf_key": it.tree.key_at(2)})),
    ("a path's leaf has the wrong parent hash", lambda it: ([], {"parent_hash": flipped})),
    ("a leaf's signature is wrong", lambda it: ([], {"leaf_place": (b"a group", 7)})),
    ("two leaves have one signature key", lambda it: ([], {"by": it.person(1)})),
)
def test_a_bad_external_commit_is_refused_by_members_and_by_anybody(meeting, reason, fault):
    others = meeting.others
    base = verify_group_info(others.group_info(), others.tree.data)
    proposals, options = fault(others)
    commit = others.commit(*proposals, **{"by": Person(), **options}).commit
    with refused(reason):
        meeting.group.apply(commit)
    with refused(reason):
        verify_external_commit(base, commit)


@table(("the confirmation tag is wrong", KEY), ("a KEM output is invalid", bytes(32)))
def test_an_external_commit_with_a_wrong_init_secret_is_refused(meeting, reason, fault):
    with refused(reason):
        meeting.apply(by=Person(), external_inits=[external_init(fault)])


def test_a_members_commit_is_not_an_external_one(meeting):
    with refused("the Commit is not an external one"):
        verify_external_commit(meeting.group, meeting.others.commit().commit)


@table(
    ("the membership tag is wrong", {"membership_tag": flipped}),
    ("the message's signature is wrong", {"signer": Person()}),
    ("the Commit lacks the path that it needs", {"path": False}),
    ("a path's leaf has the wrong parent hash", {"parent_hash": flipped}),
)
def test_a_bad_commit_does_not_remove_us(meeting, reason, fault):
    with refused(reason):
        meeting.apply(remove(3), **fault)


def test_a_wrong_pre_shared_key_shows_in_the_confirmation_tag(meeting):
    meeting.others.psks[b"id"] = b"theirs"
    with refused("the confirmation tag is wrong"):
        meeting.apply(psk(b"id"), psks={b"id": b"ours"})


def test_proposals_and_commits_do_not_stand_in_for_each_other(meeting):
    proposal = meeting.others.propose(remove(1), by=2)
    commit = meeting.others.commit(proposal).commit
    with refused("a Commit refers to a proposal that we do not have"):
        meeting.group.apply(commit)
    with refused("the message is not a Commit"):
        meeting.group.apply(proposal.message)
    with refused("the message is not a proposal"):
        meeting.group.apply(commit, proposals=[commit])


@table(
    ("the protocol version is not MLS 1.0", lambda commit: u16(2) + commit[2:]),
    ("the message is of another kind", lambda commit: u16(1) + u16(2) + commit[4:]),
    ("bytes are left over", lambda commit: commit + b"\0"),
)
def test_only_a_whole_public_message_is_read(meeting, reason, fault):
    with refused(reason):
        meeting.group.apply(fault(meeting.others.commit().commit))


def test_a_commit_cannot_be_applied_twice(meeting):
    commit = meeting.others.commit().commit
    group = meeting.group.apply(commit).group
    with refused("the message is for another epoch"):
        group.apply(commit)


def test_the_epoch_does_not_wrap_around(meeting):
    meeting.others.context = replace(meeting.others.context, epoch=2**64 - 1)
    meeting.group = replace(meeting.group, context=meeting.others.context)
    with refused("the group has reached its last epoch"):
        meeting.apply()


def test_commits_cannot_grow_a_tree_past_the_size_that_a_welcome_may_have(meeting):
    meeting.step(meeting.others.adding(Person(bytes(MAX_BYTES // 2))), path=False)
    with refused("the tree is too large"):
        meeting.apply(meeting.others.adding(Person(bytes(MAX_BYTES // 2))), path=False)


def test_a_tree_takes_the_most_leaves_and_no_more(meeting):
    leaf = meeting.group.own_leaf
    full, _ = Tree((leaf,)).with_added([leaf] * (MAX_LEAVES - 1))
    with refused("the group has too many members"):
        full.with_added([leaf])
