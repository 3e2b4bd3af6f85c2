"""An epoch's root, and the content that members encrypt under it."""

import secrets
from dataclasses import dataclass

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from sandbox.mls import suite
from sandbox.wire.encoding import Json, b64, canonical, digest, sha256, unb64
from sandbox.wire.payloads import SCHEME

STRATEGY = "ak.encryption_backup.epoch_content_roots.v1"
CONTENT_TYPES = {
    "encrypted_content": "application/vnd.arkret.message+json",
    "encrypted_metadata": "application/vnd.arkret.message-metadata+json",
}

_NONCE = bytes(12)


@dataclass(frozen=True)
class Root:
    context: Json
    secret: bytes
    ref: str

    @classmethod
    def export(cls, exporter_secret: bytes, context: Json) -> "Root":
        secret = suite.export(exporter_secret, "ak.epoch-content-root-v1", canonical(context))
        return cls(context, secret, digest(b"ak.content.root_ref.v1\n" + canonical(context) + secret))

    def seal(self, outer_event: Json, producer: Json, plaintext: bytes, backup_id: str) -> Json:
        salt = b64(secrets.token_bytes(32))
        item, key, commitment = self._item(producer, salt)
        envelope = {
            "version": "1.0",
            "content_type": CONTENT_TYPES["encrypted_content"],
            "encryption_scheme": SCHEME,
            "encryption_context": {
                "epoch": self.context["epoch"],
                "group_state_ref": self.context["group_state_ref"],
                "content_key_salt": salt,
                "root_ref": self.ref,
                "key_commitment": commitment,
                "protection": {"root_refs": [self.ref], "blob_refs": [], "backup_refs": [backup_id]},
            },
        }
        ciphertext = AESGCM(key).encrypt(_NONCE, plaintext, _aad(outer_event, envelope, item))
        return {**envelope, "ciphertext": b64(ciphertext)}

    def open(self, outer_event: Json, producer: Json, sealed: Json) -> bytes:
        """Raises ValueError, which says what does not fit."""
        envelope = dict(sealed)
        ciphertext, claimed = unb64(envelope.pop("ciphertext")) or b"", envelope["encryption_context"]
        if claimed["root_ref"] != self.ref:
            raise ValueError("root_ref is not that of the epoch's root")
        item, key, commitment = self._item(producer, claimed["content_key_salt"])
        if claimed["key_commitment"] != commitment:
            raise ValueError("key_commitment is not that of the key for this root, producer and salt")
        try:
            return AESGCM(key).decrypt(_NONCE, ciphertext, _aad(outer_event, envelope, item))
        except InvalidTag:
            raise ValueError("the key is right, but the ciphertext or its associated data is not") from None

    def _item(self, producer: Json, salt: str) -> tuple[Json, bytes, str]:
        """The context of one piece of content, its key, and the commitment to that key."""
        item = {
            "root_context": self.context,
            "root_ref": self.ref,
            "purpose": "event_body",
            "encryption_scheme": SCHEME,
            "encryption_algorithm": "aes128_gcm",
            "producer": producer,
            "content_key_salt": salt,
        }
        encoded = canonical(item)
        key = suite.expand(self.secret, "ak.content-v1", sha256(encoded), 16)
        return item, key, digest(b"ak.content.key_commitment.v1\n" + encoded + key)


def _aad(event: Json, envelope: Json, item: Json) -> bytes:
    outer = {
        name: value for name, value in event.items() if name not in ("event_id", "payload", "producer_proof")
    }
    return canonical({"outer_event": outer, "envelope": envelope, "content_context": item})
