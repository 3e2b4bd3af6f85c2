"""From a Strand's id to its Realm, Circle and encryption. No single operation answers that."""

import asyncio
from dataclasses import dataclass, replace

from dispatch.deliveries import ScopeCheck
from dispatch.durations import SECOND
from dispatch.outcomes import Result, Setback
from dispatch.policy import SCOPE_LIFETIME, SCOPE_LIFETIME_WHEN_SHORT
from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope
from dispatch.protocol.ids import check_token_id, retype
from dispatch.protocol.snapshots import StrandState, read_strands
from dispatch.station.answers import MALFORMED
from dispatch.station.events import read_back
from dispatch.station.feed import SUBSCRIBE_ID, SUBSCRIBE_PATH
from dispatch.station.link import Operation
from dispatch.station.session import Session
from dispatch.station.transport import MIB, Reply, lenient_object

UNRESOLVED = "strand_unresolved"

_SNAPSHOT = Operation("snapshot", "ak.self.realm_state_snapshot.read.manifest_head.v1", "GET", 9 * MIB)
_LIST_REALMS = Operation("list_realms", SUBSCRIBE_ID, "GET", 17 * MIB, holds_station=False)
_MOST_PAGES = 100
# The later dialect's name and the earlier one's. A Station answers the other with 400.
_PAGE_PARAMETERS = ("realm_list_parameters", "realm_list")
# Leaves time for the confirm and the freeze that come between a look-up and its submit.
_USABLE_FOR = SCOPE_LIFETIME - 10 * SECOND
USABLE_WHEN_SHORT = SCOPE_LIFETIME_WHEN_SHORT - 10 * SECOND


@dataclass(frozen=True, slots=True)
class _Realm:
    read_at: int
    strands: dict[str, StrandState]


class ScopeFinder:
    """Finds scopes for one holder. One snapshot answers for every Strand of its Realm while it is fresh."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._clock = session.link.clock
        self._realms: dict[str, _Realm] = {}
        self._searching = asyncio.Lock()
        self._last_setback: tuple[int, Setback] | None = None

    def requests_for(self, known: ScopeCheck | None, max_age: int = _USABLE_FOR) -> int:
        """What `refresh` is likely to cost."""
        return 2 if known is None else 0 if self._is_fresh(known, max_age) else 1

    def has_answer(self, strand_id: str, known: ScopeCheck | None, max_age: int = _USABLE_FOR) -> bool:
        return self._is_fresh(known, max_age) or self._recall(strand_id) is not None

    async def locate(self, strand_id: str) -> ScopeCheck | Setback | None:
        """Only the Strand's Realm, for one request, as an answer that is too old to be used."""
        creation = await read_back(self._session, retype(strand_id, "event"))
        if not isinstance(creation, dict):
            return creation or await self.find(strand_id)
        return ScopeCheck(StrandState(Scope(creation["realm_id"]), encrypted=False), checked_at=0)

    async def refresh(
        self, strand_id: str, known: ScopeCheck | None, max_age: int = _USABLE_FOR
    ) -> ScopeCheck | Setback | None:
        is_fresh = self._is_fresh(known, max_age)
        check = (
            known if is_fresh else await self.find(strand_id, known.strand.scope.realm_id if known else None)
        )
        if not isinstance(check, ScopeCheck):
            return check
        encrypted = self._session.link.encrypted_scopes
        if check.strand.encrypted:
            encrypted.add(check.strand.scope)
        elif check.strand.scope in encrypted:
            return replace(check, strand=replace(check.strand, encrypted=True))
        return check

    async def find(self, strand_id: str, likely_realm: str | None = None) -> ScopeCheck | Setback | None:
        """None if no Realm that the holder has joined shows the Strand."""
        if found := self._recall(strand_id):
            return found
        asked_at = self._clock.now()
        async with self._searching:
            # Those who queued behind a search that failed share its fate, instead of timing out in turn.
            if self._last_setback and self._last_setback[0] > asked_at:
                return self._last_setback[1]
            result = self._recall(strand_id) or await self._search(strand_id, likely_realm, asked_at)
            if isinstance(result, Setback):
                self._last_setback = (self._clock.now(), result)
            return result

    def _is_fresh(self, known: ScopeCheck | None, max_age: int) -> bool:
        # An answer from the future was dated by a fast clock, and may be of any age.
        return known is not None and -SECOND < self._clock.now() - known.checked_at < max_age

    def _recall(self, strand_id: str) -> ScopeCheck | None:
        for realm in self._realms.values():
            if strand_id in realm.strands and self._clock.now() - realm.read_at < _USABLE_FOR:
                return ScopeCheck(realm.strands[strand_id], realm.read_at)
        return None

    async def _search(
        self, strand_id: str, likely_realm: str | None, since: int
    ) -> ScopeCheck | Setback | None:
        if likely_realm and (found := await self._look_in(likely_realm, strand_id, since)):
            return found
        # A Strand's id is the id of the Event that created it, unless that predates the holder's membership.
        creation = await read_back(self._session, retype(strand_id, "event"))
        if isinstance(creation, Setback):
            return creation
        if creation is not None:
            return await self._look_in(creation["realm_id"], strand_id, since)
        if isinstance(joined := await joined_realms(self._session), Setback):
            return joined
        trouble = None
        for realm_id in joined:
            found = await self._look_in(realm_id, strand_id, self._clock.now() - _USABLE_FOR)
            if isinstance(found, ScopeCheck):
                return found
            trouble = trouble or found
        return trouble

    async def _look_in(self, realm_id: str, strand_id: str, since: int) -> ScopeCheck | Setback | None:
        if realm_id not in self._realms or self._realms[realm_id].read_at < since:
            began = self._clock.now()
            if isinstance(strands := await read_realm(self._session, realm_id), Setback):
                return strands
            self._realms[realm_id] = _Realm(began, strands)
        realm = self._realms[realm_id]
        return ScopeCheck(realm.strands[strand_id], realm.read_at) if strand_id in realm.strands else None


async def read_snapshot(session: Session, realm_id: str) -> JsonObject | Setback:
    reply = await session.call(
        _SNAPSHOT, "/_arkret/self/realm-state-snapshot/head", query={"realm_id": realm_id}
    )
    return reply.json() if isinstance(reply, Reply) and reply.status == 200 else session.refusal(reply)


async def read_realm(session: Session, realm_id: str) -> dict[str, StrandState] | Setback:
    if isinstance(snapshot := await read_snapshot(session, realm_id), Setback):
        return {} if snapshot.result is Result.REJECTED else snapshot
    try:
        return read_strands(snapshot, realm_id)
    except ProtocolError:
        return MALFORMED


async def joined_realms(session: Session) -> list[str] | Setback:
    """Only the account stream lists them, so a Station without one lists none."""
    realm_ids: list[str] = []
    names, after = list(_PAGE_PARAMETERS), None
    for _ in range(_MOST_PAGES):
        query = {"catchup": "true"} | ({names[0]: after} if after else {})
        reply = await session.call(_LIST_REALMS, SUBSCRIBE_PATH, query=query)
        if after and isinstance(reply, Reply) and reply.status == 400 and len(names) > 1:
            del names[0]
            continue
        if not (isinstance(reply, Reply) and reply.status == 200):
            refusal = session.refusal(reply)
            return realm_ids if refusal.result is Result.REJECTED else refusal
        frames = map(lenient_object, reply.body.splitlines())
        page: JsonObject = next(
            (frame["realm_list"] for frame in frames if frame.get("realm_list")), {"items": []}
        )
        try:
            joined = (item for item in page["items"] if item["membership"] in ("join", "joined"))
            realm_ids += [check_token_id(item["realm_id"], "realm") for item in joined]
            if not page.get("next_cursor"):
                break
            after = canonical.encode({"after": page["next_cursor"]}).decode()
        except (KeyError, TypeError, ProtocolError):
            return MALFORMED
    return realm_ids
