"""Content encryption and the root's backup, against Arkret's published vectors."""

import hashlib
import json
from functools import partial

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from dispatch.protocol import canonical
from dispatch.protocol.content import (
    EpochRoot,
    MessageKeys,
    Producer,
    RootContext,
    derive_root,
    encrypt_message,
    encrypt_slot,
)
from dispatch.protocol.encoding import b64u, digest, from_b64u
from dispatch.protocol.events import Scope, Signer, derive_event_id, unsigned_event
from dispatch.protocol.ids import AccountId, new_uuid_id
from dispatch.protocol.key_backups import HPKE, HPKE_SUITE, associated_data, hpke_info, x25519_multikey
from dispatch.protocol.messages import text_payload
from dispatch.protocol.root_backups import (
    Authority,
    Recipient,
    Tail,
    choose_recipient,
    plaintext_of,
    seal_root,
    signed_bytes,
)
from dispatch.protocol.salts import Origin, new_salt, origin_of
from dispatch.protocol.signing import SigningKey
from dispatch.protocol.timestamps import format_timestamp
from tests.support.samples import refusal, some_id
from tests.support.vectors import load_encryption_vector

NOW = 1_800_000_000_000
ACCOUNT = AccountId("ak:did_core:webvh:holder", "ak:did_core:webvh:station")
SIGNER = Signer("did:webvh:holder:example#device", SigningKey(bytes([7] * 32)))
SCOPE = Scope(some_id("realm"))
ROOT = EpochRoot(RootContext(SCOPE, some_id("event", "genesis"), 3, some_id("event")), bytes([9] * 32))
KEYS = MessageKeys(
    ROOT, Producer(new_uuid_id("device"), some_id("event", "pairing"), bytes(32)), new_uuid_id("backup")
)
SALTS = partial(new_salt, bytes(32), "a plan")
RECOVERY_KEY = X25519PrivateKey.generate()
PUBLIC_KEY = RECOVERY_KEY.public_key().public_bytes_raw()


def exporter_of(exporter_secret):
    def expand(secret, label, context, length):
        label = b"MLS 1.0 " + label
        info = length.to_bytes(2) + bytes([len(label)]) + label + bytes([len(context)]) + context
        return HKDFExpand(SHA256(), length, info).derive(secret)

    return lambda label, context, length: expand(
        expand(exporter_secret, label, b"", 32), b"exported", hashlib.sha256(context).digest(), length
    )


def published_root():
    vector = load_encryption_vector("content-aead")
    given = vector["root_context"]
    scope = Scope(given["effective_scope"]["realm_id"])
    context = RootContext(scope, given["genesis_event_ref"], int(given["epoch"]), given["group_state_ref"])
    return derive_root(context, exporter_of(bytes.fromhex(vector["exporter_secret_hex"])))


def opened(envelope, private_key):
    enc = from_b64u(envelope["encryption"]["aead"]["enc"], "enc")
    context = HPKE.create_recipient_context(
        enc, HPKE.kem.deserialize_private_key(private_key), hpke_info(envelope)
    )
    return context.open(from_b64u(envelope["ciphertext"], "ciphertext"), associated_data(envelope))


def test_the_published_root_follows_from_its_exporter_secret():
    vector, root = load_encryption_vector("content-aead"), published_root()

    assert root.context.as_json() == vector["root_context"]
    assert (root.secret.hex(), root.ref) == (vector["root_hex"], vector["root_ref"])
    assert repr(root.secret) not in repr(root)


def test_the_published_ciphertexts_and_their_event_id_are_reproduced():
    vector, payload = load_encryption_vector("content-aead"), {}
    for slot in vector["slots"]:
        given, envelope = slot["content_context"]["producer"], slot["envelope"]
        producer = Producer(
            given["endpoint"]["device_id"],
            given["authorization_event_ref"],
            from_b64u(given["signature_key_base64url"], "key"),
        )
        (backup_id,) = envelope["encryption_context"]["protection"]["backup_refs"]
        payload[slot["slot"]] = encrypt_slot(
            vector["outer_event"],
            MessageKeys(published_root(), producer, backup_id),
            envelope["content_type"],
            bytes.fromhex(slot["plaintext_hex"]),
            from_b64u(slot["content_context"]["content_key_salt"], "salt"),
            [],
        )
        assert payload[slot["slot"]] == envelope

    event_id = derive_event_id({**vector["outer_event"], "payload": payload})
    assert event_id == vector["event_id_with_only_these_slots_as_payload"]


def test_the_published_backup_opens_to_our_plaintext_and_is_signed_over_our_bytes():
    vector = load_encryption_vector("root-backup")
    envelope, key = vector["envelope"], SigningKey(bytes.fromhex(vector["signing_seed_hex"]))

    plaintext = opened(envelope, bytes.fromhex(vector["recipient_private_hex"]))

    assert plaintext == plaintext_of(envelope, published_root()) == canonical.encode(vector["plaintext"])
    assert b64u(key.sign(signed_bytes(envelope))) == envelope["signature_proof"]["signature"]


def test_content_and_metadata_are_hidden_under_salts_that_never_repeat():
    payload = text_payload(some_id("strand"), "a secret", reply_to=some_id("message"))
    unsigned = unsigned_event(
        "ak.message.create", ACCOUNT, SCOPE, NOW, {**payload, "metadata": {"a": "secret"}}
    )

    first, second = (encrypt_message(unsigned, KEYS, SALTS)["payload"] for _ in range(2))

    assert first.keys() == {
        "strand_id",
        "track_name",
        "reply_to_id",
        "encrypted_content",
        "encrypted_metadata",
    }
    assert "secret" not in json.dumps(first)
    slots = [
        payload[name] for payload in (first, second) for name in ("encrypted_content", "encrypted_metadata")
    ]
    assert len({slot["encryption_context"]["content_key_salt"] for slot in slots}) == 4
    assert slots[1]["content_type"] == "application/vnd.arkret.message-metadata+json"


def test_blobs_are_listed_in_clear_but_a_text_that_looks_like_one_is_not():
    first, second, text = (f"ak:blob:sha256:{digit * 64}" for digit in "123")
    payload = {**text_payload(some_id("strand"), text), "blob_refs": [second]}
    payload["content"]["attachments"] = [{"blob_ref": first}, {"thumbnail_blob_ref": second}]

    event = encrypt_message(unsigned_event("ak.message.create", ACCOUNT, SCOPE, NOW, payload), KEYS, SALTS)

    protection = event["payload"]["encrypted_content"]["encryption_context"]["protection"]
    assert protection["blob_refs"] == [first, second]
    assert text not in json.dumps(event)


def test_a_backup_opens_with_the_recovery_key_and_chains_to_the_tail():
    recipient = Recipient(PUBLIC_KEY, "did:key:z#z", new_uuid_id("policy"), 2)
    authority = Authority(new_uuid_id("device"), some_id("event"), 1, some_id("realm_commit"))

    first = seal_root(ROOT, ACCOUNT, SIGNER, recipient, authority, None, NOW)
    second = seal_root(ROOT, ACCOUNT, SIGNER, recipient, authority, Tail.of(first), NOW)

    assert (first["series_sequence"], "supersedes_id" in first) == (0, False)
    assert (second["series_id"], second["series_sequence"]) == (first["series_id"], 1)
    assert second["supersedes_id"] == first["backup_id"]
    assert second["supersedes_digest"] == digest(signed_bytes(first))
    (item,) = json.loads(opened(second, RECOVERY_KEY.private_bytes_raw()))["items"]
    assert (item["root_base64url"], item["root_ref"]) == (b64u(ROOT.secret), ROOT.ref)
    assert b64u(ROOT.secret) not in json.dumps(second)
    signature = from_b64u(second["signature_proof"]["signature"], "signature")
    Ed25519PublicKey.from_public_bytes(SIGNER.key.public_key).verify(signature, signed_bytes(second))


def policy_naming(*public_keys):
    keys = [
        {
            "backup_hpke": {
                "key_agreement_ref": f"did:key:{number}",
                "hpke_suites": [HPKE_SUITE],
                "public_key_multibase": x25519_multikey(key),
            }
        }
        for number, key in enumerate(public_keys)
    ]
    methods = [{"kind": "guardians"}, {"kind": "recovery_unlock", "keys": keys}]
    return {"active_policy": {"policy_id": "ak:policy:1", "version": 4, "methods": methods}}


def test_only_the_holders_own_key_is_chosen_whatever_else_the_policy_names():
    chosen = choose_recipient(policy_naming(bytes([5] * 32), PUBLIC_KEY), PUBLIC_KEY, NOW)

    assert chosen == Recipient(PUBLIC_KEY, "did:key:1", "ak:policy:1", 4)
    assert (
        refusal(choose_recipient, policy_naming(bytes([5] * 32)), PUBLIC_KEY, NOW).code
        == "recovery_key_mismatch"
    )
    assert refusal(choose_recipient, {"active_policy": None}, PUBLIC_KEY, NOW).code == "no_recovery_policy"
    assert refusal(choose_recipient, {"active_policy": []}, PUBLIC_KEY, NOW).code == "schema_violation"


@pytest.mark.parametrize(("member", "offset"), [("not_before", 1), ("expires_at", 0), ("revoked_at", -1)])
@pytest.mark.parametrize("is_on_parent", [False, True])
def test_a_key_outside_its_time_is_not_chosen(member, offset, is_on_parent):
    policy = policy_naming(PUBLIC_KEY)
    (entry,) = policy["active_policy"]["methods"][1]["keys"]
    (entry if is_on_parent else entry["backup_hpke"])[member] = format_timestamp(NOW + offset)

    assert refusal(choose_recipient, policy, PUBLIC_KEY, NOW).code == "recovery_key_mismatch"


def test_a_salt_names_its_plan_only_to_whoever_has_the_account_secret():
    old, new = bytes([1] * 32), bytes([2] * 32)
    salt = new_salt(old, "a plan")

    assert len(salt) == 32
    assert salt != new_salt(old, "a plan")
    assert origin_of(salt, [new, old], "a plan") is Origin.THIS_PLAN
    assert origin_of(salt, [new, old], "its twin") is Origin.ANOTHER_PLAN
    assert origin_of(salt, [new], "a plan") is Origin.UNKNOWN
    assert {origin_of(other, [old], "a plan") for other in (b"", salt[:18], bytes(32))} == {Origin.UNKNOWN}
