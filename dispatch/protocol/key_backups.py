"""What every key-backup envelope binds its ciphertext to, and the HPKE that seals it to a Recovery Key."""

import base58
from pyhpke import AEADId, CipherSuite, KDFId, KEMId

from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject

HPKE_SUITE = "ak.hpke_x25519_aead_chacha20poly1305.v1"
HPKE = CipherSuite.new(KEMId.DHKEM_X25519_HKDF_SHA256, KDFId.HKDF_SHA256, AEADId.CHACHA20_POLY1305)
SECRET_STORAGE = "secret_storage"

_ALWAYS_BOUND = ("actor_id", "backup_kind", "backup_version", "created_at")


def x25519_multikey(public_key: bytes) -> str:
    return "z" + base58.b58encode(b"\xec\x01" + public_key).decode()


def sequence_member(document: JsonObject) -> str:
    return "series_seq" if "series_seq" in document else "series_sequence"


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
