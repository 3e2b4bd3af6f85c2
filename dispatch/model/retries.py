"""When to try again: each delivery's backoff, and the budget that a holder's retries share."""

import asyncio
import random

from dispatch.model.clock import TOLERATED_SKEW
from dispatch.model.outcomes import Setback
from dispatch.protocol.canonical import JsonObject

# All three are multiples of the first wait, which is one second unless the operator says otherwise.
_CEILING = 60
_WINDOW = 300
# Doubling would spend the budget in 31 s, and a 40 s outage would then cost the whole window.
_GAPS = (3, 10, 32, 90)
_FAILED_RETRIES_PER_WINDOW = 5


def backoff(failures: int, base: int, hint: int = 0) -> int:
    """The wait after one more failure. The other side's hint, which is an hour at most, is not jittered."""
    wait = base * min(1 << min(failures, 16), _CEILING)
    return max(hint, round(wait * random.uniform(1.0, 1.2)))


def longest_retry_wait(base: int) -> int:
    return (_WINDOW + _CEILING) * base


class RetryBudget:
    """At most five failed retries in a window. Retries go one at a time until one succeeds."""

    def __init__(self, memo: JsonObject, base: int) -> None:
        self._memo = memo
        self._base = base
        self.probe = asyncio.Lock()

    @property
    def is_failing(self) -> bool:
        return "failed_retries" in self._memo

    def forget_failures_after(self, now: int) -> None:
        """Failures that lie ahead were dated by a fast clock."""
        if any(at > now + TOLERATED_SKEW for at in self._memo.get("failed_retries", [])):
            del self._memo["failed_retries"]

    def next_retry_at(self) -> int:
        failed: list[int] = self._memo.get("failed_retries", [])
        if not failed:
            return 0
        if len(failed) < _FAILED_RETRIES_PER_WINDOW:
            return failed[-1] + _GAPS[len(failed) - 1] * self._base
        return max(failed[-1] + _CEILING * self._base, failed[0] + _WINDOW * self._base)

    def turn_at(self, failures: int) -> int:
        """Whatever has failed least wakes first, so that hopeless deliveries cannot take every turn."""
        return self.next_retry_at() + min(failures - 1, _CEILING) * max(1, self._base // 100)

    def record_failure(self, now: int, was_retry: bool) -> None:
        self.forget_failures_after(now)
        failed: list[int] = self._memo.get("failed_retries", [])
        if failed and now - failed[-1] > _WINDOW * self._base:
            failed = []
        self._memo["failed_retries"] = [*failed, now][-_FAILED_RETRIES_PER_WINDOW:] if was_retry else failed

    def record_successful_retry(self) -> None:
        self._memo.pop("failed_retries", None)

    def next_round(self, setback: Setback | None, now: int) -> int:
        """For housekeeping, which retries in rounds: record how this one went, and time the next."""
        if setback is None:
            self.record_successful_retry()
            return now
        if setback.held_back:
            return now + setback.retry_after
        self.record_failure(now, was_retry=self.is_failing)
        return max(self.next_retry_at(), now + backoff(0, self._base, setback.retry_after))
