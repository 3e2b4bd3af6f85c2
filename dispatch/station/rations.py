"""How much of a Station's rate limit the bearers of tokens may spend from one process.

The ledger keeps them behind deliveries. These shares also leave room for sync, for series and for each other.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from dispatch.model.allowance import REQUESTS_PER_MESSAGE
from dispatch.model.stations import RateLimit

SHARE_OF_ALL = 0.4
SHARE_OF_ONE_HOLDER = 0.25


class Rations:
    """One Station's."""

    def __init__(self) -> None:
        # When each request of the last window left, and for which holder.
        self._spent: deque[tuple[int, int]] = deque()
        self.look_ups = defaultdict[int, asyncio.Lock](asyncio.Lock)

    def wait_for(self, holder_id: int, limit: RateLimit, now: int) -> int:
        while self._spent and not now - limit.window < self._spent[0][0] <= now + limit.window:
            self._spent.popleft()
        everyone = [at for at, _ in self._spent]
        own = [at for at, spender in self._spent if spender == holder_id]
        waits = [0]
        for instants, share in ((everyone, SHARE_OF_ALL), (own, SHARE_OF_ONE_HOLDER)):
            if len(instants) >= (most := max(1, int(limit.requests * share))):
                waits.append(instants[-most] + limit.window - now)
        return max(waits)

    def spend(self, holder_id: int, now: int) -> None:
        self._spent.append((now, holder_id))


class Ration:
    """One command's. Once it has begun it may finish, so that no write is left without its read-back."""

    def __init__(self, rations: Rations, holder_id: int) -> None:
        self._rations = rations
        self._holder_id = holder_id
        self._has_begun = self._has_turn = False
        # Set if the command makes a message due.
        self.due_at: int | None = None

    @asynccontextmanager
    async def turn_to_look_up(self) -> AsyncIterator[None]:
        """Commands that come together would each pay for the same look-ups. In turn, only the first one does."""
        if self._has_turn:
            yield
            return
        async with self._rations.look_ups[self._holder_id]:
            self._has_turn = True
            try:
                yield
            finally:
                self._has_turn = False

    def take(self, limit: RateLimit | None, now: int) -> int:
        """Returns 0, or the wait until there is room."""
        if limit is None:
            return 0
        if not self._has_begun and (wait := self._rations.wait_for(self._holder_id, limit, now)):
            return wait
        self._has_begun = True
        self._rations.spend(self._holder_id, now)
        # The ledger could not count such a message ahead, so sending it takes what others were counting on.
        if self.due_at is not None and self.due_at < now + limit.window:
            self.due_at = None
            for _ in range(REQUESTS_PER_MESSAGE):
                self._rations.spend(self._holder_id, now)
        return 0
