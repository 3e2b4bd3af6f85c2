"""What a Station shows about a group: its Commits, its signed roster and its public states."""

from contextlib import aclosing, suppress
from dataclasses import dataclass, field

import base58

from dispatch.model.outcomes import Result, Setback
from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.events import Scope
from dispatch.protocol.group_events import MLS_COMMIT
from dispatch.station.answers import MALFORMED
from dispatch.station.events import read_view, scan
from dispatch.station.link import Operation
from dispatch.station.session import Session
from dispatch.station.transport import MIB, Reply

COMMIT_NOT_SHOWN = Setback(Result.RETRYABLE, "commit_not_shown")

_ROSTER = Operation("read_roster", "ak.self.mls.read.roster_authority.v1", "POST", 3 * MIB)
_MATERIAL = Operation("read_group_material", "ak.self.mls.read.group_state_material.v1", "POST", 8 * MIB)
_DEVICE_KEYS = Operation("query_keys", "ak.self.keys.read.lookup.v1", "POST")
_ED25519_MULTICODEC = b"\xed\x01"
# Commits are set aside until the scan has let go of its page. These bound what one stretch holds and costs.
_MOST_COMMITS = 100
_MOST_COMMIT_TEXT = 4 * MIB
_MOST_EVENTS = 5000


@dataclass(slots=True)
class Stretch:
    """A part of a scope's stream, reduced to its Commits."""

    read_to: int
    commits: list[JsonObject] = field(default_factory=list)
    reaches_end: bool = False
    # Why it stops where it does.
    setback: Setback | None = None


async def read_commits(session: Session, scope: Scope, after: int) -> Stretch:
    stretch, events, text = Stretch(after), 0, 0
    async with aclosing(scan(session, scope, after)) as views:
        async for view in views:
            if isinstance(view, Setback):
                stretch.setback = view
                return stretch
            stretch.read_to, events = view["commit"]["stream_position"], events + 1
            match view.get("event"):
                case {"kind": kind, "payload": dict() as payload} if kind == MLS_COMMIT:
                    stretch.commits.append(view)
                    text += len(str(payload.get("commit_base64url") or payload.get("commit_bytes_b64")))
            if events == _MOST_EVENTS or len(stretch.commits) == _MOST_COMMITS or text > _MOST_COMMIT_TEXT:
                return stretch
    stretch.reaches_end = True
    return stretch


async def read_commit(session: Session, event_id: str) -> JsonObject | Setback:
    """A Station that copies the Realm from another may have the Welcome before it has the Commit."""
    view = await read_view(session, event_id)
    return COMMIT_NOT_SHOWN if view is None or (isinstance(view, dict) and "event" not in view) else view


async def read_roster_page(
    session: Session, question: JsonObject, cursor: str | None
) -> JsonObject | Setback:
    body = question | ({"cursor": cursor} if cursor else {})
    return await _post(session, _ROSTER, "mls/roster-authority/query", body)


async def read_material(session: Session, request: JsonObject) -> JsonObject | Setback:
    return await _post(session, _MATERIAL, "mls/group-state-material/query", request)


async def read_device_key(session: Session, actor_id: JsonObject, device_id: str) -> bytes | Setback | None:
    """Returns the key that signs the device's Events, or None if the Station shows none."""
    asked = {"account_id": actor_id.get("account_id"), "device_ids": [device_id]}
    if isinstance(
        answer := await _post(session, _DEVICE_KEYS, "keys/query", {"device_keys": [asked]}), Setback
    ):
        return answer
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        did = answer["device_keys"][0]["device_keys"][device_id]["device_projection"][
            "device_signing_key_did"
        ]
        key = base58.b58decode(did[:128].partition("#")[0].removeprefix("did:key:z"))
        if key.startswith(_ED25519_MULTICODEC) and len(key) == 34:
            return key[2:]
    return None


async def _post(session: Session, operation: Operation, path: str, body: JsonObject) -> JsonObject | Setback:
    reply = await session.call(operation, f"/_arkret/self/{path}", canonical.encode(body))
    return (
        (reply.json() or MALFORMED)
        if isinstance(reply, Reply) and reply.status == 200
        else session.refusal(reply)
    )
