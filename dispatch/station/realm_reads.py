"""The reads that describe a Realm: its snapshot, its streams, its Strands' titles, and the list of Realms."""

from collections.abc import AsyncIterator, Callable
from itertools import islice
from typing import TypeVar

from dispatch.model.directory import NamedStrand
from dispatch.model.outcomes import Result, Setback
from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope
from dispatch.protocol.ids import check_token_id
from dispatch.protocol.snapshots import Snapshot, as_position, as_title, scope_of_stream
from dispatch.station.answers import MALFORMED
from dispatch.station.feed import SUBSCRIBE_ID, SUBSCRIBE_PATH
from dispatch.station.link import Operation
from dispatch.station.room import in_hand
from dispatch.station.session import Session
from dispatch.station.slices import walk
from dispatch.station.transport import MIB, REPLY_TOO_LARGE, Reply

K = TypeVar("K")
V = TypeVar("V")

SNAPSHOT_TOO_LARGE = Setback(Result.REJECTED, "snapshot_too_large")
SNAPSHOT_UNAVAILABLE = Setback(Result.RETRYABLE, "snapshot_unavailable")
# These setbacks are about one Realm, and say nothing of the Station or of the holder's other Realms.
NO_SNAPSHOT = (SNAPSHOT_TOO_LARGE, SNAPSHOT_UNAVAILABLE)

_SNAPSHOT = Operation("snapshot", "ak.self.realm_state_snapshot.read.manifest_head.v1", "GET", 9 * MIB)
_LIST_REALMS = Operation("list_realms", SUBSCRIBE_ID, "GET", 17 * MIB, throttles_station=False)
_LIST_STRANDS = Operation("list_strands", "ak.self.strand.read.list.v1", "GET")
_LIST_STREAMS = Operation("list_streams", "ak.self.realm.read.streams.v1", "GET")
# The two dialects name this parameter differently, and a Station answers the wrong name with 400.
_PAGE_PARAMETERS = ("realm_list_parameters", "realm_list")
_MOST_PAGES = 1000
_MOST_ROWS = 50_000
_MOST_REALM_PAGES = 100
_MOST_REALMS = 2000


async def read_snapshot(session: Session, realm_id: str) -> Snapshot | Setback:
    """A Realm that the Station will not show the holder has no Strands."""
    snapshot = await _read_snapshot(session, realm_id)
    # A write at the same moment gets the same answer as a lasting fault.
    return await _read_snapshot(session, realm_id) if snapshot is SNAPSHOT_UNAVAILABLE else snapshot


async def _read_snapshot(session: Session, realm_id: str) -> Snapshot | Setback:
    snapshot, path = Snapshot(realm_id), "/_arkret/self/realm-state-snapshot/head"
    async with in_hand(session.call(_SNAPSHOT, path, query={"realm_id": realm_id})) as reply:
        if isinstance(reply, Reply) and reply.status == 200:
            try:
                async for _ in walk(snapshot.read(reply.json())):
                    pass
            except ProtocolError:
                return MALFORMED
            return snapshot
    refusal = session.refusal(reply)
    if refusal.reason == REPLY_TOO_LARGE or (isinstance(reply, Reply) and reply.status == 413):
        return SNAPSHOT_TOO_LARGE
    if refusal.reason == "realm_state_snapshot_unavailable":
        return SNAPSHOT_UNAVAILABLE
    return snapshot if refusal.result is Result.REJECTED else refusal


async def stream_heads(
    session: Session, realm_id: str, most_pages: int = _MOST_PAGES
) -> dict[Scope, int | None] | Setback:
    """The position of the latest commit of each stream that the holder may read."""

    def head(row: JsonObject) -> tuple[Scope | None, int | None]:
        return scope_of_stream(row["stream_ref"]), as_position(row["next_position"] - 1)

    return await _read_list(session, _LIST_STREAMS, realm_id, "streams", head, {"limit": "500"}, most_pages)


async def listed_strands(session: Session, realm_id: str) -> dict[str, NamedStrand] | Setback:
    def named(row: JsonObject) -> tuple[str, NamedStrand]:
        strand = NamedStrand(
            check_token_id(row["strand_id"], "strand"),
            realm_id,
            as_title(row.get("title")),
            is_default=row.get("is_default") is True,
            is_active=row.get("state", "active") == "active",
        )
        return strand.id, strand

    listed = await _read_list(session, _LIST_STRANDS, realm_id, "strands", named, {}, _MOST_PAGES)
    return {} if isinstance(listed, Setback) and listed.result is Result.REJECTED else listed


async def _read_list(
    session: Session,
    operation: Operation,
    realm_id: str,
    name: str,
    read_row: Callable[[JsonObject], tuple[K | None, V]],
    query: dict[str, str],
    most_pages: int,
) -> dict[K, V] | Setback:
    rows: dict[K, V] = {}
    path = f"/_arkret/self/realms/{realm_id}/{name}"
    for _ in range(most_pages):
        async with in_hand(session.call(operation, path, query=query)) as reply:
            if not (isinstance(reply, Reply) and reply.status == 200):
                return session.refusal(reply)
            page = reply.json()
            try:
                rows |= {key: value async for key, value in walk(map(read_row, page[name])) if key}
                if not page.get("has_more") or len(rows) >= _MOST_ROWS:
                    break
                query = {**query, "cursor": str(page["next_cursor"])}
            except (AttributeError, KeyError, TypeError, ProtocolError):
                return MALFORMED
            del reply, page
    return rows


async def joined_realms(session: Session) -> list[str] | Setback:
    return titles if isinstance(titles := await realm_titles(session), Setback) else list(titles)


async def realm_titles(session: Session) -> dict[str, str | None] | Setback:
    """The joined Realms. Only the account stream lists them, so a Station without one lists none."""
    titles: dict[str, str | None] = {}
    names, after = list(_PAGE_PARAMETERS), None
    for _ in range(_MOST_REALM_PAGES):
        query = {"catchup": "true"} | ({names[0]: after} if after else {})
        async with in_hand(session.call(_LIST_REALMS, SUBSCRIBE_PATH, query=query)) as reply:
            if after and isinstance(reply, Reply) and reply.status == 400 and len(names) > 1:
                del names[0]
                continue
            if not (isinstance(reply, Reply) and reply.status == 200):
                refusal = session.refusal(reply)
                return titles if refusal.result is Result.REJECTED else refusal
            page: JsonObject = next(
                (frame["realm_list"] for frame in reply.lines() if frame.get("realm_list")), {"items": []}
            )
            try:
                titles |= {realm_id: title async for realm_id, title in _joined(page)}
                if not page.get("next_cursor") or len(titles) >= _MOST_REALMS:
                    break
                after = canonical.encode({"after": _cursor(page)}).decode()
            except (KeyError, TypeError, ProtocolError):
                return MALFORMED
            del reply, page
    return dict(islice(titles.items(), _MOST_REALMS))


async def _joined(page: JsonObject) -> AsyncIterator[tuple[str, str | None]]:
    async for item in walk(page["items"]):
        if item["membership"] in ("join", "joined"):
            yield check_token_id(item["realm_id"], "realm"), as_title(item.get("title"))


def _cursor(page: JsonObject) -> str:
    if not isinstance(cursor := page["next_cursor"], str):
        raise ProtocolError("a cursor is a string")
    return cursor
