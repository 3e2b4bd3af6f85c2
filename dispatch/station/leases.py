"""Taking a lease or a hold in the store and giving it back, wherever a stop or Ctrl-C falls."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from dispatch.ports.calls import call_store

T = TypeVar("T")


@asynccontextmanager
async def borrowed(take: Callable[[], T], give_back: Callable[[T], object]) -> AsyncIterator[T]:
    """Cancelling an await does not stop its thread, which would take what nobody is left to give back."""
    taking = call_store(take)
    try:
        yield await _to_its_end(taking)
    finally:
        if taking.exception() is None:
            await _to_its_end(call_store(give_back, taking.result()))


async def _to_its_end(call: asyncio.Future[T]) -> T:
    """A cancellation is raised only once the call has ended, and outranks its error."""
    cancellation = None
    while not call.done():
        try:
            await asyncio.wait([call])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation is not None:
        raise cancellation from call.exception()
    return call.result()
