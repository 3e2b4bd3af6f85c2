"""How much one request may hold, and how many one token may make."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil

from dispatch.errors import RateLimited
from dispatch.when.durations import SECOND

LARGEST_BODY = 256 * 1024
# A request's address and headers together.
LARGEST_HEAD = 64 * 1024
LONGEST_PAGE = 1000
MOST_AT_ONCE = 32
# A token that has been idle may spend so many seconds' worth of requests at once.
BURST_SECONDS = 10


class RequestLimits:
    """They are counted by each server for itself, so that turning a flood away writes nothing."""

    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        # For each token, when the requests that it has made will have been earned.
        self._earned_at: dict[str, float] = {}
        self._under_way = Counter[str]()

    @contextmanager
    def admit(self, token_id: str) -> Iterator[None]:
        now = time.monotonic()
        earned_at = max(now, self._earned_at.get(token_id, now)) + 1 / self._per_second
        if (wait := earned_at - now - BURST_SECONDS) > 0:
            cause = f"This token has made more than its {self._per_second} requests a second"
            raise RateLimited(cause, "slow down", retry_after=ceil(wait * SECOND))
        if self._under_way[token_id] >= MOST_AT_ONCE:
            cause = f"This token has {MOST_AT_ONCE} requests under way"
            raise RateLimited(cause, "wait for their answers", retry_after=SECOND)
        self._earned_at[token_id] = earned_at
        self._under_way[token_id] += 1
        try:
            yield
        finally:
            self._under_way[token_id] -= 1
