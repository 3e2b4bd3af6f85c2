import pytest
from hypothesis import given
from hypothesis import strategies as st

from dispatch.protocol import canonical
from dispatch.protocol.account_data import (
    UNKNOWN_SECRET,
    decrypt_value,
    derive_key_segment,
    encrypt_value,
    namespace_key,
    write_event,
)
from dispatch.protocol.encoding import b64u, from_b64u
from dispatch.protocol.ids import AccountId
from tests.support.samples import ACCOUNT, REALM, SECRET, damaged, json_objects, refusal, seeded

KEY = "ak.reminders.v1:r1"
OTHER_SECRET = bytes(32)
CONTENT = encrypt_value({"a": 1}, SECRET, ACCOUNT, KEY, nonce=bytes([9]) * 24)


# Arkret publishes no vector for the next two, so their values were worked out from its rules.
def test_a_known_value_encrypts_to_known_bytes():
    names = {"schema": "ak.schema.account_data_encrypted_value.v1", "version": "1.0"}

    assert encrypt_value({"a": 1}, SECRET, ACCOUNT, KEY, nonce=bytes([9]) * 24) == {
        **names,
        "aad": {**names, "account_data_key": KEY, "actor_id": ACCOUNT.as_actor()},
        "aead_profile": "ak.aead.xchacha20_poly1305.v1",
        "ciphertext": "N8_sIrhEruJPkmuyq70hu7sqemIvEs0",
        "key_ref": "sha256:53593b56ace137979f1c27bf484f83b3e05312ccaed2aeabe7b912d918ded56c",
        "nonce": "CQkJ" * 8,
    }


def test_a_known_target_gives_known_key_segments():
    namespace = namespace_key(SECRET)
    target = canonical.encode("ak:message:AdkQ-RmB1a8zyc52yl9GWAsodQ_EUle1WAVZqbO7pc19")

    assert namespace.hex() == "de9c054cefc8a822ad326c00afbf47d876f7512c95985ab0a62b3aab292bec40"
    assert derive_key_segment(namespace, target) == "9WlIBTeZVtEsqR1qlj5Ecpd9QFpQTNzDX38oOGHhbus"
    assert derive_key_segment(namespace, b"Saved") == "wRO36Wr75m_536VGrP3leWF_M9XJoZqk7wS7LFn9fVU"


@seeded
@given(json_objects, st.permutations([SECRET, OTHER_SECRET]))
def test_a_value_decrypts_with_whichever_secret_sealed_it(value, secrets):
    content = encrypt_value(value, SECRET, ACCOUNT, KEY)

    assert decrypt_value(content, secrets, ACCOUNT, KEY) == canonical.encode(value)


def test_every_encryption_takes_a_fresh_nonce():
    assert len({encrypt_value({}, SECRET, ACCOUNT, KEY)["nonce"] for _ in range(20)}) == 20


@pytest.mark.parametrize("secrets", [[], [OTHER_SECRET]])
def test_a_value_under_an_unknown_secret_says_so(secrets):
    assert refusal(decrypt_value, CONTENT, secrets, ACCOUNT, KEY).code == UNKNOWN_SECRET


def test_damage_to_any_member_is_refused_and_not_blamed_on_the_secret():
    for content in (None, {**CONTENT, "extra": 1}, {**CONTENT, "ciphertext": "AAAA"}, *damaged(CONTENT)):
        assert refusal(decrypt_value, content, [SECRET], ACCOUNT, KEY).code == "schema_violation"


@pytest.mark.parametrize("member", ["ciphertext", "nonce"])
def test_a_flipped_bit_in_any_byte_fails_authentication(member):
    for at in range(len(from_b64u(CONTENT[member], member))):
        data = bytearray(from_b64u(CONTENT[member], member))
        data[at] ^= 1 << at % 8
        error = refusal(decrypt_value, {**CONTENT, member: b64u(data)}, [SECRET], ACCOUNT, KEY)
        assert "authentication" in str(error)


@pytest.mark.parametrize(
    ("account", "key"),
    [
        (ACCOUNT, "ak.reminders.v1:r2"),
        (AccountId("ak:did_core:web:bob.example", ACCOUNT.station_id), KEY),
        (AccountId(ACCOUNT.principal_id, "ak:did_core:web:other.example"), KEY),
    ],
)
def test_a_value_moved_to_another_account_or_key_stays_shut_even_if_relabelled(account, key):
    labels = encrypt_value({}, SECRET, account, key)
    relabelled = {**CONTENT, "aad": labels["aad"], "key_ref": labels["key_ref"]}

    assert "another account or key" in str(refusal(decrypt_value, CONTENT, [SECRET], account, key))
    assert "authentication" in str(refusal(decrypt_value, relabelled, [SECRET], account, key))


def test_the_size_limit_counts_the_encrypted_form():
    assert len(canonical.encode(encrypt_value({"a": "x" * 48_000}, SECRET, ACCOUNT, KEY))) <= 65_536
    assert refusal(encrypt_value, {"a": "x" * 49_000}, SECRET, ACCOUNT, KEY).code == "payload_too_large"


@pytest.mark.parametrize(
    ("content", "change"), [(CONTENT, {"encrypted_payload": CONTENT}), (None, {"tombstone": True})]
)
def test_a_write_names_its_revision_in_the_control_realm(content, change):
    assert write_event(ACCOUNT, REALM, 0, KEY, 3, content) == {
        "actor_id": ACCOUNT.as_actor(),
        "created_at": "1970-01-01T00:00:00.000Z",
        "kind": "ak.account_data.set",
        "payload": {"expected_server_revision": 3, "key": KEY, **change},
        "realm_id": REALM,
        "scope_ref": {"kind": "realm", "realm_id": REALM},
    }
