"""The four account-data operations."""

import re
from typing import Any

from sandbox.state.accounts import Account
from sandbox.state.inbox import Update
from sandbox.state.options import SetEvent
from sandbox.state.station import Station
from sandbox.wire.calls import Call, Reply, reply
from sandbox.wire.encoding import Json, canonical, parse_timestamp
from sandbox.wire.events import check_envelope
from sandbox.wire.problems import Refusal
from sandbox.wire.sealing import is_sealed
from sandbox.wire.shapes import UUID7, closed, require

MAX_CONTENT_BYTES = 65_536

_SEGMENT = "[A-Za-z0-9_-]{16,}"
_REGISTERED = re.compile(
    "|".join(
        (
            rf"ak\.scheduled_send\.v1:ak:scheduled_send:{UUID7}",
            # An object id inside a reminder's key would tell the Station what it is about.
            r"ak\.reminders\.v1:(?!.*ak:[a-z_]+:)[A-Za-z0-9._:-]+",
            rf"ak\.snooze\.v1:{_SEGMENT}",
            rf"ak\.saved\.v1:{_SEGMENT}:{_SEGMENT}",
            rf"ak\.draft\.v1:message:{_SEGMENT}:compose",
            rf"ak\.draft\.v1:strand_field:{_SEGMENT}:field_[0-9a-f]{{64}}",
            r"ak\.file_transfer\.v1:[A-Za-z0-9._-]+",
            r"ak\.preferences\.v1",
        )
    )
)


def list_entries(station: Station, call: Call) -> Reply:
    store = station.authenticate(call).account.store
    return reply({"account_data_entries": [write.entry() for write in store.live.values()]})


def get_entry(station: Station, call: Call) -> Reply:
    store = station.authenticate(call).account.store
    key = call.argument
    _check_key(key)
    if key not in store.live:
        raise Refusal(404, "not_found", **store.current(key))
    return reply(store.live[key].entry())


def write_entry(station: Station, call: Call) -> Reply:
    account = station.authenticate(call).account
    event = closed(call.json, "the body", "set_event")["set_event"]
    if station.options.set_event is SetEvent.WRAPPED:
        event = closed(event, "set_event", "event")["event"]
    return apply(station, account, call.argument, event, deleting=call.method == "DELETE")


def apply(station: Station, account: Account, key: str, event: Any, deleting: bool) -> Reply:
    _check_key(key)
    raw = check_envelope(event)
    require(event["kind"] == "ak.account_data.set", "the Event must be an ak.account_data.set")
    payload = event["payload"]
    _check_payload(payload, key, deleting)
    if event["actor_id"] != account.actor_id or "executed_by" in event:
        raise Refusal(403, "policy_violation", "the actor must be the grant's own account")
    require(event["scope_ref"] == account.control_scope, "the scope must be the principal control Realm")
    signer = account.check_signer(event)
    content = payload.get("encrypted_payload", payload.get("body"))
    if not deleting:
        if len(canonical(content)) > MAX_CONTENT_BYTES:
            raise Refusal(413, "payload_too_large", f"content is at most {MAX_CONTENT_BYTES} bytes")
        if not is_sealed(content, account.actor_id, key):
            raise Refusal(400, "param_invalid", "content is not an encrypted value for this actor and key")

    if known := account.writes.get(event["event_id"]):
        if known[0] != raw:
            raise Refusal(409, "duplicate_conflict", "this id was written with other bytes")
        return known[1]

    was_live = key in account.store.live
    updated_at = payload.get("updated_at", event["created_at"])
    write = account.store.write(key, payload["expected_server_revision"], content, updated_at, event)
    if deleting:
        answer = reply({"account_data_key": key, "revision": write.revision})
    else:
        answer = reply(write.entry(), 200 if was_live else 201)
    account.writes[event["event_id"]] = (raw, answer)
    update = Update(write, signer.id)
    for device in account.devices.values():
        if device is not signer and not device.revoked:
            device.inbox.offer(update, station.options.queue_capacity)
    account.feed.wake()
    return answer


def _check_key(key: str) -> None:
    if len(key) > 256 or not _REGISTERED.fullmatch(key):
        raise Refusal(400, "param_invalid", "the key is malformed or not registered")


def _check_payload(payload: Json, key: str, deleting: bool) -> None:
    closed(
        payload, "the payload", "key expected_server_revision", "encrypted_payload body tombstone updated_at"
    )
    require(payload["key"] == key, "the payload's key differs from the path")
    revision = payload["expected_server_revision"]
    require(type(revision) is int and revision >= 0, "expected_server_revision must be an integer, 0 or more")
    values = payload.keys() & {"encrypted_payload", "body", "tombstone"}
    require(len(values) == 1, "the payload takes exactly one of encrypted_payload, body and tombstone")
    require(
        payload.get("tombstone") is True if deleting else "tombstone" not in payload,
        "DELETE takes a tombstone and PUT takes a value",
    )
    if "updated_at" in payload:
        parse_timestamp(payload["updated_at"])
