"""Running suspects, the deliveries that were in hand at repeated crashes, one at a time."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from weakref import WeakValueDictionary

from dispatch.errors import SendlaterError, StoreUnavailable
from dispatch.ports.calls import call_store

# A suspect whose Station hangs must not keep the other suspects waiting.
_LONGEST_TURN = 1.0
_SECONDS_BETWEEN_TRIES = 0.5


class Quarantine:
    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._queues: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self._acquittals: set[asyncio.Task[None]] = set()

    def acquit(self, record: Callable[[], None]) -> None:
        """Make that store call as soon as the database takes it, which may be long after the claim has ended."""
        self._acquittals.add(task := asyncio.create_task(_keep_trying(record)))
        task.add_done_callback(self._acquittals.discard)

    def close(self) -> None:
        for task in self._acquittals:
            task.cancel()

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


async def _keep_trying(record: Callable[[], None]) -> None:
    # Any other error says that the holder is gone.
    with suppress(SendlaterError):
        while True:
            with suppress(StoreUnavailable):
                return await call_store(record)
            await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
