"""Trading a login for a grant, which only an approved device can do."""

import json

from dispatch.enrolment.record import Handoff, Record, dpop_key_of
from dispatch.enrolment.requests import Caller, Credentials, reading
from dispatch.model.bundle import Grant
from dispatch.protocol import canonical
from dispatch.protocol.encoding import b64u, digest
from dispatch.protocol.ids import new_uuid_id
from dispatch.protocol.timestamps import format_timestamp
from dispatch.station.link import Operation

_ISSUE = Operation("get a grant", "ak.gate.account.command.issue_session_grant.v1", "POST")
_CONTEXT = "ak.session_grant_accepted_device_possession_proof.v1"
_PROOF_LIFETIME = 300_000


def grant_request(record: Record, handoff: Handoff, now: int) -> str:
    account = record.account
    named = {
        "request_id": new_uuid_id("request"),
        "device_id": record.device.id,
        "audience_id": account.station_id,
    }
    bound = {**named, "holder_jkt": dpop_key_of(record.dpop_key).thumbprint}
    intent = {**bound, "operation": "issue_session_grant", "principal_id": account.principal_id}
    proof = {
        **bound,
        "context": _CONTEXT,
        "purpose": "session_grant_issue",
        "account_subject": handoff.subject,
        "account_handoff_grant_digest": digest(handoff.token.encode()),
        "account_id": account.as_json(),
        "session_intent_digest": digest(canonical.encode(intent)),
        "issued_at": format_timestamp(now),
        "expires_at": format_timestamp(min(now + _PROOF_LIFETIME, handoff.expires_at)),
        "verification_method": record.verification_method,
    }
    signed = f"{_CONTEXT}\n".encode() + canonical.encode(proof)
    proof["signature"] = b64u(record.device.signing_key.sign(signed))
    return json.dumps(
        {**named, "principal_id": account.principal_id, "accepted_device_possession_proof": proof}
    )


def request_grant(caller: Caller, record: Record, request: str, login: Credentials) -> Grant:
    with reading("The grant"):
        answer = caller.call(_ISSUE, f"{record.station.gate_url}/session-grants", json.loads(request), login)
        grant = Grant.model_validate(answer)
        if grant.audience_id != record.station.service_id:
            raise ValueError
        # Unknown members are kept, so they have to be fit to store.
        grant.model_dump_json()
    return grant
