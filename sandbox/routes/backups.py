"""Key backup as the Station serves it: a list, and each envelope against a device's fresh proof."""

import math
import secrets
import time

from sandbox.routes.paging import asked_limit, paged
from sandbox.state.accounts import Account
from sandbox.state.options import Dialect
from sandbox.state.station import Station
from sandbox.wire import keys
from sandbox.wire.calls import Call, Reply, reply
from sandbox.wire.encoding import Json, canonical, parse_timestamp, timestamp
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import closed, matches, require

_CHALLENGE_SECONDS = 300
_DAY = 24 * 3600
_PROOF_MEMBER = {Dialect.A: "auth_data", Dialect.B: "signature_proof"}
_LISTED = (
    "backup_id",
    "backup_kind",
    "backup_version",
    "series_id",
    "series_seq",
    "series_sequence",
    "supersedes_id",
    "supersedes_digest",
    "created_at",
    "ciphertext_digest",
)


def list_backups(station: Station, call: Call) -> Reply:
    account = station.authenticate(call).account
    rows = [
        {name: envelope[name] for name in _LISTED if name in envelope}
        | {"encryption": {"recipient_method": envelope["encryption"]["recipient_method"]}}
        for envelope in account.backups
        if all(
            call.query.get(name, envelope[name]) == envelope[name] for name in ("series_id", "backup_kind")
        )
    ]
    page, onward = paged(station, call, rows, asked_limit(call, 50, 200))
    series = {"state": "absent"}
    if account.active_series_id:
        series = {"state": "active", "active_series_id": account.active_series_id}
    active = {"secret_storage": series, "authority_commit_id": account.control_commit_ids[-1]}
    return reply({"backups": page, "active_series": active, **onward})


def challenge(station: Station, call: Call) -> Reply:
    grant = station.authenticate(call)
    envelope = _find(grant.account, call.argument)
    request_id = closed(call.json, "the body", "request_id")["request_id"]
    require(matches("[A-Za-z0-9_-]{22,128}", request_id), "request_id has 22 to 128 base64url characters")
    issued = {
        **{name: envelope[name] for name in ("backup_id", "series_id", "ciphertext_digest")},
        "challenge_id": secrets.token_urlsafe(16),
        "challenge": secrets.token_urlsafe(32),
        "account_id": grant.account.id,
        "requesting_device_id": grant.device.id,
        "audience": station.url,
        "service_id": station.service_id,
        "issued_at": timestamp(call.received_at),
        "expires_at": timestamp(call.received_at + _CHALLENGE_SECONDS),
    }
    if station.options.dialect is Dialect.A:
        issued["nonce"] = secrets.token_urlsafe(16)
    station.gate.challenges[issued["challenge_id"]] = issued
    return reply({**issued, "operation": "ak.self.keys.backups.command.unlock.v1", "request_id": request_id})


def unlock(station: Station, call: Call) -> Reply:
    grant = station.authenticate(call)
    envelope, proof = _find(grant.account, call.argument), closed(call.json, "the body", "proof")["proof"]
    require(isinstance(proof, dict), "proof must be an object")
    issued = station.gate.challenges.pop(str(proof.get("challenge_id")), None)
    if issued is None or time.time() >= parse_timestamp(issued["expires_at"]):
        raise Refusal(409, "failed_precondition", "the challenge is unknown, spent or too old")
    member = _PROOF_MEMBER[station.options.unlock_dialect or station.options.dialect]
    expected = {
        **issued,
        "schema": "ak.schema.key_backup_unlock_proof.v1",
        "kind": "current_device",
        "backup_kind": "secret_storage",
        member: {"verification_method": grant.device.method, "signature_algorithm": "Ed25519"},
    }
    closed(proof, "proof", " ".join(expected))
    signer = dict(closed(proof[member], member, "verification_method signature_algorithm signature"))
    signature = signer.pop("signature")
    is_its_own = (issued["backup_id"], issued["requesting_device_id"]) == (call.argument, grant.device.id)
    if not is_its_own or {**proof, member: signer} != expected:
        raise Refusal(403, "recovery_evidence_unbound", "the proof does not repeat its challenge")
    if not keys.verifies(grant.device.verify_key, canonical(expected), signature):
        raise Refusal(401, "signature_invalid", "the device's signature does not verify")
    _count_unlock(grant.account, station.options.unlocks_per_day)
    return reply(envelope)


def _count_unlock(account: Account, most: int) -> None:
    now = time.time()
    recent = [at for at in account.unlocked_at if at > now - _DAY]
    if len(recent) >= most:
        wait = math.ceil(min(recent, default=now) + _DAY - now)
        raise Refusal(429, "rate_limited", "the day's unlocks are used up", retry_after=str(wait))
    account.unlocked_at.append(now)


def _find(account: Account, backup_id: str) -> Json:
    for envelope in account.backups:
        if envelope["backup_id"] == backup_id:
            return envelope
    raise Refusal(404, "not_found")
