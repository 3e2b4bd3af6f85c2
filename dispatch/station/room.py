"""Bounding the bytes of one server's large replies that a process has in hand at once."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import ExitStack, asynccontextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

_keeper: ContextVar[tuple[asyncio.Task[Any] | None, ExitStack] | None] = ContextVar("keeper", default=None)


class Room:
    """A number of bytes, lent first come, first served."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()
        # Parsing takes several times a reply's size, so the replies in a room take turns at it.
        self.parsing = asyncio.Lock()

    async def take(self, size: int, until: ExitStack) -> None:
        async with self._queue:
            while self._free < size:
                self._freed.clear()
                await self._freed.wait()
            self._free -= size
        until.callback(self._give_back, size)

    def _give_back(self, size: int) -> None:
        self._free += size
        self._freed.set()


@asynccontextmanager
async def in_hand(read: Awaitable[T]) -> AsyncIterator[T]:
    """Await one read, and let its reply keep its room until the block ends.

    Otherwise the room is given back once the reply is parsed. The block must not make another read of the
    same kind, which could wait for this very room, and nothing large should outlive it.
    """
    with ExitStack() as kept:
        token = _keeper.set((asyncio.current_task(), kept))
        try:
            answer = await read
        finally:
            _keeper.reset(token)
        yield answer


def pass_to_keeper(taken: ExitStack) -> None:
    # A task that the read started inherits the variable, and may outlive the block.
    if (keeper := _keeper.get()) and keeper[0] is asyncio.current_task():
        keeper[1].enter_context(taken.pop_all())
