"""When to look a message's scope up, so that a peak finds it done and the Station's window clear."""

import math

from dispatch.model.allowance import REQUESTS_PER_MESSAGE
from dispatch.model.holders import Holder
from dispatch.ports.allowance import Crowd
from dispatch.ports.calls import call_store
from dispatch.runtime.services import Services
from dispatch.when.durations import MINUTE, SECOND

# With room to spare, this lead spreads the look-ups of a burst and keeps them fresh all through it.
USUAL_LEAD = 30 * SECOND
# With a longer lead, a scope check would be too old by the due time.
LONGEST_LEAD = 9 * MINUTE

# What look-ups get of a window, once sync and upkeep have had the little that is set aside for them.
_LOOKUPS_SHARE = 0.85
# These windows are added to those that the look-ups take, for the look-ups that start late.
_SPARE_WINDOWS = 0.75
_COUNT_LIFETIME = 10 * SECOND


class Peaks:
    """Counts are shared by the holders that one process looks after."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._crowds: dict[tuple[int, int], tuple[int, Crowd]] = {}

    async def lead(self, holder: Holder, due_at: int) -> int:
        """Returns the shortest lead that will do, since the last of a peak leave minutes after the first."""
        if (limit := self._services.link(holder).pacer.limit) is None:
            return USUAL_LEAD
        crowd = await self._crowd(holder.station.id, due_at)
        if crowd.messages * REQUESTS_PER_MESSAGE + crowd.lanes <= limit.requests // 2:
            return USUAL_LEAD
        windows = math.ceil(crowd.lanes / (limit.requests * _LOOKUPS_SHARE)) + _SPARE_WINDOWS
        return min(max(int(windows * limit.window), USUAL_LEAD), LONGEST_LEAD)

    async def _crowd(self, station_id: int, due_at: int) -> Crowd:
        """Counts the messages of that minute, and of half a minute on either side."""
        now, minute = self._services.clock.now(), due_at - due_at % MINUTE
        self._crowds = {
            key: kept for key, kept in self._crowds.items() if 0 <= now - kept[0] < _COUNT_LIFETIME
        }
        if (kept := self._crowds.get((station_id, minute))) is None:
            since, until = minute - MINUTE // 2, minute + MINUTE + MINUTE // 2
            crowd = await call_store(self._services.store.crowd, station_id, since, until)
            kept = self._crowds[station_id, minute] = now, crowd
        return kept[1]
