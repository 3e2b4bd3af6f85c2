"""Claiming holders for one duty, keeping the leases alive, and giving them back."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import inf

from dispatch.duties.leases import Leases
from dispatch.errors import StoreUnavailable
from dispatch.log import log
from dispatch.model.allowance import Priority
from dispatch.model.claims import Claim, Duty, Release
from dispatch.pipeline.lanes import DELIVERIES_PER_HOLDER
from dispatch.ports.calls import call_store, store_threads
from dispatch.runtime.services import Services
from dispatch.station.link import StationLink

_SECOND_LOOK_AFTER = 0.05
# Every duty of every process looks for a holder who stays locked, and at the first pace that would fill a core.
_LONGEST_BETWEEN_LOOKS = 0.4
# A pause lets housekeeping gather, or each job that ends would cost a query for the next. It also spreads what a tick
# finds over the second, which leaves room for the messages that are due meanwhile.
_BETWEEN_CLAIMS = 0.03
_WHILE_GIVING_WAY = 0.1
# How many Stations may each hang with a full share of claims before a healthy one finds no room.
_FULL_STATIONS = 16


@dataclass(frozen=True, slots=True)
class DutySpec:
    duty: Duty
    # Does the work, and returns `Release.next_at`.
    work: Callable[[Claim], Awaitable[int | None]]
    holders_per_station: int
    # A Station's holders are not claimed while its allowance has no room at this priority.
    priority: Priority | None = None
    # How many milliseconds before its due time a holder is claimed.
    ahead: int = 0
    lanes_per_station: float = inf
    claims_per_query: int = 64
    yields_to_submits: bool = False
    # Its claims go on for hours, so one heartbeat keeps them all.
    claims_last: bool = False

    def skips(self, link: StationLink) -> bool:
        is_spent = self.priority is not None and link.pacer.wait_for(self.priority) > 0
        return is_spent or self.gives_way(link)

    def gives_way(self, link: StationLink) -> bool:
        return self.yields_to_submits and link.is_busy


class DutyRunner:
    def __init__(self, services: Services, spec: DutySpec) -> None:
        self.spec = spec
        self._services = services
        self._one_claim_at_a_time = asyncio.Lock()
        # A claim has a job until it is released, but is working only until its work ends or its lease is
        # lost. Only working claims are renewed or cancelled, so that no release is ever cut short.
        self._jobs: dict[Claim, asyncio.Task[None]] = {}
        self._working: set[Claim] = set()
        self._per_station: Counter[int] = Counter()
        self._lanes: dict[Claim, int] = {}
        self._lanes_per_station: Counter[int] = Counter()
        # Setting this makes the runner claim again without waiting for a tick.
        self._woken = asyncio.Event()
        self._rests_until = 0.0
        self._next_look_at = 0.0
        self._look_again_after = _SECOND_LOOK_AFTER
        # The last query skipped a Station or reached its limit, so room that frees up is worth a new query.
        self._left_some = False
        self._awaiting_lull: asyncio.Task[None] | None = None
        self._stopping = False
        self._claiming = asyncio.create_task(self._keep_claiming())
        leases = Leases(services, self._lose, partial(self._report, "renewal_failed"))
        self._renewing = asyncio.create_task(
            leases.keep_beating(self._jobs) if spec.claims_last else leases.keep_renewing(self._working)
        )

    async def claim_now(self) -> bool:
        """Returns whether more may be due than this runner took."""
        async with self._one_claim_at_a_time:
            try:
                return not self._stopping and await self._claim()
            except Exception as error:
                self._report("claim_failed", error)
                return False
            finally:
                self._rests_until = time.monotonic() + _BETWEEN_CLAIMS

    def is_full(self, station_id: int) -> bool:
        return (
            self._per_station[station_id] >= self.spec.holders_per_station
            or self._lanes_per_station[station_id] >= self.spec.lanes_per_station
        )

    def note_lanes(self, claim: Claim, count: int) -> None:
        station_id = claim.holder.station.id
        was_full = self.is_full(station_id)
        self._lanes_per_station[station_id] += count - self._lanes.get(claim, 0)
        self._lanes[claim] = count
        if was_full and self._left_some and not self.is_full(station_id):
            self._woken.set()

    async def stop(self) -> None:
        self._stopping = True
        self._woken.set()
        await self._claiming
        async with self._one_claim_at_a_time:
            # A job that has not begun cannot be cancelled into releasing its claim, so let the newest begin.
            await asyncio.sleep(0)
        for claim in list(self._working):
            self._jobs[claim].cancel()
        await asyncio.gather(*self._jobs.values(), return_exceptions=True)
        for task in filter(None, (self._renewing, self._awaiting_lull)):
            task.cancel()

    async def _keep_claiming(self) -> None:
        while not self._stopping:
            await self._woken.wait()
            if not self.spec.duty.delivers and (rest := self._rests_until - time.monotonic()) > 0:
                await asyncio.sleep(rest)
            self._woken.clear()
            await self.claim_now()

    async def _claim(self) -> bool:
        services, spec = self._services, self.spec
        limit = min(
            spec.claims_per_query,
            spec.holders_per_station,
            spec.holders_per_station * _FULL_STATIONS - len(self._jobs),
        )
        skipped = [key for key, link in services.links.items() if self.is_full(key) or spec.skips(link)]
        if self._awaiting_lull:
            self._awaiting_lull.cancel()
        busy = list(filter(spec.gives_way, services.links.values()))
        self._awaiting_lull = asyncio.create_task(self._await_lull(busy)) if busy else None
        # The jobs are created outside this block, or housekeeping would inherit the urgent threads.
        with store_threads(services.urgent_threads):
            claimed = await call_store(
                services.store.claim, spec.duty, limit, spec.ahead, services.policy.lease, skipped
            )
        claims = claimed.claims
        if claimed.passed_over:
            # A holder's duties lock each other out, and left to the ticks they would start a second apart.
            self._look_within(self._look_again_after)
            self._look_again_after = min(2 * self._look_again_after, _LONGEST_BETWEEN_LOOKS)
        else:
            self._look_again_after = _SECOND_LOOK_AFTER
        for claim in claims:
            if claim.taken_over:
                services.metrics.lease_expired()
                log.warning("claim_taken_over", duty=spec.duty, holder=claim.holder.name)
            services.link(claim.holder)
            self._per_station[claim.holder.station.id] += 1
            # Until it has loaded, a claim counts for the most that it can come to.
            self.note_lanes(claim, DELIVERIES_PER_HOLDER)
            self._jobs[claim] = asyncio.create_task(self._job(claim))
        self._left_some = bool(skipped) or len(claims) == limit
        if claims and len(claims) == limit:
            self._woken.set()
        return len(claims) == limit or any(map(self.is_full, skipped))

    async def _job(self, claim: Claim) -> None:
        services = self._services
        next_at: int | None = claim.due_at
        self._working.add(claim)
        try:
            with suppress(asyncio.CancelledError):
                next_at = await self.spec.work(claim)
        except Exception as error:
            self._report("duty_failed", error, claim)
            next_at = services.clock.now() + self.spec.ahead + services.policy.retry_base
        self._working.discard(claim)
        try:
            next_at = await services.release(Release(claim, next_at))
        except Exception as error:
            self._report("release_failed", error, claim)
        finally:
            self.note_lanes(claim, 0)
            del self._jobs[claim], self._lanes[claim]
            self._per_station[claim.holder.station.id] -= 1
        if self._left_some:
            self._woken.set()
        if next_at is not None and (wait := next_at - services.clock.now()) <= self.spec.ahead:
            # The holder is soon due again. Until half of the look-ahead is left, it can wait to share a query.
            if (slack := wait - self.spec.ahead // 2) <= 0:
                self._woken.set()
            # The database's clock may be a moment behind this one, and the next tick a second away.
            self._look_within(max(slack / 1000, _SECOND_LOOK_AFTER))

    async def _await_lull(self, busy: list[StationLink]) -> None:
        """Every process that shared a burst goes on to the work that waited for it, whichever gets the ticks."""
        while all(link.is_busy for link in busy):  # noqa: ASYNC110
            await asyncio.sleep(_WHILE_GIVING_WAY)
        self._woken.set()

    def _look_within(self, seconds: float) -> None:
        """Plan to claim again within that time, unless that is already planned for the second half of it."""
        loop = asyncio.get_running_loop()
        if not loop.time() + seconds / 2 <= self._next_look_at <= loop.time() + seconds:
            self._next_look_at = loop.time() + seconds
            loop.call_at(self._next_look_at, self._woken.set)

    def _lose(self, claim: Claim) -> None:
        if claim in self._working:
            log.warning("claim_lost", duty=claim.duty, holder=claim.holder.name)
            self._working.discard(claim)
            self._jobs[claim].cancel()

    def _report(self, event: str, error: Exception, claim: Claim | None = None) -> None:
        about = {"duty": self.spec.duty, **({"holder": claim.holder.name} if claim else {})}
        if isinstance(error, StoreUnavailable):
            log.warning(event, **about, why=str(error))
        else:
            log.error(event, **about, exc_info=error)
