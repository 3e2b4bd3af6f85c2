"""One process's engine, on a thread of its own, so that its work outlasts the Celery task that woke it."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from math import inf

import uvloop

from dispatch.duties.engine import Engine
from dispatch.errors import SendlaterError
from dispatch.log import log
from dispatch.model.policy import Policy
from dispatch.ports.calls import StoreThreads, call_store
from dispatch.ports.metrics import Metrics
from dispatch.ports.store import Store
from dispatch.runtime.services import Services
from dispatch.station.connections import tls_context
from worker.fleet.health import Pulse, Pulses

# Housekeeping gets few threads, so that it cannot take the interpreter or the connections from the pipeline.
_HOUSEKEEPING_THREADS = 3
_LONGEST_TICK = 5.0
_LONGEST_STOP = 7.5
_PULSE_EVERY = 0.25
_RETRY_TICK_AFTER = 1.0


class EngineHost:
    def __init__(
        self, open_store: Callable[[], Store], metrics: Metrics, policy: Policy, pulse: Pulse | None = None
    ) -> None:
        self._open_store = open_store
        self._metrics = metrics
        self._policy = policy
        self._running: tuple[Services, Engine] | None = None
        self._pulse = pulse or Pulses().of(0)
        self._ticking = False
        self._stopping: Future[None] | None = None
        self._stop_by = inf
        self._stop_once = threading.Lock()
        # Otherwise the certificates would be loaded on the event loop, with a message waiting.
        tls_context()
        self._loop = uvloop.new_event_loop()
        self._loop.set_default_executor(StoreThreads(_HOUSEKEEPING_THREADS, "housekeeping-store"))
        self._thread = threading.Thread(target=self._loop.run_forever, name="engine", daemon=True)
        self._pulse.loop_ran()
        self._chores = [self._loop.create_task(chore()) for chore in (self._keep_pulse, self._retry_ticks)]
        self._thread.start()

    def tick(self) -> bool:
        """Returns whether there is work for another process too."""
        try:
            return asyncio.run_coroutine_threadsafe(self._tick(), self._loop).result(_LONGEST_TICK)
        except TimeoutError:
            log.warning("tick_failed", why="The database did not answer in time.")
        except SendlaterError as error:
            log.warning("tick_failed", why=str(error))
        return False

    def stop(self) -> None:
        try:
            self._begin_to_stop().result(self._stop_by - time.monotonic())
        except TimeoutError:
            log.warning("claims_not_released", why="The database did not answer; the leases will run out.")
            return
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._pulse.leave()

    def _begin_to_stop(self) -> Future[None]:
        with self._stop_once:
            if self._stopping is None:
                self._stop_by = time.monotonic() + _LONGEST_STOP
                self._stopping = asyncio.run_coroutine_threadsafe(self._stop(), self._loop)
            return self._stopping

    async def _keep_pulse(self) -> None:
        while True:
            self._pulse.loop_ran()
            # Celery stops its processes only after leaving the broker, which takes long if the broker is silent.
            if self._pulse.node.is_stopping:
                self._begin_to_stop()
            await asyncio.sleep(_PULSE_EVERY)

    async def _retry_ticks(self) -> None:
        """In a large fleet the next tick may be minutes away, and until then a failed tick fails /healthz."""
        while True:
            await asyncio.sleep(_RETRY_TICK_AFTER)
            if self._pulse.owes_a_tick:
                # `tick` has already logged the first failure.
                with suppress(Exception):
                    await self._tick()

    async def _tick(self) -> bool:
        # Ticks must not pile up while the database is silent.
        if self._ticking or self._stopping:
            return False
        self._ticking = True
        self._pulse.tick_began()
        try:
            if self._running is None:
                store = await call_store(self._open_store)
                now = await call_store(store.now)
                if self._stopping:
                    return False
                services = Services(store, self._metrics, self._policy, now)
                self._running = services, Engine(services)
            has_more = await self._running[1].tick()
            self._pulse.tick_succeeded()
            return has_more
        finally:
            self._ticking = False

    async def _stop(self) -> None:
        if self._running is not None:
            services, engine = self._running
            await engine.stop()
            await services.close()
        for chore in self._chores:
            chore.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)
