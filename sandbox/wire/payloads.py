"""The closed payloads of `ak.message.create` and of the pin Events."""

import re
from typing import Any

from sandbox.wire.encoding import Json, unb64
from sandbox.wire.shapes import DIGEST, check_id, closed, matches, require

MAX_TEXT_BYTES = 262_144
SCHEME = "ak.encryption.epoch_content_aead.v1"

_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_MESSAGE_FIELDS = {"id", "realm_id", "strand_id", "state", "created_at", "content"}

# The members that each requires and allows, besides its home and target.
PIN_MEMBERS = {
    "ak.pin.add": ("rank", "note"),
    "ak.pin.remove": ("", "expected_rank"),
    "ak.pin.reorder": ("rank", "expected_rank"),
}


def check_message(value: Any) -> None:
    payload = closed(
        value,
        "the payload",
        "strand_id track_name",
        "content encrypted_content metadata encrypted_metadata"
        " reply_to_id blob_refs poll_response_heads mimi_provenance agent_context",
    )
    check_id(payload["strand_id"], "strand")
    require(payload["track_name"] == "discussion", "track_name must be discussion")
    require(
        ("content" in payload) != ("encrypted_content" in payload),
        "the payload takes exactly one of content and encrypted_content",
    )
    require(
        not ("metadata" in payload and "encrypted_metadata" in payload),
        "the payload takes at most one of metadata and encrypted_metadata",
    )
    require(
        "encrypted_content" in payload or "encrypted_metadata" not in payload,
        "encrypted_metadata needs encrypted_content",
    )
    if "content" in payload:
        check_content(payload["content"])
    for member in ("encrypted_content", "encrypted_metadata"):
        if member in payload:
            _check_ciphertext(payload[member], member)
    if "reply_to_id" in payload:
        check_id(payload["reply_to_id"], "message")
    metadata = payload.get("metadata", {})
    require(
        isinstance(metadata, dict) and not _MESSAGE_FIELDS & metadata.keys(),
        "metadata must be an object that shadows none of the Message's fields",
    )
    require(isinstance(payload.get("blob_refs", []), list), "blob_refs must be an array")


def check_pin(kind: str, value: Any) -> None:
    required, optional = PIN_MEMBERS[kind]
    payload = closed(value, "the payload", f"pin_scope target_ref {required}", optional)
    home = closed(payload["pin_scope"], "pin_scope", "kind id")
    require(home["kind"] in ("strand", "realm", "circle", "space"), "unknown kind of pin_scope")
    check_id(home["id"], home["kind"])
    require(matches(r"ak:[a-z_]+:\S+", payload["target_ref"]), "target_ref must be a typed id")
    for member in payload.keys() & {"rank", "expected_rank"}:
        require(matches("[0-9A-Za-z]{1,128}", payload[member]), f"{member} must be 1 to 128 base-62 digits")
    if "note" in payload:
        _check_ciphertext(payload["note"], "note")


def check_content(block: Any) -> None:
    require(isinstance(block, dict), "content must be an object")
    require(matches(r"[a-z0-9_-]+(\.[a-z0-9_-]+)+", block.get("kind")), "content needs a dotted kind")
    require(isinstance(block.get("body"), str), "content needs a body")
    require(not {"type", "blocks", "size"} & block.keys(), "content has a banned member")
    require(block.get("format", "plain") in ("plain", "markdown", "prosemirror_json"), "unknown format")
    require(len(block["body"].encode()) <= MAX_TEXT_BYTES, f"a body is at most {MAX_TEXT_BYTES} bytes")
    require(not _CONTROLS.search(block["body"]), "the body holds a control character")


def _check_ciphertext(value: Any, name: str) -> None:
    """One that names no scheme has the withdrawn scheme's shape, which the scope may yet refuse."""
    sealed: Json = closed(
        value, name, "version content_type encryption_context ciphertext", "encryption_scheme"
    )
    keyed = "content_key_salt root_ref key_commitment protection" if "encryption_scheme" in sealed else ""
    context = closed(sealed["encryption_context"], "encryption_context", f"epoch group_state_ref {keyed}")
    require(sealed["version"] == "1.0", f"unknown version of {name}")
    require(matches("0|[1-9][0-9]{0,18}", context["epoch"]), "epoch must be a decimal string")
    require(unb64(sealed["ciphertext"]), "ciphertext must be base64url")
    check_id(context["group_state_ref"], "event")
    if keyed:
        require(sealed["encryption_scheme"] == SCHEME, "unknown encryption_scheme")
        _check_keying(context)


def _check_keying(context: Json) -> None:
    require(len(unb64(context["content_key_salt"]) or b"") == 32, "content_key_salt must hold 32 bytes")
    for member in ("root_ref", "key_commitment"):
        require(matches(DIGEST, context[member]), f"{member} must be a sha256 digest")
    protection = closed(context["protection"], "protection", "root_refs blob_refs backup_refs")
    for member, refs in protection.items():
        is_ordered = isinstance(refs, list) and refs == sorted(set(map(str, refs)))
        require(is_ordered, f"{member} must be sorted and distinct")
    require(context["root_ref"] in protection["root_refs"], "root_refs must have the main root")
