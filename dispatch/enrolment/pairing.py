"""Pairing: this device asks to join, one of the holder's own approves, and the approval is checked."""

import secrets
import time
from datetime import datetime

import base58
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from dispatch.enrolment.record import Pairing, Record
from dispatch.enrolment.requests import Caller, CallFailed, Credentials, reading
from dispatch.errors import SendlaterError, command
from dispatch.model.addresses import http_url
from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.commits import check_commit
from dispatch.protocol.encoding import b64u, digest, from_b64u
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.ids import check_token_id
from dispatch.protocol.key_backups import HPKE_SUITE, x25519_multikey
from dispatch.protocol.timestamps import from_datetime
from dispatch.station.link import Operation

DISPLAY_NAME = "sendlater"

_STAGE = Operation("start pairing", "ak.open.device_pairing.command.stage.v1", "POST")
_FINALIZE = Operation("prove the new device", "ak.gate.account.command.finalize_device_pairing.v1", "POST")
_STATUS = Operation("look for the approval", "ak.open.device_pairing.read.status.v1", "POST")
_READ_EVENT = Operation("read the approval", "ak.self.committed_event.resource.get.v1", "GET")
_OPEN = "/_arkret/open/device-pairing"
_FROM_STAGING = (
    "device_pairing_request_id",
    "expires_at",
    "gate_audience_uri",
    "pairing_code",
    "server_nonce",
)
_REPEATED_IN_THE_EVENT = (
    "algorithms",
    "authorization_binding_kind",
    "device_id",
    "device_public_key_did",
    "device_signature",
    "hpke_key",
)


def request_pairing(caller: Caller, record: Record, login: Credentials) -> Pairing:
    """Nothing is kept of a request until it is finalized: staging grants nothing, and is done afresh."""
    key = {"kty": "OKP", "kid": record.device.id, "algorithm": "Ed25519"}
    key["key"] = b64u(record.device.signing_key.public_key)
    nonce = secrets.token_urlsafe(24)
    staged = _stage(caller, record, key, nonce)
    with reading("The answer to the pairing request"):
        if http_url(staged["gate_audience_uri"]).origin() != http_url(record.station.gate_url).origin():
            raise SendlaterError(
                "The pairing is meant for another login gate than the Station's", "tell the operator"
            )
        transcript = {
            **{name: staged[name] for name in _FROM_STAGING},
            "client_nonce": nonce,
            "new_device_pubkey_digest": digest(canonical.encode(key)),
            "device_metadata_digest": digest(
                canonical.encode({"display_name": DISPLAY_NAME, "device_metadata": None})
            ),
        }
        pairing = Pairing(
            request_id=staged["device_pairing_request_id"],
            code=staged["pairing_code"],
            expires_at=from_datetime(datetime.fromisoformat(staged["expires_at"])),
            proof=_target_proof(record, transcript),
        )
    body = {**_naming(pairing), "target_proof": pairing.proof}
    caller.call(_FINALIZE, f"{record.station.gate_url}/device-pairing/finalizations", body, login)
    return pairing


def approval_link(record: Record, pairing: Pairing) -> str:
    token = b64u(canonical.encode({"c": pairing.code, "r": pairing.request_id}))
    return f"{record.station.url}{_OPEN}/resolve#token={token}&proof={b64u(canonical.encode(pairing.proof))}"


def look_for_approval(caller: Caller, record: Record, pairing: Pairing) -> bool:
    """Notes the approving Event once there is one. False means that there never will be."""
    try:
        answer = caller.call(_STATUS, f"{record.station.url}{_OPEN}/requests/status", _naming(pairing))
    except CallFailed as failure:
        # Also the answer while an approval is being committed.
        if failure.reason != "not_found":
            raise
        answer = {}
    if answer.get("state") != "authorized":
        return answer.get("state") != "expired" and caller.now() < pairing.expires_at
    with reading("The pairing's status"):
        reference = answer["authorized_event_ref"]
        event_id = reference["event_id"] if isinstance(reference, dict) else reference
        pairing.event_id = check_token_id(event_id, "event")
    return True


def await_approval(caller: Caller, record: Record, pairing: Pairing) -> bool:
    while pairing.event_id is None:
        time.sleep(2 * caller.policy.retry_base / 1000)
        try:
            if not look_for_approval(caller, record, pairing):
                return False
        except CallFailed as failure:
            if not failure.is_passing or caller.now() >= pairing.expires_at:
                raise
    return True


def check_approval(caller: Caller, record: Record, pairing: Pairing, grant: Credentials) -> None:
    url = f"{record.station.url}/_arkret/self/committed-events/{pairing.event_id}"
    answer = caller.call(_READ_EVENT, url, credentials=grant)
    with reading("The Event that approves this device"):
        flaw = _flaw_in(answer, record, pairing)
    if flaw:
        raise SendlaterError(
            f"The approval on record is not the one that was asked for ({flaw}), so enrolment has stopped",
            f"revoke the device '{DISPLAY_NAME}' in your app, "
            f"run {command('enrol', 'forget')}, and tell the operator",
        )


def _flaw_in(answer: JsonObject, record: Record, pairing: Pairing) -> str | None:
    try:
        check_commit(answer["commit"], str(pairing.event_id), None)
    except ProtocolError as error:
        return str(error)
    event = answer["event"]
    if (event["event_id"], event["kind"]) != (pairing.event_id, "ak.device.authorize"):
        return "it is another Event"
    if event["actor_id"].get("account_id") != record.account.as_json():
        return "it is another account's"
    for name in _REPEATED_IN_THE_EVENT:
        if event["payload"].get(name) != pairing.proof[name]:
            return f"it has another {name}"
    if event["producer_proof"]["verification_method"] != f"{record.did}#{event['payload']['authorized_by']}":
        return "it is not signed by the device that it names"
    return None


def _stage(caller: Caller, record: Record, key: JsonObject, nonce: str) -> JsonObject:
    url, body = f"{record.station.url}{_OPEN}/requests", {"client_nonce": nonce, "display_name": DISPLAY_NAME}
    try:
        return caller.call(_STAGE, url, {**body, "new_device_pubkey": key})
    except CallFailed as failure:
        if failure.status not in (400, 422):
            raise
    return caller.call(_STAGE, url, {**body, "new_device_public_key": key})


def _target_proof(record: Record, transcript: JsonObject) -> JsonObject:
    key = record.device.signing_key
    hpke_key = X25519PrivateKey.from_private_bytes(from_b64u(record.device.hpke_key, "the HPKE key"))
    proof = {
        "account_id": record.account.as_json(),
        "device_id": record.device.id,
        "device_public_key_did": "did:key:z" + base58.b58encode(b"\xed\x01" + key.public_key).decode(),
        "hpke_key": x25519_multikey(hpke_key.public_key().public_bytes_raw()),
        "algorithms": [HPKE_SUITE],
        "device_key_algorithm": "Ed25519",
        "authorization_binding_kind": "accepted_device",
        "pairing_challenge_transcript_digest": digest(
            b"ak.device-pairing.challenge.v1\n" + canonical.encode(transcript)
        ),
    }
    signed = b"ak.device_authorize_accepted_device_possession_proof.v1\n" + canonical.encode(proof)
    return {**proof, "device_signature": b64u(key.sign(signed))}


def _naming(pairing: Pairing) -> JsonObject:
    return {"device_pairing_request_id": pairing.request_id, "pairing_code": pairing.code}
