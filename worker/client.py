"""The bridge from blocking callers, such as the command line, to the asynchronous commands."""

import os
import pwd
import socket
import threading
from collections.abc import Coroutine
from functools import cached_property
from typing import Any, TypeVar

from dispatch.commands.api import Commands
from dispatch.commands.call import Caller, Warn
from dispatch.ports.metrics import NoMetrics
from dispatch.runtime.services import open_services
from persistence.store.sql_store import SqlStore
from persistence.views.lists import SqlViews
from worker.background import BackgroundLoop
from worker.settings import Settings
from worker.storage import open_store

T = TypeVar("T")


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
        return self._loop().run(command)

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
            if self._running and self._running.is_inherited:
                self._inherited, self._running = self._running, None
            if self._running is None:
                self._running = _Loop(self.store, self.settings, self._caller)
            return self._running


class _Loop(BackgroundLoop):
    def __init__(self, store: SqlStore, settings: Settings, caller: Caller) -> None:
        super().__init__()
        services = self.run(
            self.at_stop.enter_async_context(open_services(store, NoMetrics(), settings.policy))
        )
        self.commands = Commands(services, SqlViews(store.database), caller)


def who_is_running_this(operator: str | None) -> str:
    try:
        user = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        user = f"uid {os.getuid()}"
    behind_sudo = os.environ.get("SUDO_USER")
    who = f"{user}@{socket.gethostname()}" + (f" (sudo by {behind_sudo})" if behind_sudo else "")
    who += f" (for {operator})" if operator else ""
    return who.encode(errors="replace").decode()[:200]
