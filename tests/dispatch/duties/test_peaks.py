"""Counting the messages of a peak."""

import asyncio
from types import SimpleNamespace

import pytest

from dispatch.duties.peaks import Peaks
from dispatch.errors import StoreUnavailable
from dispatch.model.allowance import USUAL_LEAD
from dispatch.model.stations import RateLimit
from dispatch.ports.allowance import Crowd
from dispatch.when.durations import MINUTE

HOLDER = SimpleNamespace(station=SimpleNamespace(id=1))


async def test_holders_that_ask_together_share_one_count_and_a_failed_one_is_not_kept():
    answers = [Crowd(1, 1), StoreUnavailable("The database is down", "start it")]

    def crowd(*_):
        if isinstance(answer := answers.pop(), Exception):
            raise answer
        return answer

    link = SimpleNamespace(pacer=SimpleNamespace(limit=RateLimit(300, MINUTE)))
    clock, store = SimpleNamespace(now=lambda: 0), SimpleNamespace(crowd=crowd)
    peaks = Peaks(SimpleNamespace(clock=clock, store=store, link=lambda _: link))

    with pytest.raises(StoreUnavailable):
        await peaks.lead(HOLDER, MINUTE)

    assert await asyncio.gather(*(peaks.lead(HOLDER, MINUTE) for _ in range(16))) == [USUAL_LEAD] * 16
