"""Opening a key-backup envelope with the Recovery Key, by either of the methods that apps write."""

import hashlib
import hmac
import json

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from nacl.bindings import crypto_aead_xchacha20poly1305_ietf_decrypt
from nacl.exceptions import CryptoError
from pyhpke import OpenError

from dispatch.enrolment.recovery_key import WrongWords, backup_key_pair
from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.encoding import b64u, digest, from_b64u
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.key_backups import HPKE, HPKE_SUITE, associated_data, bound_members, hpke_info

ACCOUNT_SECRET = "mls_account_secret"
METHODS = ("recovery_public_key", "passphrase_kdf")

_NOT_ITS_WORDS = "That is a Recovery Key, but not the one that this account's backup was made with"
# Many times what apps use, and little enough that an envelope cannot hang the machine.
_ARGON2_CAPS = {"memory_kib": 1024 * 1024, "iterations": 16, "parallelism": 16}
_PBKDF2_CAP = 10_000_000


def account_secret(envelope: JsonObject, words: str) -> str:
    items = json.loads(open_envelope(envelope, words))["items"]
    if sorted(item["item_kind"] for item in items) != sorted(
        item["item_kind"] for item in envelope["contents"]
    ):
        raise ProtocolError("it does not hold the items that it lists")
    ours = [item for item in items if item["item_kind"] == ACCOUNT_SECRET]
    latest = max(ours, key=lambda item: int(item.get("secret_generation") or 0))
    # Encoded twice: apps back up the secret's text, not its bytes.
    text = from_b64u(latest.get("secret_b64u") or latest["secret_base64url"], "its secret").decode("latin-1")
    return b64u(from_b64u(text, "its secret", 32))


def open_envelope(envelope: JsonObject, words: str) -> bytes:
    ciphertext = from_b64u(envelope["ciphertext"], "its ciphertext")
    if digest(ciphertext) != envelope["ciphertext_digest"]:
        raise ProtocolError("its ciphertext is damaged")
    is_hpke = envelope["encryption"]["recipient_method"] == "recovery_public_key"
    return (_open_with_key if is_hpke else _open_with_passphrase)(envelope, ciphertext, words)


def _open_with_key(envelope: JsonObject, ciphertext: bytes, words: str) -> bytes:
    encryption = envelope["encryption"]
    if encryption.get("hpke_suite", HPKE_SUITE) != HPKE_SUITE:
        raise ProtocolError("it uses an HPKE suite that sendlater lacks")
    enc = from_b64u(encryption["aead"]["enc"], "its encapsulated key", 32)
    context = HPKE.create_recipient_context(enc, backup_key_pair(words).private_key, hpke_info(envelope))
    try:
        return context.open(ciphertext, associated_data(envelope))
    except OpenError:
        raise WrongWords(_NOT_ITS_WORDS) from None


def _open_with_passphrase(envelope: JsonObject, ciphertext: bytes, words: str) -> bytes:
    encryption = envelope["encryption"]
    root = _root_key(encryption["kdf"], words.encode())

    def subkey(info: str) -> bytes:
        return HKDF(SHA256(), 32, None, info.encode()).derive(root)

    if digest(subkey("arkret-key-backup/secret_storage/commitment/v1")) != encryption["key_commitment"]:
        raise WrongWords(_NOT_ITS_WORDS)
    transcript = {
        **bound_members(envelope, "backup_id"),
        "device_id": envelope.get("device_id"),
        "nonce_salt": encryption["aead"]["nonce_salt"],
        "aead": "xchacha20_poly1305",
        "aead_profile": "ak.aead.xchacha20_poly1305.v1",
    }
    nonce = hmac.digest(subkey("arkret-key-backup-aead-nonce-v1"), canonical.encode(transcript), "sha256")[
        :24
    ]
    if b64u(nonce) != encryption["aead"]["nonce"]:
        raise ProtocolError("its nonce is not the one that follows from it")
    key = subkey(f"arkret-key-backup/secret_storage/{envelope['domain_separation']['subdomain']}/v1")
    try:
        return crypto_aead_xchacha20poly1305_ietf_decrypt(ciphertext, associated_data(envelope), nonce, key)
    except CryptoError:
        raise ProtocolError("it has been altered") from None


def _root_key(kdf: JsonObject, passphrase: bytes) -> bytes:
    salt, parameters = from_b64u(kdf["salt"], "its salt"), kdf.get("params") or kdf["parameters"]
    if kdf["name"] == "argon2id":
        memory, rounds, lanes = (_within(parameters, name, cap) for name, cap in _ARGON2_CAPS.items())
        return Argon2id(salt=salt, length=32, iterations=rounds, lanes=lanes, memory_cost=memory).derive(
            passphrase
        )
    if kdf["name"] == "pbkdf2" and parameters["digest_algorithm"] in ("sha256", "sha384", "sha512"):
        rounds = _within(parameters, "iterations", _PBKDF2_CAP)
        return hashlib.pbkdf2_hmac(parameters["digest_algorithm"], passphrase, salt, rounds, 32)
    raise ProtocolError("it uses a key derivation that sendlater lacks")


def _within(parameters: JsonObject, name: str, cap: int) -> int:
    value = parameters[name]
    if type(value) is not int or not 1 <= value <= cap:
        raise ProtocolError(f"its {name} is not between 1 and {cap:,}")
    return value
