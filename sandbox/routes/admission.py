"""What a Station demands of a well-formed message, which is more than the schema does.

Most refusals are the same bare `conflict`, so a client cannot tell them apart afterwards.
"""

import time

from sandbox.routes.ciphertext import check_encryption
from sandbox.state.accounts import Device
from sandbox.state.realms import Ledger, Realm, Strand
from sandbox.wire.encoding import Json, parse_timestamp
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import closed, require, retype

_PAYLOAD_MEMBERS = {"strand_id", "track_name", "content", "blob_refs", "reply_to_id", "poll_response_heads"}
_TEXT_MEMBERS = {"kind", "body", "format", "mentions"}
_POLL_KINDS = ("ak.content.poll", "ak.content.poll.response")


def admit_message(ledger: Ledger, realm: Realm, device: Device, event: Json) -> Strand:
    """Returns the Strand that the message may be committed to."""
    payload = event["payload"]
    strand = _writable_strand(ledger, realm, event)
    check_encryption(ledger.group_of(strand.stream), realm.member, device, payload)
    if "content" in payload:
        _check_plaintext(realm, payload)
        _check_readers(realm)
    if target := payload.get("reply_to_id"):
        is_shown = target in realm.message_rows
        if not is_shown or ledger.events[retype(target, "event")].commit["stream_ref"] != strand.stream.ref:
            raise _conflict("the reply's target is not a readable message in this scope")
    return strand


def _writable_strand(ledger: Ledger, realm: Realm, event: Json) -> Strand:
    strand = ledger.strands.get(event["payload"]["strand_id"])
    if strand is None or strand.stream.ref != event["scope_ref"]:
        raise _conflict("there is no such Strand in this scope")
    circle = realm.circles.get(strand.stream.ref.get("circle_id", ""))
    if circle and circle.state != "active":
        raise Refusal(409, "failed_precondition", "the Circle is archived")
    if strand.state != "active":
        raise Refusal(409, "failed_precondition", "the Strand is archived", reason_code="strand_not_active")
    if "discussion" not in strand.tracks or strand.tracks["discussion"].get("enabled") is False:
        raise _conflict("the Strand has no open discussion track")
    return strand


def _check_plaintext(realm: Realm, payload: Json) -> None:
    content = payload["content"]
    is_simple_text = (
        content["kind"] == "ak.content.text"
        and content.keys() <= _TEXT_MEMBERS
        and content.get("format") != "prosemirror_json"
    )
    if payload.keys() - _PAYLOAD_MEMBERS or not (is_simple_text or content["kind"] in _POLL_KINDS):
        raise _conflict("this Station does not take such a payload in plaintext")
    require(isinstance(content.get("mentions", []), list), "mentions must be an array")
    for mention in content.get("mentions", []):
        optional = "mention_text_original display_name_at_time handle_at_time"
        closed(mention, "a mention", "kind subject_account_id", optional)
        if all(mention["subject_account_id"] != account.id for account in (realm.member, *realm.others)):
            raise _conflict("a mentioned account is not a member of this scope")


def _check_readers(realm: Realm) -> None:
    if realm.plaintext is None:
        raise _conflict("the Realm names no reader of plaintext")
    if not any(
        service["service_id"] == realm.governor.service_id
        and service["visibility"] == "private_plaintext"
        and "message_content" in service["data_classes"]
        and ("expires_at" not in service or parse_timestamp(service["expires_at"]) > time.time())
        for service in realm.plaintext.event["payload"]["services"]
    ):
        raise _conflict("the governing Station may not read this Realm's messages")


def _conflict(detail: str) -> Refusal:
    return Refusal(409, "conflict", detail)
