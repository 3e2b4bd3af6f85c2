"""Making many requests of a Station without giving up at its rate limit, and without using it up."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from dispatch.model.outcomes import Result, Setback, held_back
from dispatch.runtime.services import Services
from dispatch.station.session import Session
from dispatch.when.durations import MINUTE

T = TypeVar("T")

AT_ONCE = 32
# Below the share at which sync stops, or a long import would blind the fleet to what holders' apps schedule.
SHARE_OF_LIMIT = 0.3
STOPPED = held_back("stopped", 0)

_MOST_FAILURES = 3
_MOST_REFUSALS = 10
_LONGEST_WAIT = 10 * MINUTE


class RequestLog:
    """When this import's latest requests left, by Station. Holders at one Station share it."""

    def __init__(self) -> None:
        self._sent: defaultdict[str, deque[float]] = defaultdict(deque)

    def take(self, session: Session) -> float:
        """Returns 0, or the seconds until there is room."""
        if (limit := session.link.pacer.limit) is None:
            return 0
        sent, now, window = self._sent[session.link.url], time.monotonic(), limit.window / 1000
        while sent and sent[0] <= now - window:
            sent.popleft()
        if len(sent) >= max(1, int(limit.requests * SHARE_OF_LIMIT)):
            return sent[0] + window - now
        sent.append(now)
        return 0


class Throttle:
    def __init__(self, services: Services, session: Session, requests: RequestLog) -> None:
        self.stopping = asyncio.Event()
        self._session = session
        self._requests = requests
        self._retry_base = services.policy.retry_base

    async def ask(self, request: Callable[[], Awaitable[T | Setback]]) -> T | Setback:
        """For a request that is safe to repeat."""
        failures = refusals = 0
        while not self.stopping.is_set():
            # The limit is not known until the Station has described itself.
            undescribed = await self._session.link.verify(self._session.holder)
            if not undescribed and (seconds := self._requests.take(self._session)):
                await self._sleep(seconds)
                continue
            if not isinstance(answer := undescribed or await request(), Setback):
                return answer
            if answer.result is Result.THROTTLED:
                refusals += not answer.held_back
            elif answer.result in (Result.RETRYABLE, Result.UNKNOWN):
                failures += 1
            else:
                return answer
            wait = max(answer.retry_after, self._retry_base * failures, 1)
            if failures >= _MOST_FAILURES or refusals >= _MOST_REFUSALS or wait > _LONGEST_WAIT:
                return answer
            await self._sleep(wait / 1000)
        return STOPPED

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.stopping.wait(), seconds)
