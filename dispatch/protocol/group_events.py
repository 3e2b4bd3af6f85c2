"""What ties an MLS group to a scope: its id, Arkret's three extensions, and the Event that carries a Commit."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from io import BytesIO

import cbor2

from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.commits import check_commit
from dispatch.protocol.encoding import from_b64u
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope, derive_event_id
from dispatch.protocol.statements import member, require

MLS_COMMIT = "ak.mls.commit"
BINDING_MISMATCH = "governance_binding_mismatch"

BINDING_EXTENSION = 0xF1C0
LEAF_CAPABILITIES_EXTENSION = 0xF1C1
REQUIRED_CAPABILITIES_EXTENSION = 0xF1C2

_DECIMAL = re.compile(r"0|[1-9][0-9]{0,19}")
_LONGEST_CAPABILITY_LIST = 4096
_CBOR_TEXT, _CBOR_ARRAY = 3, 4


def group_id(scope: Scope) -> bytes:
    return hashlib.sha256(b"ak.mls.group_id.v1\0" + (scope.circle_id or scope.realm_id).encode()).digest()


def encode_binding(binding: JsonObject) -> bytes:
    """The extension's bytes for an Event's `governance_binding`. They are only ever compared, and never parsed."""
    numbers = {
        name: _number(binding[name]) for name in ("key_access_revision", "next_epoch", "previous_epoch")
    }
    named = {name: binding[name] for name in ("base_group_state_ref", "effective_scope")}
    return cbor2.dumps(numbers | named, canonical=True)


def encode_capabilities(names: Iterable[str]) -> bytes:
    return cbor2.dumps(sorted(set(names)), canonical=True)


def decode_capabilities(data: bytes | None) -> frozenset[str]:
    if data is None or len(data) > _LONGEST_CAPABILITY_LIST:
        raise ProtocolError("a list of capabilities is missing or too long")
    return _decode_capabilities(data)


@lru_cache(maxsize=64)
def _decode_capabilities(data: bytes) -> frozenset[str]:
    """Nearly all leaves of a group list the same."""
    # A general decoder acts on tags, with which any member could make a few bytes take hours.
    stream = BytesIO(data)
    count = _read_length(stream, _CBOR_ARRAY)
    names = [stream.read(_read_length(stream, _CBOR_TEXT)).decode(errors="replace") for _ in range(count)]
    require(encode_capabilities(names) == data, "a list of capabilities is not canonical")
    return frozenset(names)


def _read_length(stream: BytesIO, major_type: int) -> int:
    """Reads the head of a CBOR item (RFC 8949, section 3), whose length follows it if it is over 23."""
    head = stream.read(1)
    length = head[0] - (major_type << 5) if head else -1
    require(0 <= length <= 25, "a list of capabilities is not an array of text")
    return length if length < 24 else int.from_bytes(stream.read(length - 23))


@dataclass(frozen=True, slots=True)
class CommitEvent:
    event_id: str
    position: int
    base_state_ref: str
    previous_epoch: int
    # The MLSMessage.
    message: bytes = field(repr=False)
    binding: bytes
    # It is an external Commit, by which a member replaces their devices after recovering their account.
    is_recovery: bool
    actor_id: JsonObject
    verification_method: str

    @property
    def next_epoch(self) -> int:
        return self.previous_epoch + 1


def read_commit_event(event: JsonObject, commit: object, scope: Scope) -> CommitEvent:
    """Checks that the Event is a Commit of that scope, is committed there, and agrees with its own binding."""
    event_id, scope_ref, payload = event["event_id"], scope.as_json(), event["payload"]
    require(event["kind"] == MLS_COMMIT, "the Event is not an MLS Commit")
    require(derive_event_id(event) == event_id, "the Commit's Event does not hash to its id")
    require(
        (event["realm_id"], event["scope_ref"]) == (scope.realm_id, scope_ref),
        "the Commit is another scope's",
    )
    position = check_commit(commit, event_id, scope_ref)["stream_position"]
    previous_epoch, binding = _number(payload["previous_epoch"]), payload["governance_binding"]
    require(_number(payload["next_epoch"]) == previous_epoch + 1, "the Commit skips an epoch")
    expected = {
        "effective_scope": scope_ref,
        "key_access_revision": payload.get("covers_key_access_revision", binding["key_access_revision"]),
        **{name: payload[name] for name in ("base_group_state_ref", "next_epoch", "previous_epoch")},
    }
    if any(binding[name] != value for name, value in expected.items()):
        raise ProtocolError("the Commit's binding contradicts its Event", BINDING_MISMATCH)
    return CommitEvent(
        event_id=event_id,
        position=position,
        base_state_ref=payload["base_group_state_ref"],
        previous_epoch=previous_epoch,
        message=from_b64u(member(payload, "commit_base64url", "commit_bytes_b64"), "the Commit"),
        binding=encode_binding(binding),
        is_recovery=payload.get("recovery_binding") is not None,
        actor_id=event["actor_id"],
        verification_method=event["producer_proof"]["verification_method"],
    )


def _number(text: object) -> int:
    if not (isinstance(text, str) and _DECIMAL.fullmatch(text) and int(text) < 1 << 64):
        raise ProtocolError("an epoch or revision is not a decimal string")
    return int(text)
