"""Committing the store calls of many holders together, without letting a locked holder delay the others."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Generic, NamedTuple, TypeVar

from dispatch.errors import RowLocked, StoreUnavailable
from dispatch.ports.calls import LockWait, call_store, pause_after, store_threads, waiting_for_locks

Request = TypeVar("Request")
Answer = TypeVar("Answer")

_LARGEST_BATCH = 500


class _Item(NamedTuple, Generic[Request, Answer]):
    request: Request
    holder_id: int
    answer: asyncio.Future[Answer]


class Batcher(Generic[Request, Answer]):
    """Group commit: whatever is asked while one call runs goes into the next.

    A batch waits briefly for locks, which is the cheapest way through the contention between one holder's
    duties. If that is not enough, its requests are set aside, and the next batch goes ahead. Aside, calls
    wait for no lock, and a holder's requests stay there for as long as that holder is locked.
    """

    def __init__(
        self,
        call: Callable[[Sequence[Request]], Sequence[Answer]],
        executor: Executor | None,
        holder_of: Callable[[Request], int],
        rest: int = 0,
        rest_each: float = 0,
    ) -> None:
        """Calls that can wait get a `rest` of that many milliseconds after each batch, for the next to fill.

        `rest_each` is added for each request of that batch, and so holds up only a caller that is busy.
        """
        self._rest = rest
        self._rest_each = rest_each
        self._rests_until = 0.0
        self._call = call
        self._executor = executor
        self._holder_of = holder_of
        self._waiting: list[_Item[Request, Answer]] = []
        self._draining: asyncio.Task[None] | None = None
        self._aside: dict[int, list[_Item[Request, Answer]]] = {}
        self._tries_aside = 0
        self._retrying: asyncio.Task[None] | None = None

    def __call__(self, request: Request) -> asyncio.Future[Answer]:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Item(request, self._holder_of(request), answer))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return answer

    async def _drain(self) -> None:
        while self._waiting:
            if (rest := self._rests_until - time.monotonic()) > 0 and len(self._waiting) < _LARGEST_BATCH:
                await asyncio.sleep(rest)
            batch, self._waiting = self._waiting[:_LARGEST_BATCH], self._waiting[_LARGEST_BATCH:]
            self._set_aside([item for item in batch if item.holder_id in self._aside])
            if wanted := [item for item in batch if item.holder_id not in self._aside]:
                if await self._run(wanted, LockWait.BRIEF):
                    self._set_aside(wanted)
                    self._tries_aside = 0
                self._rests_until = time.monotonic() + (self._rest + self._rest_each * len(wanted)) / 1000

    def _set_aside(self, items: Sequence[_Item[Request, Answer]]) -> None:
        for item in items:
            self._aside.setdefault(item.holder_id, []).append(item)
        if self._aside and (self._retrying is None or self._retrying.done()):
            self._retrying = asyncio.create_task(self._retry_aside())

    async def _retry_aside(self) -> None:
        while self._aside:
            items = [item for its in self._aside.values() for item in its]
            for start in range(0, len(items), _LARGEST_BATCH):
                await self._pass_over_locked(items[start : start + _LARGEST_BATCH])
            unanswered = {
                holder_id: [item for item in its if not item.answer.done()]
                for holder_id, its in self._aside.items()
            }
            self._aside = {holder_id: its for holder_id, its in unanswered.items() if its}
            if self._aside:
                await asyncio.sleep(pause_after(self._tries_aside))
                self._tries_aside += 1

    async def _pass_over_locked(self, batch: Sequence[_Item[Request, Answer]]) -> None:
        if (locked := await self._run(batch, LockWait.NONE)) is None:
            return
        holder_ids = list(dict.fromkeys(item.holder_id for item in batch))
        if locked.holder_ids.intersection(holder_ids):
            groups = [set(holder_ids) - locked.holder_ids]
        else:
            # The lock is on some other row, and only halving can tell whose that is.
            half = len(holder_ids) // 2
            groups = [set(holder_ids[:half]), set(holder_ids[half:])] if half else []
        for group in groups:
            await self._pass_over_locked([item for item in batch if item.holder_id in group])

    async def _run(self, items: Sequence[_Item[Request, Answer]], wait: LockWait) -> RowLocked | None:
        """Complete every item's future, or return the lock that is in the way."""
        if not (batch := [item for item in items if not item.answer.done()]):
            return None
        try:
            with store_threads(self._executor):
                answers = await call_store(self._call_unless_locked, [item.request for item in batch], wait)
        except Exception as error:
            if len(batch) > 1 and not isinstance(error, StoreUnavailable):
                # One bad request must not fail its neighbours.
                locks = [await self._run([item], LockWait.NONE) for item in batch]
                return next(filter(None, locks), None)
            for item in batch:
                if not item.answer.done():
                    item.answer.set_exception(error)
            return None
        if isinstance(answers, RowLocked):
            return answers
        for item, answer in zip(batch, answers, strict=True):
            if not item.answer.done():
                item.answer.set_result(answer)
        return None

    def _call_unless_locked(
        self, requests: Sequence[Request], wait: LockWait
    ) -> Sequence[Answer] | RowLocked:
        """The error is returned, since raising it would make `StoreThreads` repeat the whole batch."""
        try:
            with waiting_for_locks(wait):
                return self._call(requests)
        except RowLocked as locked:
            return locked
