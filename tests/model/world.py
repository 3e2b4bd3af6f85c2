"""The real pipeline, store and sandbox, with time and scheduling in the test's hands.

Time stands still until it is moved, and one process runs at a time, so a run repeats exactly on any machine.
"""

import asyncio
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum
from types import SimpleNamespace

import pytest

from dispatch.errors import SendlaterError, StoreUnavailable
from dispatch.station.transport import Reply, Transport
from dispatch.when.durations import MINUTE
from persistence.db.queries import Query
from persistence.db.statements import fetch


class Time:
    """The clock of the database, the Station and every process."""

    def __init__(self):
        self.instant = int(time.time()) * 1000

    def now(self):
        return self.instant

    def seconds(self):
        # The middle of the millisecond, which no rounding turns into its neighbour.
        return (self.instant + 0.25) / 1000

    def observe(self, _database_now):
        pass

    async def sleep_until(self, instant):
        await asyncio.sleep(0)
        self.instant = max(self.instant, instant)


class Mishap(Enum):
    CRASH = "crash"
    # Stopped, as by SIGSTOP or a long pause, until it is resumed or killed.
    STALL = "stall"
    # One store call fails, before its commit or after it.
    BLIP = "blip"


class Process(threading.Thread):
    """A worker or a command. Its points are the moments before and after each store call and request."""

    def __init__(self, work, mishap=None, at=0):
        super().__init__(daemon=True)
        self._work, self._mishap, self._at = work, mishap, at
        self._go, self._halted = threading.Semaphore(0), threading.Semaphore(0)
        self._error = None
        self.points = []
        self.is_dead = self.is_done = False
        self.leased_until = None

    def run(self):
        try:
            self._work()
        except SendlaterError:
            pass
        except BaseException as error:
            self._error = error
        self.is_done = True
        self._halted.release()

    def proceed(self, kill=False):
        """Run until it ends or stalls."""
        self.is_dead |= kill
        self.start() if self.ident is None else self._go.release()
        assert self._halted.acquire(timeout=120), "the process hangs"
        if self._error:
            raise self._error

    def point(self, name):
        self.points.append(name)
        is_here = self._at == name if isinstance(self._at, str) else len(self.points) > self._at
        if self._mishap and is_here and not (self._mishap is Mishap.BLIP and "/" in name):
            mishap, self._mishap = self._mishap, None
            if mishap is Mishap.BLIP:
                raise StoreUnavailable("The connection was lost.")
            if mishap is Mishap.STALL:
                self._halted.release()
                self._go.acquire()
            self.is_dead |= mishap is Mishap.CRASH
        if self.is_dead:
            # Every later effect fails too, so whatever it does while unwinding reaches nobody.
            raise StoreUnavailable("The process is dead.")


def _point(name):
    if isinstance(process := threading.current_thread(), Process):
        process.point(name)


class _SteppedStore:
    def __init__(self, world):
        self._world = world

    def __getattr__(self, name):
        def call(*arguments, **options):
            _point(f"before {name}")
            answer = getattr(self._world.store, name)(*arguments, **options)
            self._world.witness.store_called(name, threading.current_thread())
            _point(f"after {name}")
            return answer

        return call


class _SteppedTransport:
    """The real transport on a loop of its own, waited for, so that no request outlives its step."""

    def __init__(self, world):
        self._world = world

    async def request(self, method, url, headers, body=None, **limits):
        name = f"{method} {'/'.join(url.parts[2:4])}/"
        await asyncio.sleep(0)
        _point(f"before {name}")
        if name == SUBMIT:
            self._world.witness.submitting(body)
        reply = self._world.on_network(self._world.transport.request(method, url, headers, body, **limits))
        _point(f"after {name}")
        if isinstance(reply, Reply):
            # The one thing that still tells the machine's time.
            reply = replace(reply, headers={k: v for k, v in reply.headers.items() if k != "Date"})
        return reply

    async def close(self):
        pass


SUBMIT = "POST self/events/"


def _run_inline(loop, _executor, call, *arguments):
    """Whichever threads a store call is meant for, it runs on its process's own."""
    future = Future()
    try:
        future.set_result(call(*arguments))
    except Exception as error:
        future.set_exception(error)
    return asyncio.wrap_future(future, loop=loop)


class World:
    def __init__(self, rig, network):
        self.settings, self.store, self.views, self.sql = rig.settings, rig.store, rig.views, rig.sql
        self.time = Time()
        self.stepped_store = _SteppedStore(self)
        self.witness = None
        self._network = network

        async def connect():
            return Transport(MINUTE, allow_http=False)

        self.transport = self.on_network(connect())

    def on_network(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._network).result()


@contextmanager
def stepped_world(rig):
    network = asyncio.new_event_loop()
    thread = threading.Thread(target=network.run_forever, daemon=True)
    thread.start()
    world = World(rig, network)
    database, now = rig.store.database, Query("{now}")
    database_clock = now.postgresql if database.is_postgresql else now.sqlite

    def fetch_at_our_time(connection, sql, parameters):
        return fetch(
            connection, sql.replace(database_clock, f"CAST({world.time.now()} AS bigint)"), parameters
        )

    station_time = SimpleNamespace(time=world.time.seconds, monotonic=time.monotonic)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("persistence.db.database.fetch", fetch_at_our_time)
            patch.setattr("dispatch.runtime.services.Clock", lambda _: world.time)
            patch.setattr("dispatch.runtime.services.Transport", lambda *_: _SteppedTransport(world))
            patch.setattr("dispatch.model.retries.random", SimpleNamespace(uniform=max))
            patch.setattr(asyncio.BaseEventLoop, "run_in_executor", _run_inline)
            for name, module in list(sys.modules.items()):
                if name.startswith("sandbox.") and getattr(module, "time", None) is time:
                    patch.setattr(module, "time", station_time)
            yield world
    finally:
        world.on_network(world.transport.close())
        network.call_soon_threadsafe(network.stop)
        thread.join()
        network.close()
