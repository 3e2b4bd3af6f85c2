import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from hypothesis import given

from dispatch.protocol import canonical
from dispatch.protocol.encoding import b64u, from_b64u
from dispatch.protocol.events import (
    MAX_EVENT_BYTES,
    MESSAGE_CREATE,
    Scope,
    Signer,
    derive_event_id,
    load_signed_event,
    proof_binding,
    sign_event,
    unsigned_event,
)
from dispatch.protocol.ids import AccountId
from dispatch.protocol.messages import text_payload
from dispatch.protocol.signing import SigningKey
from dispatch.protocol.timestamps import parse_timestamp
from tests.support.samples import (
    ACCOUNT,
    CIRCLE,
    PLAN,
    REALM,
    SIGNER,
    damaged,
    instants,
    json_objects,
    refusal,
    seeded,
    some_id,
)


def message(payload=PLAN.payload, created_at=PLAN.send_at):
    return unsigned_event(MESSAGE_CREATE, ACCOUNT, Scope(REALM, CIRCLE), created_at, payload)


def test_a_known_message_signs_to_known_bytes():
    # Worked out from the rules, since Arkret publishes no signed message. The key is RFC 8032's first.
    key = SigningKey(bytes.fromhex("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60"))
    method = "did:webvh:z6mkfixture:human.example#ak:device:019a0000-0000-7000-8000-00000000000b"
    realm, strand = (
        "ak:realm:ATh7OWLLpUdTVYsKdp6rkClScUpjYJlF1Y3byjeyHS8J",
        "ak:strand:AWOaXulrCBvt48uIZECFX_FjXFN4qF-Z7DqQThAsSvPi",
    )
    account = AccountId("ak:did_core:webvh:z6mkfixture", "ak:did_core:webvh:z6mkfixturestationexample")
    created_at = parse_timestamp("2026-09-21T09:00:00.000Z")

    unsigned = unsigned_event(
        MESSAGE_CREATE, account, Scope(realm), created_at, text_payload(strand, "hello")
    )
    signed = sign_event(unsigned, Signer(method, key))

    assert signed.message_id == "ak:message:Ab6Vg8jp3uOEs_0qlWiUA0hdftYlP087Va2kl_K1shW_"
    assert signed.body.decode() == (
        '{"actor_id":{"account_id":{"principal_id":"ak:did_core:webvh:z6mkfixture",'
        '"station_id":"ak:did_core:webvh:z6mkfixturestationexample"},"kind":"account"},'
        '"created_at":"2026-09-21T09:00:00.000Z",'
        '"event_id":"ak:event:Ab6Vg8jp3uOEs_0qlWiUA0hdftYlP087Va2kl_K1shW_","kind":"ak.message.create",'
        '"payload":{"content":{"body":"hello","format":"plain","kind":"ak.content.text"},'
        f'"strand_id":"{strand}","track_name":"discussion"}},'
        '"producer_proof":{"created_at":"2026-09-21T09:00:00.000Z",'
        '"event_digest":"sha256:be9583c8e9dee384b3fd2a95689403485d7ed6253f4f3b55ada497f2b5b215bf",'
        '"jws":"eyJhbGciOiJFZDI1NTE5In0..VxHzIbOhfe9H-hWA7kbXid0fmrQ-BW94vIxC64BXgRg5Ovuug6RG7CUgelhN7vj7'
        'muPiT3Ecw7nOzDawtQSzAg",'
        f'"kind":"detached_jws","verification_method":"{method}"}},'
        f'"realm_id":"{realm}","scope_ref":{{"kind":"realm","realm_id":"{realm}"}}}}'
    )


@seeded
@given(json_objects, instants)
def test_signing_is_deterministic_verifiable_and_loads_back(payload, created_at):
    signed = sign_event(message(payload, created_at), SIGNER)
    reordered = dict(reversed(message(payload, created_at).items()))

    assert sign_event(reordered, SIGNER).body == signed.body
    assert load_signed_event(signed.body, signed.event_id) == signed
    proof = signed.envelope["producer_proof"]
    header, signature = proof["jws"].split("..")
    Ed25519PublicKey.from_public_bytes(SIGNER.key.public_key).verify(
        from_b64u(signature, "it"), f"{header}.{b64u(proof_binding(ACCOUNT.as_actor(), proof))}".encode()
    )


def test_any_change_of_the_envelope_changes_the_id():
    versions = [message(), {**message(), "authorization_ref": some_id("grant")}, *damaged(message())]

    assert len({derive_event_id(version) for version in versions}) == len(versions)


def test_another_device_derives_the_same_id_with_other_bytes():
    ours = sign_event(message(), SIGNER)
    theirs = sign_event(message(), Signer("did:web:alice.example#phone", SigningKey(b"p" * 32)))

    assert theirs.event_id == ours.event_id
    assert theirs.body != ours.body


def test_a_circle_scope_names_both_its_realm_and_its_circle():
    assert message()["scope_ref"] == {"kind": "circle", "realm_id": REALM, "circle_id": CIRCLE}
    assert message()["realm_id"] == REALM


def test_the_size_limit_counts_the_signed_bytes():
    room = MAX_EVENT_BYTES - len(sign_event(message({"a": ""}), SIGNER).body)

    assert len(sign_event(message({"a": "x" * room}), SIGNER).body) == 1_048_576
    assert refusal(sign_event, message({"a": "x" * (room + 1)}), SIGNER).code == "payload_too_large"


@pytest.mark.parametrize(
    "alter",
    [
        lambda signed: signed.body.replace(b"hello", b"jello"),
        lambda signed: signed.body + b"\n",
        lambda signed: signed.body[:-1],
        lambda signed: canonical.encode({**signed.envelope, "event_id": some_id("event")}),
        lambda signed: sign_event(message(created_at=0), SIGNER).body,
        lambda signed: b"[]",
    ],
    ids=["edited", "respaced", "cut short", "relabelled", "another event", "not an object"],
)
def test_stored_bytes_that_changed_do_not_load(alter):
    signed = sign_event(message(), SIGNER)

    refusal(load_signed_event, alter(signed), signed.event_id)
