"""What the parts of the groups duty share while they work for one holder."""

import asyncio
import random
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import ParamSpec, TypeVar

from dispatch.log import log
from dispatch.model.allowance import Priority
from dispatch.model.claims import Claim
from dispatch.model.groups import Membership, Standing
from dispatch.model.outcomes import Setback
from dispatch.model.policy import LONGEST_NAMED_WAIT
from dispatch.model.retries import backoff
from dispatch.ports.calls import call_store
from dispatch.ports.groups import GroupChange
from dispatch.runtime.services import Services
from dispatch.station.session import Session

P = ParamSpec("P")
T = TypeVar("T")


class Job:
    def __init__(self, services: Services, claim: Claim, threads: Executor) -> None:
        self.services = services
        self.store = services.store
        self.now = services.clock.now
        self.claim = claim
        self.holder = claim.holder
        self._threads = threads
        self._one_thread = asyncio.Lock()

    def session(self, priority: Priority) -> Session:
        return self.services.session(self.holder, priority)

    async def compute(self, work: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
        """Run MLS work off the event loop. A holder has one thread at a time, so that holders take turns."""
        async with self._one_thread:
            call = partial(work, *arguments, **options)
            return await asyncio.get_running_loop().run_in_executor(self._threads, call)

    def retry_at(self, failures: int, setback: Setback | None = None) -> int:
        """Waits double up to an hour, since what they are for may need a person to mend it."""
        if setback and setback.held_back:
            return self.now() + setback.retry_after
        wait = min(self.services.policy.retry_base << min(failures, 30), LONGEST_NAMED_WAIT)
        return self.now() + max(round(wait * random.uniform(0.8, 1.0)), setback.retry_after if setback else 0)

    def soon(self, failures: int, setback: Setback | None = None) -> int:
        """For what a message waits for, or what expires: a delivery's backoff, which stops at a minute."""
        if setback and setback.held_back:
            return self.now() + setback.retry_after
        return self.now() + backoff(
            failures, self.services.policy.retry_base, setback.retry_after if setback else 0
        )

    async def save(
        self, before: Membership, change: GroupChange, why: str | None = None
    ) -> Membership | None:
        """Returns None if the change was overtaken. The work is then still due, and is done again."""
        if (saved := await call_store(self.store.save_group, self.claim, change)) is None:
            return None
        about = {"holder": self.holder.name, "standing": saved.standing, "reason": saved.reason}
        if change.state is not None:
            log.info("epoch_installed", **about, epoch=saved.epoch and saved.epoch.number)
        if (saved.standing, saved.reason) != (before.standing, before.reason):
            say = log.warning if saved.standing is Standing.BROKEN else log.info
            say("group_changed", **about, **({"why": why} if why else {}))
        return saved


class Backoff:
    """For the parts that have no row of their own. It is kept in the claim's memo."""

    def __init__(self, job: Job, name: str, retry_at: Callable[[int, Setback], int]) -> None:
        self._job = job
        self._memo = job.claim.memo
        self._name = name
        self._retry_at = retry_at

    @property
    def until(self) -> int:
        until: int = self._memo.get(self._name, {}).get("until", 0)
        # A longer wait was set by a fast clock.
        return until if until <= self._job.now() + LONGEST_NAMED_WAIT else 0

    def note(self, setback: Setback | None, at_least: int = 0) -> None:
        failures = self._memo.pop(self._name, {}).get("failures", 0)
        if setback is None:
            return
        if not setback.held_back:
            log.warning(f"{self._name}_failed", holder=self._job.holder.name, reason=setback.reason)
        until = max(self._retry_at(failures, setback), self._job.now() + at_least)
        self._memo[self._name] = {"failures": failures + (not setback.held_back), "until": until}
