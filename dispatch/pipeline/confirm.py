"""Reading a plan's current revision from the Station, just before the freeze."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from dispatch.model.deliveries import Delivery
from dispatch.model.entries import Entry
from dispatch.model.outcomes import Result, Setback
from dispatch.model.policy import CONFIRM_LIFETIME, FEWEST_FOR_A_LIST
from dispatch.protocol.plans import PLAN_PREFIX
from dispatch.station.account_data import get_entry
from dispatch.station.revisions import list_revisions
from dispatch.station.session import Session
from dispatch.when.durations import SECOND

# About how many listed entries cost as much as one request. However many wait, a confirm then costs no more than that.
_ENTRIES_PER_REQUEST = 50
# Half of a confirm's life is kept for authoring and the freeze.
_SHARED_FOR = CONFIRM_LIFETIME // 2


@dataclass(frozen=True, slots=True)
class Reading:
    # The entry has its content only if the revision is not the delivery's own.
    entry: Entry
    began_at: int


@dataclass(frozen=True, slots=True)
class _Listing:
    began_at: int
    # By the monotonic clock. By the database's, a step back would keep a list fresh for as long as the step.
    fresh_until: float
    # The revision of each key. The contents are dropped, since hundreds of holders' lists are held at once.
    revisions: asyncio.Task[dict[str, int] | Setback]

    @property
    def is_fresh(self) -> bool:
        return time.monotonic() < self.fresh_until


class Confirmer:
    """Reads one key, or shares one list among a holder's many due deliveries."""

    def __init__(self, session: Session, count_due: Callable[[], int]) -> None:
        self._session = session
        self._clock = session.link.clock
        self._count_due = count_due
        self._listing: _Listing | None = None
        self._list_is_usable = True

    async def read(self, delivery: Delivery) -> Reading | Setback:
        key = PLAN_PREFIX + delivery.id
        if listing := self._shared_listing(delivery):
            revisions = await asyncio.shield(listing.revisions)
            if isinstance(revisions, Setback) and self._list_is_usable:
                return revisions
            revision = None if isinstance(revisions, Setback) else revisions.get(key)
            # An edit is left to a read of the key. So is absence from a list, which proves nothing.
            if revision == delivery.revision and listing.is_fresh:
                return Reading(Entry(key, delivery.revision, live=True), listing.began_at)
        began_at = self._clock.now()
        answer = await get_entry(self._session, key)
        return answer if isinstance(answer, Setback) else Reading(answer, began_at)

    def close(self) -> None:
        if self._listing:
            self._listing.revisions.cancel()

    def _shared_listing(self, delivery: Delivery) -> _Listing | None:
        listing = self._listing
        if listing and listing.began_at >= delivery.due_at and listing.is_fresh:
            return listing
        if not self._list_is_usable or (due := self._count_due()) < FEWEST_FOR_A_LIST:
            return None
        if self._session.holder.checkpoint.entry_count > due * _ENTRIES_PER_REQUEST:
            return None
        fresh_until = time.monotonic() + _SHARED_FOR / SECOND
        self._listing = _Listing(self._clock.now(), fresh_until, asyncio.create_task(self._list(fresh_until)))
        return self._listing

    async def _list(self, fresh_until: float) -> dict[str, int] | Setback:
        revisions = await list_revisions(self._session)
        if isinstance(revisions, Setback):
            # A list that is too long, breaks off or is garbled says nothing about reads of one key.
            self._list_is_usable = revisions.result in (Result.THROTTLED, Result.UNAUTHORIZED)
        else:
            self._list_is_usable = time.monotonic() < fresh_until
        return revisions
