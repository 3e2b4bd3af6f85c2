"""Encrypting a message under its epoch's root, by the scheme `ak.encryption.epoch_content_aead.v1`."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.encoding import b64u, digest
from dispatch.protocol.events import Scope
from dispatch.protocol.ids import retype

SCHEME = "ak.encryption.epoch_content_aead.v1"
BACKUP_STRATEGY = "ak.encryption_backup.epoch_content_roots.v1"
CIPHER_SUITE = "MLS_128_DHKEMX25519_AES128GCM_SHA256_Ed25519"

# RFC 9420's MLS-Exporter of one epoch: it takes a label, a context and a length.
Exporter = Callable[[bytes, bytes, int], bytes]

_CONTENT_TYPES = {
    "content": "application/vnd.arkret.message+json",
    "metadata": "application/vnd.arkret.message-metadata+json",
}
# RFC 9420's KDFLabel for a key of 16 bytes, up to the 32 bytes of its context.
_KEY_LABEL = b"\x00\x10\x15MLS 1.0 ak.content-v1\x20"
# A fixed nonce is safe only because each key, having a salt of its own, encrypts once.
_NONCE = bytes(12)


@dataclass(frozen=True, slots=True)
class RootContext:
    """Names one epoch of one scope's group."""

    scope: Scope
    genesis_event_ref: str
    epoch: int
    # The id of the Event that began the epoch.
    group_state_ref: str

    def as_json(self) -> JsonObject:
        return {
            "backup_strategy_ref": retype(self.scope.realm_id, "event"),
            "cipher_suite": CIPHER_SUITE,
            "effective_scope": self.scope.as_json(),
            "encryption_backup_strategy": BACKUP_STRATEGY,
            "epoch": str(self.epoch),
            "genesis_event_ref": self.genesis_event_ref,
            "group_state_ref": self.group_state_ref,
        }


@dataclass(frozen=True, slots=True)
class EpochRoot:
    """The secret that opens every member's messages of one epoch."""

    context: RootContext
    secret: bytes = field(repr=False)

    @property
    def ref(self) -> str:
        return digest(b"ak.content.root_ref.v1\n" + canonical.encode(self.context.as_json()) + self.secret)


@dataclass(frozen=True, slots=True)
class Producer:
    """Our device as the group's roster records it. With any other value, a message is accepted and unreadable."""

    device_id: str
    authorization_event_ref: str
    signature_key: bytes

    def as_json(self, actor_id: JsonObject) -> JsonObject:
        return {
            "actor_id": actor_id,
            "authorization_event_ref": self.authorization_event_ref,
            "endpoint": {"device_id": self.device_id, "kind": "device"},
            "signature_key_base64url": b64u(self.signature_key),
        }


@dataclass(frozen=True, slots=True)
class MessageKeys:
    """All that encrypting takes. A Station refuses a message unless it holds the backup of the root."""

    root: EpochRoot
    producer: Producer
    backup_id: str


def derive_root(context: RootContext, export: Exporter) -> EpochRoot:
    return EpochRoot(context, export(b"ak.epoch-content-root-v1", canonical.encode(context.as_json()), 32))


def encrypt_message(unsigned: JsonObject, keys: MessageKeys, new_salt: Callable[[], bytes]) -> JsonObject:
    """Returns the unsigned Event with its content and metadata encrypted. No other member may change afterwards."""
    outer = {name: value for name, value in unsigned.items() if name != "payload"}
    plain = unsigned["payload"]
    payload = {name: value for name, value in plain.items() if name not in _CONTENT_TYPES}
    blob_refs = sorted({*plain.get("blob_refs", ()), *_blob_refs_in(plain["content"])})
    for name, content_type in _CONTENT_TYPES.items():
        if name in plain:
            plaintext, salt = canonical.encode(plain[name]), new_salt()
            payload[f"encrypted_{name}"] = encrypt_slot(outer, keys, content_type, plaintext, salt, blob_refs)
    return {**outer, "payload": payload}


def encrypt_slot(
    outer: JsonObject,
    keys: MessageKeys,
    content_type: str,
    plaintext: bytes,
    salt: bytes,
    blob_refs: list[str],
) -> JsonObject:
    """Returns one encrypted member of a payload. `salt` must never have been used before."""
    root, root_ref = keys.root, keys.root.ref
    item = {
        "content_key_salt": b64u(salt),
        "encryption_algorithm": "aes128_gcm",
        "encryption_scheme": SCHEME,
        "producer": keys.producer.as_json(outer["actor_id"]),
        "purpose": "event_body",
        "root_context": root.context.as_json(),
        "root_ref": root_ref,
    }
    item_bytes = canonical.encode(item)
    key = HKDFExpand(SHA256(), 16, _KEY_LABEL + hashlib.sha256(item_bytes).digest()).derive(root.secret)
    envelope = {
        "content_type": content_type,
        "encryption_context": {
            "content_key_salt": item["content_key_salt"],
            "epoch": str(root.context.epoch),
            "group_state_ref": root.context.group_state_ref,
            "key_commitment": digest(b"ak.content.key_commitment.v1\n" + item_bytes + key),
            "protection": {"backup_refs": [keys.backup_id], "blob_refs": blob_refs, "root_refs": [root_ref]},
            "root_ref": root_ref,
        },
        "encryption_scheme": SCHEME,
        "version": "1.0",
    }
    aad = canonical.encode({"content_context": item, "envelope": envelope, "outer_event": outer})
    return {**envelope, "ciphertext": b64u(AESGCM(key).encrypt(_NONCE, plaintext, aad))}


def _blob_refs_in(value: object) -> Iterator[str]:
    """Only members that are named for a blob count, since the list travels in clear and a text must not."""
    if isinstance(value, list):
        for member in value:
            yield from _blob_refs_in(member)
    elif isinstance(value, dict):
        for name, member in value.items():
            if name.endswith("blob_ref") and isinstance(member, str) and member.startswith("ak:blob:"):
                yield member
            else:
                yield from _blob_refs_in(member)
