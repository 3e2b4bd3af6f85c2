"""The bridge from blocking callers, the command line and the Python API, to the asynchronous commands."""

import asyncio
import os
import pwd
import socket
import threading
import weakref
from collections.abc import Coroutine
from functools import cached_property
from typing import Any, TypeVar

from dispatch.commands.api import Commands
from dispatch.commands.call import Caller, Warn
from dispatch.ports.metrics import NoMetrics
from dispatch.runtime.services import Services
from persistence.store.sql_store import SqlStore
from persistence.views.lists import SqlViews
from worker.settings import Settings
from worker.storage import open_store

T = TypeVar("T")

# After Ctrl-C, for a command to release its hold and mirror what it wrote.
_SECONDS_OF_GRACE = 10


class Client:
    """Keeps one event loop, on a thread of its own, since the caller's thread may be running another."""

    def __init__(self, settings: Settings, warn: Warn) -> None:
        self.settings = settings
        self._caller = Caller(who_is_running_this(settings.operator), warn)
        self._starting = threading.Lock()
        self._running: _Loop | None = None

    @cached_property
    def store(self) -> SqlStore:
        return open_store(self.settings)

    @property
    def commands(self) -> Commands:
        return self._loop().commands

    def run(self, command: Coroutine[Any, Any, T]) -> T:
        return _run(self._loop().loop, command)

    def close(self) -> None:
        """A later command connects again."""
        with self._starting:
            if self._running:
                self._running.stop()
            self._running = None
        if "store" in vars(self):
            self.store.database.close()

    def _loop(self) -> "_Loop":
        with self._starting:
            if self._running and self._running.pid != os.getpid():
                # A child of a fork has none of its parent's threads, and must not close its sockets.
                self._inherited, self._running = self._running, None
            if self._running is None:
                self._running = _Loop(self.store, self.settings, self._caller)
            return self._running


class _Loop:
    def __init__(self, store: SqlStore, settings: Settings, caller: Caller) -> None:
        async def open_services(now: int) -> Services:
            return Services(store, NoMetrics(), settings.policy, now)

        now, self.pid, self.loop = store.now(), os.getpid(), asyncio.new_event_loop()
        threading.Thread(target=_serve, args=(self.loop,), name="sendlater", daemon=True).start()
        services = _run(self.loop, open_services(now))
        self.commands = Commands(services, SqlViews(store.database), caller)
        # Also for a client that is dropped without being closed.
        self.stop = weakref.finalize(self, _stop, self.loop, services, self.pid)


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop().run_forever()


def _stop(loop: asyncio.AbstractEventLoop, services: Services, pid: int) -> None:
    if pid == os.getpid():
        closed = asyncio.run_coroutine_threadsafe(services.close(), loop)
        closed.add_done_callback(lambda _: loop.call_soon_threadsafe(loop.stop))
        # The garbage collector may have called this on the loop's own thread.
        if threading.current_thread().name != "sendlater":
            closed.result(_SECONDS_OF_GRACE)


def _run(loop: asyncio.AbstractEventLoop, command: Coroutine[Any, Any, T]) -> T:
    has_ended = threading.Event()

    async def run() -> T:
        try:
            return await command
        finally:
            has_ended.set()

    answer = asyncio.run_coroutine_threadsafe(run(), loop)
    try:
        return answer.result()
    finally:
        if answer.cancel():
            has_ended.wait(_SECONDS_OF_GRACE)


def who_is_running_this(operator: str | None) -> str:
    try:
        user = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        user = f"uid {os.getuid()}"
    behind_sudo = os.environ.get("SUDO_USER")
    who = f"{user}@{socket.gethostname()}" + (f" (sudo by {behind_sudo})" if behind_sudo else "")
    who += f" (for {operator})" if operator else ""
    return who.encode(errors="replace").decode()[:200]
