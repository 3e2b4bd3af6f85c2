import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Generic, TypeVar

from dispatch.errors import StoreUnavailable

Request = TypeVar("Request")
Answer = TypeVar("Answer")

_LARGEST_BATCH = 500


class Batcher(Generic[Request, Answer]):
    """Group commit: whatever is asked while one call runs goes into the next."""

    def __init__(
        self, call: Callable[[Sequence[Request]], Sequence[Answer]], executor: Executor | None, rest: int = 0
    ) -> None:
        """Calls that can wait get a `rest` of that many milliseconds after each batch, for the next to fill."""
        self._rest = rest
        self._rests_until = 0.0
        self._call = call
        self._executor = executor
        self._waiting: list[tuple[Request, asyncio.Future[Answer]]] = []
        self._draining: asyncio.Task[None] | None = None

    def __call__(self, request: Request) -> asyncio.Future[Answer]:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, answer))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return answer

    async def _drain(self) -> None:
        while self._waiting:
            if (rest := self._rests_until - time.monotonic()) > 0 and len(self._waiting) < _LARGEST_BATCH:
                await asyncio.sleep(rest)
            batch, self._waiting = self._waiting[:_LARGEST_BATCH], self._waiting[_LARGEST_BATCH:]
            if wanted := [item for item in batch if not item[1].cancelled()]:
                await self._run(wanted)
                self._rests_until = time.monotonic() + self._rest / 1000

    async def _run(self, batch: list[tuple[Request, asyncio.Future[Answer]]]) -> None:
        requests = [request for request, _ in batch]
        try:
            answers = await asyncio.get_running_loop().run_in_executor(self._executor, self._call, requests)
        except Exception as error:
            if len(batch) > 1 and not isinstance(error, StoreUnavailable):
                # One bad request must not fail its neighbours.
                for item in batch:
                    await self._run([item])
                return
            for _, future in batch:
                if not future.done():
                    future.set_exception(error)
        else:
            for (_, future), answer in zip(batch, answers, strict=True):
                if not future.done():
                    future.set_result(answer)
