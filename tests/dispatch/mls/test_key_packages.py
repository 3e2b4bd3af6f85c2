"""Our KeyPackages, and the checks on everyone's (RFC 9420 sections 7.3 and 10.1), wherever one arrives."""

from dataclasses import replace

import pytest

from dispatch.mls import Capabilities, OwnKeyPackage, make_key_package, parse_add_proposal, parse_key_package
from dispatch.mls.crypto import new_key_pair
from dispatch.mls.extensions import encode_extensions
from dispatch.mls.leaves import Source
from tests.support.mls.meeting import Meeting, refused
from tests.support.mls.people import CAPABILITIES, LIFETIME, Person, add, remove

ANN, KEY = Person(b"ann"), new_key_pair().public


def listing(**capabilities):
    return Person(capabilities=replace(CAPABILITIES, **capabilities))


BAD_PACKAGES = [
    ("the protocol version is not MLS 1.0", ANN.key_package(version=2)),
    ("the cipher suite is not suite 1", ANN.key_package(suite=3)),
    ("a KeyPackage's signature is wrong", ANN.key_package(signed_by=Person())),
    ("a KeyPackage's signature is wrong", ANN.key_package()[:-66] + b"\0"),
    ("a KeyPackage's two keys are the same", ANN.key_package(init_key=KEY, leaf=ANN.leaf(key=KEY))),
    ("a KeyPackage's leaf has the wrong source", ANN.key_package(leaf=ANN.leaf(Source.UPDATE))),
    ("a KeyPackage's leaf has the wrong source", ANN.key_package(leaf=ANN.leaf(Source.COMMIT))),
    ("a leaf has an unknown source", ANN.key_package(leaf=ANN.leaf(4))),
    ("a leaf's signature is wrong", ANN.key_package(leaf=ANN.leaf(signed_by=Person()))),
    ("a key has the wrong length", ANN.key_package(init_key=KEY + b"\0")),
    ("a key has the wrong length", ANN.key_package(leaf=ANN.leaf(key=KEY[:31]))),
    ("an extension appears twice", ANN.key_package(extensions=b"\6" + b"\xf1\xc0\0" * 2)),
    ("a credential is not a basic one", Person(credential_type=2).key_package()),
    ("a leaf does not list MLS 1.0", listing(versions=(2,)).key_package()),
    ("a leaf does not list suite 1", listing(cipher_suites=(2, 3)).key_package()),
    ("a leaf does not list basic credentials", listing(credentials=(2,)).key_package()),
    ("a leaf has an extension that it does not list", Person(extensions={0xFF00: b""}).key_package()),
    ("a list has too many items", listing(extensions=range(100, 165)).key_package()),
]
ARRIVALS = {
    "bare": parse_key_package,
    "in a bare Add": lambda package: parse_add_proposal(add(package)),
    "in a Commit": lambda package: Meeting().apply(add(package), path=False),
}


def make(**changes):
    return make_key_package(
        **{"identity": b"ann", "signature_seed": ANN.seed, "lifetime": LIFETIME, **changes}
    )


def test_our_package_says_what_we_gave_it_and_has_fresh_keys():
    own, other = make(extension_types=(3, 0xF1C1, 0xF1C2), leaf_extensions={0xF1C1: b"can"}), make()
    leaf = parse_key_package(own.package.data).leaf
    assert (leaf.identity, leaf.signature_key, leaf.lifetime) == (b"ann", ANN.signature_key, LIFETIME)
    assert leaf.capabilities == Capabilities((1,), (1,), (0xF1C1, 0xF1C2), (), (1,))
    assert leaf.extensions == {0xF1C1: b"can"}
    keys = [key for it in (own, other) for key in (it.package.init_key, it.package.leaf.encryption_key)]
    assert len(set(keys)) == 4
    assert OwnKeyPackage.from_bytes(own.to_bytes()) == own
    assert parse_add_proposal(add(own.package.data)) == own.package


def test_we_make_no_package_that_others_would_refuse():
    with refused("a leaf has an extension that it does not list"):
        make(leaf_extensions={0xF1C1: b""})
    with refused("a key has the wrong length"):
        make(signature_seed=bytes(64))


@pytest.mark.parametrize("arrive", ARRIVALS.values(), ids=ARRIVALS)
@pytest.mark.parametrize(("reason", "package"), BAD_PACKAGES, ids=[reason for reason, _ in BAD_PACKAGES])
def test_a_bad_package_is_refused(arrive, reason, package):
    with refused(reason):
        arrive(package)


def test_unknown_capabilities_and_extensions_are_ignored():
    greased = Capabilities((1, 7), (0x0A0A, 1), (0x1A1A,), (0x2A2A,), (0x3A3A, 1))
    person = Person(capabilities=greased, extensions={0x1A1A: b"noise"})
    package = person.key_package(extensions=encode_extensions({0x4A4A: b"noise"}))
    assert Meeting().step(add(package)).new_leaves[0].capabilities == greased


def test_a_bare_proposal_of_another_kind_is_not_an_add():
    with refused("the proposal is not an Add"):
        parse_add_proposal(remove(0))
