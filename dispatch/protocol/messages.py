"""The payload of `ak.message.create`, which is also a plan's `message_payload`."""

import re

from dispatch.protocol.canonical import JsonObject, closed_object
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.ids import check_token_id

_REQUIRED = frozenset({"strand_id", "track_name"})
_OPTIONAL = frozenset(
    {
        "agent_context",
        "blob_refs",
        "content",
        "encrypted_content",
        "encrypted_metadata",
        "metadata",
        "mimi_provenance",
        "poll_response_heads",
        "reply_to_id",
    }
)
# The reference Station takes less in plaintext than the schema allows.
_TAKEN_IN_PLAINTEXT = _REQUIRED | {"blob_refs", "content", "poll_response_heads", "reply_to_id"}
_TAKEN_IN_TEXT = frozenset({"body", "format", "kind", "mentions"})
_POLL_KINDS = ("ak.content.poll", "ak.content.poll.response")
_FORBIDDEN_IN_TEXT = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufeff\ud800-\udfff]")


def check_payload(value: object) -> JsonObject:
    """Check the closed outer shape. Content blocks are open, so the Station is their judge."""
    if isinstance(value, dict) and ("event_id" in value or "message_id" in value):
        raise ProtocolError("a planned message must not carry an event_id or a message_id")
    payload = closed_object(value, "the message payload", _REQUIRED, _OPTIONAL)
    check_token_id(payload["strand_id"], "strand")
    if payload["track_name"] != "discussion":
        raise ProtocolError("a message's track is 'discussion'")
    if ("content" in payload) == ("encrypted_content" in payload):
        raise ProtocolError("a message has exactly one of content and encrypted_content")
    if "metadata" in payload and "encrypted_metadata" in payload:
        raise ProtocolError("a message has at most one of metadata and encrypted_metadata")
    if "reply_to_id" in payload:
        check_token_id(payload["reply_to_id"], "message")
    block = payload.get("content", payload.get("encrypted_content"))
    if not isinstance(block, dict):
        raise ProtocolError("a message's content is not a JSON object")
    if "content" in payload and not all(isinstance(block.get(name), str) for name in ("kind", "body")):
        raise ProtocolError("a content block needs a kind and a body")
    return payload


def has_plaintext(payload: JsonObject) -> bool:
    return "content" in payload or "metadata" in payload


def is_likely_refused(payload: JsonObject) -> bool:
    """Whether the reference Station refuses this valid payload. Another Station may take it."""
    if (content := payload.get("content")) is None:
        return False
    is_simple_text = (
        content["kind"] == "ak.content.text"
        and content.keys() <= _TAKEN_IN_TEXT
        and content.get("format", "plain") in ("plain", "markdown")
    )
    return not (payload.keys() <= _TAKEN_IN_PLAINTEXT and (is_simple_text or content["kind"] in _POLL_KINDS))


def text_content(text: str, markdown: bool) -> JsonObject:
    if found := _FORBIDDEN_IN_TEXT.search(text):
        raise ProtocolError(f"it contains U+{ord(found[0]):04X}, which a message may not carry")
    return {"body": text, "format": "markdown" if markdown else "plain", "kind": "ak.content.text"}


def text_payload(
    strand_id: str, text: str, markdown: bool = False, reply_to: str | None = None
) -> JsonObject:
    payload = {"content": text_content(text, markdown), "strand_id": strand_id, "track_name": "discussion"}
    return check_payload(payload if reply_to is None else {**payload, "reply_to_id": reply_to})
