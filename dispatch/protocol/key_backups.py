"""What every key-backup envelope binds its ciphertext to, and the HPKE that seals it to a Recovery Key."""

import base58
from pyhpke import AEADId, CipherSuite, KDFId, KEMId

from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.encoding import b64u
from dispatch.protocol.events import Signer
from dispatch.protocol.signing import ALGORITHM

HPKE_SUITE = "ak.hpke_x25519_aead_chacha20poly1305.v1"
HPKE = CipherSuite.new(KEMId.DHKEM_X25519_HKDF_SHA256, KDFId.HKDF_SHA256, AEADId.CHACHA20_POLY1305)
SECRET_STORAGE = "secret_storage"

_ALWAYS_BOUND = ("actor_id", "backup_kind", "backup_version", "created_at")


def x25519_multikey(public_key: bytes) -> str:
    return "z" + base58.b58encode(b"\xec\x01" + public_key).decode()


def sequence_member(document: JsonObject) -> str:
    return "series_seq" if "series_seq" in document else "series_sequence"


def proof_member(document: JsonObject) -> str:
    """A row of the list has no proof. The two renames landed separately, so there one is only a hint of the other."""
    is_earlier = "auth_data" in document or ("series_seq" in document and "signature_proof" not in document)
    return "auth_data" if is_earlier else "signature_proof"


def unlock_proof(challenge: JsonObject, signer: Signer, member: str) -> JsonObject:
    """The caller has checked that the challenge is about its own account and device."""
    signed_by = {"verification_method": signer.verification_method, "signature_algorithm": ALGORITHM}
    proof = {
        **{name: value for name, value in challenge.items() if name not in ("operation", "request_id")},
        "schema": "ak.schema.key_backup_unlock_proof.v1",
        "kind": "current_device",
        "backup_kind": SECRET_STORAGE,
        member: signed_by,
    }
    return {**proof, member: {**signed_by, "signature": b64u(signer.key.sign(canonical.encode(proof)))}}


def bound_members(envelope: JsonObject, *names: str) -> JsonObject:
    return {name: envelope[name] for name in (*_ALWAYS_BOUND, *names)}


def hpke_info(envelope: JsonObject) -> bytes:
    return canonical.encode(bound_members(envelope, "backup_id", "series_id", sequence_member(envelope)))


def associated_data(envelope: JsonObject) -> bytes:
    encryption = envelope["encryption"]
    return canonical.encode(
        {
            **(envelope.get("domain_separation") or {}).get("aead_aad_extensions", {}),
            **bound_members(envelope),
            **{
                name: encryption[name]
                for name in ("recipient_method", "recipient_key_ref")
                if name in encryption
            },
            "schema": "ak.schema.key_backup.v1",
            "device_id": envelope.get("device_id"),
            "item_kinds": sorted({item["item_kind"] for item in envelope["contents"]}),
        }
    )
