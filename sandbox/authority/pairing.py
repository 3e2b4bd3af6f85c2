"""Pairing: a new device proves its key, one of the account's own approves it, and it gets a first grant."""

import secrets
import time

from nacl.signing import VerifyKey
from uuid6 import uuid7

from sandbox.authority import login
from sandbox.authority.refresh import POSSESSION_PROOF, check_device_proof
from sandbox.state.accounts import Account, Device
from sandbox.state.commits import Stream
from sandbox.state.gate import Pairing
from sandbox.state.options import Dialect
from sandbox.state.realms import Purpose, Realm
from sandbox.state.station import Station
from sandbox.wire import keys
from sandbox.wire.calls import Call, Reply, reply
from sandbox.wire.encoding import Json, canonical, digest, timestamp, unb64
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import UUID7, check_request_id, closed, matches, require

BUNDLE = "ak.operation_bundle.station.device_pairing_handoff.v1"

_LASTS_SECONDS = 600
_MOST_FAILURES = 10
_CODE_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
_KEY_MEMBER = {Dialect.A: "new_device_pubkey", Dialect.B: "new_device_public_key"}
_POSSESSION = b"ak.device_authorize_accepted_device_possession_proof.v1\n"


def stage(station: Station, call: Call) -> Reply:
    member = _KEY_MEMBER[station.options.dialect]
    body = closed(call.json, "the body", f"{member} client_nonce", "display_name device_metadata")
    key = closed(body[member], member, "kty kid algorithm key")
    require((key["kty"], key["algorithm"]) == ("OKP", "Ed25519"), "the key must be OKP Ed25519")
    require(matches(f"ak:device:{UUID7}", key["kid"]), "kid must be ak:device:<uuidv7>")
    require(len(public := unb64(key["key"]) or b"") == 32, "the key must hold 32 bytes")
    require(matches("[A-Za-z0-9_-]{22,86}", body["client_nonce"]), "client_nonce has 22 to 86 characters")
    answer = {
        "device_pairing_request_id": f"ak:device_pairing_request:{uuid7()}",
        "pairing_code": "".join(secrets.choice(_CODE_ALPHABET) for _ in range(8)),
        "gate_audience_uri": station.url,
        "server_nonce": secrets.token_urlsafe(16),
        "expires_at": timestamp(time.time() + _LASTS_SECONDS),
    }
    station.gate.pairings[answer["device_pairing_request_id"]] = Pairing(body, answer, VerifyKey(public))
    return reply(answer)


def finalize(station: Station, call: Call) -> Reply:
    account = login.authenticate(station, call).account
    body = closed(call.json, "the body", "device_pairing_request_id pairing_code target_proof")
    pairing = _find(station, body)
    if pairing.state == "expired" or pairing.account not in (None, account):
        raise Refusal(404, "not_found")
    if pairing.proof is None:
        _check_target(station, pairing, account, body["target_proof"])
        for other in station.gate.pairings.values():
            other.cut_short |= other.account is account
        pairing.account, pairing.proof = account, body["target_proof"]
    elif pairing.proof != body["target_proof"]:
        raise Refusal(409, "duplicate_conflict", "the request was finalized with another proof")
    known = {name: pairing.answer[name] for name in ("device_pairing_request_id", "expires_at")}
    return reply({**known, "state": "ready_for_claim"})


def status(station: Station, call: Call) -> Reply:
    pairing = _find(station, closed(call.json, "the body", "device_pairing_request_id pairing_code"))
    if not (pairing.event_id and pairing.proof):
        return reply({"state": pairing.state})
    reference = pairing.event_id if station.options.dialect is Dialect.A else {"event_id": pairing.event_id}
    return reply(
        {"state": pairing.state, "device_id": pairing.proof["device_id"], "authorized_event_ref": reference}
    )


def approve(station: Station, account: Account, code: str) -> Device:
    for pairing in station.gate.pairings.values():
        is_meant = pairing.account is account and pairing.answer["pairing_code"] == code.strip().upper()
        if is_meant and pairing.proof and pairing.state == "ready_for_claim":
            break
    else:
        raise Refusal(404, "not_found", "no device of this account waits with that code")
    payload = {name: value for name, value in pairing.proof.items() if name != "account_id"}
    payload |= {"authorized_by": account.app_device.id, "not_before": timestamp(time.time())}
    event = account.author(account.app_device, "ak.device.authorize", account.control_scope, payload)
    # Its Events can be read back, but it is not among the Realms that the account has joined.
    streams = [Stream(account.control_scope, event["event_id"])]
    control = Realm(account.control_realm_id, account, Purpose.COLLABORATION, station.authority, streams)
    control = station.ledger.realms.setdefault(control.id, control)
    commit = station.ledger.append(control.streams[0], event)
    control.genesis = control.genesis or commit
    pairing.event_id = event["event_id"]
    device = account.admit_device(payload["device_id"], pairing.key)
    device.authorization_ref = event["event_id"]
    device.hpke_key = keys.multikey(payload["hpke_key"], "z").removeprefix(keys.X25519)
    return device


def issue_grant(station: Station, call: Call) -> Reply:
    handoff = login.authenticate(station, call)
    if handoff.issued:
        return reply(station.grant_document(handoff.issued[1]))
    account = handoff.account
    body = closed(call.json, "the body", f"request_id principal_id device_id audience_id {POSSESSION_PROOF}")
    check_request_id(body["request_id"])
    if (body["audience_id"], body["principal_id"]) != (station.service_id, account.id["principal_id"]):
        raise Refusal(400, "audience_mismatch")
    device = account.devices.get(f"{account.did}#{body['device_id']}")
    if device is None or device.revoked:
        raise Refusal(403, "device_unauthorized")
    bound = {name: body[name] for name in ("request_id", "device_id", "audience_id")}
    bound["holder_jkt"] = keys.thumbprint(handoff.dpop_key)
    intent = {**bound, "operation": "issue_session_grant", "principal_id": body["principal_id"]}
    expected = {
        **bound,
        "purpose": "session_grant_issue",
        "account_subject": handoff.subject,
        "account_handoff_grant_digest": digest(handoff.token.encode()),
        "account_id": account.id,
        "session_intent_digest": digest(canonical(intent)),
    }
    members = f"{' '.join(expected)} context issued_at expires_at verification_method signature"
    check_device_proof(
        closed(body[POSSESSION_PROOF], "the proof", members), expected, device, call.received_at
    )
    handoff.issued = (call.body, station.issue_grant(account, device, handoff.dpop_key))
    return reply(station.grant_document(handoff.issued[1]))


def _find(station: Station, body: Json) -> Pairing:
    pairing = station.gate.pairings.get(str(body["device_pairing_request_id"]))
    if pairing is None:
        raise Refusal(404, "not_found")
    if pairing.answer["pairing_code"] != body["pairing_code"]:
        raise _failed(pairing, Refusal(404, "not_found"))
    return pairing


def _failed(pairing: Pairing, refusal: Refusal) -> Refusal:
    pairing.failures += 1
    pairing.cut_short |= pairing.failures >= _MOST_FAILURES
    return refusal


def _check_target(station: Station, pairing: Pairing, account: Account, value: object) -> None:
    request, key = pairing.request, pairing.request[_KEY_MEMBER[station.options.dialect]]
    transcript = {
        **pairing.answer,
        "client_nonce": request["client_nonce"],
        "new_device_pubkey_digest": digest(canonical(key)),
        "device_metadata_digest": digest(
            canonical({name: request.get(name) for name in ("display_name", "device_metadata")})
        ),
    }
    expected = {
        "account_id": account.id,
        "device_id": key["kid"],
        "device_key_algorithm": "Ed25519",
        "authorization_binding_kind": "accepted_device",
        "pairing_challenge_transcript_digest": digest(
            b"ak.device-pairing.challenge.v1\n" + canonical(transcript)
        ),
    }
    own = "device_public_key_did hpke_key algorithms device_signature"
    proof = dict(closed(value, "target_proof", f"{' '.join(expected)} {own}"))
    signature, algorithms = proof.pop("device_signature"), proof["algorithms"]
    require(
        isinstance(algorithms, list) and algorithms and algorithms == sorted(set(map(str, algorithms))),
        "algorithms must be sorted and distinct",
    )
    hpke_key = keys.multikey(proof["hpke_key"], "z")
    require(len(hpke_key) == 34 and hpke_key.startswith(b"\xec\x01"), "hpke_key must be an X25519 multikey")
    wrong = [name for name in expected if proof[name] != expected[name]]
    if keys.multikey(proof["device_public_key_did"], "did:key:z") != b"\xed\x01" + bytes(pairing.key):
        wrong.append("device_public_key_did")
    if not keys.verifies(pairing.key, _POSSESSION + canonical(proof), signature):
        wrong.append("device_signature")
    if wrong:
        raise _failed(pairing, Refusal(400, "proof_invalid", f"the proof has the wrong {wrong[0]}"))
