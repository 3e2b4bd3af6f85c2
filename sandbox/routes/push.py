"""The push gateway, which wakes a device without learning why."""

import re
from typing import Any

from sandbox.routes.signatures import signing_service
from sandbox.state.records import Push
from sandbox.state.station import Station
from sandbox.wire.calls import Call, Reply, reply
from sandbox.wire.encoding import Json
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import UUID7, closed, matches, require

_WAKEUP_KINDS = (
    "message",
    "mention",
    "assignment",
    "schedule",
    "reaction",
    "call_invite",
    "reminder",
    "scheduled_send",
    "expiry_invalidation",
)
_IDENTIFIER = re.compile(r"\b(ak[:.]|did:)[a-z_]+[:.]")


def notify(station: Station, call: Call) -> Reply:
    if "Authorization" in call.headers:
        raise Refusal(401, "unauthenticated", "the gateway takes a service signature, not a grant")
    service_id = signing_service(station, call)
    route = (call.headers["Source-Service-ID"], call.headers["Destination-Service-ID"])
    if route != (service_id, station.service_id):
        raise Refusal(403, "capability_denied", "the source must be the signer, the destination this gateway")
    key = call.headers["Idempotency-Key"]
    require(not _IDENTIFIER.search(key), "Idempotency-Key must be opaque")
    target, device_ids, wakeup_kind = _blind_notification(call.json)

    earlier = station.pushes.get((service_id, key))
    if earlier and earlier.body != call.body:
        raise Refusal(409, "duplicate_conflict", "this Idempotency-Key was used with another body")
    account = station.push_targets.get(target)
    known = {device.id for device in account.devices.values() if not device.revoked} if account else set()
    woken = earlier.device_ids if earlier else tuple(device for device in device_ids if device in known)
    if account and woken and not earlier:
        push = Push(account.name, target, woken, wakeup_kind, key, call.body, call.received_at)
        station.pushes[service_id, key] = push
    taken = {"gateway_status": "duplicate" if earlier else "accepted"}
    refused = rejection("push_token_unknown" if account else "push_target_unknown")
    outcomes = [{"device_id": device, **(taken if device in woken else refused)} for device in device_ids]
    return reply({"push_target_id": target, "outcomes": outcomes})


def rejection(reason_code: str) -> Json:
    return {"gateway_status": "rejected", "reason_code": reason_code}


def _blind_notification(body: Any) -> tuple[str, list[str], str]:
    """Every object is closed and every value has a fixed form, which leaves no room for text or ids."""
    notification = closed(body, "the body", "notification")["notification"]
    closed(notification, "notification", "devices push_target_id wakeup_kind")
    target, devices, kind = (notification[name] for name in ("push_target_id", "devices", "wakeup_kind"))
    require(matches("ak:pseudonym:push:[A-Za-z0-9_-]{43}", target), "push_target_id must be a pseudonym")
    require(kind in _WAKEUP_KINDS, "unknown wakeup_kind")
    require(isinstance(devices, list) and devices, "devices must be a non-empty array")
    device_ids = [closed(device, "a device", "device_id")["device_id"] for device in devices]
    require(all(matches(f"ak:device:{UUID7}", device) for device in device_ids), "not a device id")
    require(len(set(device_ids)) == len(device_ids), "devices must be distinct")
    return target, device_ids, kind
