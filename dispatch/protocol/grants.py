"""The request that trades a session grant for its successor."""

from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.encoding import b64u, digest
from dispatch.protocol.events import Signer
from dispatch.protocol.ids import AccountId
from dispatch.protocol.timestamps import format_timestamp

_CONTEXT = "ak.session_grant_accepted_device_possession_proof.v1"
_PROOF_LIFETIME = 300_000


def refresh_request(
    grant: JsonObject, account: AccountId, device_id: str, signer: Signer, dpop_thumbprint: str, now: int
) -> bytes:
    """`grant` is the Account Authority's last answer. Only the later dialect puts an `issuer_id` in it."""
    predecessor: JsonObject
    if "issuer_id" in grant:
        grant_member = "session_grant"
        reference = {"id": grant["session_grant_id"], "issuer_id": grant["issuer_id"]}
        predecessor = {"predecessor_session_grant_ref": reference}
    else:
        grant_member = "grant_jwt"
        predecessor = {"predecessor_session_grant_id": grant["session_grant_id"]}
    session = {"audience_id": grant["audience_id"], "device_id": device_id}
    bound = {**session, **predecessor, "holder_jkt": dpop_thumbprint}
    intent = {
        **bound,
        f"{grant_member}_digest": digest(grant["session_grant"].encode("ascii")),
        "operation": "refresh_session_grant",
        "principal_id": account.principal_id,
    }
    proof = {
        **bound,
        "account_id": account.as_json(),
        "context": _CONTEXT,
        "expires_at": format_timestamp(now + _PROOF_LIFETIME),
        "issued_at": format_timestamp(now),
        "purpose": "session_grant_refresh",
        "session_intent_digest": digest(canonical.encode(intent)),
        "verification_method": signer.verification_method,
    }
    proof["signature"] = b64u(signer.key.sign(f"{_CONTEXT}\n".encode() + canonical.encode(proof)))
    return canonical.encode(
        {**session, grant_member: grant["session_grant"], "accepted_device_possession_proof": proof}
    )
