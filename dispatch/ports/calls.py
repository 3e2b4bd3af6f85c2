"""The one way to call the store from an event loop, and the threads that the calls run on.

All holders share a few threads and connections, which a locked holder must not park. So a call that meets
a lock is rolled back, raises `RowLocked`, and waits for its next try on the event loop.
"""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, InvalidStateError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from enum import Enum, auto
from functools import partial
from typing import ParamSpec, TypeVar

from dispatch.errors import RowLocked

P = ParamSpec("P")
T = TypeVar("T")

_FIRST_PAUSE_SECONDS = 0.002
_LONGEST_PAUSE_SECONDS = 0.2
# About as long as the 15 s for which a command waits.
_MOST_TRIES = 80

_thread = threading.local()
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


class LockWait(Enum):
    """How long the store calls of a thread wait for a holder that is locked."""

    # For a command, which holds up nobody but itself.
    LONG = auto()
    # Outlasts a transaction of one of the holder's other duties.
    BRIEF = auto()
    NONE = auto()


def lock_wait() -> LockWait:
    return getattr(_thread, "lock_wait", LockWait.LONG)


@contextmanager
def waiting_for_locks(wait: LockWait) -> Iterator[None]:
    before, _thread.lock_wait = lock_wait(), wait
    try:
        yield
    finally:
        _thread.lock_wait = before


def pause_after(tries: int) -> float:
    """Returns seconds. Most locks last a few milliseconds, so the first pauses are that short."""
    return min(_FIRST_PAUSE_SECONDS * (1 << min(tries, 16)), _LONGEST_PAUSE_SECONDS)


class StoreThreads(ThreadPoolExecutor):
    """Repeats a call that met a lock, so a call may commit only one transaction. Calls come from an event loop."""

    def __init__(self, threads: int, name: str, wait: LockWait = LockWait.NONE) -> None:
        super().__init__(threads, name)
        self._wait = wait

    def submit(self, call: Callable[P, T], /, *arguments: P.args, **options: P.kwargs) -> Future[T]:
        answer: Future[T] = Future()
        self._enqueue(asyncio.get_running_loop(), partial(call, *arguments, **options), answer, 0)
        return answer

    def _enqueue(
        self, loop: asyncio.AbstractEventLoop, call: Callable[[], T], answer: Future[T], tries: int
    ) -> None:
        def attempt() -> None:
            if answer.cancelled():
                return
            # The caller may cancel the answer at any moment.
            with suppress(InvalidStateError):
                try:
                    with waiting_for_locks(self._wait):
                        result = call()
                except BaseException as error:
                    if isinstance(error, RowLocked) and tries < _MOST_TRIES:
                        again = partial(self._enqueue, loop, call, answer, tries + 1)
                        loop.call_soon_threadsafe(loop.call_later, pause_after(tries), again)
                    else:
                        answer.set_exception(error)
                else:
                    answer.set_result(result)

        try:
            super().submit(attempt)
        except RuntimeError:
            # The threads have been shut down.
            answer.cancel()
