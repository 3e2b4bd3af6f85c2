"""HPKE (RFC 9180) in base mode, with X25519 and HKDF-SHA256.

It is spelled out here, so that the library on the worker's side is checked against something else.
"""

import hmac
import secrets
from enum import IntEnum

from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305
from nacl import bindings as sodium

_KEM = b"KEM\x00\x20"


class Aead(IntEnum):
    AES_128_GCM = 1
    CHACHA20_POLY1305 = 3


def derive_private_key(ikm: bytes) -> bytes:
    return _expand(_KEM, _extract(_KEM, b"dkp_prk", ikm), b"sk", b"")


def public_key(private_key: bytes) -> bytes:
    return sodium.crypto_scalarmult_base(private_key)


class Context:
    """Good for one message, which is all that MLS and key backup ever send under one."""

    def __init__(self, aead: Aead, agreed: bytes, enc: bytes, recipient: bytes, info: bytes) -> None:
        self.enc = enc
        self._suite = suite = b"HPKE\x00\x20\x00\x01" + aead.to_bytes(2)
        shared = _expand(_KEM, _extract(_KEM, b"eae_prk", agreed), b"shared_secret", enc + recipient)
        self._context = b"\x00" + _extract(suite, b"psk_id_hash", b"") + _extract(suite, b"info_hash", info)
        self._secret = _extract(suite, b"secret", b"", salt=shared)
        self._nonce = self._derive(b"base_nonce", 12)
        self._cipher: AESGCM | ChaCha20Poly1305 = (
            AESGCM(self._derive(b"key", 16))
            if aead is Aead.AES_128_GCM
            else ChaCha20Poly1305(self._derive(b"key", 32))
        )

    def seal(self, plaintext: bytes, aad: bytes = b"") -> bytes:
        return self._cipher.encrypt(self._nonce, plaintext, aad)

    def open(self, ciphertext: bytes, aad: bytes = b"") -> bytes:
        return self._cipher.decrypt(self._nonce, ciphertext, aad)

    def export(self, context: bytes) -> bytes:
        return _expand(self._suite, self._derive(b"exp", 32), b"sec", context)

    def _derive(self, label: bytes, length: int) -> bytes:
        return _expand(self._suite, self._secret, label, self._context, length)


def sender(aead: Aead, recipient: bytes, info: bytes) -> Context:
    ephemeral = secrets.token_bytes(32)
    return Context(
        aead, sodium.crypto_scalarmult(ephemeral, recipient), public_key(ephemeral), recipient, info
    )


def receiver(aead: Aead, private_key: bytes, enc: bytes, info: bytes) -> Context:
    return Context(aead, sodium.crypto_scalarmult(private_key, enc), enc, public_key(private_key), info)


def _extract(suite: bytes, label: bytes, ikm: bytes, salt: bytes = b"") -> bytes:
    return hmac.digest(salt, b"HPKE-v1" + suite + label + ikm, "sha256")


def _expand(suite: bytes, key: bytes, label: bytes, info: bytes, length: int = 32) -> bytes:
    labelled = length.to_bytes(2) + b"HPKE-v1" + suite + label + info
    return hmac.digest(key, labelled + b"\x01", "sha256")[:length]
