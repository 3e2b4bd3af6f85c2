"""The backup of an epoch's root, which a Station must hold before it takes a message of that epoch."""

from dataclasses import dataclass

from dispatch.protocol import canonical
from dispatch.protocol.canonical import MAX_SAFE_INTEGER, JsonObject
from dispatch.protocol.content import EpochRoot
from dispatch.protocol.encoding import b64u, digest
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Signer
from dispatch.protocol.ids import AccountId, new_uuid_id
from dispatch.protocol.key_backups import (
    HPKE,
    HPKE_SUITE,
    SECRET_STORAGE,
    associated_data,
    hpke_info,
    proof_member,
    sequence_member,
    x25519_multikey,
)
from dispatch.protocol.signing import ALGORITHM
from dispatch.protocol.timestamps import format_timestamp, parse_timestamp

NO_RECOVERY_POLICY = "no_recovery_policy"
RECOVERY_KEY_MISMATCH = "recovery_key_mismatch"


@dataclass(frozen=True, slots=True)
class Recipient:
    """The holder's recovery key, and how their recovery policy names it."""

    public_key: bytes
    key_ref: str
    policy_id: str
    policy_version: int


@dataclass(frozen=True, slots=True)
class Authority:
    """What entitles our device to write a backup."""

    device_id: str
    authorization_event_ref: str
    device_generation: int
    # The head of the account's own control stream.
    realm_commit_id: str


@dataclass(frozen=True, slots=True)
class Tail:
    """The latest backup of a series."""

    series_id: str
    sequence: int
    backup_id: str
    digest: str

    @classmethod
    def of(cls, envelope: JsonObject) -> "Tail":
        if (
            type(sequence := envelope[sequence_member(envelope)]) is not int
            or not 0 <= sequence < MAX_SAFE_INTEGER
        ):
            raise ProtocolError("a backup has no sequence number")
        return cls(envelope["series_id"], sequence, envelope["backup_id"], digest(signed_bytes(envelope)))


def choose_recipient(answer: JsonObject, own_key: bytes, now: int) -> Recipient:
    """Only `own_key` is ever chosen. A Station that could name the key would be handed everyone's messages."""
    try:
        if (policy := answer.get("active_policy")) is None:
            raise ProtocolError("the account has no recovery policy", NO_RECOVERY_POLICY)
        wanted = x25519_multikey(own_key)
        for method in policy.get("methods") or policy["policy"]["methods"]:
            for entry in method["keys"] if method["kind"] == "recovery_unlock" else ():
                key = entry.get("backup_hpke")
                if (
                    key
                    and key["public_key_multibase"] == wanted
                    and HPKE_SUITE in key["hpke_suites"]
                    and all(_is_valid(part, now) for part in (method, entry, key))
                ):
                    named = key["key_agreement_ref"], policy["policy_id"], policy["version"]
                    if tuple(map(type, named)) != (str, str, int):
                        raise TypeError
                    # What cannot be encoded could not be signed either.
                    canonical.encode(list(named))
                    return Recipient(own_key, *named)
    except (AttributeError, KeyError, TypeError):
        raise ProtocolError("the recovery policy is malformed") from None
    raise ProtocolError("the recovery policy does not name the holder's Recovery Key", RECOVERY_KEY_MISMATCH)


def seal_root(
    root: EpochRoot,
    account: AccountId,
    signer: Signer,
    recipient: Recipient,
    authority: Authority,
    tail: Tail | None,
    now: int,
) -> JsonObject:
    """Returns the signed envelope that follows `tail`, or else that begins a series of its own."""
    item = {
        "item_kind": "content_epoch_root",
        "root_context": root.context.as_json(),
        "root_ref": root.ref,
        "secret_id": "root_" + root.ref.removeprefix("sha256:"),
    }
    envelope: JsonObject = {
        "actor_id": account.as_actor(),
        "backup_id": new_uuid_id("backup"),
        "backup_kind": SECRET_STORAGE,
        "backup_version": "kb_content_roots",
        "contents": [item],
        "created_at": format_timestamp(now),
        "device_id": authority.device_id,
        "domain_separation": {"subdomain": "content_epoch_root"},
        "encryption": {
            "hpke_suite": HPKE_SUITE,
            "recipient_key_ref": recipient.key_ref,
            "recipient_method": "recovery_public_key",
        },
        "recovery_policy_ref": {"policy_id": recipient.policy_id, "policy_version": recipient.policy_version},
        "series_id": tail.series_id if tail else new_uuid_id("backup_series"),
        "series_sequence": tail.sequence + 1 if tail else 0,
        "signature_proof": {
            "device_authorize_event_id": authority.authorization_event_ref,
            "device_id": authority.device_id,
            "signature_algorithm": ALGORITHM,
            "verification_method": signer.verification_method,
        },
        "source_commit_ref": {
            "device_generation_ref": authority.device_generation,
            "realm_commit_id": authority.realm_commit_id,
        },
        **({"supersedes_digest": tail.digest, "supersedes_id": tail.backup_id} if tail else {}),
    }
    public_key = HPKE.kem.deserialize_public_key(recipient.public_key)
    enc, sender = HPKE.create_sender_context(public_key, hpke_info(envelope))
    ciphertext = sender.seal(plaintext_of(envelope, root), associated_data(envelope))
    envelope["encryption"]["aead"] = {"enc": b64u(enc), "name": "chacha20_poly1305"}
    envelope |= {"ciphertext": b64u(ciphertext), "ciphertext_digest": digest(ciphertext)}
    envelope["signature_proof"]["signature"] = b64u(signer.key.sign(signed_bytes(envelope)))
    return envelope


def plaintext_of(envelope: JsonObject, root: EpochRoot) -> bytes:
    named = {name: envelope[name] for name in ("backup_id", "backup_kind", "series_id", "series_sequence")}
    items = [{**item, "root_base64url": b64u(root.secret)} for item in envelope["contents"]]
    return canonical.encode({**named, "items": items, "schema": "ak.schema.key_backup_plaintext.v1"})


def signed_bytes(envelope: JsonObject) -> bytes:
    member = proof_member(envelope)
    proof = {name: value for name, value in envelope[member].items() if name != "signature"}
    return canonical.encode({**envelope, member: proof})


def _is_valid(part: JsonObject, now: int) -> bool:
    ends = [parse_timestamp(part[name]) for name in ("expires_at", "revoked_at") if part.get(name)]
    has_begun = not part.get("not_before") or parse_timestamp(part["not_before"]) <= now
    return has_begun and all(now < end for end in ends)
