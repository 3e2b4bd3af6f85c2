"""Logging in: an OpenID authorization code with PKCE, which the Account Authority trades for a handoff."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime

from yarl import URL

from dispatch.enrolment.offer import Offer
from dispatch.enrolment.person import Person
from dispatch.enrolment.record import Handoff, dpop_key_of
from dispatch.enrolment.redirects import listening, pasted
from dispatch.enrolment.requests import AGAIN, Caller, Credentials, reading
from dispatch.errors import BadInput, SendlaterError, argument
from dispatch.model.addresses import http_url, is_private_in_transit
from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.encoding import b64u, digest, from_b64u
from dispatch.protocol.ids import did_core_of, new_uuid_id
from dispatch.protocol.signing import SigningKey
from dispatch.protocol.timestamps import from_datetime
from dispatch.station.answers import code_or
from dispatch.station.link import Operation

_DISCOVER = Operation("find the login page", "", "GET")
_HANDOFF = Operation("log in", "ak.gate.account.exchange.create_handoff.v1", "POST")
_CONTEXT = b"ak.account_handoff_authentication_proof.v1\n"


@dataclass(frozen=True, slots=True)
class Login:
    did: str
    handle: str
    handoff: Handoff


@dataclass(frozen=True, slots=True)
class _Provider:
    page: URL
    issuer: str
    # Whether it promises an `iss` in every answer.
    names_itself: bool


def log_in(
    caller: Caller, person: Person, offer: Offer, dpop_seed: str, client_id: str | None, paste: bool
) -> Login:
    if not (client_id := client_id or offer.client_id):
        raise BadInput(
            "The Station names no login client",
            f"ask the operator for one, and add {argument('client_id')} ID",
        )
    provider, verifier = _discover(caller, offer), secrets.token_urlsafe(48)
    state, nonce = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
    with (pasted if paste else listening)(person, state) as redirect:
        request = {"client_id": client_id, "redirect_uri": redirect.uri, "state": state, "nonce": nonce}
        address = provider.page.update_query(
            response_type="code",
            scope="openid",
            code_challenge_method="S256",
            code_challenge=b64u(hashlib.sha256(verifier.encode()).digest()),
            **request,
        )
        person.tell(
            "Open this address in a private window and log in. Afterwards close the window without "
            f"logging out, which would sign sendlater out too.\n\n  {address}\n"
        )
        answer = redirect.wait()
    proof = {
        **request,
        "proof_kind": "oidc_code_exchange",
        "challenge": nonce,
        "audience_id": offer.identity.service_id,
        "issuer_uri": offer.issuer,
        "authorization_code": _code_in(answer, provider),
        "code_verifier": verifier,
    }
    with reading("The login's answer"):
        url = f"{offer.identity.gate_url}/authentication-handoffs"
        credentials = Credentials(dpop_key_of(dpop_seed), None)
        return _read_handoff(caller.call(_HANDOFF, url, _signed(proof, dpop_seed), credentials))


def _discover(caller: Caller, offer: Offer) -> _Provider:
    with reading("The login provider's description"):
        document = caller.call(_DISCOVER, str(http_url(offer.discovery_url)))
        page, issuer = http_url(document["authorization_endpoint"]), document["issuer"].rstrip("/")
    if issuer != offer.issuer.rstrip("/"):
        raise SendlaterError("The login provider is not the one that the Station names", "tell the operator")
    if not (caller.policy.allow_http or is_private_in_transit(page)):
        raise SendlaterError("The login page would take your password over plain HTTP", "tell the operator")
    return _Provider(
        page, document["issuer"], document.get("authorization_response_iss_parameter_supported") is True
    )


def _code_in(answer: dict[str, str], provider: _Provider) -> str:
    """By RFC 9207 the issuer is compared letter for letter, and before even an error is believed."""
    if "iss" not in answer and provider.names_itself:
        raise SendlaterError(
            "The answer does not name its login provider, which says that it always does", AGAIN
        )
    if answer.get("iss", provider.issuer) != provider.issuer:
        raise SendlaterError("The answer came from another login provider than the Station's", AGAIN)
    if "error" in answer:
        raise SendlaterError(
            f"The login was refused ({code_or(answer['error'], 'no reason')})",
            f"{AGAIN} and allow it, or ask the operator which {argument('client_id')} to use",
        )
    return answer["code"]


def _signed(proof: JsonObject, dpop_seed: str) -> JsonObject:
    body = {"request_id": new_uuid_id("request"), "proof": proof}
    proof = {**proof, "request_canonical_digest": digest(canonical.encode(body))}
    signature = SigningKey(from_b64u(dpop_seed, "the DPoP key")).sign(_CONTEXT + canonical.encode(proof))
    return {**body, "proof": {**proof, "signature": b64u(signature)}}


def _read_handoff(answer: JsonObject) -> Login:
    binding = answer["binding"]
    if binding["state"] != "bound":
        raise SendlaterError("That account has no identity yet", f"set it up in an Arkret app, and {AGAIN}")
    if did_core_of(binding["did"]) != binding["principal_id"]:
        raise ValueError
    handoff = Handoff(
        token=answer["account_handoff_grant"],
        subject=answer["account_subject"],
        expires_at=from_datetime(datetime.fromisoformat(answer["expires_at"])),
    )
    handle = str(answer.get("account_handle") or binding["did"])[:200]
    login = Login(binding["did"], "".join(filter(str.isprintable, handle)), handoff)
    # Both are signed later on.
    canonical.encode([login.did, handoff.subject])
    return login
