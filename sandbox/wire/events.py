"""The Event envelope: its shape, its id and its producer proof."""

from typing import Any

from nacl.signing import SigningKey, VerifyKey

from sandbox.wire import keys
from sandbox.wire.encoding import Json, b64, canonical, digest, parse_timestamp
from sandbox.wire.problems import Refusal, violation
from sandbox.wire.shapes import DID_CORE, check_id, closed, content_id, matches, require

MAX_EVENT_BYTES = 1 << 20

_JWS_HEADER = b64(b'{"alg":"Ed25519"}')


def preimage(event: Json) -> bytes:
    return canonical({name: v for name, v in event.items() if name not in ("event_id", "producer_proof")})


def _signing_input(actor_id: Json, proof: Json) -> bytes:
    bound = ("event_digest", "verification_method", "created_at", "domain", "audience")
    binding = {"context": "ak.event_proof.v1", "actor_id": actor_id}
    binding |= {name: proof[name] for name in bound if name in proof}
    return f"{_JWS_HEADER}.{b64(canonical(binding))}".encode()


def sign_event(unsigned: Json, key: SigningKey, verification_method: str) -> Json:
    hashed = preimage(unsigned)
    proof = {
        "kind": "detached_jws",
        "verification_method": verification_method,
        "event_digest": digest(hashed),
        "created_at": unsigned["created_at"],
    }
    proof["jws"] = f"{_JWS_HEADER}..{keys.sign(key, _signing_input(unsigned['actor_id'], proof))}"
    return {**unsigned, "event_id": content_id("event", hashed), "producer_proof": proof}


def proof_verifies(actor_id: Json, proof: Json, key: VerifyKey) -> bool:
    header, _, signature = proof["jws"].partition("..")
    return header == _JWS_HEADER and keys.verifies(key, _signing_input(actor_id, proof), signature)


def check_proof(event: Json, key: VerifyKey) -> None:
    proof = event["producer_proof"]
    if proof["event_digest"] != digest(preimage(event)) or not proof_verifies(event["actor_id"], proof, key):
        raise Refusal(401, "signature_invalid", "the Event's proof does not verify")


def check_envelope(value: Any) -> bytes:
    """Check the closed shape, then the id, and return the Event's canonical bytes."""
    event = closed(
        value,
        "the Event",
        "event_id kind realm_id scope_ref actor_id created_at payload producer_proof",
        "executed_by authorization_ref applet_id external_ref semantic_refs",
    )
    raw = canonical(event)
    if len(raw) > MAX_EVENT_BYTES:
        raise Refusal(413, "payload_too_large", "an Event is at most 1 MiB")
    require(isinstance(event["kind"], str), "kind must be a string")
    require(isinstance(event["payload"], dict), "payload must be an object")
    check_id(event["event_id"], "event")
    check_id(event["realm_id"], "realm")
    parse_timestamp(event["created_at"])
    _check_scope(event["scope_ref"], event["realm_id"])
    _check_actor(event["actor_id"])
    _check_references(event)
    _check_proof_shape(event["producer_proof"])
    if event["event_id"] != content_id("event", preimage(event)):
        raise violation("event_id is not the hash of the Event", reason_code="event_id_digest_mismatch")
    return raw


def _check_scope(scope: Any, realm_id: str) -> None:
    kind = closed(scope, "scope_ref", "kind realm_id", "circle_id sidecar_id")["kind"]
    require(kind in ("realm", "circle", "sidecar"), "unknown kind of scope_ref")
    closed(scope, "scope_ref", f"kind realm_id {kind}_id")
    check_id(scope[f"{kind}_id"], kind)
    require(scope["realm_id"] == realm_id, "scope_ref names another Realm")


def _check_actor(actor: Any) -> None:
    forms = {"account": "account_id", "service": "service_id", "realm": "realm_actor_id"}
    kind = closed(actor, "an ActorId", "kind", " ".join(forms.values()))["kind"]
    require(isinstance(kind, str) and kind in forms, "unknown kind of ActorId")
    closed(actor, "an ActorId", f"kind {forms[kind]}")
    if kind == "account":
        account = closed(actor["account_id"], "account_id", "principal_id station_id")
        require(all(matches(DID_CORE, part) for part in account.values()), "account_id takes did_core ids")


def _check_references(event: Json) -> None:
    needs = {
        "executed_by": "authorization_ref",
        "applet_id": "authorization_ref",
        "external_ref": "applet_id",
    }
    for member, other in needs.items():
        require(member not in event or other in event, f"{member} needs {other}")
    if "executed_by" in event:
        _check_actor(event["executed_by"])
    require(isinstance(event.get("authorization_ref", ""), str), "authorization_ref must be a string")
    if "semantic_refs" in event:
        refs = event["semantic_refs"]
        require(isinstance(refs, list) and 1 <= len(refs) <= 128, "semantic_refs takes 1 to 128 items")
        for ref in refs:
            closed(ref, "a semantic ref", "id role critical")


def _check_proof_shape(value: Any) -> None:
    proof = closed(
        value,
        "producer_proof",
        "kind verification_method event_digest created_at jws",
        "domain audience proof_purpose",
    )
    require(proof["kind"] == "detached_jws", "producer_proof must be a detached_jws")
    require(
        matches(r"did:[a-z0-9]+:[^\s#?]+#[A-Za-z0-9._:-]+", proof["verification_method"]),
        "verification_method must be a DID URL",
    )
    require(matches(r"sha256:[0-9a-f]{64}", proof["event_digest"]), "event_digest must be a sha256 digest")
    require(isinstance(proof["jws"], str), "jws must be a string")
    parse_timestamp(proof["created_at"])
