"""One process's engine, on a thread of its own, so that its work outlasts the Celery task that woke it."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import structlog

from dispatch.engine import Engine
from dispatch.errors import SendlaterError
from dispatch.policy import Policy
from dispatch.ports import Metrics, Store
from dispatch.services import Services

log = structlog.get_logger()

# Few, so that housekeeping cannot take the interpreter or the connections from the pipeline.
_HOUSEKEEPING_THREADS = 3
_LONGEST_TICK = 5.0
_LONGEST_STOP = 7.5


class EngineHost:
    def __init__(self, open_store: Callable[[], Store], metrics: Metrics, policy: Policy) -> None:
        self._open_store = open_store
        self._metrics = metrics
        self._policy = policy
        self._running: tuple[Services, Engine] | None = None
        self._ticking = False
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(_HOUSEKEEPING_THREADS, "housekeeping-store"))
        self._thread = threading.Thread(target=self._loop.run_forever, name="engine", daemon=True)
        self._thread.start()

    def tick(self) -> bool:
        """Answers whether there is work for another process too."""
        try:
            return asyncio.run_coroutine_threadsafe(self._tick(), self._loop).result(_LONGEST_TICK)
        except TimeoutError:
            log.warning("tick_failed", why="The database did not answer in time.")
        except SendlaterError as error:
            log.warning("tick_failed", why=str(error))
        return False

    def stop(self) -> None:
        try:
            asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result(_LONGEST_STOP)
        except TimeoutError:
            log.warning("claims_not_released", why="The database did not answer; the leases will run out.")
            return
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _tick(self) -> bool:
        # Ticks that a silent database holds up must not pile up behind it.
        if self._ticking:
            return False
        self._ticking = True
        try:
            if self._running is None:
                store = await asyncio.to_thread(self._open_store)
                services = Services(store, self._metrics, self._policy, await asyncio.to_thread(store.now))
                self._running = services, Engine(services)
            return await self._running[1].tick()
        finally:
            self._ticking = False

    async def _stop(self) -> None:
        if self._running is not None:
            services, engine = self._running
            await engine.stop()
            await services.close()
