"""Long work on the event loop, cut into slices with rests between them."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

_SLICE_SECONDS = 0.005
# A short walk never rests, however slow the machine is.
_FREE_ITEMS = 8

_rests: WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakValueDictionary()


async def rest() -> None:
    """Leave the interpreter to others, the store's threads included, which `sleep(0)` would not do.

    Rests are taken in turn, so any number of long jobs together use about half of the loop.
    """
    async with _rests.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
        await asyncio.sleep(_SLICE_SECONDS)


async def walk(items: Iterable[T]) -> AsyncIterator[T]:
    """The items, with a rest whenever making them and working on them has taken a slice."""
    began = time.perf_counter()
    for count, item in enumerate(items):
        yield item
        if count >= _FREE_ITEMS and time.perf_counter() - began > _SLICE_SECONDS:
            await rest()
            began = time.perf_counter()
