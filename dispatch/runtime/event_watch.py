"""Waiting for outcome events. However many readers wait, one task looks at the database for them all."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from dispatch.errors import StoreUnavailable
from dispatch.ports.calls import call_store
from dispatch.ports.store import Store

_SECONDS_BETWEEN_LOOKS = 0.2


@dataclass(eq=False, slots=True)
class _Reader:
    holder_id: int | None
    # It has no event up to this number that it has not read.
    read_through: int
    woken: asyncio.Event


class EventWatch:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._readers: set[_Reader] = set()
        self._watching: asyncio.Task[None] | None = None
        self.is_closed = False

    async def wait(self, holder_id: int | None, after: int, seconds: float) -> None:
        """Returns once that holder, or any, may have an event after that number, or when the time is up."""
        self._readers.add(reader := _Reader(holder_id, after, asyncio.Event()))
        if self._watching is None or self._watching.done():
            self._watching = asyncio.create_task(self._watch())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(reader.woken.wait(), seconds)
        finally:
            self._readers.discard(reader)

    def close(self) -> None:
        """Ends every wait."""
        self.is_closed = True
        for reader in self._readers:
            reader.woken.set()
        if self._watching is not None:
            self._watching.cancel()

    async def _watch(self) -> None:
        while self._readers:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            # Readers wait on through a restart of the database, and each meets the error if it lasts.
            with suppress(StoreUnavailable):
                await self._look(list(self._readers))

    async def _look(self, readers: list[_Reader]) -> None:
        if not readers:
            return
        await call_store(self._store.number_events)
        news = await call_store(self._store.event_news, min(reader.read_through for reader in readers))
        for reader in readers:
            latest = (
                news.latest.number if reader.holder_id is None else news.by_holder.get(reader.holder_id, 0)
            )
            if latest > reader.read_through:
                reader.woken.set()
            reader.read_through = max(reader.read_through, news.latest.number)
