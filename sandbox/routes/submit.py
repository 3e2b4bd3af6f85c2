"""Submitting one Event. The checks run in a real Station's order, which decides what a retry is told."""

from typing import Any

from sandbox.routes.admission import admit_message
from sandbox.routes.ciphertext import spend_salts
from sandbox.routes.pins import commit_pin
from sandbox.state.accounts import Account, Device
from sandbox.state.realms import Direct, Purpose, Realm, Strand
from sandbox.state.records import Message, Unreadable
from sandbox.state.station import Station
from sandbox.wire.calls import Call, Reply, reply
from sandbox.wire.encoding import Json, parse_timestamp
from sandbox.wire.events import check_envelope
from sandbox.wire.payloads import PIN_MEMBERS, check_message, check_pin
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import closed, require, retype

_DENIED = {"status": "rejected", "reason_code": "direct_conversation_participant_authority_denied"}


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
    elif kind in ("ak.mls.genesis", "ak.mls.commit"):
        raise Refusal(403, "capability_denied", "a paired device may not found a group or join one by itself")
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
    if realm.purpose is not Purpose.DIRECT_CONVERSATION:
        if "authorization_ref" in event:
            raise Refusal(403, "capability_denied", "an ordinary message cites no authority")
        return _commit(station, realm, device, event, raw)
    if realm.direct is None or not _cites_binding(realm.direct, event):
        return {"status": "rejected", "reason_code": "direct_conversation_binding_invalid"}
    # A participant's authority is a closed list of actions, and pinning is not among them.
    if realm.direct.suspended or kind in PIN_MEMBERS:
        return _DENIED
    try:
        return _commit(station, realm, device, event, raw)
    except Refusal:
        if realm.direct.hides_causes:
            return _DENIED
        raise


def _cites_binding(direct: Direct, event: Json) -> bool:
    return all(event.get(name) == value for name, value in direct.citation.items())


def _commit(station: Station, realm: Realm, device: Device, event: Json, raw: bytes) -> Json:
    if event["kind"] in PIN_MEMBERS:
        return {"status": "committed", "commit": commit_pin(station.ledger, realm, device, event)}
    strand = admit_message(station.ledger, realm, device, event)
    commit = station.ledger.add_message(strand, event)
    group = station.ledger.group_of(strand.stream)
    if group:
        spend_salts(group, device, event["payload"])
    content = _content(station, strand, event)
    realm.member.messages.append(
        Message(
            event_id=event["event_id"],
            message_id=retype(event["event_id"], "message"),
            strand_id=strand.id,
            text=content["body"] if content else None,
            created_at=parse_timestamp(event["created_at"]),
            committed_at=parse_timestamp(commit["committed_at"]),
            raw=raw,
            device_id=device.id,
            content=content,
            epoch=group.epoch if group else None,
        )
    )
    return {"status": "committed", "commit": commit}


def _content(station: Station, strand: Strand, event: Json) -> Json | None:
    """What another member reads. No real Station can tell when that is nothing."""
    group = station.ledger.group_of(strand.stream)
    if group is None or group.october:
        content: Json | None = event["payload"].get("content")
        return content
    try:
        return group.read(event)
    except ValueError as error:
        holder = station.ledger.realm_of(strand.stream).member.name
        station.unreadable.append(Unreadable(holder, event["event_id"], str(error)))
        return None
