"""Keeping a holder's mirror within `MOST_ENTRIES`. What is known stays current, and newcomers are left out."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Sequence

from dispatch.model.entries import Entry, Sighting, is_mirrored
from dispatch.ports.calls import call_store
from dispatch.ports.store import Store
from dispatch.station.session import Session
from dispatch.station.slices import walk

# Short transactions, so that a long list delays no delivery.
ENTRIES_PER_COMMIT = 100
# A batch that took longer than this spent it waiting, and not holding the lock.
_LONGEST_GAP_SECONDS = 0.5


class Intake:
    """Opens the entries of a list or a poll that the holder has places for."""

    def __init__(self, store: Store, session: Session) -> None:
        self._store = store
        self._session = session
        self._holder_id = session.holder.id
        self.has_left_out = False

    async def batches(self, entries: Iterable[Entry]) -> AsyncIterator[list[Sighting]]:
        """Each batch must be stored before the next is asked for, since the free places are counted anew.

        Storing locks the holder, whose deliveries do not queue for the lock. So it is left free half of the time.
        """
        mirrored = [entry async for entry in walk(entries) if is_mirrored(entry.key)]
        free_until = 0.0
        for start in range(0, len(mirrored), ENTRIES_PER_COMMIT):
            if admitted := await self._admit(mirrored[start : start + ENTRIES_PER_COMMIT]):
                sightings = [self._session.sight(entry) async for entry in walk(admitted)]
                await asyncio.sleep(max(0, free_until - time.monotonic()))
                began = time.monotonic()
                yield sightings
                ended = time.monotonic()
                free_until = ended + min(ended - began, _LONGEST_GAP_SECONDS)

    async def has_a_place(self) -> bool:
        return (await call_store(self._store.vacancy, self._holder_id, [])).places > 0

    async def _admit(self, entries: Sequence[Entry]) -> Sequence[Entry]:
        if not (live := list(dict.fromkeys(entry.key for entry in entries if entry.live))):
            return entries
        vacancy = await call_store(self._store.vacancy, self._holder_id, live)
        left_out = set([key for key in live if key not in vacancy.present][vacancy.places :])
        self.has_left_out |= bool(left_out)
        return [entry for entry in entries if not (entry.live and entry.key in left_out)]
