"""Keeping a holder's device a member of the groups of encrypted scopes.

The stock of KeyPackages, the queue and each group are separate tasks, so that none waits for another.
"""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from dispatch.duties.groups.following import Follower
from dispatch.duties.groups.job import Job
from dispatch.duties.groups.joining import Joiner
from dispatch.duties.groups.queue import Queue
from dispatch.duties.groups.stock import Stock
from dispatch.errors import StoreUnavailable
from dispatch.log import log
from dispatch.model.claims import Claim
from dispatch.model.groups import Membership, Welcome
from dispatch.model.outcomes import Result, Setback
from dispatch.ports.calls import call_store
from dispatch.ports.groups import GroupWork
from dispatch.runtime.services import Services

# Python runs one thread at a time. The second only keeps one holder's large group from making the others wait.
_THREADS = 2
_GROUPS_AT_ONCE = 8
# While a task is under way, new work is looked for this often.
_SECONDS_BETWEEN_LOOKS = 0.5
_CRASHED = Setback(Result.RETRYABLE, "internal_error")

_Start = Callable[[], Coroutine[None, None, object]]


class GroupsDuty:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._threads = ThreadPoolExecutor(_THREADS, "mls")

    async def __call__(self, claim: Claim) -> int | None:
        """A pause by hand stops none of this, since a Welcome that is missed is lost for good."""
        if claim.holder.is_refused:
            return None
        return await _Turn(Job(self._services, claim, self._threads)).run()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


class _Turn:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._stock, self._queue = Stock(job), Queue(job)
        # Without consent, all that can be left to do is to revoke KeyPackages.
        self._parts = (self._stock, self._queue) if job.holder.recovery_key else (self._stock,)
        self._tasks: dict[Hashable, asyncio.Task[object]] = {}

    async def run(self) -> int | None:
        job, is_first_look = self._job, True
        try:
            while work := await call_store(job.store.group_work, job.claim, _GROUPS_AT_ONCE):
                # Once nothing is under way the claim is given back, so that a busy holder takes turns with others.
                if is_first_look or self._tasks:
                    self._start(work)
                if not self._tasks:
                    return self._next_at(work)
                is_first_look = False
                await self._await_some()
            return None
        finally:
            for task in self._tasks.values():
                task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def _start(self, work: GroupWork) -> None:
        """A task leaves `_tasks` only before `work` is read, so nothing is started from what it has since changed."""
        due: list[tuple[Hashable, _Start]] = [
            *((welcome.scope, partial(self._join, welcome)) for welcome in work.welcomes),
            *((group.scope, partial(self._follow, group)) for group in work.groups),
        ]
        for part in self._parts:
            if (due_at := part.due_at(work)) is not None and due_at <= self._job.now():
                due.append((part, partial(part.run, work)))
        for subject, start in due:
            if subject not in self._tasks:
                self._tasks[subject] = asyncio.create_task(start())

    async def _await_some(self) -> None:
        await asyncio.wait(
            self._tasks.values(), timeout=_SECONDS_BETWEEN_LOOKS, return_when=asyncio.FIRST_COMPLETED
        )
        for subject in [subject for subject, task in self._tasks.items() if task.done()]:
            self._tasks.pop(subject).result()

    def _next_at(self, work: GroupWork) -> int | None:
        times = [work.next_at, *(part.due_at(work) for part in self._parts)]
        if self._queue in self._parts:
            # Nothing tells this duty when the feed stops.
            times.append(self._job.now() + self._queue.interval)
        return min((max(at, self._job.now()) for at in times if at is not None), default=None)

    async def _join(self, welcome: Welcome) -> None:
        joiner = Joiner(self._job, welcome)
        try:
            if await joiner.run():
                self._queue.read_again()
        except StoreUnavailable:
            raise
        except Exception:
            log.exception("welcome_crashed", holder=self._job.holder.name)
            await joiner.put_off(_CRASHED)

    async def _follow(self, membership: Membership) -> None:
        try:
            await Follower(self._job, membership).run()
        except StoreUnavailable:
            raise
        except Exception:
            log.exception("group_crashed", holder=self._job.holder.name)
            await Follower(self._job, membership).put_off(_CRASHED)
