"""The labelled operations of cipher suite 1, and the key schedule."""

import hmac
from dataclasses import dataclass

from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from sandbox.mls.tls import vector
from sandbox.wire import hpke
from sandbox.wire.encoding import sha256

NAME = "MLS_128_DHKEMX25519_AES128GCM_SHA256_Ed25519"
VERSION = b"\x00\x01"
NUMBER = b"\x00\x01"
AEAD = hpke.Aead.AES_128_GCM

_NO_PSK = bytes(32)


def labelled(label: str, content: bytes) -> bytes:
    return vector(b"MLS 1.0 " + label.encode()) + vector(content)


def mac(key: bytes, data: bytes) -> bytes:
    """HKDF-Extract is this too, with the salt as the key."""
    return hmac.digest(key, data, "sha256")


def expand(secret: bytes, label: str, context: bytes = b"", length: int = 32) -> bytes:
    # Nothing asks for more than one block of HKDF-Expand.
    return mac(secret, length.to_bytes(2) + labelled(label, context) + b"\x01")[:length]


def sign(key: SigningKey, label: str, content: bytes) -> bytes:
    return key.sign(labelled(label, content)).signature


def verifies(key: bytes, label: str, content: bytes, signature: bytes) -> bool:
    try:
        VerifyKey(key).verify(labelled(label, content), signature)
    except CryptoError:
        return False
    return True


def encrypt(public_key: bytes, label: str, context: bytes, plaintext: bytes) -> bytes:
    """Returns an encoded HPKECiphertext."""
    sender = hpke.sender(AEAD, public_key, labelled(label, context))
    return vector(sender.enc) + vector(sender.seal(plaintext))


def public_key_from(secret: bytes) -> bytes:
    return hpke.public_key(hpke.derive_private_key(secret))


def export(exporter_secret: bytes, label: str, context: bytes) -> bytes:
    return expand(expand(exporter_secret, label), "exported", sha256(context))


def confirmed_hash(interim: bytes, signed_commit: bytes) -> bytes:
    """`signed_commit` is the wire format, the framed content and the signature."""
    return sha256(interim + signed_commit)


def interim_hash(confirmed: bytes, confirmation_tag: bytes) -> bytes:
    return sha256(confirmed + vector(confirmation_tag))


@dataclass(frozen=True)
class Schedule:
    """One epoch's secrets."""

    joiner: bytes
    welcome: bytes
    epoch: bytes

    @classmethod
    def begin(cls, init: bytes, commit_secret: bytes, context: bytes, psk: bytes = _NO_PSK) -> "Schedule":
        joiner = expand(mac(init, commit_secret), "joiner", context)
        joined = mac(joiner, psk)
        return cls(joiner, expand(joined, "welcome"), expand(joined, "epoch", context))

    def derive(self, label: str) -> bytes:
        return expand(self.epoch, label)

    def everything(self) -> list[bytes]:
        labels = (
            "sender data",
            "encryption",
            "exporter",
            "external",
            "confirm",
            "membership",
            "resumption",
            "init",
        )
        return [self.joiner, self.welcome, self.epoch, *map(self.derive, labels)]
