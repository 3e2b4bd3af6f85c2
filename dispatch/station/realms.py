"""From a Strand's id to its scope, and what may be sent there. No single operation answers that."""

import asyncio
from dataclasses import dataclass, replace

from dispatch.model.deliveries import ScopeCheck
from dispatch.model.outcomes import Setback
from dispatch.model.policy import SCOPE_LIFETIME, SCOPE_LIFETIME_WHEN_SHORT
from dispatch.protocol.events import Scope
from dispatch.protocol.ids import retype
from dispatch.protocol.snapshots import Snapshot
from dispatch.station.events import read_back, scope_of_commit
from dispatch.station.realm_reads import (
    NO_SNAPSHOT,
    SNAPSHOT_TOO_LARGE,
    SNAPSHOT_UNAVAILABLE,
    joined_realms,
    listed_strands,
    read_snapshot,
)
from dispatch.station.session import Session
from dispatch.station.stored_scopes import StoredScopes
from dispatch.station.streams import StreamReader, streams_behind
from dispatch.station.withdrawals import Withdrawals
from dispatch.when.durations import SECOND

UNRESOLVED = "strand_unresolved"

# The margin leaves time for the confirm and the freeze that come between a look-up and its submit.
_USABLE_FOR = SCOPE_LIFETIME - 10 * SECOND
USABLE_WHEN_SHORT = SCOPE_LIFETIME_WHEN_SHORT - 10 * SECOND
# How long a Realm's failure answers for its other Strands.
_FAILS_FOR = {SNAPSHOT_TOO_LARGE: _USABLE_FOR, SNAPSHOT_UNAVAILABLE: SECOND}

# None if no Realm that the holder has joined shows the Strand.
Found = ScopeCheck | Setback | None


@dataclass(frozen=True, slots=True)
class _Realm:
    read_at: int
    snapshot: Snapshot


class ScopeFinder:
    """Finds scopes for one holder. One read answers for every Strand of its Realm while it is fresh."""

    def __init__(self, session: Session, stored: StoredScopes | None = None) -> None:
        self._session = session
        self._stored = stored
        self._clock = session.link.clock
        self._streams = StreamReader(session, _USABLE_FOR)
        self._realms: dict[str, _Realm] = {}
        self._located: dict[str, ScopeCheck] = {}
        self._failed: dict[str, tuple[int, Setback]] = {}
        # Realms that may have changed in a way that no snapshot has shown yet.
        self._doubts = Withdrawals()
        self._searching = asyncio.Lock()
        self._last_setback: tuple[int, Setback] | None = None

    def requests_for(self, known: ScopeCheck | None, max_age: int = _USABLE_FOR) -> int:
        """What `refresh` is likely to cost."""
        return 2 if known is None else 0 if self.is_usable(known, max_age) else 1

    def has_answer(self, strand_id: str, known: ScopeCheck | None, max_age: int = _USABLE_FOR) -> bool:
        return self.is_usable(known, max_age) or self._recall(strand_id, known) is not None

    def is_usable(self, known: ScopeCheck | None, max_age: int = _USABLE_FOR) -> bool:
        now = self._clock.now()
        # An answer from the future was dated by a fast clock, and may be of any age.
        return (
            known is not None
            and -SECOND < now - known.checked_at < max_age
            and not self._session.link.withdrawals.overrules(known, now)
            and not self._doubts.overrules(known, now)
        )

    def still_holds(self, check: ScopeCheck, lifetime: int) -> bool:
        """Whether an answer that allowed plaintext has neither run out nor been overruled. It asks nobody."""
        return (
            self.is_usable(check, lifetime)
            and not self._is_encrypted(check.strand.scope)
            and self._clock.now() < check.strand.plaintext_until
        )

    async def locate(self, strand_id: str) -> Found:
        """Only the Strand's scope, for one request, as an answer that is too old to be used."""
        if strand_id not in self._located:
            creation = await read_back(self._session, retype(strand_id, "event"))
            if not isinstance(creation, dict):
                return creation or await self.find(strand_id)
            self._located[strand_id] = ScopeCheck.located(scope_of_commit(creation))
        return self._located[strand_id]

    async def refresh(self, strand_id: str, known: ScopeCheck | None, max_age: int = _USABLE_FOR) -> Found:
        check = known if self.is_usable(known, max_age) else await self._look_up(strand_id, known)
        if not isinstance(check, ScopeCheck):
            return check
        if check.strand.encrypted:
            self._session.link.encrypted_scopes.add(check.strand.scope)
        elif self._is_encrypted(check.strand.scope):
            return replace(check, strand=replace(check.strand, encrypted=True))
        return check

    async def find(self, strand_id: str, likely_realm: str | None = None) -> Found:
        known = ScopeCheck.located(Scope(likely_realm)) if likely_realm else None
        return await self._look_up(strand_id, known)

    async def distrust(self, strand_id: str, scope: Scope) -> None:
        """The Realm has refused plaintext, so no answer from before now is to be used unchecked."""
        await self._overrule(strand_id, ScopeCheck.located(scope), self._clock.now())

    def _is_encrypted(self, scope: Scope) -> bool:
        realm = self._realms.get(scope.realm_id)
        return scope in self._session.link.encrypted_scopes or (
            realm is not None and scope in realm.snapshot.groups
        )

    async def _look_up(self, strand_id: str, known: ScopeCheck | None) -> Found:
        if found := self._recall(strand_id, known):
            return found
        asked_at = self._clock.now()
        async with self._searching:
            # Those who queued behind a search that failed share its fate, instead of timing out in turn.
            if self._last_setback and self._last_setback[0] > asked_at:
                return self._last_setback[1]
            result = self._recall(strand_id, known) or await self._read(strand_id, known, asked_at)
            if isinstance(result, Setback) and result not in NO_SNAPSHOT:
                self._last_setback = (self._clock.now(), result)
            return result

    def _recall(self, strand_id: str, known: ScopeCheck | None) -> ScopeCheck | None:
        for realm in self._realms.values():
            if self.is_usable(check := self._answer(realm, strand_id)):
                return check
        renewed = self._streams.recall(known) if known else None
        return renewed if self.is_usable(renewed) else None

    async def _read(self, strand_id: str, known: ScopeCheck | None, since: int) -> Found:
        if known is None or not known.heads:
            found = await self._search(strand_id, known.strand.scope.realm_id if known else None, since)
            if not (found in NO_SNAPSHOT and self._stored):
                return found
            # Another of the Strand's deliveries may carry an answer from when the Realm still had a snapshot.
            earlier = await self._stored.latest(strand_id)
            return (await self._renew(earlier) if earlier else None) or found
        if renewed := await self._renew(known):
            return renewed
        realm_id, doubted_at = known.strand.scope.realm_id, self._clock.now()
        found = await self._search(strand_id, realm_id, since)
        if not isinstance(found, ScopeCheck):
            self._doubts.note(realm_id, doubted_at)
            if self._stored and not known.is_outdated:
                await self._stored.overrule(strand_id, ScopeCheck.located(known.strand.scope), doubted_at)
        return found

    async def _renew(self, known: ScopeCheck) -> Found:
        renewed = await self._streams.renew(known)
        # The streams may have been read before the news that overrules them.
        return None if isinstance(renewed, ScopeCheck) and not self.is_usable(renewed) else renewed

    async def _search(self, strand_id: str, likely_realm: str | None, since: int) -> Found:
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
            if found in NO_SNAPSHOT:
                # Unless the Strand is in it, that Realm's trouble is not this Strand's.
                listed = await listed_strands(self._session, realm_id)
                found = listed if isinstance(listed, Setback) else found if strand_id in listed else None
            trouble = trouble or found
        return trouble

    async def _look_in(self, realm_id: str, strand_id: str, since: int) -> Found:
        if (realm := self._realms.get(realm_id)) and realm.read_at >= since:
            check = self._answer(realm, strand_id)
            if check is None or self.is_usable(check):
                return check
        began = self._clock.now()
        if (failed := self._failed.get(realm_id)) and 0 <= began - failed[0] < _FAILS_FOR[failed[1]]:
            return failed[1]
        if isinstance(snapshot := await read_snapshot(self._session, realm_id), Setback):
            if snapshot in NO_SNAPSHOT:
                self._failed[realm_id] = self._clock.now(), snapshot
            return snapshot
        realm = self._realms[realm_id] = _Realm(began, snapshot)
        check = self._answer(realm, strand_id)
        if check and snapshot.plaintext_until < began + SCOPE_LIFETIME_WHEN_SHORT:
            # The snapshot may have been made at any moment up to now, after answers that were asked for later.
            await self._overrule(strand_id, check, self._clock.now())
        elif check and check.strand.encrypted and self._stored:
            await self._stored.overrule(strand_id, check, self._clock.now())
        return check

    def _answer(self, realm: _Realm, strand_id: str) -> ScopeCheck | None:
        if (strand := realm.snapshot.strands.get(strand_id)) is None:
            return None
        streams = streams_behind(strand.scope)
        heads = tuple(head for s in streams if (head := realm.snapshot.heads.get(s)) is not None)
        # The Station's copy of the streams of a Realm that another governs may lag, by how much is not known.
        is_governed_here = realm.snapshot.governor == self._session.holder.account.station_id
        return ScopeCheck(
            strand, realm.read_at, heads if is_governed_here and len(heads) == len(streams) else ()
        )

    async def _overrule(self, strand_id: str, news: ScopeCheck, learnt_at: int) -> None:
        self._session.link.withdrawals.note(
            news.strand.scope.realm_id, learnt_at, news.strand.plaintext_until
        )
        if self._stored:
            await self._stored.overrule(strand_id, news, learnt_at)
