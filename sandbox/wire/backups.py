"""The envelope of a key backup: the shape of one that holds an epoch's root, and the bytes that bind any."""

from typing import Any

from sandbox.wire.encoding import Json, canonical, digest, parse_timestamp, unb64
from sandbox.wire.shapes import DIGEST, UUID7, check_id, closed, matches, require

CONTENT_ROOT = "content_epoch_root"
CONTENT_ROOTS_VERSION = "kb_content_roots"
HPKE_SUITE = "ak.hpke_x25519_aead_chacha20poly1305.v1"
SCHEMA = "ak.schema.key_backup.v1"

_COMMON = ("actor_id", "backup_kind", "backup_version", "created_at")


def sequence_of(envelope: Json) -> int:
    return int(envelope["series_sequence" if "series_sequence" in envelope else "series_seq"])


def signed_bytes(envelope: Json) -> bytes:
    """What the signature covers. A successor's `supersedes_digest` is the digest of this."""
    member = "signature_proof" if "signature_proof" in envelope else "auth_data"
    signer = {name: value for name, value in envelope[member].items() if name != "signature"}
    return canonical({**envelope, member: signer})


def succession(tail: Json | None) -> Json:
    """The members by which the next envelope of a series names its predecessor."""
    return (
        {"supersedes_id": tail["backup_id"], "supersedes_digest": digest(signed_bytes(tail))} if tail else {}
    )


def hpke_info(envelope: Json) -> bytes:
    return canonical(
        {name: envelope[name] for name in (*_COMMON, "backup_id", "series_id", "series_sequence")}
    )


def hpke_aad(envelope: Json) -> bytes:
    return canonical(
        {name: envelope[name] for name in _COMMON}
        | {name: envelope["encryption"][name] for name in ("recipient_method", "recipient_key_ref")}
        | {
            "schema": SCHEMA,
            "device_id": envelope.get("device_id"),
            "item_kinds": sorted({item["item_kind"] for item in envelope["contents"]}),
        }
    )


def check_root_backup(value: Any) -> Json:
    envelope = closed(
        value,
        "the backup",
        "backup_id actor_id backup_kind backup_version created_at series_id series_sequence source_commit_ref"
        " recovery_policy_ref encryption domain_separation contents ciphertext ciphertext_digest signature_proof",
        "device_id supersedes_id supersedes_digest",
    )
    require(matches(f"ak:backup:{UUID7}", envelope["backup_id"]), "backup_id must be ak:backup:<uuidv7>")
    require(matches(f"ak:backup_series:{UUID7}", envelope["series_id"]), "series_id is malformed")
    require(
        (envelope["backup_kind"], envelope["backup_version"]) == ("secret_storage", CONTENT_ROOTS_VERSION),
        f"a root's backup is secret_storage, of version {CONTENT_ROOTS_VERSION}",
    )
    parse_timestamp(envelope["created_at"])
    source = closed(
        envelope["source_commit_ref"], "source_commit_ref", "realm_commit_id device_generation_ref"
    )
    check_id(source["realm_commit_id"], "realm_commit")
    policy = closed(envelope["recovery_policy_ref"], "recovery_policy_ref", "policy_id policy_version")
    counts = (envelope["series_sequence"], source["device_generation_ref"], policy["policy_version"])
    require(all(type(n) is int and n >= 0 for n in counts), "sequence, generation and version are integers")
    _check_encryption(envelope["encryption"])
    closed(envelope["domain_separation"], "domain_separation", "subdomain")
    require(isinstance(envelope["contents"], list) and envelope["contents"], "contents must list the roots")
    for item in envelope["contents"]:
        closed(item, "an item of contents", "item_kind secret_id root_context root_ref")
        require(
            item["item_kind"] == CONTENT_ROOT and matches(DIGEST, item["root_ref"]), "an item is not a root"
        )
        _check_root_context(item["root_context"])
    ciphertext = unb64(envelope["ciphertext"])
    require(ciphertext and digest(ciphertext) == envelope["ciphertext_digest"], "ciphertext_digest is wrong")
    members = "device_id verification_method signature_algorithm device_authorize_event_id signature"
    signer = closed(envelope["signature_proof"], "signature_proof", members)
    require(signer["signature_algorithm"] == "Ed25519", "the signature must be Ed25519")
    return envelope


def _check_encryption(value: Any) -> None:
    encryption = closed(value, "encryption", "recipient_method recipient_key_ref hpke_suite aead")
    aead = closed(encryption["aead"], "aead", "name enc")
    require(
        (encryption["recipient_method"], encryption["hpke_suite"], aead["name"])
        == ("recovery_public_key", HPKE_SUITE, "chacha20_poly1305"),
        f"a root is sealed to the recovery_public_key by {HPKE_SUITE}",
    )
    require(len(unb64(aead["enc"]) or b"") == 32, "enc must hold 32 bytes")


def _check_root_context(value: Any) -> None:
    context = closed(
        value,
        "root_context",
        "effective_scope genesis_event_ref epoch group_state_ref cipher_suite"
        " encryption_backup_strategy backup_strategy_ref",
    )
    closed(context["effective_scope"], "effective_scope", "kind realm_id", "circle_id")
    require(matches("0|[1-9][0-9]{0,18}", context["epoch"]), "epoch must be a decimal string")
