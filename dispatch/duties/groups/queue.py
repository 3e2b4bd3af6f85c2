"""Reading the device's queue for Welcomes, and emptying it.

For a holder who has consented, nothing else acknowledges the queue. It is always read from its start, so
every item that an acknowledgement deletes has been seen in the same round.
"""

from dispatch.account.sync import is_followed
from dispatch.duties.groups.job import Backoff, Job
from dispatch.model.allowance import Priority
from dispatch.model.outcomes import Result, Setback
from dispatch.model.welcomes import welcomes_for
from dispatch.ports.calls import call_store
from dispatch.ports.groups import GroupWork
from dispatch.station.device_queue import acknowledge, read_queue
from dispatch.when.durations import MINUTE

_PAGES_PER_ROUND = 10
# A claim can be read for about 15 minutes, so a queue that nobody has seen for this long is read before other syncs.
_PRESSING_AFTER = 5 * MINUTE


class Queue:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._memo = job.claim.memo
        self._backoff = Backoff(job, "queue", job.soon)
        # How often the queue is read while no feed shows it.
        self.interval = min(MINUTE, 2 * job.services.policy.sync_interval)

    def due_at(self, work: GroupWork) -> int | None:
        job, now = self._job, self._job.now()
        if self._is_asked_for(work):
            # A wait for room at one priority must not hold up a later ask, which may have a higher one.
            may_outrank_wait = self._memo.get("held_back_at_ask") not in (None, work.queue_asks)
            return 0 if may_outrank_wait else self._backoff.until
        return (
            None if is_followed(job.holder, now) else max(self._read_at + self.interval, self._backoff.until)
        )

    def read_again(self) -> None:
        self._memo["rounds_owed"] = self._memo.get("rounds_owed", 0) + 1

    async def run(self, work: GroupWork) -> None:
        began_at, owed, priority = self._job.now(), self._memo.get("rounds_owed", 0), self._priority(work)
        if (setback := await self._drain(priority)) is None:
            still_owed = self._memo.get("rounds_owed", 0) - owed
            self._memo.update(read_at=began_at, asks=work.queue_asks, rounds_owed=still_owed)
        self._memo["held_back_at_ask"] = work.queue_asks if setback and setback.held_back else None
        # Were they all to come back as soon as there is room, a thousand holders would be claimed for each request.
        self._backoff.note(setback, at_least=self.interval if priority is Priority.SYNC else 0)

    def _priority(self, work: GroupWork) -> Priority:
        if self._is_asked_for(work):
            # A message that is due may be waiting for a Welcome that lies in the queue.
            is_new_ask = self._memo.get("asks") != work.queue_asks
            return Priority.DELIVERY if is_new_ask and work.has_due_messages else Priority.UPKEEP
        seen_at = max(self._read_at, self._job.holder.followed_at or 0)
        return Priority.SYNC if self._job.now() - seen_at < _PRESSING_AFTER else Priority.UPKEEP

    @property
    def _read_at(self) -> int:
        read_at: int = self._memo.get("read_at", 0)
        # A time in the future is from a clock that was wrong.
        return read_at if read_at <= self._job.now() + MINUTE else 0

    def _is_asked_for(self, work: GroupWork) -> bool:
        return self._memo.get("asks") != work.queue_asks or bool(self._memo.get("rounds_owed"))

    async def _drain(self, priority: Priority) -> Setback | None:
        job, session = self._job, self._job.session(priority)
        receipt, cursor, is_all_settled, setback = None, None, True, None
        for _ in range(_PAGES_PER_ROUND):
            if isinstance(page := await read_queue(session, cursor), Setback):
                setback = page
                break
            if welcomes := welcomes_for(job.holder, page.welcomes):
                is_all_settled &= await call_store(job.store.keep_welcomes, job.claim, welcomes)
            if is_all_settled:
                receipt = page.receipt or receipt
            if (cursor := page.next_cursor) is None:
                break
        if receipt is None:
            return setback
        # Under a rate limit the read took the last place at its own priority.
        if refusal := await acknowledge(job.session(Priority.UPKEEP), receipt):
            return setback or (None if refusal.result is Result.REJECTED else refusal)
        if cursor is not None and is_all_settled:
            self.read_again()
        return setback
