"""Key backup as an app writes it: envelopes that only the Recovery Key opens."""

import hashlib
import hmac
import secrets
import time

from nacl import bindings as sodium
from nacl.pwhash import argon2id
from uuid6 import uuid7

from sandbox.state.accounts import Account
from sandbox.state.options import Dialect
from sandbox.wire import hpke, keys
from sandbox.wire.backups import CONTENT_ROOT, CONTENT_ROOTS_VERSION, SCHEMA, sequence_of, succession
from sandbox.wire.encoding import Json, b64, canonical, digest, timestamp
from sandbox.wire.sealing import hkdf

_SPELLINGS = {
    Dialect.A: ("series_seq", "auth_data", "params", "secret_b64u"),
    Dialect.B: ("series_sequence", "signature_proof", "parameters", "secret_base64url"),
}


def new_recovery_key() -> str:
    # Imported here, because only a sandbox with a newcomer needs the enrol extra.
    from mnemonic import Mnemonic

    return Mnemonic("english").generate(256)


def recovery_private_key(words: str) -> bytes:
    seed = hashlib.pbkdf2_hmac("sha512", words.encode(), b"mnemonic", 2048)
    return hpke.derive_private_key(hkdf(seed, b"arkret-identity-recovery-kdf-v1", b"arkret/backup-hpke/v1"))


class Vault:
    """`method` is `recovery_public_key`, or `argon2id` or `pbkdf2` for the two kinds of `passphrase_kdf`.

    Without `words`, it seals to the key that the account has.
    """

    def __init__(self, account: Account, dialect: Dialect, words: str | None, method: str) -> None:
        if method not in ("recovery_public_key", "argon2id", "pbkdf2"):
            raise ValueError("method must be recovery_public_key, argon2id or pbkdf2")
        self._account, self._device, self._method = account, account.app_device, method
        self._words = (words or "").encode()
        self._recipient = (
            hpke.public_key(recovery_private_key(words)) if words else account.recovery.public_key
        )
        self._sequence, self._signer, self._parameters, self._secret = _SPELLINGS[dialect]

    def write_series(self, account_secret: bytes) -> None:
        """The account secret lies between two other items, as it can in an app's series."""
        series_id = self._account.active_series_id = f"ak:backup_series:{uuid7()}"
        other = ("mls_group_secrets_backup_key", "mls_group_secrets_backup_key", secrets.token_bytes(32))
        ours = ("mls_account_secret", "inkson_mls_account_secret", b64(account_secret).encode())
        for sequence, item in enumerate((other, ours, other)):
            method = self._method if item is ours else "recovery_public_key"
            self._account.backups.append(self._envelope(series_id, sequence, method, *item))

    def append_content_roots(self, count: int) -> None:
        series_id = self._account.active_series_id or ""
        first = sequence_of(self._account.tail_of(series_id) or {}) + 1
        for sequence in range(first, first + count):
            root = (CONTENT_ROOT, f"root_{sequence}", secrets.token_bytes(32))
            self._account.backups.append(self._envelope(series_id, sequence, "recovery_public_key", *root))

    def _envelope(
        self, series_id: str, sequence: int, method: str, kind: str, secret_id: str, secret: bytes
    ) -> Json:
        common = {
            "actor_id": self._account.actor_id,
            "backup_kind": "secret_storage",
            "backup_version": CONTENT_ROOTS_VERSION if kind == CONTENT_ROOT else "kb_1",
            "created_at": timestamp(time.time()),
        }
        ids = {"backup_id": f"ak:backup:{uuid7()}", "series_id": series_id, self._sequence: sequence}
        item = {"item_kind": kind, "secret_id": secret_id}
        plaintext = canonical(
            {"backup_kind": "secret_storage", "items": [{**item, self._secret: b64(secret)}]}
        )
        extensions, author = {"x_client": "sandbox"}, {"device_id": self._device.id}
        aad = {**common, **author, **extensions, "schema": SCHEMA, "item_kinds": [kind]}
        encryption: Json
        if method == "recovery_public_key":
            recipient = {"recipient_method": method, "recipient_key_ref": f"{self._account.did}#backup"}
            sender = hpke.sender(hpke.Aead.CHACHA20_POLY1305, self._recipient, canonical(common | ids))
            ciphertext = sender.seal(plaintext, canonical(aad | recipient))
            encryption = {**recipient, "aead": {"name": "chacha20_poly1305", "enc": b64(sender.enc)}}
        else:
            binding = {**common, **author, "backup_id": ids["backup_id"]}
            encryption, ciphertext = self._to_passphrase(plaintext, aad, binding)
        envelope = {
            **common,
            **ids,
            **succession(self._account.tail_of(series_id)),
            **author,
            "schema": SCHEMA,
            "encryption": encryption,
            "domain_separation": {"subdomain": "account", "aead_aad_extensions": extensions},
            "contents": [item],
            "ciphertext": b64(ciphertext),
            "ciphertext_digest": digest(ciphertext),
        }
        signer = {"verification_method": self._device.method, "signature_algorithm": "Ed25519"}
        signature = keys.sign(self._device.key, canonical({**envelope, self._signer: signer}))
        return {**envelope, self._signer: {**signer, "signature": signature}}

    def _to_passphrase(self, plaintext: bytes, aad: Json, binding: Json) -> tuple[Json, bytes]:
        salt, nonce_salt = secrets.token_bytes(16), b64(secrets.token_bytes(16))
        parameters: Json
        if self._method == "argon2id":
            parameters = {"memory_kib": 65536, "iterations": 3, "parallelism": 1}
            root = argon2id.kdf(32, self._words, salt, opslimit=3, memlimit=65536 * 1024)
        else:
            parameters = {"iterations": 600_000, "digest_algorithm": "sha256"}
            root = hashlib.pbkdf2_hmac("sha256", self._words, salt, 600_000)
        cipher, profile = "xchacha20_poly1305", "ak.aead.xchacha20_poly1305.v1"
        transcript = canonical({**binding, "nonce_salt": nonce_salt, "aead": cipher, "aead_profile": profile})
        nonce = hmac.digest(hkdf(root, b"", b"arkret-key-backup-aead-nonce-v1"), transcript, "sha256")[:24]
        encryption = {
            "recipient_method": "passphrase_kdf",
            "kdf": {"name": self._method, "salt": b64(salt), self._parameters: parameters},
            "aead": {"name": cipher, "aead_profile": profile, "nonce": b64(nonce), "nonce_salt": nonce_salt},
            "key_commitment": digest(hkdf(root, b"", b"arkret-key-backup/secret_storage/commitment/v1")),
        }
        key = hkdf(root, b"", b"arkret-key-backup/secret_storage/account/v1")
        bound = canonical({**aad, "recipient_method": "passphrase_kdf"})
        return encryption, sodium.crypto_aead_xchacha20poly1305_ietf_encrypt(plaintext, bound, nonce, key)
