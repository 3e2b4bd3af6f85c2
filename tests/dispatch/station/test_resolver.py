import asyncio

import pytest
import uvloop
from yarl import URL

from benchmarks.neighbours.troubles import hanging_look_ups
from dispatch.model.outcomes import Result, Setback
from dispatch.station.transport import Transport
from tests.support.waiting import wait_until

# More than any pool that asyncio or uvloop would use.
PORTS = set(range(20_000, 20_040))


@pytest.mark.parametrize("run", [uvloop.run, asyncio.run], ids=["worker", "command"])
def test_a_name_is_looked_up_while_many_others_hang(box, run):
    async def request_beside_hanging_ones():
        transport = Transport(60_000, allow_http=False)
        with hanging_look_ups(PORTS) as asked:
            stuck = asyncio.gather(
                *(transport.request("GET", URL(f"http://localhost:{n}"), {}) for n in PORTS)
            )
            await asyncio.to_thread(wait_until, lambda: asked == PORTS)
            reply = await transport.request("GET", URL(f"http://localhost:{box.port}/"), {})
            assert (reply.status, stuck.done()) == (404, False)
        assert set(await stuck) == {Setback(Result.RETRYABLE, "unreachable")}
        await transport.close()

    run(request_beside_hanging_ones())
