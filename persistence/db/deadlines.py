"""A deadline for PostgreSQL's answers.

psycopg waits for ever on a peer that keeps the socket open and says nothing, and TCP keepalives do not
help where a proxy answers them. So one thread per process shuts the socket of a connection that has been
out of its pool for too long, and the waiting call fails as on any lost connection.
"""

from __future__ import annotations

import os
import socket
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Engine, event

# A command on SQLite should not wait for psycopg to load.
if TYPE_CHECKING:
    import psycopg

    # A connection, its deadline, and the thread that has it.
    _Use = tuple[psycopg.Connection[Any], float, int]

_LOOK_EVERY = 0.5


class _Watchdog:
    """Takes no lock on the way in or out: each step is one operation on a dictionary."""

    def __init__(self) -> None:
        self._reset()
        # A child has neither the thread nor any business with its parent's connections.
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self.in_use: dict[object, _Use] = {}
        self.interrupted_threads: set[int] = set()
        self._started = threading.Lock()

    def start(self) -> None:
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._watch, name="database-deadlines", daemon=True).start()

    def _watch(self) -> None:
        while True:
            time.sleep(_LOOK_EVERY)
            for key, use in self.in_use.copy().items():
                if use[1] < time.monotonic() and self.in_use.get(key) is use:
                    self.in_use.pop(key, None)
                    self._cut(use)

    def _cut(self, use: _Use) -> None:
        import psycopg

        connection, _, thread = use
        with suppress(psycopg.Error, OSError), socket.socket(fileno=os.dup(connection.fileno())) as copy:
            # Raises if it was closed meanwhile, when the number may have become another socket's.
            connection.fileno()
            self.interrupted_threads.add(thread)
            copy.shutdown(socket.SHUT_RDWR)


_watchdog = _Watchdog()


class Deadlines:
    """Gives every use of one engine's connections `seconds` to finish."""

    # Longer than the statement timeout, so that a server which can still speak says what was wrong.
    seconds = 20.0

    def watch(self, engine: Engine) -> None:
        # Ahead of SQLAlchemy's own first queries: a pooler accepts a login with no server behind it.
        event.listen(engine, "connect", self._connected, insert=True)
        event.listen(engine, "checkout", self._begin)
        event.listen(engine, "checkin", self._end)

    def lift(self, connection: Connection) -> None:
        """Let this transaction take as long as it needs."""
        for entry, use in _watchdog.in_use.copy().items():
            if use[0] is connection.connection.driver_connection:
                _watchdog.in_use.pop(entry, None)

    def has_cut(self) -> bool:
        """Returns whether the calling thread's connection was cut at its deadline."""
        return threading.get_ident() in _watchdog.interrupted_threads

    def explain(self, cause: str) -> str:
        """The driver blames the server for closing a connection that was cut here."""
        if not self.has_cut():
            return cause
        _watchdog.interrupted_threads.discard(threading.get_ident())
        return f"no answer within {self.seconds:g} s"

    def _connected(self, connection: psycopg.Connection[Any], entry: object) -> None:
        _watchdog.start()
        self._begin(connection, entry)

    def _begin(self, connection: psycopg.Connection[Any], entry: object, _proxy: object = None) -> None:
        _watchdog.in_use[entry] = connection, time.monotonic() + self.seconds, threading.get_ident()

    def _end(self, _connection: object, entry: object) -> None:
        _watchdog.in_use.pop(entry, None)
