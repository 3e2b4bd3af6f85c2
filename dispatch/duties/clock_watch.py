"""Noticing that the database's clock is wrong, and ending the waits that it left behind once it is right.

A fast clock writes waits that lie far ahead when it is set back. A slow clock's waits have simply passed.
"""

import asyncio
import time
from contextlib import suppress
from math import inf

from dispatch.errors import StoreUnavailable
from dispatch.log import log
from dispatch.model.policy import COMMAND_HOLD, LONGEST_NAMED_WAIT
from dispatch.model.retries import longest_retry_wait
from dispatch.ports.calls import call_store, store_threads
from dispatch.ports.clock import LongestWaits
from dispatch.runtime.services import Services
from dispatch.when.durations import MINUTE, SECOND

_SECONDS_BETWEEN_LOOKS = 1
_SECONDS_BETWEEN_DESCRIBES = 10
# Routine sweeps catch a step of the clock that no worker saw, such as one between two commands.
_SECONDS_BETWEEN_ROUTINE_SWEEPS = 60
# Work that was under way during a step writes its waits later, and a long poll last of all.
_SECONDS_FROM_STEP_TO_SWEEPS = (0, 1, 3, 8, 20, 60)
_SECONDS_BEFORE_SECOND_TRY = 2
_HOLDERS_PER_COMMIT = 100
# A `Date` header has whole seconds, so two readings of one skew differ a little.
_SAME_SKEW = 5 * SECOND


class ClockWatch:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._step = 0
        self._sweeps_after_step: list[float] = []
        self._routine_sweep_at = 0.0
        self._recorded_skews: dict[int, int] = {}
        self._recording = asyncio.Lock()
        self._described_at: dict[int, float] = {}
        self._describing: dict[int, asyncio.Task[object]] = {}
        self._stepped = asyncio.Event()
        self._watching: asyncio.Task[None] | None = None

    async def start(self) -> None:
        """Must precede the first tick, which overwrites the only trace of a step that came while no worker ran."""
        if self._watching is None:
            services = self._services
            with store_threads(services.urgent_threads):
                self._note_step(-await call_store(services.store.last_tick_lead))
            self._watching = asyncio.create_task(self._watch())

    def stop(self) -> None:
        for task in filter(None, (self._watching, *self._describing.values())):
            task.cancel()

    def observe(self, database_now: int) -> None:
        self._note_step(self._services.clock.observe(database_now))

    async def look(self) -> None:
        """Read the database's clock, and tell the fleet which Stations disagree with it."""
        self.observe(await call_store(self._services.store.now))
        await self._record_skews()

    def _note_step(self, step: int) -> None:
        if not step:
            return
        log.warning("database_clock_stepped", seconds=round(step / SECOND))
        if step < 0:
            self._step = -step
            self._sweeps_after_step = [time.monotonic() + delay for delay in _SECONDS_FROM_STEP_TO_SWEEPS]
            for link in self._services.links.values():
                link.end_waits()
        self._stepped.set()

    async def _watch(self) -> None:
        while True:
            self._stepped.clear()
            try:
                await self._check_stations()
                await self._sweep_when_due()
            except StoreUnavailable as error:
                log.warning("clock_check_failed", why=str(error))
            except Exception:
                log.exception("clock_check_failed")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stepped.wait(), _SECONDS_BETWEEN_LOOKS)

    async def _check_stations(self) -> None:
        """While the clocks agree, this makes no query and no request."""
        links, now = self._services.links, time.monotonic()
        # In a large fleet this process's next tick, and with it the next reading, may be minutes away.
        has_doubts = any(link.station_clock.disagrees for link in links.values())
        await (self.look() if has_doubts else self._record_skews())
        for station_id in [key for key, skew in self._recorded_skews.items() if skew and key in links]:
            if now - self._described_at.get(station_id, -inf) >= _SECONDS_BETWEEN_DESCRIBES:
                self._described_at[station_id] = now
                if not links[station_id].pacer.throttled_for():
                    self._describing[station_id] = asyncio.create_task(links[station_id].describe())

    async def _record_skews(self) -> None:
        async with self._recording:
            news = {
                station_id: skew
                for station_id, link in self._services.links.items()
                if (skew := link.station_clock.skew) is not None
                and abs(skew - self._recorded_skews.get(station_id, 0)) > _SAME_SKEW
            }
            if news:
                await call_store(self._services.store.record_clock_skews, news)
                self._recorded_skews |= news
        for station_id, skew in news.items():
            station = self._services.links[station_id].url
            if skew:
                log.error("clocks_disagree", station=station, station_ahead_seconds=round(skew / SECOND))
            else:
                log.info("clocks_agree", station=station)

    async def _sweep_when_due(self) -> None:
        services, now = self._services, time.monotonic()
        policy = services.policy
        longest = (
            max(LONGEST_NAMED_WAIT, longest_retry_wait(policy.retry_base), policy.sync_interval) + MINUTE
        )
        if self._sweeps_after_step and now >= (due_at := self._sweeps_after_step[0]):
            # What the fast clock put off lies about a whole step ahead, so shorter waits can stand.
            await self._sweep(min(longest, self._step // 2))
            self._sweeps_after_step = [at for at in self._sweeps_after_step if at != due_at]
        elif now >= self._routine_sweep_at and not any(link.is_busy for link in services.links.values()):
            await self._sweep(longest)

    async def _sweep(self, longest: int) -> None:
        services, policy = self._services, self._services.policy
        self._routine_sweep_at = time.monotonic() + _SECONDS_BETWEEN_ROUTINE_SWEEPS
        await self._adopt_recorded_skews()
        # Nothing renews the lease of a refresh that mends refused credentials, so it is the longest.
        waits = LongestWaits(longest, policy.lease, policy.lease + 3 * policy.request_timeout, COMMAND_HOLD)
        agreeing = [key for key, link in services.links.items() if link.station_clock.skew == 0]
        await call_store(services.store.end_long_throttles, waits)
        holder_ids = await call_store(services.store.holders_waiting_too_long, waits, agreeing)
        for start in range(0, len(holder_ids), _HOLDERS_PER_COMMIT):
            batch = holder_ids[start : start + _HOLDERS_PER_COMMIT]
            if not await call_store(services.store.end_long_waits, batch, waits, agreeing):
                # Some holders were locked.
                self._routine_sweep_at = time.monotonic() + _SECONDS_BEFORE_SECOND_TRY
        if holder_ids:
            log.warning("long_waits_ended", holders=len(holder_ids))

    async def _adopt_recorded_skews(self) -> None:
        """The process that recorded a skew may be gone, and somebody has to see it end."""
        services = self._services
        async with self._recording:
            skewed = await call_store(services.store.skewed_stations)
            self._recorded_skews = {station.id: station.skew for station in skewed}
        for station in skewed:
            if station.id not in services.links:
                services.links[station.id] = services.new_link(station.url, station.id)
