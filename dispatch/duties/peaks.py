"""When to look a message's scope up, so that a peak finds it done and the Station's window clear."""

import asyncio

from dispatch.model.allowance import USUAL_LEAD, lookup_lead
from dispatch.model.holders import Holder
from dispatch.ports.allowance import Crowd
from dispatch.ports.calls import call_store
from dispatch.runtime.services import Services
from dispatch.when.durations import MINUTE, SECOND

_COUNT_LIFETIME = 10 * SECOND


class Peaks:
    """Counts are shared by the holders that one process looks after, also while they are being made."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._crowds: dict[tuple[int, int], tuple[int, asyncio.Future[Crowd]]] = {}

    async def lead(self, holder: Holder, due_at: int) -> int:
        if (limit := self._services.link(holder).pacer.limit) is None:
            return USUAL_LEAD
        crowd = await self._crowd(holder.station.id, due_at)
        return lookup_lead(limit, crowd.messages, crowd.lanes)

    async def _crowd(self, station_id: int, due_at: int) -> Crowd:
        """Counts the messages of that minute, and of half a minute on either side."""
        now, minute = self._services.clock.now(), due_at - due_at % MINUTE
        self._crowds = {
            key: kept for key, kept in self._crowds.items() if 0 <= now - kept[0] < _COUNT_LIFETIME
        }
        if (kept := self._crowds.get((station_id, minute))) is None:
            since, until = minute - MINUTE // 2, minute + MINUTE + MINUTE // 2
            counting = call_store(self._services.store.crowd, station_id, since, until)
            kept = self._crowds[station_id, minute] = now, counting
        try:
            return await asyncio.shield(kept[1])
        except Exception:
            self._crowds.pop((station_id, minute), None)
            raise
