"""MLS input, however it is damaged: a value or one short reason. Set SENDLATER_TEST_LONG=1 for many more cases.

Damage from outside stops at a signature or a tag, so members also sign damaged content, which gets further.
"""

import random
from contextlib import suppress
from copy import copy
from dataclasses import replace

import pytest

from dispatch.mls import (
    Applied,
    Group,
    MlsError,
    OwnKeyPackage,
    join,
    parse_add_proposal,
    parse_key_package,
    verify_external_commit,
    verify_group_info,
)
from dispatch.mls.codec import length_prefix, vector
from dispatch.mls.crypto import new_key_pair
from dispatch.mls.limits import MAX_BYTES
from dispatch.mls.tree import ParentNode
from tests.fuzz.mutating import LONG, Mutant, crashes
from tests.support.mls.meeting import Meeting, refused
from tests.support.mls.people import Person, add, new_extensions, psk, remove, required

CASES = 25_000 if LONG else 1000
_LENGTHS = [length_prefix(length) for length in (0, 1, 63, 64, 2**14, 2**30 - 1)]
_ENTRANCES = ["package", "add", "welcome", "commit", "external commit", "group info", "tree"]


def damaged(data, chance):
    at, span = chance.randrange(len(data)), chance.choice([1, 1, 2, 4, 33, 200])
    head, tail = data[:at], data[at:]
    return chance.choice(
        [
            head,
            head + bytes([data[at] ^ 1 << chance.randrange(8)]) + tail[1:],
            head + bytes([chance.randrange(8)]) + tail[1:],
            head + chance.choice(_LENGTHS) + tail[1:],
            head + chance.randbytes(span) + tail[span:],
            head + bytes(span) + tail[span:],
            head + tail[span:],
            head + tail[:span] + tail,
        ]
    )


def nested(depth):
    data = b""
    for _ in range(depth):
        data = vector(data)
    return data


@pytest.fixture(scope="module")
def meeting():
    """Its tree has blank nodes, keyed nodes and an unmerged leaf. Tests commit only through copies of `others`."""
    meeting = Meeting(before=3, after=3, extensions={0xF1C0: b"binding", **required([0xF1C0])})
    meeting.step(remove(1), by=5)
    meeting.step(by=2)
    meeting.step(meeting.others.adding(Person()), path=False)
    return meeting


def proposals(meeting):
    return [
        add(Person(extensions={0xF1C1: b"can"}).key_package()),
        remove(4),
        new_extensions({0xF1C0: b"next", **required([0xF1C0], [1], [1])}),
        psk((meeting.group.group_id, meeting.group.epoch)),
    ]


@pytest.fixture(scope="module")
def entrances(meeting):
    """For each function that reads bytes, a valid input and the call."""
    others, group, own = meeting.others, meeting.group, Person().own_key_package()
    info, tree = others.group_info(), others.tree.data
    external = copy(others).commit(remove(4), by=Person()).commit
    # Nobody outside the group can check the confirmation tag, which is the last 33 bytes.
    unconfirmed, tag = external[:-33], external[-33:]
    return {
        "package": (own.package.data, parse_key_package),
        "add": (add(own.package.data), parse_add_proposal),
        "welcome": (copy(others).commit(add(own.package.data)).welcome, lambda data: join(data, own)),
        "commit": (copy(others).commit(*proposals(meeting)).commit, group.apply),
        "external commit": (unconfirmed, lambda data: verify_external_commit(group, data + tag)),
        "group info": (info, lambda data: verify_group_info(data, tree)),
        "tree": (tree, lambda data: verify_group_info(info, data)),
        "stored group": (group.to_bytes(), Group.from_bytes),
        "stored package": (own.to_bytes(), OwnKeyPackage.from_bytes),
    }


@pytest.mark.parametrize("name", [*_ENTRANCES, "stored group", "stored package"])
def test_any_damage_is_refused(entrances, name):
    (valid, read), chance = entrances[name], random.Random(name)
    read(valid)

    def attempt(data):
        read(data)
        raise AssertionError("it was accepted")

    cases = [damaged(valid, chance) for _ in range(CASES)]
    cases += [valid[:at] + nested(5000) for at in range(0, len(valid), 97)]
    cases += [b"", bytes(100_000), b"\1" * 100_000, b"\xff" * 100_000]
    assert (
        crashes([Mutant(data.hex()[:4000], data) for data in cases if data != valid], attempt, MlsError) == []
    )


@pytest.mark.parametrize("name", _ENTRANCES)
def test_oversized_input_is_refused_by_its_size_alone(entrances, name):
    valid, read = entrances[name]
    with refused("the input is too large"):
        read(valid.ljust(MAX_BYTES + 1, b"\0"))


def reasons_for(attempt, count):
    """Runs `attempt` with one seed after another. Returns the reasons of its refusals."""
    reasons = set()

    def noting(seed):
        try:
            attempt(random.Random(seed))
        except MlsError as error:
            reasons.add(error.reason)
            raise

    assert crashes([Mutant(f"seed {seed}", seed) for seed in range(count)], noting, MlsError) == []
    return reasons


@pytest.mark.parametrize("is_external", [False, True], ids=["member", "external"])
def test_a_damaged_commit_that_is_properly_signed_is_refused_or_agreed(meeting, is_external):
    listed, by = ([remove(4)], Person()) if is_external else (proposals(meeting), 0)

    def attempt(chance):
        fork = copy(meeting.others)
        result = meeting.group.apply(
            fork.commit(*listed, by=by, body=lambda body: damaged(body, chance)).commit
        )
        assert not isinstance(result, Applied) or result.group.secrets == fork.secrets

    assert {"a leaf's signature is wrong", "a path's leaf has the wrong parent hash"} <= reasons_for(
        attempt, CASES // 2
    )


@pytest.mark.parametrize("part", ["info", "group_secrets"])
def test_a_damaged_welcome_that_is_properly_sealed_is_refused_or_agreed(meeting, part):
    own = Person().own_key_package()

    def attempt(chance):
        fork = copy(meeting.others)
        sent = fork.commit(add(own.package.data), **{part: lambda data: damaged(data, chance)})
        assert join(sent.welcome, own).group.secrets == fork.secrets

    assert len(reasons_for(attempt, CASES // 4)) >= 4


def rearranged(tree, chance):
    for _ in range(chance.choice([1, 1, 2, 4])):
        at = chance.randrange(len(tree.nodes))
        other = chance.randrange(at % 2, len(tree.nodes), 2)
        changes = [{at: None}, {at: tree.nodes[other], other: tree.nodes[at]}]
        if at % 2:
            unmerged = tuple(sorted(chance.sample(range(9), chance.randrange(3))))
            changes.append(
                {at: replace(tree.nodes[at] or ParentNode(new_key_pair().public, b""), unmerged=unmerged)}
            )
        tree = tree.with_nodes(chance.choice(changes))
    return tree


def test_a_rearranged_tree_that_is_properly_signed_is_refused_or_can_be_stored_and_used(meeting):
    own = Person().own_key_package()

    def attempt(chance):
        fork = copy(meeting.others)
        sent = fork.commit(
            add(own.package.data), path=chance.random() < 0.5, tree=lambda it: rearranged(it, chance)
        )
        group = join(sent.welcome, own).group
        assert Group.from_bytes(group.to_bytes()) == group
        fork.tree, fork.context, fork.secrets = group.tree, group.context, group.secrets
        with suppress(MlsError):
            group.apply(fork.commit(by=0).commit)

    assert len(reasons_for(attempt, CASES // 2)) >= 6
