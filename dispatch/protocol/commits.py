"""What a client checks on a RealmCommit before it believes that its Event was accepted."""

import hashlib

from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.encoding import digest
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.ids import check_token_id, token_id

_SIGNATURE_CONTEXT = "ak.realm_commit_signature.v1"


def check_commit(commit: object, event_id: str, scope_ref: JsonObject | None) -> JsonObject:
    """Return `commit` if it commits this Event, to this scope where one is expected.

    Unknown members are kept, since later Stations add some and the digest covers them. The signature
    itself is not verified: a client trusts its own authenticated Station and resolves no DIDs.
    """
    if not isinstance(commit, dict):
        raise ProtocolError("the answer holds no commit")
    if commit.get("event_ref") != event_id:
        raise ProtocolError("the commit names another Event")
    realm_id, stream = check_token_id(commit.get("realm_id"), "realm"), commit.get("stream_ref")
    if not isinstance(stream, dict) or stream.get("realm_id") != realm_id:
        raise ProtocolError("the commit's stream is not in the commit's Realm")
    if scope_ref is not None and stream != scope_ref:
        raise ProtocolError("the commit is in another scope's stream")
    position = commit.get("stream_position")
    if type(position) is not int or position < 0:
        raise ProtocolError("the commit has no stream position")
    if (commit.get("previous_commit_ref") is None) != (position == 0):
        raise ProtocolError("the commit's predecessor does not fit its position")
    signature = commit.get("signature")
    if not isinstance(signature, dict) or signature.get("context") != _SIGNATURE_CONTEXT:
        raise ProtocolError("the commit is not signed as a commit")
    if signature.get("signed_digest") != digest(_encode_without(commit, "signature")):
        raise ProtocolError("the commit does not match its signed digest")
    return commit


def has_derived_id(commit: JsonObject) -> bool:
    """No published vector confirms this formula, so a mismatch deserves a warning and no more."""
    sha256 = hashlib.sha256(_encode_without(commit, "commit_id", "signature")).digest()
    return commit.get("commit_id") == token_id("realm_commit", sha256)


def _encode_without(value: JsonObject, *names: str) -> bytes:
    return canonical.encode({name: member for name, member in value.items() if name not in names})
