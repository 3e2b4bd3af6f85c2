import asyncio
from datetime import timedelta

import pytest

import sendlater
from sandbox import faults

HOUR = timedelta(hours=1)


async def test_calls_run_side_by_side_and_leave_the_applications_loop_free(rig, box, alice, arguments):
    async with sendlater.AsyncScheduler(**arguments()) as scheduler:
        box.inject(gate := faults.Gate(), "put")
        held = asyncio.create_task(scheduler.send("Held", strand=alice.strand_id, at=HOUR))
        assert await asyncio.to_thread(gate.reached.wait, 30)

        quick = await scheduler.send("Quick", strand=alice.strand_id, at=timedelta(0))
        assert not held.done()
        gate.open()
        rig.start()

        assert (await held).state == "scheduled"
        assert (await scheduler.wait(quick.id, 30)).state == "sent"
        with pytest.raises(sendlater.Conflict):
            await scheduler.cancel(quick.id)


async def test_a_wait_can_be_cancelled(alice, arguments):
    async with sendlater.AsyncScheduler(**arguments()) as scheduler:
        delivery = await scheduler.remind("Call", at=HOUR)

        with pytest.raises(TimeoutError) as raised:
            await asyncio.wait_for(scheduler.wait(delivery.id), 0.05)

        assert not isinstance(raised.value, sendlater.Error)
        assert await scheduler.get(delivery.id) == delivery


def test_one_scheduler_serves_one_event_loop_after_another(alice, arguments):
    scheduler = sendlater.AsyncScheduler(**arguments())

    async def race():
        return await asyncio.gather(*(scheduler.remind("Call", at=HOUR, key="k") for _ in range(4)))

    ids = {delivery.id for _ in range(2) for delivery in asyncio.run(race())}
    asyncio.run(scheduler.close())

    assert len(ids) == len(alice.entries) == 1


async def test_it_connects_only_when_it_is_entered(rig):
    scheduler = sendlater.AsyncScheduler("nobody")

    with pytest.raises(sendlater.BadInput, match="no holder named"):
        async with scheduler:
            pass
