"""The one way to call the store from an event loop."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_store_threads: ContextVar[Executor | None] = ContextVar("store_threads", default=None)


def call_store(method: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> asyncio.Future[T]:
    call = partial(method, *arguments, **options)
    return asyncio.get_running_loop().run_in_executor(_store_threads.get(), call)


@contextmanager
def store_threads(threads: Executor | None) -> Iterator[None]:
    """Run the store calls of this block on those threads, and also those of every task that it creates.

    With None, as outside any block, calls run on the event loop's own threads, along with housekeeping.
    """
    outer = _store_threads.set(threads)
    try:
        yield
    finally:
        _store_threads.reset(outer)
