"""Publishing the device's KeyPackages, reading who claimed one, and reporting what became of it."""

from collections.abc import Sequence

from dispatch.model.groups import StoredPackage
from dispatch.model.outcomes import Setback
from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.key_packages import CONSUME, REVOKE, UPLOAD, revoke_request, upload_request
from dispatch.station.answers import MALFORMED
from dispatch.station.link import Operation
from dispatch.station.session import Session
from dispatch.station.transport import Reply

UNKNOWN_CLAIM = "keypackage_unknown"

_CAP = 128 * 1024
_UPLOAD = Operation("upload_key_packages", UPLOAD, "POST", _CAP)
_READ_CLAIM = Operation("read_claim", "ak.self.keys.keypackages.read.claim.v1", "POST", _CAP)
_CONSUME = Operation("consume_key_package", CONSUME, "POST", _CAP)
_REVOKE = Operation("revoke_key_packages", REVOKE, "POST", _CAP)


async def upload_packages(
    session: Session, packages: Sequence[StoredPackage]
) -> list[StoredPackage] | Setback:
    """Returns those that were accepted, which may be only some."""
    request = upload_request(session.holder.device, [package.entry for package in packages])
    if isinstance(answer := await _post(session, _UPLOAD, "upload", request), Setback):
        return answer
    if type(answer.get("accepted")) is not int:
        return MALFORMED
    if not isinstance(refs := answer.get("keypackage_refs"), list):
        return list(packages) if answer["accepted"] == len(packages) else []
    return [package for package in packages if package.entry["keypackage_ref"] in refs]


async def revoke_packages(session: Session, packages: Sequence[StoredPackage]) -> Setback | None:
    """A package that the Station fails to revoke is one that it no longer offers, so the answer is not read."""
    request = revoke_request(session.holder.device, [package.entry["keypackage_ref"] for package in packages])
    answer = await _post(session, _REVOKE, "revoke", request)
    return answer if isinstance(answer, Setback) else None


async def read_claim(session: Session, claim_id: str) -> JsonObject | Setback:
    answer = await _post(session, _READ_CLAIM, "claims/query", {"claim_id": claim_id})
    return answer if isinstance(answer, Setback) or "claim_receipt" in answer else MALFORMED


async def consume_package(session: Session, request: JsonObject) -> Setback | None:
    answer = await _post(session, _CONSUME, "consume", request)
    return answer if isinstance(answer, Setback) else None


async def _post(session: Session, operation: Operation, path: str, body: JsonObject) -> JsonObject | Setback:
    reply = await session.call(operation, f"/_arkret/self/keys/keypackages/{path}", canonical.encode(body))
    return reply.json() if isinstance(reply, Reply) and 200 <= reply.status < 300 else session.refusal(reply)
