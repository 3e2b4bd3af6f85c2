"""The one way to call the store from an event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from contextvars import ContextVar
from functools import partial
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# A task that must not queue behind housekeeping sets threads of its own. Otherwise the loop's are used.
store_threads: ContextVar[Executor | None] = ContextVar("store_threads", default=None)


async def call_store(method: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    call = partial(method, *arguments, **options)
    return await asyncio.get_running_loop().run_in_executor(store_threads.get(), call)
