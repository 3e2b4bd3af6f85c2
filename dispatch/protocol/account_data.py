"""Private account data: encrypted values, opaque key segments and the Event that writes an entry."""

import hmac
import os
import re
from collections.abc import Sequence

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from nacl import bindings as sodium
from nacl.exceptions import CryptoError

from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject, closed_object
from dispatch.protocol.encoding import b64u, digest, from_b64u
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope, unsigned_event
from dispatch.protocol.ids import AccountId

MAX_CONTENT_BYTES = 65_536
UNKNOWN_SECRET = "secret_stale"

_SCHEMA = "ak.schema.account_data_encrypted_value.v1"
_CONSTANTS = {"aead_profile": "ak.aead.xchacha20_poly1305.v1", "schema": _SCHEMA, "version": "1.0"}
_MEMBERS = frozenset({*_CONSTANTS, "aad", "ciphertext", "key_ref", "nonce"})
_KEY_REF = re.compile(r"sha256:[0-9a-f]{64}")
_NONCE_BYTES = 24
_TAG_BYTES = 16


def encrypt_value(
    value: JsonObject, secret: bytes, account: AccountId, key: str, nonce: bytes | None = None
) -> JsonObject:
    nonce = nonce or os.urandom(_NONCE_BYTES)
    value_key, aad = _value_key(secret, account, key), _aad(account, key)
    ciphertext = sodium.crypto_aead_xchacha20poly1305_ietf_encrypt(
        canonical.encode(value), canonical.encode(aad), nonce, value_key
    )
    content = {
        **_CONSTANTS,
        "aad": aad,
        "ciphertext": b64u(ciphertext),
        "key_ref": digest(value_key),
        "nonce": b64u(nonce),
    }
    if (size := len(canonical.encode(content))) > MAX_CONTENT_BYTES:
        raise ProtocolError(
            f"encrypted, it takes {size:,} bytes and a Station stores at most {MAX_CONTENT_BYTES:,}",
            "payload_too_large",
        )
    return content


def decrypt_value(content: object, secrets: Sequence[bytes], account: AccountId, key: str) -> bytes:
    """Open an entry with whichever of the account's secrets its `key_ref` names."""
    envelope = closed_object(content, "the encrypted value", _MEMBERS)
    aad = _aad(account, key)
    if any(envelope[name] != constant for name, constant in _CONSTANTS.items()):
        raise ProtocolError("the encrypted value has an unknown schema, version or cipher")
    if envelope["aad"] != aad:
        raise ProtocolError("the encrypted value belongs to another account or key")
    nonce = from_b64u(envelope["nonce"], "the nonce", _NONCE_BYTES)
    ciphertext = from_b64u(envelope["ciphertext"], "the ciphertext")
    if len(ciphertext) < _TAG_BYTES:
        raise ProtocolError("the ciphertext is shorter than its tag")
    # Otherwise one damaged entry would pass for a sign that the holder's secret is out of date.
    if not (isinstance(envelope["key_ref"], str) and _KEY_REF.fullmatch(envelope["key_ref"])):
        raise ProtocolError("the key reference is not a SHA-256 digest")
    for secret in secrets:
        value_key = _value_key(secret, account, key)
        if digest(value_key) == envelope["key_ref"]:
            try:
                return sodium.crypto_aead_xchacha20poly1305_ietf_decrypt(
                    ciphertext, canonical.encode(aad), nonce, value_key
                )
            except CryptoError:
                raise ProtocolError("the ciphertext fails authentication") from None
    raise ProtocolError("the value is encrypted under an account secret that is not known", UNKNOWN_SECRET)


def namespace_key(secret: bytes) -> bytes:
    """The spec leaves this derivation open; this is the reference client's."""
    return _hkdf(secret, None, b"arkret-personal-productivity-account-data-key-v1")


def derive_key_segment(namespace: bytes, data: bytes) -> str:
    return b64u(hmac.digest(namespace, data, "sha256"))


def target_segment(secret: bytes, target_ref: str) -> str:
    """The target is hashed as canonical JSON, double quotes included."""
    return derive_key_segment(namespace_key(secret), canonical.encode(target_ref))


def write_event(
    account: AccountId, control_realm_id: str, now: int, key: str, revision: int, content: JsonObject | None
) -> JsonObject:
    """The unsigned Event that replaces the entry at `revision`, or deletes it if there is no content."""
    change = {"tombstone": True} if content is None else {"encrypted_payload": content}
    payload = {"expected_server_revision": revision, "key": key, **change}
    return unsigned_event("ak.account_data.set", account, Scope(control_realm_id), now, payload)


def _aad(account: AccountId, key: str) -> JsonObject:
    return {"account_data_key": key, "actor_id": account.as_actor(), "schema": _SCHEMA, "version": "1.0"}


def _value_key(secret: bytes, account: AccountId, key: str) -> bytes:
    info = canonical.encode({"account_data_key": key, "actor_id": account.as_actor(), "schema": _SCHEMA})
    return _hkdf(secret, b"arkret-account-data-value-hkdf-v1", info)


def _hkdf(secret: bytes, salt: bytes | None, info: bytes) -> bytes:
    return HKDF(SHA256(), 32, salt, info).derive(secret)
