import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from dispatch.errors import StoreUnavailable
from dispatch.station.leases import borrowed
from tests.support.rig import Pause
from tests.support.waiting import eventually


async def cancel_twice_at(pause, borrow):
    borrower = asyncio.create_task(borrow())
    await eventually(pause.reached.is_set)
    for _ in range(2):
        borrower.cancel()
        await asyncio.sleep(0)
    pause.resume()
    await borrower


@pytest.mark.parametrize("step", ["taking", "using", "giving back"])
async def test_what_was_taken_is_back_by_the_time_a_cancelled_borrower_ends(step):
    pause, given_back = Pause(), []

    def take():
        if step == "taking":
            pause()
        return "lease"

    def give_back(taken):
        if step == "giving back":
            pause()
        given_back.append(taken)

    async def borrow():
        async with borrowed(take, give_back):
            if step == "using":
                await asyncio.to_thread(pause)

    with pytest.raises(asyncio.CancelledError):
        await cancel_twice_at(pause, borrow)
    assert given_back == ["lease"]


async def test_a_return_that_still_waits_for_a_thread_is_not_dropped():
    loop, busy, given_back = asyncio.get_running_loop(), Pause(), []
    loop.set_default_executor(ThreadPoolExecutor(1))

    async def borrow():
        async with borrowed(lambda: "lease", given_back.append):
            loop.run_in_executor(None, busy)

    with pytest.raises(asyncio.CancelledError):
        await cancel_twice_at(busy, borrow)
    assert given_back == ["lease"]


async def test_nothing_is_given_back_when_taking_fails():
    given_back = []

    def take():
        raise StoreUnavailable("The database went away.")

    with pytest.raises(StoreUnavailable):
        async with borrowed(take, given_back.append):
            pytest.fail("there was nothing to use")
    assert given_back == []
