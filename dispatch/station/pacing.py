"""Keeping a whole fleet inside a Station's rate limit, with the urgent requests first."""

import asyncio
from enum import Enum

from dispatch.clock import Clock
from dispatch.durations import HOUR, SECOND
from dispatch.outcomes import Setback, held_back
from dispatch.ports import Store
from dispatch.station.identity import RateLimit

# Requests are booked a little before they arrive, and so are remembered a little longer than the window.
_BOOKING_LIFETIME = SECOND
_SLACK = 2 * SECOND
# A generous limit is booked in blocks of this fraction, so that it does not cost a query per request.
_BLOCKS_PER_WINDOW = 3000
# One absurd Retry-After must not silence a Station for good.
_LONGEST_HOLD = HOUR


class Priority(Enum):
    """The value is how full the Station's window may be when such a request still goes out."""

    GRANT = 1.0
    DELIVERY = 0.95
    UPKEEP = 0.7
    SYNC = 0.4


class Pacer:
    """One process's view of one Station's allowance. The count itself is shared through the database."""

    def __init__(self, station_id: int | None, store: Store, clock: Clock) -> None:
        self.limit: RateLimit | None = None
        self._station_id = station_id
        self._store = store
        self._clock = clock
        self._held_until = 0
        self._spent_until = dict.fromkeys(Priority, 0)
        self._booked = dict.fromkeys(Priority, 0)
        self._booked_at = dict.fromkeys(Priority, 0)
        self._booking = {priority: asyncio.Lock() for priority in Priority}

    def held_for(self) -> int:
        return max(0, self._held_until - self._clock.now())

    def wait_for(self, priority: Priority) -> int:
        return max(self.held_for(), self._spent_until[priority] - self._clock.now())

    def note_hold(self, until: int) -> None:
        self._held_until = max(self._held_until, until)

    async def hold(self, duration: int) -> None:
        """After a 429, hold every worker's requests to this Station."""
        until = self._clock.now() + min(duration, _LONGEST_HOLD)
        if until > self._held_until:
            self._held_until = until
            if self._station_id is not None:
                await asyncio.to_thread(self._store.hold_station, self._station_id, until)

    async def admit(self, priority: Priority, requests: int = 1) -> Setback | None:
        if self.limit is not None and self._station_id is not None:
            async with self._booking[priority]:
                if self._clock.now() - self._booked_at[priority] > _BOOKING_LIFETIME:
                    self._booked[priority] = 0
                if self._booked[priority] < requests and not self.wait_for(priority):
                    await self._book(self._station_id, self.limit, priority, requests)
                if self._booked[priority] >= requests and not self.held_for():
                    self._booked[priority] -= requests
                    return None
                return held_back("rate_limited", max(1, self.wait_for(priority)))
        wait = self.wait_for(priority)
        return held_back("rate_limited", wait) if wait else None

    def refund(self, priority: Priority) -> None:
        self._booked[priority] += 1

    async def _book(self, station_id: int, limit: RateLimit, priority: Priority, requests: int) -> None:
        wanted = max(requests - self._booked[priority], limit.requests // _BLOCKS_PER_WINDOW)
        ceiling = max(wanted, int(limit.requests * priority.value))
        free_at = await asyncio.to_thread(
            self._store.book_requests, station_id, wanted, ceiling, limit.window + _SLACK
        )
        if free_at is None:
            self._booked[priority] += wanted
            self._booked_at[priority] = self._clock.now()
        else:
            self._spent_until[priority] = free_at
