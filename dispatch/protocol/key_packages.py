"""The requests about a device's KeyPackages, and the Station's record of who claimed one."""

from collections.abc import Sequence
from dataclasses import dataclass

from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.content import CIPHER_SUITE
from dispatch.protocol.encoding import b64u, digest
from dispatch.protocol.events import Scope, Signer
from dispatch.protocol.group_events import group_id
from dispatch.protocol.ids import AccountId, new_uuid_id
from dispatch.protocol.statements import require, sign_statement
from dispatch.protocol.timestamps import format_timestamp, parse_timestamp

# Each operation's id is also the domain of its signature.
UPLOAD = "ak.self.keys.keypackages.upload.create.v1"
CONSUME = "ak.self.keys.keypackages.command.consume.v1"
REVOKE = "ak.self.keys.keypackages.command.revoke.v1"
CLAIM_RECEIPT = "ak.peer-keypackage-claim-receipt-v1"
# What Arkret's own clients list, so that any group which admits them admits this device.
CAPABILITIES = ("ak.content.v1", "mimi.content.v1")

_DURABLE_RECEIPT = "ak.mls.recipient_durable_receipt.v1"


@dataclass(frozen=True, slots=True)
class Device:
    account: AccountId
    id: str
    signer: Signer

    @property
    def identity(self) -> bytes:
        """Its leaf's credential, which all devices of an account share."""
        return canonical.encode(self.account.as_actor())


def upload_entry(package: bytes, created_at: int, expires_at: int) -> JsonObject:
    return {
        "capabilities": list(CAPABILITIES),
        "cipher_suites": [CIPHER_SUITE],
        "created_at": format_timestamp(created_at),
        "expires_at": format_timestamp(expires_at),
        "keypackage": b64u(package),
        "keypackage_id": new_uuid_id("mls:kp"),
        "keypackage_ref": digest(package),
    }


def upload_request(device: Device, entries: Sequence[JsonObject]) -> JsonObject:
    request = {
        "actor_id": device.account.as_actor(),
        "device_id": device.id,
        "keypackages": list(entries),
        "principal_id": device.account.principal_id,
    }
    return sign_statement(device.signer, UPLOAD, request, "endpoint_signature")


def revoke_request(device: Device, refs: Sequence[str], reason: str | None = None) -> JsonObject:
    request = {"device_id": device.id, "keypackage_refs": list(refs)}
    return sign_statement(device.signer, REVOKE, request | ({"reason": reason} if reason else {}))


def consume_request(
    device: Device, delivery: JsonObject, claim_request_id: str, package_ref: str, epoch: int, durable_at: int
) -> JsonObject:
    """Tells the Station that the group which this Welcome brought is safely stored."""
    receipt = {
        "claim_request_id": claim_request_id,
        "device_verification_method": device.signer.verification_method,
        "domain": _DURABLE_RECEIPT,
        "durable_at": format_timestamp(durable_at),
        "keypackage_ref": package_ref,
        "mls_epoch": str(epoch),
        "mls_group_id": b64u(group_id(Scope(delivery["realm_id"]))),
        "realm_id": delivery["realm_id"],
        "recipient_account_id": device.account.as_json(),
        "recipient_device_id": device.id,
        "recipient_id": device.account.station_id,
        "welcome_digest": digest(canonical.encode(delivery)),
        "welcome_ref": delivery["welcome_id"],
    }
    request = {
        "claim_id": delivery["keypackage_claim_ref"],
        "recipient_durable_receipt": sign_statement(device.signer, _DURABLE_RECEIPT, receipt),
    }
    return sign_statement(device.signer, CONSUME, request)


def check_claim(answer: JsonObject, claim_id: str, package_ref: str, device: Device, scope: Scope) -> None:
    """Checks all but the receipt's signature, whose key comes only with the group's roster."""
    receipt, claims = answer["claim_receipt"], answer["claims"]
    request = receipt["request"]
    require(
        receipt["claims_digest"] == digest(canonical.encode(claims)), "the claims do not match their digest"
    )
    require(
        answer["claim_request_id"] == receipt["claim_request_id"] == request["claim_request_id"],
        "the receipt is for another claim",
    )
    ends_at = parse_timestamp(request["expires_at"])
    require(
        parse_timestamp(receipt["expires_at"]) == ends_at
        and all(parse_timestamp(claim["expires_at"]) >= ends_at for claim in claims),
        "the claim's times disagree",
    )
    require(
        (request["intended_realm_id"], request["mls_group_id"]) == (scope.realm_id, b64u(group_id(scope))),
        "the claim is for another group",
    )
    ours = [(c["keypackage_ref"], c["actor_id"], c["device_id"]) for c in claims if c["claim_id"] == claim_id]
    require(
        ours == [(package_ref, device.account.as_actor(), device.id)], "the claim is of another KeyPackage"
    )
