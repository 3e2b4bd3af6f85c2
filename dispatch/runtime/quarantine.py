"""Running suspects, the deliveries that were in hand at repeated crashes, one at a time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

# A suspect whose Station hangs must not keep the other suspects waiting.
_LONGEST_TURN = 1.0


class Quarantine:
    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._queues: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self, holder_id: int) -> AsyncIterator[None]:
        # A holder has one place in the shared queue, however many of its deliveries are suspects.
        async with self._queues.setdefault(holder_id, asyncio.Lock()):
            await self._lock.acquire()
        holding = True

        def end_turn() -> None:
            nonlocal holding
            if holding:
                holding = False
                self._lock.release()

        timer = asyncio.get_running_loop().call_later(_LONGEST_TURN, end_turn)
        try:
            yield
        finally:
            timer.cancel()
            end_turn()
