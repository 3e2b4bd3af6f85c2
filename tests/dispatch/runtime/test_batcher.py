import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dispatch.errors import StoreUnavailable
from dispatch.runtime.batcher import Batcher
from tests.support.waiting import eventually


class Doubler:
    """A store call that doubles numbers, raises any error among them, and waits while it is shut."""

    def __init__(self):
        self.batches = []
        self.open = threading.Event()
        self.open.set()

    def __call__(self, requests):
        self.batches.append(list(requests))
        assert self.open.wait(30)
        for request in requests:
            if isinstance(request, Exception):
                raise request
        return [2 * request for request in requests]


@pytest.fixture
def call():
    return Doubler()


@pytest.fixture
def batcher(call):
    with ThreadPoolExecutor(2) as executor:
        yield Batcher(call, executor, id)
        call.open.set()


async def test_what_is_asked_during_one_call_goes_together_into_the_next(call, batcher):
    call.open.clear()
    answers = [batcher(1)]
    await eventually(lambda: call.batches)
    answers += [batcher(2), batcher(3)]
    call.open.set()

    assert await asyncio.gather(*answers) == [2, 4, 6]
    assert await batcher(4) == 8
    assert call.batches == [[1], [2, 3], [4]]


async def test_a_flood_is_cut_into_bounded_batches_in_order(call, batcher):
    assert await asyncio.gather(*map(batcher, range(1200))) == list(range(0, 2400, 2))
    assert [len(batch) for batch in call.batches] == [500, 500, 200]


async def test_the_rest_after_a_batch_grows_with_its_size(call, monkeypatch):
    rests = []

    async def note(seconds):
        rests.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", note)
    batcher = Batcher(call, None, id, rest_each=3_600_000)

    for size in (3, 1, 1):
        await asyncio.gather(*map(batcher, range(size)))

    assert [round(seconds / 3600) for seconds in rests] == [3, 1]


async def test_one_bad_request_does_not_fail_its_neighbours(batcher):
    bad = ValueError("bad")

    assert await asyncio.gather(*map(batcher, [1, bad, 3]), return_exceptions=True) == [2, bad, 6]


async def test_a_batch_of_unknown_fate_fails_whole_and_is_not_repeated(call, batcher):
    lost = StoreUnavailable("gone")

    assert await asyncio.gather(*map(batcher, [1, lost]), return_exceptions=True) == [lost, lost]
    assert len(call.batches) == 1
    assert await batcher(2) == 4


async def test_a_request_cancelled_before_its_turn_is_never_made(call, batcher):
    batcher(1).cancel()

    assert await batcher(2) == 4
    assert call.batches == [[2]]


async def test_a_caller_who_leaves_in_mid_call_does_not_disturb_the_rest(call, batcher):
    call.open.clear()
    leaving, staying = batcher(1), batcher(2)
    await eventually(lambda: call.batches)
    leaving.cancel()
    call.open.set()

    assert await asyncio.wait_for(staying, 30) == 4
