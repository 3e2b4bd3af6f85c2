"""KeyPackages: uploading, claiming, asking about a claim, consuming and revoking."""

import secrets
import time
from typing import Any

from uuid6 import uuid7

from sandbox.mls import arkret, suite
from sandbox.mls.leaves import read_key_package
from sandbox.state.accounts import Device, Grant
from sandbox.state.groups import Member
from sandbox.state.packages import Claim, Package, PackageState
from sandbox.state.station import Station
from sandbox.wire import keys
from sandbox.wire.calls import Call, Reply, reply
from sandbox.wire.encoding import Json, b64, canonical, digest, parse_timestamp, timestamp, unb64
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import UUID7, closed, matches, require

UPLOAD = "ak.self.keys.keypackages.upload.create.v1"
CONSUME = "ak.self.keys.keypackages.command.consume.v1"
REVOKE = "ak.self.keys.keypackages.command.revoke.v1"

_CLAIM_RECEIPT = "ak.peer-keypackage-claim-receipt-v1"
_DURABLE_RECEIPT = "ak.mls.recipient_durable_receipt.v1"
_CONSUME_RECEIPT = "ak.keypackage.consume_receipt.v1"
_CLAIM_KEPT_SECONDS = 600
_ENTRY = "keypackage_id keypackage keypackage_ref cipher_suites capabilities created_at expires_at"


def upload(station: Station, call: Call) -> Reply:
    grant = _authenticate(station, call)
    account, device = grant.account, grant.device
    body = closed(call.json, "the body", "actor_id principal_id device_id keypackages endpoint_signature")
    named = (body["actor_id"], body["principal_id"], body["device_id"])
    if named != (account.actor_id, account.id["principal_id"], device.id):
        raise Refusal(403, "capability_denied", "the actor and the device must be the session's")
    require(isinstance(body["keypackages"], list) and body["keypackages"], "keypackages must list some")
    entries = [closed(entry, "an entry", _ENTRY) for entry in body["keypackages"]]
    check_signature(device, UPLOAD, body, "endpoint_signature")

    accepted, rejections = [], []
    for entry in entries:
        ref = entry["keypackage_ref"]
        try:
            package = _read_entry(entry, account.actor_id, device, call.received_at)
        except (ValueError, Refusal) as flaw:
            rejections.append(
                {"reason_code": "keypackage_invalid", "keypackage_ref": ref, "detail": str(flaw)}
            )
            continue
        if device.packages_to_reject > 0:
            device.packages_to_reject -= 1
            rejections.append({"reason_code": "rate_limited", "keypackage_ref": ref, "retry_after_ms": 1000})
            continue
        device.publish(package)
        accepted.append(ref)
    account.tell_app()
    answer = {"accepted": len(accepted), "keypackage_refs": accepted, "rejections": rejections}
    return reply({name: value for name, value in answer.items() if value != []})


def _read_entry(entry: Json, actor_id: Json, device: Device, now: float) -> Package:
    raw, capabilities = unb64(entry["keypackage"]) or b"", entry["capabilities"]
    package, expires_at = read_key_package(raw), parse_timestamp(entry["expires_at"])
    require(matches(f"ak:mls:kp:{UUID7}", entry["keypackage_id"]), "keypackage_id is malformed")
    require(entry["keypackage_ref"] == digest(raw), "keypackage_ref is not the digest of the bytes")
    require(entry["cipher_suites"] == [suite.NAME], "cipher_suites must name suite 1 alone")
    require(package.identity == canonical(actor_id), "the credential is not the actor")
    require(package.signature_key == bytes(device.verify_key), "the leaf's key is not the device's")
    require(package.not_before <= now < expires_at <= package.not_after, "it is outside its lifetime")
    require(parse_timestamp(entry["created_at"]) < expires_at, "it expires before it was made")
    require(set(arkret.PRIVATE_EXTENSIONS) <= set(package.extension_types), "the leaf lacks an extension")
    require(
        isinstance(capabilities, list)
        and capabilities == sorted(set(map(str, capabilities)))
        and arkret.CONTENT_CAPABILITY in capabilities,
        f"capabilities must be sorted and distinct, and have {arkret.CONTENT_CAPABILITY}",
    )
    in_leaf = package.leaf_extensions.get(arkret.LEAF_CAPABILITIES)
    require(in_leaf == arkret.cbor(capabilities), "capabilities differ from the leaf's")
    return Package(entry["keypackage_ref"], package, capabilities, expires_at)


def claim(station: Station, requester: Member, target: Member, purpose: Json) -> Claim:
    """Only the sandbox's own members claim, so this has no route. `purpose` names the Realm and the group."""
    account, device, now = target.account, target.device, time.time()
    package = device.next_package()
    if package is None or device.revoked:
        raise Refusal(409, "claim_failed", "the device has no usable KeyPackage")
    package.state = PackageState.CLAIMED
    ends = now + station.options.claim_seconds
    common = {"claim_request_id": secrets.token_urlsafe(16), "expires_at": timestamp(ends)}
    request = {
        **common,
        **purpose,
        "target_account_id": account.id,
        "target_device_ids": [device.id],
        "requester_account_id": requester.account.id,
        "required_capabilities": [arkret.CONTENT_CAPABILITY],
    }
    claim_id = f"ak:keypackage_claim:{uuid7()}"
    record = {
        "claim_id": claim_id,
        "keypackage_ref": package.ref,
        "keypackage": b64(package.contents.raw),
        "actor_id": account.actor_id,
        "principal_id": account.id["principal_id"],
        "device_id": device.id,
        "device_authorize_event_id": device.authorization_ref,
        "capabilities": package.capabilities,
        "expires_at": common["expires_at"],
    }
    receipt = {
        **common,
        "request_digest": digest(canonical([request, requester.device.authorization_ref])),
        "claims_digest": digest(canonical([record])),
        "source_id": requester.account.id["station_id"],
        "destination_id": account.id["station_id"],
        "request": request,
        "claimed_at": timestamp(now),
    }
    answer = {
        "claim_request_id": common["claim_request_id"],
        "claims": [record],
        "claim_receipt": station.signed(station.home_of(account), _CLAIM_RECEIPT, receipt),
    }
    device.claims[claim_id] = Claim(claim_id, package, answer, ends, ends + _CLAIM_KEPT_SECONDS)
    return device.claims[claim_id]


def query_claim(station: Station, call: Call) -> Reply:
    device = _authenticate(station, call).device
    found = _own_claim(device, closed(call.json, "the body", "claim_id")["claim_id"])
    if time.time() >= found.kept_until:
        raise Refusal(404, "keypackage_unknown")
    return reply(found.answer)


def consume(station: Station, call: Call) -> Reply:
    grant = _authenticate(station, call)
    body = closed(call.json, "the body", "claim_id recipient_durable_receipt signature")
    check_signature(grant.device, CONSUME, body)
    found = _own_claim(grant.device, body["claim_id"])
    if found.consumed:
        if found.consumed[0] != call.body:
            raise Refusal(409, "conflict", "the claim was consumed with other bytes")
        return found.consumed[1]
    if found.welcomed is None or found.package.state is not PackageState.CLAIMED:
        raise Refusal(409, "conflict", "the claim led to no Welcome, or its package is revoked")
    _check_receipt(station, grant, found, body["recipient_durable_receipt"])
    if time.time() >= found.expires_at:
        raise Refusal(409, "failed_precondition", "the claim has expired")

    receipt = {
        "domain": _CONSUME_RECEIPT,
        "request_digest": digest(call.body),
        "claim_id": found.id,
        "recipient_durable_receipt": body["recipient_durable_receipt"],
        "consumed_at": timestamp(time.time()),
    }
    answer = reply({"consume_receipt": station.signed(station.authority, _CONSUME_RECEIPT, receipt)})
    found.package.state, found.consumed = PackageState.CONSUMED, (call.body, answer)
    return answer


def revoke(station: Station, call: Call) -> Reply:
    device = _authenticate(station, call).device
    body = closed(call.json, "the body", "keypackage_refs device_id signature", "reason")
    require(isinstance(body["keypackage_refs"], list), "keypackage_refs must be an array")
    if body["device_id"] != device.id:
        raise Refusal(403, "capability_denied", "the device must be the session's")
    check_signature(device, REVOKE, body)
    revoked, failures = [], []
    for ref in body["keypackage_refs"]:
        package = device.packages.get(str(ref))
        if package and package.state is not PackageState.CONSUMED:
            package.state = PackageState.REVOKED
            revoked.append(ref)
        else:
            failures.append({"keypackage_ref": ref, "reason_code": "keypackage_unknown"})
    return reply({"revoked": revoked, **({"failures": failures} if failures else {})})


def check_signature(device: Device, domain: str, signed: Json, member: str = "signature") -> None:
    proof = closed(signed[member], member, "kid signature_algorithm signature")
    message = f"{domain}\n".encode() + canonical({name: v for name, v in signed.items() if name != member})
    is_the_devices = (proof["kid"], proof["signature_algorithm"]) == (device.method, "Ed25519")
    if not (is_the_devices and keys.verifies(device.verify_key, message, proof["signature"])):
        raise Refusal(401, "signature_invalid", f"the signature for {domain} is not the device's")


def _authenticate(station: Station, call: Call) -> Grant:
    grant = station.authenticate(call)
    if grant.device.revoked:
        raise Refusal(409, "device_revoked", "the device has been revoked")
    return grant


def _own_claim(device: Device, claim_id: object) -> Claim:
    if found := device.claims.get(str(claim_id)):
        return found
    raise Refusal(404, "keypackage_unknown")


def _check_receipt(station: Station, grant: Grant, found: Claim, value: Any) -> None:
    expected = {
        **(found.welcomed or {}),
        "domain": _DURABLE_RECEIPT,
        "claim_request_id": found.answer["claim_request_id"],
        "keypackage_ref": found.package.ref,
        "recipient_account_id": grant.account.id,
        "recipient_device_id": grant.device.id,
        "device_verification_method": grant.device.method,
        "recipient_id": station.service_id,
    }
    receipt = closed(value, "the receipt", f"{' '.join(expected)} durable_at signature")
    parse_timestamp(receipt["durable_at"])
    check_signature(grant.device, _DURABLE_RECEIPT, receipt)
    if wrong := [name for name in expected if receipt[name] != expected[name]]:
        raise Refusal(409, "conflict", f"the receipt has the wrong {wrong[0]}")
