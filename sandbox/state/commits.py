"""RealmCommits and the per-scope streams that they extend."""

import time
from dataclasses import dataclass, field

from nacl.signing import SigningKey

from sandbox.state.options import Dialect
from sandbox.wire import keys
from sandbox.wire.encoding import Json, canonical, digest, timestamp
from sandbox.wire.shapes import content_id

COMMIT_CONTEXT = "ak.realm_commit_signature.v1"


@dataclass
class Stream:
    ref: Json
    authority_ref: str  # the Realm's genesis Event
    head: Json | None = None
    event_ids: list[str] = field(default_factory=list)  # by position
    pin_ranks: dict[tuple[str, str], str | None] = field(default_factory=dict)  # by home and target


@dataclass(frozen=True)
class Authority:
    """The Station as the signer of commits and snapshots."""

    key: SigningKey
    method: str
    dialect: Dialect

    @property
    def generation(self) -> int | str:
        return 0 if self.dialect is Dialect.A else "0"

    @property
    def service_id(self) -> str:
        return "ak:did_core:" + ":".join(self.method.split(":")[1:3])

    def signature(self, context: str, unsigned: Json, at: str) -> Json:
        return self.sign_bytes(context, canonical(unsigned), at)

    def sign_bytes(self, context: str, unsigned: bytes, at: str) -> Json:
        signature = {
            "context": context,
            "signature_algorithm": "Ed25519",
            "verification_method": self.method,
            "signed_digest": digest(unsigned),
            "created_at": at,
        }
        return {**signature, "sig": keys.sign(self.key, f"{context}\n".encode() + canonical(signature))}

    def next_commit(self, stream: Stream, event_id: str) -> Json:
        """Sign the commit that would follow the stream's head, without moving the head."""
        now = timestamp(time.time())
        commit = {
            "realm_id": stream.ref["realm_id"],
            "stream_ref": stream.ref,
            "stream_position": stream.head["stream_position"] + 1 if stream.head else 0,
            "previous_commit_ref": stream.head["commit_id"] if stream.head else None,
            "event_ref": event_id,
            "governance_generation": self.generation,
            "authority_ref": stream.authority_ref,
            "committed_at": now,
        }
        if self.dialect is Dialect.B:
            commit["producer_signer_fact_digest"] = digest(event_id.encode())
        commit["commit_id"] = content_id("realm_commit", canonical(commit))
        return {**commit, "signature": self.signature(COMMIT_CONTEXT, commit, now)}
