"""The requests that it takes to store the backup of an epoch's root."""

import secrets
from dataclasses import dataclass

import orjson

from dispatch.model.outcomes import Result, Setback
from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.ids import check_token_id, check_uuid_id
from dispatch.protocol.key_backups import SECRET_STORAGE, proof_member, sequence_member, unlock_proof
from dispatch.protocol.root_backups import (
    NO_RECOVERY_POLICY,
    RECOVERY_KEY_MISMATCH,
    Authority,
    Recipient,
    Tail,
    choose_recipient,
)
from dispatch.protocol.snapshots import as_position
from dispatch.station.answers import MALFORMED
from dispatch.station.link import Operation
from dispatch.station.session import Session
from dispatch.station.transport import Reply

_BACKUPS = "/_arkret/self/keys/backups"
_POLICY = Operation("recovery_policy", "ak.root.identity.recovery_policy.resource.get.v1", "GET")
_QUERY_KEYS = Operation("query_keys", "ak.self.keys.read.lookup.v1", "POST")
_LIST = Operation("list_backups", "ak.self.keys.backups.read.list.v1", "GET")
_PUT = Operation("put_backup", "ak.self.keys.backups.resource.replace.v1", "PUT")
# Unlocks have small limits of their own, so their 429s say nothing of the Station's.
_CHALLENGE = Operation(
    "unlock_challenge",
    "ak.self.keys.backups.command.issue_unlock_challenge.v1",
    "POST",
    throttles_station=False,
)
_UNLOCK = Operation(
    "unlock_backup", "ak.self.keys.backups.command.unlock.v1", "POST", throttles_station=False
)
_MOST_PAGES = 10
_MISSHAPEN = (AttributeError, LookupError, OverflowError, TypeError, ValueError)


@dataclass(frozen=True, slots=True)
class BackupList:
    authority_commit_id: str
    # The row of the active series' latest backup. None if there is no such series, or it is too long to list.
    last: JsonObject | None


async def read_recipient(session: Session, own_key: bytes) -> Recipient | Setback:
    answer = await _ask(session, _POLICY, "/_arkret/root/identity/recovery-policy")
    if isinstance(answer, Setback):
        return Setback(Result.REJECTED, NO_RECOVERY_POLICY) if answer.reason == "not_found" else answer
    try:
        return choose_recipient(answer, own_key, session.link.clock.now())
    except ProtocolError as error:
        is_named = error.code in (NO_RECOVERY_POLICY, RECOVERY_KEY_MISMATCH)
        return Setback(Result.REJECTED, error.code) if is_named else MALFORMED


async def read_authority(session: Session, authority_commit_id: str) -> Authority | Setback:
    account, device_id = session.holder.account.as_json(), session.holder.bundle.device_id
    request = {"device_keys": [{"account_id": account, "device_ids": [device_id]}]}
    if isinstance(answer := await _ask(session, _QUERY_KEYS, "/_arkret/self/keys/query", request), Setback):
        return answer
    try:
        device = answer["device_keys"][0]["device_keys"][device_id]["device_projection"]
        authorization = check_token_id(device["device_authorize_event_id"], "event")
        if (generation := as_position(int(device["authorized_generation_ref"]))) is None:
            return MALFORMED
    except _MISSHAPEN:
        return MALFORMED
    return Authority(device_id, authorization, generation, authority_commit_id)


async def list_backups(session: Session, wants_last: bool) -> BackupList | Setback:
    """The order of the rows is not specified, so the latest is only known after the last page."""
    query = {"backup_kind": SECRET_STORAGE, "limit": "200" if wants_last else "1"}
    latest: tuple[int, JsonObject | None] = -1, None
    for _ in range(_MOST_PAGES):
        if isinstance(page := await _ask(session, _LIST, _BACKUPS, query=query), Setback):
            return page
        try:
            commit_id = check_token_id(page["active_series"]["authority_commit_id"], "realm_commit")
            series = page["active_series"][SECRET_STORAGE]
            if not wants_last or series["state"] != "active":
                break
            series_id = check_uuid_id(series["active_series_id"], "backup_series")
            for row in page["backups"]:
                if row["series_id"] == series_id and row[sequence_member(row)] > latest[0]:
                    check_uuid_id(row["backup_id"], "backup")
                    latest = row[sequence_member(row)], row
            if not page.get("has_more"):
                return BackupList(commit_id, latest[1])
            # Where the backups fill more than a page, those of other series are left out from here on.
            query |= (
                {"cursor": str(page["next_cursor"])} if "series_id" in query else {"series_id": series_id}
            )
        except _MISSHAPEN:
            return MALFORMED
    return BackupList(commit_id, None)


async def unlock_tail(session: Session, row: JsonObject) -> Tail | None:
    """A successor cites a digest of the whole envelope, which only an unlock shows. Nothing in it is opened."""
    holder, path = session.holder, f"{_BACKUPS}/{row['backup_id']}"
    request = {"request_id": secrets.token_urlsafe(24)}
    if isinstance(challenge := await _ask(session, _CHALLENGE, f"{path}/unlock-challenge", request), Setback):
        return None
    about = {
        "account_id": holder.account.as_json(),
        "backup_id": row["backup_id"],
        "requesting_device_id": holder.bundle.device_id,
        "series_id": row["series_id"],
        "service_id": holder.station.identity.service_id,
    }
    if any(challenge.get(name) != value for name, value in about.items()):
        return None
    try:
        proof = unlock_proof(challenge, holder.signer, proof_member(row))
        envelope = await _ask(session, _UNLOCK, f"{path}/unlock", {"proof": proof})
        tail = None if isinstance(envelope, Setback) else Tail.of(envelope)
    except _MISSHAPEN:
        return None
    return tail if tail and (tail.backup_id, tail.series_id) == (row["backup_id"], row["series_id"]) else None


async def put_backup(session: Session, body: bytes) -> Setback | None:
    """Returns None once the Station holds these very bytes."""
    envelope = orjson.loads(body)
    backup_id = envelope["backup_id"]
    reply = await session.call(_PUT, f"{_BACKUPS}/{backup_id}", body, idempotency_key=backup_id)
    if not (isinstance(reply, Reply) and reply.status in (200, 201)):
        return session.refusal(reply)
    answer = reply.json()
    is_ours = all(answer.get(name) == envelope[name] for name in ("backup_id", "ciphertext_digest"))
    return None if is_ours and answer.get("status") in ("accepted", "duplicate") else MALFORMED


async def _ask(
    session: Session,
    operation: Operation,
    path: str,
    request: JsonObject | None = None,
    query: dict[str, str] | None = None,
) -> JsonObject | Setback:
    reply = await session.call(operation, path, None if request is None else canonical.encode(request), query)
    return reply.json() if isinstance(reply, Reply) and reply.status == 200 else session.refusal(reply)
