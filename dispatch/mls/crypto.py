"""Cipher suite 1 (X25519, AES-128-GCM, SHA-256 and Ed25519) with MLS's labels (sections 5 and 8)."""

import hmac
import secrets
from dataclasses import dataclass, field
from hashlib import sha256

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand
from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey
from pyhpke import AEADId, CipherSuite, ContextInterface, KDFId, KEMId, OpenError

from dispatch.mls.codec import Reader, u16, vector
from dispatch.mls.errors import MlsError, require

# Hashes, secrets and both kinds of key all have this many bytes.
SIZE = 32
ZEROS = bytes(SIZE)
HPKE = CipherSuite.new(KEMId.DHKEM_X25519_HKDF_SHA256, KDFId.HKDF_SHA256, AEADId.AES128_GCM)
_SIGNATURE_BYTES = 64


@dataclass(frozen=True, slots=True)
class KeyPair:
    private: bytes = field(repr=False)
    public: bytes


@dataclass(frozen=True, slots=True)
class Sealed:
    """An HPKECiphertext."""

    kem_output: bytes
    ciphertext: bytes


def read_sealed(reader: Reader) -> Sealed:
    return Sealed(reader.vector(), reader.vector())


def read_key(reader: Reader) -> bytes:
    """Reads a public key or a secret."""
    key = reader.vector()
    require(len(key) == SIZE, "a key has the wrong length")
    return key


def labelled(label: bytes, content: bytes) -> bytes:
    return vector(b"MLS 1.0 " + label) + vector(content)


def digest(data: bytes) -> bytes:
    return sha256(data).digest()


def ref_hash(label: bytes, value: bytes) -> bytes:
    return digest(vector(label) + vector(value))


def mac(key: bytes, data: bytes) -> bytes:
    return hmac.digest(key, data, "sha256")


def is_mac(tag: bytes, key: bytes, data: bytes) -> bool:
    return hmac.compare_digest(tag, mac(key, data))


def extract(salt: bytes, material: bytes) -> bytes:
    """HKDF-Extract, which RFC 5869 defines as this HMAC."""
    return mac(salt, material)


def expand_with_label(secret: bytes, label: bytes, context: bytes, length: int) -> bytes:
    require(0 < length <= 255 * SIZE, "a secret of that length cannot be derived")
    return HKDFExpand(SHA256(), length, u16(length) + labelled(label, context)).derive(secret)


def derive_secret(secret: bytes, label: bytes) -> bytes:
    return expand_with_label(secret, label, b"", SIZE)


def derive_key_pair(secret: bytes) -> KeyPair:
    pair = HPKE.kem.derive_key_pair(secret)
    return KeyPair(pair.private_key.to_private_bytes(), pair.public_key.to_public_bytes())


def new_key_pair() -> KeyPair:
    return derive_key_pair(secrets.token_bytes(SIZE))


def signature_key_of(seed: bytes) -> bytes:
    require(len(seed) == SIZE, "a key has the wrong length")
    return bytes(SigningKey(seed).verify_key)


def sign(seed: bytes, label: bytes, content: bytes) -> bytes:
    return SigningKey(seed).sign(labelled(label, content)).signature


def is_signed(signature: bytes, key: bytes, label: bytes, content: bytes) -> bool:
    if len(signature) != _SIGNATURE_BYTES:
        return False
    try:
        VerifyKey(key).verify(labelled(label, content), signature)
    except BadSignatureError:
        return False
    return True


def decrypt_with_label(private_key: bytes, label: bytes, context: bytes, sealed: Sealed) -> bytes:
    try:
        return _receive(private_key, sealed.kem_output, labelled(label, context)).open(sealed.ciphertext)
    except OpenError:
        raise MlsError("a secret that was sealed to us does not open") from None


def receive_export(private_key: bytes, kem_output: bytes, context: bytes) -> bytes:
    return _receive(private_key, kem_output, b"").export(context, SIZE)


def _receive(private_key: bytes, kem_output: bytes, info: bytes) -> ContextInterface:
    try:
        return HPKE.create_recipient_context(kem_output, HPKE.kem.deserialize_private_key(private_key), info)
    except ValueError:
        # X25519 refuses a key of the wrong length, and a point that would make the shared secret zero.
        raise MlsError("a KEM output is invalid") from None


def open_aead(key: bytes, nonce: bytes, ciphertext: bytes) -> bytes | None:
    try:
        return AESGCM(key).decrypt(nonce, ciphertext, None)
    except InvalidTag:
        return None
