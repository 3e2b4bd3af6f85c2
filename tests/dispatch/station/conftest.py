import pytest

from dispatch.model.policy import Policy
from dispatch.station.transport import Transport
from dispatch.when.durations import MINUTE
from tests.dispatch.station.client import Client


@pytest.fixture
async def make_transport():
    made = []

    def make(timeout=MINUTE, allow_http=False):
        made.append(Transport(timeout=timeout, allow_http=allow_http))
        return made[-1]

    yield make
    for transport in made:
        await transport.close()


@pytest.fixture
async def client(make_transport):
    return Client(make_transport(), Policy())


@pytest.fixture
def alice(box):
    return box.add_holder("alice")


@pytest.fixture
async def session(client, alice):
    return await client.enrol(alice)
