"""An event loop on a thread of its own, for callers that block or that run another loop."""

import asyncio
import os
import threading
import weakref
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from typing import Any, TypeVar

T = TypeVar("T")

# After Ctrl-C, for a command to release its hold and mirror what it wrote.
_SECONDS_OF_GRACE = 10
_THREAD_NAME = "sendlater"


class BackgroundLoop:
    def __init__(self) -> None:
        self._pid, self._loop = os.getpid(), asyncio.new_event_loop()
        # What is put here is closed on the loop, before that ends.
        self.at_stop = AsyncExitStack()
        threading.Thread(target=_serve, args=(self._loop,), name=_THREAD_NAME, daemon=True).start()
        # Also for one that is dropped without being stopped.
        self.stop = weakref.finalize(self, _stop, self._loop, self.at_stop, self._pid)

    @property
    def is_inherited(self) -> bool:
        """A child of a fork has none of its parent's threads. It must keep this, lest it close their sockets."""
        return self._pid != os.getpid()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        has_ended = threading.Event()

        async def run() -> T:
            try:
                return await work
            finally:
                has_ended.set()

        answer = asyncio.run_coroutine_threadsafe(run(), self._loop)
        try:
            return answer.result()
        finally:
            if answer.cancel():
                has_ended.wait(_SECONDS_OF_GRACE)

    async def run_async(self, work: Coroutine[Any, Any, T]) -> T:
        """May be awaited on any loop. Cancelling it cancels the work."""
        if asyncio.get_running_loop() is self._loop:
            return await work
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop().run_forever()


def _stop(loop: asyncio.AbstractEventLoop, at_stop: AsyncExitStack, pid: int) -> None:
    if pid == os.getpid():
        closed = asyncio.run_coroutine_threadsafe(at_stop.aclose(), loop)
        closed.add_done_callback(lambda _: loop.call_soon_threadsafe(loop.stop))
        # The garbage collector may have called this on the loop's own thread.
        if threading.current_thread().name != _THREAD_NAME:
            closed.result(_SECONDS_OF_GRACE)
