"""KeyPackages, their requests, the group's id and its binding, against Arkret's published bytes."""

import pytest

from dispatch.mls import parse_key_package
from dispatch.model.group_joining import new_package
from dispatch.model.holders import Holder
from dispatch.protocol import key_packages
from dispatch.protocol.encoding import b64u, from_b64u
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope, Signer
from dispatch.protocol.group_events import decode_capabilities, encode_binding, encode_capabilities, group_id
from dispatch.protocol.ids import AccountId, did_core_of
from dispatch.protocol.signing import SigningKey
from dispatch.protocol.statements import sign_statement, verify_statement, without
from dispatch.protocol.timestamps import parse_timestamp
from tests.support import values
from tests.support.vectors import load_encryption_vector


def request_vector(name):
    vector = load_encryption_vector("keypackage-requests")
    signer = Signer(vector["kid"], SigningKey(from_b64u(vector["private_key_seed"], "the seed")))
    [case] = [case for case in vector["cases"] if case["name"] == name]
    return signer, case["unsigned"], case["signature"]


def test_the_group_ids():
    in_hex, in_json = load_encryption_vector("group-id")["cases"]

    assert group_id(Scope(in_hex["scope"]["realm_id"])).hex() == in_hex["group_id_hex"]
    assert b64u(group_id(Scope(in_json["scope"]["realm_id"]))) == in_json["mls_group_id"]


def test_the_bindings():
    cases = load_encryption_vector("group-binding-cbor")["cases"]

    assert (
        [encode_binding(case["binding"]).hex() for case in cases]
        == [c["encoded_map_hex"] for c in cases]
        != []
    )


def test_our_key_package_is_laid_out_as_the_published_one():
    vector = load_encryption_vector("keypackage")
    entry = vector["upload_entry"]
    theirs = parse_key_package(from_b64u(entry["keypackage"], "it"))
    created_at, expires_at = parse_timestamp(entry["created_at"]), parse_timestamp(entry["expires_at"])
    bundle = values.bundle(account="6mkkatordinary", station="6mkfixturestationa")
    holder = Holder(id=1, version=0, bundle=bundle, station=None, control_realm_id="")

    ours = parse_key_package(from_b64u(new_package(holder, created_at).entry["keypackage"], "it"))

    def shape(leaf):
        return leaf.identity, leaf.extensions, leaf.lifetime, leaf.capabilities.extensions

    assert shape(ours.leaf) == shape(theirs.leaf)
    assert ours.leaf.signature_key == holder.signer.key.public_key
    made = key_packages.upload_entry(theirs.data, created_at, expires_at)
    assert without(made, "keypackage_id") == without(entry, "keypackage_id")


def test_the_upload():
    signer, unsigned, signature = request_vector("upload")
    device = key_packages.Device(
        AccountId(**unsigned["actor_id"]["account_id"]), unsigned["device_id"], signer
    )

    request = key_packages.upload_request(device, unsigned["keypackages"])

    assert (request.pop("endpoint_signature")["signature"], request) == (signature, unsigned)


def test_the_revocation():
    signer, unsigned, signature = request_vector("revoke")
    device = key_packages.Device(None, unsigned["device_id"], signer)

    request = key_packages.revoke_request(device, unsigned["keypackage_refs"], unsigned["reason"])

    assert (request.pop("signature")["signature"], request) == (signature, unsigned)


def test_the_consume_apart_from_the_vector_s_two_placeholders():
    signer, unsigned, signature = request_vector("consume")
    theirs = unsigned["recipient_durable_receipt"]
    device = key_packages.Device(
        AccountId(**theirs["recipient_account_id"]), theirs["recipient_device_id"], signer
    )
    delivery = {
        "realm_id": theirs["realm_id"],
        "welcome_id": theirs["welcome_ref"],
        "keypackage_claim_ref": unsigned["claim_id"],
    }
    named = theirs["claim_request_id"], theirs["keypackage_ref"], 1, parse_timestamp(theirs["durable_at"])

    request = without(key_packages.consume_request(device, delivery, *named), "signature")

    request["recipient_durable_receipt"] |= {name: theirs[name] for name in ("signature", "welcome_digest")}
    assert request == unsigned
    assert sign_statement(signer, key_packages.CONSUME, request)["signature"]["signature"] == signature


def test_a_published_signature_verifies_and_an_altered_statement_does_not():
    signer, unsigned, signature = request_vector("consume_receipt")
    kid = signer.verification_method
    signed = {**unsigned, "signature": {"kid": kid, "signature_algorithm": "Ed25519", "signature": signature}}
    key = {"verification_method": kid, "public_key_base64url": b64u(signer.key.public_key)}
    rest = unsigned["domain"], key, did_core_of(kid.partition("#")[0]), "it"

    verify_statement(signed, *rest)
    with pytest.raises(ProtocolError, match="signature of it is wrong"):
        verify_statement({**signed, "claim_id": "another"}, *rest)


@pytest.mark.parametrize(
    "data",
    [
        None,
        b"",
        b"\x82aba",
        b"\x82abaa",
        b"\x82aaaa",
        b"\x98\x01aa",
        b"\x81aa\x00",
        b"\x81\x01",
        b"\x81" * 4000,
    ],
)
def test_a_list_of_capabilities_must_be_canonical(data):
    assert decode_capabilities(encode_capabilities(["b", "a", "b"])) == {"a", "b"}
    with pytest.raises(ProtocolError):
        decode_capabilities(data)


def set_of_shared_pairs(depth):
    """Each item is a pair of references to the one before, so hashing the last takes 2**depth steps."""
    pairs = (b"\xd8\x1c\x82" + 2 * (b"\xd8\x1d\x18" + bytes([number])) for number in range(depth))
    return b"\xd9\x01\x02\x98" + bytes([depth + 1]) + b"\xd8\x1c\x80" + b"".join(pairs)


@pytest.mark.parametrize(
    "data", [set_of_shared_pairs(20), b"\x81" + set_of_shared_pairs(20), b"\x81\xd8\x23\x61a"]
)
def test_no_tag_in_a_list_of_capabilities_is_acted_on(data):
    with pytest.raises(ProtocolError, match="not an array of text"):
        decode_capabilities(data)


@pytest.mark.parametrize("names", [[], ["é" * 12], ["x" * 256], [str(number) for number in range(300)]])
def test_capabilities_are_read_with_each_size_of_length(names):
    assert decode_capabilities(encode_capabilities(names)) == set(names)
