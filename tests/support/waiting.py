"""Bounded polling, the only way in which a test waits."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")

_INTERVAL_SECONDS = 0.02


def wait_until(
    predicate: Callable[[], T | None], timeout: float = 30, what: str = "the condition to hold"
) -> T:
    """Return the first truthy value of `predicate`, or fail the test after `timeout` seconds."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := predicate()):
        if time.monotonic() >= deadline:
            raise _gave_up(timeout, what)
        time.sleep(_INTERVAL_SECONDS)
    if inspect.iscoroutine(value):
        # A coroutine is truthy, so the wait would succeed without having checked anything.
        value.close()
        raise TypeError("an async predicate needs `await eventually(...)`")
    return value


async def eventually(
    predicate: Callable[[], Awaitable[T | None] | T | None],
    timeout: float = 30,  # noqa: ASYNC109
    what: str = "the condition to hold",
) -> T:
    """`wait_until` for async tests. The predicate may be plain or async."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        result = predicate()
        if value := await result if isinstance(result, Awaitable) else result:
            return value
        if time.monotonic() >= deadline:
            raise _gave_up(timeout, what)
        await asyncio.sleep(_INTERVAL_SECONDS)


def _gave_up(timeout: float, what: str) -> AssertionError:
    return AssertionError(f"gave up after {timeout:g} s waiting for: {what}")
