"""Trading a live session grant for its successor, as the Account Authority does."""

from sandbox.state.accounts import Device, Grant, GrantState, Rotation
from sandbox.state.options import Dialect
from sandbox.state.station import Station
from sandbox.wire import keys
from sandbox.wire.calls import Call, Reply, reply
from sandbox.wire.encoding import Json, canonical, digest, parse_timestamp
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import closed

_CONTEXT = "ak.session_grant_accepted_device_possession_proof.v1"
POSSESSION_PROOF = "accepted_device_possession_proof"
_MAX_PROOF_SECONDS = 300
_MAX_AHEAD_SECONDS = 30

# The members that hold the grant, its digest and its predecessor.
_MEMBERS = {
    Dialect.A: ("grant_jwt", "grant_jwt_digest", "predecessor_session_grant_id"),
    Dialect.B: ("session_grant", "session_grant_digest", "predecessor_session_grant_ref"),
}


def refresh(station: Station, call: Call) -> Reply:
    grant_member, _, predecessor_member = _MEMBERS[station.options.dialect]
    if call.token is None or "DPoP" not in call.headers:
        raise Refusal(401, "did_proof_required", "send the grant as Authorization: DPoP, with a proof")
    body = closed(call.json, "the body", f"{grant_member} device_id {POSSESSION_PROOF}", "audience_id")
    closed(
        body[POSSESSION_PROOF],
        POSSESSION_PROOF,
        f"context purpose {predecessor_member} account_id device_id audience_id holder_jkt"
        " session_intent_digest issued_at expires_at verification_method signature",
    )
    grant = station.grants.get(call.token)
    if grant is None or body[grant_member] != grant.token:
        raise Refusal(404, "session_grant_not_found")
    if flaw := station.proof_flaw(call, grant.dpop_key, grant.token):
        raise Refusal(401, "signature_invalid", flaw)
    if body.get("audience_id", station.service_id) != station.service_id:
        raise Refusal(400, "audience_mismatch")

    if grant.rotation is None:
        _check_live(grant)
        _check_possession(station, grant, body, call.received_at)
        grant.rotation = Rotation(call.body, station.issue_grant(grant.account, grant.device, grant.dpop_key))
        grant.state = GrantState.SUPERSEDED
    elif grant.rotation.request == call.body:
        # A replay is not judged again, so it outlives the proof inside it.
        _check_live(grant.rotation.successor)
    else:
        raise Refusal(409, "duplicate_conflict", "the grant was rotated by another request")
    return reply({**station.grant_document(grant.rotation.successor), "previous_session_grant_id": grant.id})


def _check_live(grant: Grant) -> None:
    if grant.state is GrantState.LOGGED_OUT:
        raise Refusal(400, "session_logged_out")
    if grant.state is not GrantState.ACTIVE:
        raise Refusal(409, "session_grant_replay_terminal", state=grant.state)
    if grant.device.revoked:
        raise Refusal(409, "session_grant_replay_terminal", state=GrantState.REVOKED)
    if grant.expired:
        raise Refusal(410, "session_grant_replay_expired")


def _check_possession(station: Station, grant: Grant, body: Json, now: float) -> None:
    _, digest_member, predecessor_member = _MEMBERS[station.options.dialect]
    by_reference = station.options.dialect is Dialect.B
    bound = {
        predecessor_member: {"issuer_id": station.issuer_id, "id": grant.id} if by_reference else grant.id,
        "device_id": grant.device.id,
        "audience_id": station.service_id,
        "holder_jkt": keys.thumbprint(grant.dpop_key),
    }
    intent = {
        **bound,
        "operation": "refresh_session_grant",
        digest_member: digest(grant.token.encode()),
        "principal_id": grant.account.id["principal_id"],
    }
    expected = {
        **bound,
        "purpose": "session_grant_refresh",
        "account_id": grant.account.id,
        "session_intent_digest": digest(canonical(intent)),
    }
    if body["device_id"] != grant.device.id:
        raise Refusal(401, "proof_invalid", "the grant belongs to another device")
    check_device_proof(body[POSSESSION_PROOF], expected, grant.device, now)


def check_device_proof(sent: Json, expected: Json, device: Device, now: float) -> None:
    proof = dict(sent)
    for name, value in {**expected, "context": _CONTEXT, "verification_method": device.method}.items():
        if proof[name] != value:
            raise Refusal(401, "proof_invalid", f"the proof has the wrong {name}")
    issued_at, expires_at = parse_timestamp(proof["issued_at"]), parse_timestamp(proof["expires_at"])
    lasts = round(expires_at - issued_at, 3)
    if not (0 < lasts <= _MAX_PROOF_SECONDS and issued_at - _MAX_AHEAD_SECONDS <= now < expires_at):
        raise Refusal(401, "proof_invalid", "the proof has lapsed, is dated ahead or lasts too long")
    signature = proof.pop("signature")
    if not keys.verifies(device.verify_key, f"{_CONTEXT}\n".encode() + canonical(proof), signature):
        raise Refusal(401, "proof_invalid", "the device's signature does not verify")
