"""All of one process's duties on one event loop. A tick wakes it; between ticks it keeps its own time."""

import asyncio
from functools import partial

from dispatch.duties.clock_watch import ClockWatch
from dispatch.duties.feed import feed_duty
from dispatch.duties.groups import GroupsDuty
from dispatch.duties.peaks import Peaks
from dispatch.duties.prune import Retention
from dispatch.duties.pushing import Pushing
from dispatch.duties.refresh import refresh_duty
from dispatch.duties.retire import retire_duty
from dispatch.duties.runner import DutyRunner, DutySpec
from dispatch.duties.scopes import scopes_duty
from dispatch.duties.series import series_duty
from dispatch.duties.station_watch import watch_stations
from dispatch.duties.sync import sync_duty
from dispatch.model.claims import Claim, Duty
from dispatch.model.policy import LOOK_AHEAD, turn_length
from dispatch.pipeline.lanes import Lanes
from dispatch.ports.calls import call_store, store_threads
from dispatch.runtime.services import Services
from dispatch.station.pacing import Priority

# Processes that are all busy would otherwise spend their time waking each other.
_ASK_FOR_HELP_EVERY = 900
# This many lanes keep a Station's slots filled. More would cost memory, and keep work from idle processes.
_SEND_LANES = 1024
# Each claim may bring a full turn, so one query can add as many lanes again.
_SEND_CLAIMS_PER_QUERY = 32


class Engine:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._clock_watch = ClockWatch(services)
        self._retention = Retention(services, self._clock_watch)
        self._watching = asyncio.create_task(watch_stations(services))
        self._groups = GroupsDuty(services)
        self._asked_for_help_at = 0
        self._pushing = Pushing(services)
        specs = (
            DutySpec(
                Duty.SEND,
                self._deliver,
                256,
                Priority.DELIVERY,
                LOOK_AHEAD,
                _SEND_LANES,
                _SEND_CLAIMS_PER_QUERY,
            ),
            DutySpec(Duty.WAKE, self._deliver, 1024, ahead=LOOK_AHEAD),
            DutySpec(Duty.PIN, self._deliver, 64, Priority.DELIVERY, LOOK_AHEAD),
            DutySpec(Duty.SERIES, self._advance_series, 16, Priority.UPKEEP),
            DutySpec(Duty.REFRESH, partial(refresh_duty, services), 32),
            # Its work has several priorities, and it keeps to each by itself.
            DutySpec(Duty.GROUPS, self._groups, 64),
            DutySpec(
                Duty.FEED,
                partial(feed_duty, services),
                6000,
                Priority.SYNC,
                yields_to_submits=True,
                claims_last=True,
            ),
            # Each claim holds a whole list. When many full accounts are new, that sets a process's peak memory.
            DutySpec(Duty.SYNC, partial(sync_duty, services), 8, Priority.SYNC, yields_to_submits=True),
            DutySpec(
                Duty.SCOPES,
                partial(scopes_duty, services, Peaks(services)),
                16,
                Priority.LOOKUP,
                yields_to_submits=True,
            ),
            DutySpec(
                Duty.RETIRE,
                partial(retire_duty, services),
                48,
                Priority.UPKEEP,
                # Under a steady load, more at once would make the messages that are due just then late.
                claims_per_query=8,
                yields_to_submits=True,
            ),
        )
        self._runners = {spec.duty: DutyRunner(services, spec) for spec in specs}

    async def tick(self) -> bool:
        """Claim what is due, and leave it running. Returns whether there is work for another process too."""
        services = self._services
        ahead = {duty: runner.spec.ahead for duty, runner in self._runners.items()}
        await self._clock_watch.start()
        with store_threads(services.urgent_threads):
            tick = await call_store(services.store.tick, ahead)
        self._clock_watch.observe(tick.now)
        for kind, state in tick.finished:
            services.metrics.finished(kind, state)
        self._retention.tick()
        if tick.has_events:
            self._pushing.tick()
        due = [duty for duty in self._runners if duty in tick.due_duties]
        left = await asyncio.gather(*(self._runners[duty].claim_now() for duty in due))
        has_more = any(more and duty is not Duty.RETIRE for duty, more in zip(due, left, strict=True))
        if not has_more or 0 <= tick.now - self._asked_for_help_at < _ASK_FOR_HELP_EVERY:
            return False
        self._asked_for_help_at = tick.now
        return True

    async def stop(self) -> None:
        """Finish the attempts in flight, and release every claim."""
        self._retention.stop()
        self._clock_watch.stop()
        self._watching.cancel()
        await asyncio.gather(self._pushing.stop(), *(runner.stop() for runner in self._runners.values()))
        self._groups.close()

    async def _deliver(self, claim: Claim) -> int:
        runner = self._runners[claim.duty]
        others_wait = partial(runner.is_full, claim.holder.station.id)
        with store_threads(self._services.urgent_threads):
            return await Lanes(self._services, claim, others_wait, partial(runner.note_lanes, claim)).run()

    async def _advance_series(self, claim: Claim) -> int | None:
        """Series wait while the clocks disagree, since a fast clock would skip times that are still to come."""
        services, link = self._services, self._services.link(claim.holder)
        if link.station_clock.skew is None and not claim.holder.is_paused:
            await link.verify(claim.holder)
        await self._clock_watch.look()
        if await services.is_clock_in_doubt(claim.holder):
            return services.clock.now() + turn_length(services.policy)
        return await series_duty(services, claim)
