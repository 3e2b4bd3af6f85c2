"""Encrypted account-data values: the shape that a Station checks, and the cipher that only devices run."""

import hmac
import json
import secrets
from collections.abc import Iterable
from typing import Any

from nacl.bindings import (
    crypto_aead_xchacha20poly1305_ietf_decrypt,
    crypto_aead_xchacha20poly1305_ietf_encrypt,
)
from nacl.exceptions import CryptoError

from sandbox.wire.encoding import Json, b64, canonical, digest, loose, unb64
from sandbox.wire.shapes import matches

_SCHEMA = "ak.schema.account_data_encrypted_value.v1"


def hkdf(secret: bytes, salt: bytes, info: bytes) -> bytes:
    # One SHA-256 block is all the output that is ever needed.
    return hmac.digest(hmac.digest(salt, secret, "sha256"), info + b"\x01", "sha256")


def namespace_key(secret: bytes) -> bytes:
    return hkdf(secret, b"", b"arkret-personal-productivity-account-data-key-v1")


def segment(namespace: bytes, value: Any) -> str:
    return b64(hmac.digest(namespace, canonical(value), "sha256"))


def _value_key(secret: bytes, actor_id: Json, key: str) -> bytes:
    info = canonical({"schema": _SCHEMA, "actor_id": actor_id, "account_data_key": key})
    return hkdf(secret, b"arkret-account-data-value-hkdf-v1", info)


def _frame(actor_id: Json, key: str) -> Json:
    """The members that follow from whose entry it is."""
    common = {"schema": _SCHEMA, "version": "1.0"}
    aad = {**common, "actor_id": actor_id, "account_data_key": key}
    return {**common, "aead_profile": "ak.aead.xchacha20_poly1305.v1", "aad": aad}


def is_sealed(content: Any, actor_id: Json, key: str) -> bool:
    frame = _frame(actor_id, key)
    return (
        isinstance(content, dict)
        and content.keys() == {*frame, "key_ref", "nonce", "ciphertext"}
        and all(content[name] == value for name, value in frame.items())
        and matches("sha256:[0-9a-f]{64}", content["key_ref"])
        and len(unb64(content["nonce"]) or b"") == 24
        and len(unb64(content["ciphertext"]) or b"") >= 16
    )


def seal(secret: bytes, actor_id: Json, key: str, value: Any) -> Json:
    frame, value_key = _frame(actor_id, key), _value_key(secret, actor_id, key)
    nonce = secrets.token_bytes(24)
    # Loose JSON, so that a test can store what a careless app would.
    sealed = crypto_aead_xchacha20poly1305_ietf_encrypt(
        loose(value), canonical(frame["aad"]), nonce, value_key
    )
    return {**frame, "key_ref": digest(value_key), "nonce": b64(nonce), "ciphertext": b64(sealed)}


def unseal(account_secrets: Iterable[bytes], actor_id: Json, key: str, content: Json) -> Json:
    for secret in account_secrets:
        value_key = _value_key(secret, actor_id, key)
        if digest(value_key) != content["key_ref"]:
            continue
        sealed, nonce = unb64(content["ciphertext"]) or b"", unb64(content["nonce"]) or b""
        try:
            plain = crypto_aead_xchacha20poly1305_ietf_decrypt(
                sealed, canonical(content["aad"]), nonce, value_key
            )
        except CryptoError:
            break
        value: Json = json.loads(plain)
        return value
    raise ValueError(f"{key} does not decrypt")
