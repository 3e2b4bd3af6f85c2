"""Authoring an Event: its envelope, the ids derived from it, and the producer proof."""

import hashlib
from dataclasses import dataclass, field

from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.ids import AccountId, retype, token_id
from dispatch.protocol.signing import SigningKey
from dispatch.protocol.timestamps import format_timestamp

MESSAGE_CREATE = "ak.message.create"
MAX_EVENT_BYTES = 1_048_576
_OUTSIDE_PREIMAGE = ("event_id", "producer_proof")


@dataclass(frozen=True, slots=True)
class Scope:
    """A Realm, or one Circle of it. Each has its own stream and its own encryption."""

    realm_id: str
    circle_id: str | None = None

    def as_json(self) -> JsonObject:
        if self.circle_id is None:
            return {"kind": "realm", "realm_id": self.realm_id}
        return {"circle_id": self.circle_id, "kind": "circle", "realm_id": self.realm_id}


@dataclass(frozen=True, slots=True)
class Signer:
    verification_method: str
    key: SigningKey


@dataclass(frozen=True, slots=True)
class SignedEvent:
    event_id: str
    body: bytes = field(repr=False)
    envelope: JsonObject = field(repr=False, compare=False)

    @property
    def message_id(self) -> str:
        return retype(self.event_id, "message")


def unsigned_event(
    kind: str, account: AccountId, scope: Scope, created_at: int, payload: JsonObject
) -> JsonObject:
    return {
        "actor_id": account.as_actor(),
        "created_at": format_timestamp(created_at),
        "kind": kind,
        "payload": payload,
        "realm_id": scope.realm_id,
        "scope_ref": scope.as_json(),
    }


def event_hash(event: JsonObject) -> bytes:
    preimage = {name: value for name, value in event.items() if name not in _OUTSIDE_PREIMAGE}
    return hashlib.sha256(canonical.encode(preimage)).digest()


def derive_event_id(event: JsonObject) -> str:
    return token_id("event", event_hash(event))


def proof_binding(actor_id: JsonObject, proof: JsonObject) -> bytes:
    """The bytes that a producer proof signs."""
    bound = ("audience", "created_at", "domain", "event_digest", "verification_method")
    members = {name: proof[name] for name in bound if name in proof}
    return canonical.encode({"actor_id": actor_id, "context": "ak.event_proof.v1", **members})


def sign_event(unsigned: JsonObject, signer: Signer) -> SignedEvent:
    """The proof takes the envelope's time, so the result is a pure function of envelope and key."""
    sha256 = event_hash(unsigned)
    proof = {
        "created_at": unsigned["created_at"],
        "event_digest": "sha256:" + sha256.hex(),
        "kind": "detached_jws",
        "verification_method": signer.verification_method,
    }
    proof["jws"] = signer.key.detached_jws(proof_binding(unsigned["actor_id"], proof))
    event_id = token_id("event", sha256)
    envelope = {**unsigned, "event_id": event_id, "producer_proof": proof}
    body = canonical.encode(envelope)
    if len(body) > MAX_EVENT_BYTES:
        raise ProtocolError("the signed Event is larger than 1 MiB", "payload_too_large")
    return SignedEvent(event_id, body, envelope)


def load_signed_event(body: bytes, event_id: str) -> SignedEvent:
    """Read stored bytes back, checking that they still are the Event that `event_id` names."""
    envelope = canonical.decode_canonical(body)
    if not (isinstance(envelope, dict) and envelope.get("event_id") == derive_event_id(envelope) == event_id):
        raise ProtocolError("the bytes do not hash to their Event id", "event_id_digest_mismatch")
    return SignedEvent(event_id, body, envelope)
