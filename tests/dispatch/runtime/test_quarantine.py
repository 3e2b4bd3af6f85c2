import asyncio

from dispatch.runtime.quarantine import Quarantine


async def test_one_holders_many_suspects_do_not_all_go_before_anothers():
    quarantine, turns = Quarantine(), []

    async def suspect(holder_id):
        async with quarantine.turn(holder_id):
            turns.append(holder_id)
            await asyncio.sleep(0)

    await asyncio.gather(*map(suspect, [1, 1, 1, 1, 1, 2]))

    assert turns == [1, 1, 2, 1, 1, 1]
