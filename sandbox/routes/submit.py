"""Submitting one Event. The checks run in a real Station's order, which decides what a retry is told."""

from typing import Any

from sandbox.routes.admission import admit_message
from sandbox.routes.pins import commit_pin
from sandbox.state.accounts import Account
from sandbox.state.realms import Purpose, Realm
from sandbox.state.records import Message
from sandbox.state.station import Station
from sandbox.wire.calls import Call, Reply, reply
from sandbox.wire.encoding import Json, parse_timestamp
from sandbox.wire.events import check_envelope
from sandbox.wire.payloads import PIN_MEMBERS, check_message, check_pin
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import closed, require, retype

_PARTICIPANT = "ak.authority.direct_conversation_participant.v1"


def submit(station: Station, call: Call) -> Reply:
    account = station.authenticate(call).account
    body = closed(call.json, "the body", "event", "approval_signatures")
    if "approval_signatures" in body:
        approvals = body["approval_signatures"]
        require(isinstance(approvals, list) and approvals, "approval_signatures must be a non-empty array")
    outcome = admit(station, account, body["event"])
    return reply(outcome, answer=outcome["status"])


def admit(station: Station, account: Account, event: Any) -> Json:
    raw = check_envelope(event)
    kind, payload = event["kind"], event["payload"]
    if kind in PIN_MEMBERS:
        check_pin(kind, payload)
    elif kind == "ak.message.create":
        check_message(payload)
    else:
        raise Refusal(501, "unsupported_event_kind", f"{kind} cannot be submitted here")

    if event["actor_id"] != account.actor_id or "executed_by" in event:
        raise Refusal(403, "capability_denied", "the actor must be the grant's own account")
    device = account.check_signer(event)

    if known := station.ledger.events.get(event["event_id"]):
        if known.event != event:
            raise Refusal(409, "duplicate_conflict", "this id was committed with other bytes")
        return {"status": "duplicate", "commit": known.commit}

    realm = station.ledger.joined(account, event["realm_id"])
    if realm is None:
        raise Refusal(403, "not_member", "the account has not joined this Realm")
    if realm.purpose is Purpose.DIRECT_CONVERSATION:
        if not _cites_binding(realm, event):
            return {"status": "rejected", "reason_code": "direct_conversation_binding_invalid"}
    elif "authorization_ref" in event:
        raise Refusal(403, "capability_denied", "an ordinary message cites no authority")
    if kind in PIN_MEMBERS:
        return {"status": "committed", "commit": commit_pin(station.ledger, realm, event)}
    strand = admit_message(station.ledger, realm, event)

    commit = station.ledger.add_message(strand, event)
    account.messages.append(
        Message(
            event_id=event["event_id"],
            message_id=retype(event["event_id"], "message"),
            strand_id=strand.id,
            text=payload.get("content", {}).get("body"),
            created_at=parse_timestamp(event["created_at"]),
            committed_at=parse_timestamp(commit["committed_at"]),
            raw=raw,
            device_id=device.id,
        )
    )
    return {"status": "committed", "commit": commit}


def _cites_binding(realm: Realm, event: Json) -> bool:
    # The genesis Event stands in for the binding Event of a real direct conversation.
    binding = {"id": realm.genesis["event_ref"], "role": "direct_conversation_binding", "critical": True}
    return event.get("authorization_ref") == _PARTICIPANT and binding in event.get("semantic_refs", [])
