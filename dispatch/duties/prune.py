"""Erasing what finished deliveries no longer need: bodies first, attempts later.

Expired drafts' copies go too, and so do old outcome events, KeyPackages, Welcomes and groups that the device is out of.
The small record that says "this was done" stays, so that pruning never causes a second send.
"""

import asyncio
import time

from dispatch.duties.clock_watch import ClockWatch
from dispatch.errors import StoreUnavailable
from dispatch.log import log
from dispatch.ports.calls import call_store
from dispatch.ports.upkeep import DELIVERIES_PER_BATCH
from dispatch.runtime.services import Services
from dispatch.when.durations import MINUTE, SECOND

_BATCHES_PER_ROUND = 40
# How long after the start the first round comes, in multiples of the first retry's wait.
_FIRST_ROUND = 45


class Retention:
    """A bounded round about once a minute, set off by ticks."""

    def __init__(self, services: Services, clock_watch: ClockWatch) -> None:
        self._services = services
        self._clock_watch = clock_watch
        # By the first round, the Stations have had the time to contradict a clock that was wrong from the start.
        self._next_at = time.monotonic() + min(MINUTE, _FIRST_ROUND * services.policy.retry_base) / SECOND
        self._round: asyncio.Task[None] | None = None

    def tick(self) -> None:
        now, policy = time.monotonic(), self._services.policy
        if now >= self._next_at and (self._round is None or self._round.done()):
            self._next_at = now + min(MINUTE, policy.keep_bodies) / SECOND
            self._round = asyncio.create_task(self._prune())

    def stop(self) -> None:
        if self._round is not None:
            self._round.cancel()

    async def _prune(self) -> None:
        services, policy = self._services, self._services.policy
        for _ in range(_BATCHES_PER_ROUND):
            try:
                await call_store(services.store.add_up_counts)
                await self._clock_watch.look()
                pruned = await call_store(
                    services.store.prune, policy.keep_bodies, policy.keep_attempts, DELIVERIES_PER_BATCH
                )
                of_groups = await call_store(services.store.prune_groups, DELIVERIES_PER_BATCH)
                events = await call_store(services.store.prune_events, policy.keep_attempts)
            except StoreUnavailable as error:
                log.warning("prune_failed", why=str(error))
                return
            if pruned.bodies or pruned.attempts or pruned.draft_copies:
                log.info(
                    "pruned", bodies=pruned.bodies, attempts=pruned.attempts, draft_copies=pruned.draft_copies
                )
            has_more = pruned.has_more or of_groups >= DELIVERIES_PER_BATCH or events is not None
            if not has_more or any(link.is_busy for link in services.links.values()):
                return
