"""An OpenID provider with no passwords, and the handoff that redeems its codes."""

import secrets
import time
from urllib.parse import urlencode

from nacl.signing import VerifyKey

from sandbox.state.gate import CLIENT_ID, ISSUER_PATH, Handoff, Login
from sandbox.state.station import Station
from sandbox.wire import keys
from sandbox.wire.calls import Call, Reply, reply
from sandbox.wire.dpop import claimed_key
from sandbox.wire.encoding import Json, b64, canonical, digest, sha256, timestamp
from sandbox.wire.pages import field, form, page, submitted
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import check_request_id, closed, matches, require

DISCOVERY_PATH = f"{ISSUER_PATH}/.well-known/openid-configuration"
AUTHORIZE_PATH = f"{ISSUER_PATH}/authorize"

_CODE_SECONDS = 60
_HANDOFF_SECONDS = 600
_AUTHORIZATION_REQUEST = {
    "response_type": "code",
    "client_id": CLIENT_ID,
    "redirect_uri": r"http://127\.0\.0\.1(:[0-9]{1,5})?/auth/callback",
    "scope": "openid",
    "state": "[!-~]{16,512}",
    "nonce": "[!-~]{16,512}",
    "code_challenge_method": "S256",
    "code_challenge": "[A-Za-z0-9_-]{43}",
}


def method(station: Station) -> Json:
    """This login as describe lists it."""
    return {
        "method": "oidc",
        "issuer_uri": station.url + ISSUER_PATH,
        "openid_configuration_url": station.url + DISCOVERY_PATH,
        "client_id": CLIENT_ID,
        "scopes": ["openid"],
        "grant_exchange": {"kind": "account_handoff"},
    }


def discover(station: Station, call: Call) -> Reply:
    return reply(
        {
            "issuer": station.url + ISSUER_PATH,
            "authorization_endpoint": station.url + AUTHORIZE_PATH,
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
            "authorization_response_iss_parameter_supported": True,
        }
    )


def authorize(station: Station, call: Call) -> Reply:
    for name, pattern in _AUTHORIZATION_REQUEST.items():
        if not matches(pattern, call.query.get(name)):
            return page("Log in", f"This request has no acceptable {name}.", status=400)
    forms = form("log-in", "Log in", field("account", "Account")) + form("deny", "Deny")
    if call.method == "GET":
        return page("Log in", "sendlater asks you to log in. The sandbox has no passwords.", forms)
    typed = submitted(call)
    if typed.get("action") == "deny":
        answer = {"error": "access_denied"}
    elif account := station.accounts.get(typed.get("account", "").strip()):
        answer = {"code": secrets.token_urlsafe(24)}
        station.gate.logins[answer["code"]] = Login(account, dict(call.query), time.time() + _CODE_SECONDS)
    else:
        return page("Log in", "There is no such account.", forms, status=404)
    query = urlencode({**answer, "state": call.query["state"], "iss": station.url + ISSUER_PATH})
    return Reply(303, b"", headers={"Location": f"{call.query['redirect_uri']}?{query}"})


def create_handoff(station: Station, call: Call) -> Reply:
    if "Authorization" in call.headers:
        raise Refusal(401, "unauthenticated", "a handoff is asked for with a DPoP header alone")
    key = claimed_key(call.headers.get("DPoP", ""))
    if flaw := station.proof_flaw(call, key, None):
        raise Refusal(401, "signature_invalid", flaw)
    body = closed(call.json, "the body", "request_id proof")
    check_request_id(body["request_id"])
    _check_signed(body, key)
    account = _redeem(station, body["proof"]).account
    handoff = Handoff(secrets.token_urlsafe(32), account, key, time.time() + _HANDOFF_SECONDS)
    station.gate.handoffs[handoff.token] = handoff
    return reply(
        {
            "request_id": body["request_id"],
            "account_handle": account.name,
            "account_subject": handoff.subject,
            "account_handoff_grant": handoff.token,
            "expires_at": timestamp(handoff.expires_at),
            "allowed_operations": [
                "ak.gate.account.command.finalize_device_pairing.v1",
                "ak.gate.account.command.issue_session_grant.v1",
            ],
            "binding": {"state": "bound", "principal_id": account.id["principal_id"], "did": account.did},
        }
    )


def authenticate(station: Station, call: Call) -> Handoff:
    handoff = station.gate.handoffs.get(call.token or "")
    if handoff is None or time.time() >= handoff.expires_at:
        raise Refusal(401, "unauthenticated", "send a live handoff as Authorization: DPoP")
    if flaw := station.proof_flaw(call, handoff.dpop_key, handoff.token):
        raise Refusal(401, "unauthenticated", flaw)
    if handoff.issued and handoff.issued[0] != call.body:
        raise Refusal(401, "unauthenticated", "the handoff has been consumed")
    return handoff


def _check_signed(body: Json, key: VerifyKey) -> None:
    proof = dict(
        closed(
            body["proof"],
            "proof",
            "proof_kind challenge audience_id issuer_uri client_id redirect_uri state nonce"
            " authorization_code code_verifier request_canonical_digest signature",
        )
    )
    require(all(isinstance(value, str) for value in proof.values()), "a proof holds only strings")
    signature = proof.pop("signature")
    if not keys.verifies(key, b"ak.account_handoff_authentication_proof.v1\n" + canonical(proof), signature):
        raise Refusal(401, "proof_invalid", "the proof is not signed with the DPoP key")
    if proof.pop("request_canonical_digest") != digest(canonical({**body, "proof": proof})):
        raise Refusal(401, "proof_invalid", "request_canonical_digest is not that of the body")


def _redeem(station: Station, proof: Json) -> Login:
    login = station.gate.logins.pop(proof["authorization_code"], None)
    if login is None or time.time() >= login.expires_at:
        raise Refusal(401, "proof_invalid", "the code is unknown, spent or too old")
    expected = {
        **{name: login.request[name] for name in ("client_id", "redirect_uri", "state", "nonce")},
        "proof_kind": "oidc_code_exchange",
        "challenge": login.request["nonce"],
        "audience_id": station.service_id,
        "issuer_uri": station.url + ISSUER_PATH,
    }
    for name, value in expected.items():
        if proof[name] != value:
            raise Refusal(401, "proof_invalid", f"the proof has the wrong {name}")
    verifier = proof["code_verifier"]
    require(matches("[A-Za-z0-9._~-]{43,128}", verifier), "code_verifier has 43 to 128 characters")
    if b64(sha256(verifier.encode())) != login.request["code_challenge"]:
        raise Refusal(401, "proof_invalid", "code_verifier does not fit the challenge")
    return login
