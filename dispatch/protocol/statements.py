"""Objects that a device or a Station signs under a domain, and checking the signatures of others."""

from nacl.exceptions import BadSignatureError
from nacl.signing import VerifyKey

from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.encoding import b64u, digest, from_b64u
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Signer, event_hash, proof_binding
from dispatch.protocol.ids import did_core_of
from dispatch.protocol.signing import ALGORITHM


def member(value: JsonObject, name: str, earlier_name: str) -> object:
    """Returns a member that was renamed, under whichever name it has."""
    return value[name if name in value else earlier_name]


def without(value: JsonObject, name: str) -> JsonObject:
    return {key: each for key, each in value.items() if key != name}


def require(is_so: object, otherwise: str) -> None:
    if not is_so:
        raise ProtocolError(otherwise)


def sign_statement(signer: Signer, domain: str, statement: JsonObject, name: str = "signature") -> JsonObject:
    """Returns the statement with its signature as the member `name`."""
    signature = b64u(signer.key.sign(_signed_bytes(domain, statement)))
    proof = {"kid": signer.verification_method, "signature": signature, "signature_algorithm": ALGORITHM}
    return {**statement, name: proof}


def verify_statement(statement: JsonObject, domain: str, key: JsonObject, station_id: str, what: str) -> None:
    """`key` is a row of a roster. It must be the one that the signature names, and one of that Station's."""
    proof = statement["signature"]
    require(proof["kid"] == key["verification_method"], f"{what} is signed with another key")
    require(did_core_of(proof["kid"].partition("#")[0]) == station_id, f"{what} is signed by another Station")
    require(proof["signature_algorithm"] == ALGORITHM, f"{what} is not signed with {ALGORITHM}")
    signed = _signed_bytes(domain, without(statement, "signature"))
    _verify(public_key_of(key), signed, member(proof, "signature", "sig"), what)


def verify_detached(value: JsonObject, name: str, context: str, public_key: bytes, what: str) -> None:
    """For a proof that is built like a RealmCommit's: it signs the digest of the rest of `value`."""
    proof = value[name]
    require(
        (proof["context"], proof["signature_algorithm"]) == (context, ALGORITHM), f"{what} has another proof"
    )
    require(proof["signed_digest"] == digest(canonical.encode(without(value, name))), f"{what} was altered")
    signature_name = "sig" if "sig" in proof else "signature"
    _verify(public_key, _signed_bytes(context, without(proof, signature_name)), proof[signature_name], what)


def verify_event(event: JsonObject, public_key: bytes, what: str) -> None:
    proof = event["producer_proof"]
    require(proof["event_digest"] == "sha256:" + event_hash(event).hex(), f"{what} was altered")
    header, _, signature = proof["jws"].partition("..")
    _verify(public_key, f"{header}.{b64u(proof_binding(event['actor_id'], proof))}".encode(), signature, what)


def public_key_of(row: JsonObject) -> bytes:
    return from_b64u(member(row, "public_key_base64url", "public_key_b64u"), "a signing key", 32)


def _signed_bytes(domain: str, statement: JsonObject) -> bytes:
    return f"{domain}\n".encode() + canonical.encode(statement)


def _verify(public_key: bytes, message: bytes, signature: object, what: str) -> None:
    try:
        VerifyKey(public_key).verify(message, from_b64u(signature, f"the signature of {what}", 64))
    except BadSignatureError:
        raise ProtocolError(f"the signature of {what} is wrong") from None
