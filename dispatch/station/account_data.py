"""A holder's account data at the Station: reading it, and writing it by compare-and-set."""

from dataclasses import dataclass
from typing import TypeGuard
from urllib.parse import quote

from dispatch.model.entries import Entry
from dispatch.model.outcomes import Setback
from dispatch.protocol import canonical
from dispatch.protocol.account_data import write_event
from dispatch.protocol.canonical import MAX_SAFE_INTEGER, JsonObject
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import sign_event
from dispatch.protocol.ids import check_token_id, new_uuid_id
from dispatch.station.answers import MALFORMED, problem_code
from dispatch.station.link import Operation
from dispatch.station.session import Session
from dispatch.station.transport import MIB, Reply

ENTRIES_PATH = "/_arkret/self/account_data"
LIST = Operation("list_entries", "ak.self.account_data.read.list.v1", "GET", 16 * MIB)
_GET = Operation("get_entry", "ak.self.account_data.resource.get.v1", "GET")
_PUT = Operation("put_entry", "ak.self.account_data.resource.replace.v1", "PUT")
_DELETE = Operation("delete_entry", "ak.self.account_data.resource.delete.v1", "DELETE")
_PRINCIPAL = Operation("current_principal", "ak.self.current_principal.read.resolve.v1", "POST")


@dataclass(frozen=True, slots=True)
class Overtaken:
    """Someone else wrote the key first."""

    current: Entry


async def list_entries(session: Session) -> list[Entry] | Setback:
    reply = await session.call(LIST, ENTRIES_PATH)
    if not (isinstance(reply, Reply) and reply.status == 200):
        return session.refusal(reply)
    listed = reply.json().get("account_data_entries")
    if not (isinstance(listed, list) and all(map(_is_entry, listed))):
        return MALFORMED
    return list(map(_to_entry, listed))


async def get_entry(session: Session, key: str) -> Entry | Setback:
    reply = await session.call(_GET, _path(key))
    if isinstance(reply, Setback) and reply.reason == "connection_lost":
        # Most likely an idle connection that the other side had closed, which should make nothing late.
        reply = await session.call(_GET, _path(key))
    if isinstance(reply, Setback):
        return reply
    answer = reply.json()
    if reply.status == 200:
        return _live_entry(answer, key) or MALFORMED
    if problem_code(answer) == "not_found":
        return _current_entry(answer, key) or Entry(key, 0, live=False)
    return session.refusal(reply)


async def write_entry(
    session: Session, key: str, revision: int, content: JsonObject | None
) -> Entry | Overtaken | Setback:
    """Replace the entry that is at `revision`, or delete it if there is no content."""
    holder = session.holder
    unsigned = write_event(
        holder.account, holder.control_realm_id, session.link.clock.now(), key, revision, content
    )
    event = sign_event(unsigned, holder.signer).body
    if holder.bundle.dialect.set_event == "wrapped":
        event = b'{"event":' + event + b"}"
    operation = _DELETE if content is None else _PUT
    reply = await session.call(operation, _path(key), b'{"set_event":' + event + b"}")
    if isinstance(reply, Setback):
        return reply
    answer = reply.json()
    if reply.status in (200, 201):
        if (answer.get("account_data_key"), answer.get("revision")) != (key, revision + 1):
            return MALFORMED
        return Entry(key, revision + 1, content is not None, content)
    if problem_code(answer) == "cas_conflict":
        current = _current_entry(answer, key)
        return Overtaken(current) if current else MALFORMED
    return session.refusal(reply)


async def control_realm(session: Session) -> str | Setback:
    """The Realm that the holder's writes name. Asking also proves that the credentials work."""
    request = {"account_id": session.holder.account.as_json(), "request_id": new_uuid_id("request")}
    reply = await session.call(
        _PRINCIPAL, "/_arkret/self/account/current-principal", canonical.encode(request)
    )
    if not (isinstance(reply, Reply) and reply.status == 200):
        return session.refusal(reply)
    try:
        return check_token_id(reply.json().get("principal_control_realm_id"), "realm")
    except ProtocolError:
        return MALFORMED


def is_revision(value: object) -> bool:
    return type(value) is int and 0 <= value < MAX_SAFE_INTEGER


def _path(key: str) -> str:
    return f"{ENTRIES_PATH}/{quote(key, safe='')}"


def _is_entry(item: object) -> TypeGuard[JsonObject]:
    return (
        isinstance(item, dict)
        and isinstance(item.get("account_data_key"), str)
        and is_revision(item.get("revision"))
    )


def _to_entry(item: JsonObject) -> Entry:
    return Entry(item["account_data_key"], item["revision"], True, item.get("content"))


def _live_entry(item: object, key: str) -> Entry | None:
    return _to_entry(item) if _is_entry(item) and item["account_data_key"] == key else None


def _current_entry(problem: JsonObject, key: str) -> Entry | None:
    if problem.get("account_data_key") != key or not is_revision(problem.get("current_revision")):
        return None
    if problem.get("current_entry") is None:
        return Entry(key, problem["current_revision"], live=False)
    return _live_entry(problem["current_entry"], key)
