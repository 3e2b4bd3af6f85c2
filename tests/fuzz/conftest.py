import asyncio

import pytest

from dispatch.runtime.services import Services
from tests.fuzz.mutating import LONG
from tests.fuzz.replay import Calls
from worker.fleet.metrics import PrometheusMetrics


@pytest.fixture(params=["sqlite", "postgres"] if LONG else ["postgres"])
def strict_rig(request, make_rig):
    """PostgreSQL, because it refuses more than SQLite does."""
    return make_rig(request.getfixturevalue(f"{request.param}_url"))


@pytest.fixture
def run():
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture
def calls(strict_rig, make_box, run):
    store, box = strict_rig.store, make_box(rate_limit=10**6, poll_seconds=0.01)

    async def begin():
        services = Services(store, PrometheusMetrics(None), strict_rig.settings.policy, store.now())
        return await Calls(services, box).begin()

    calls = run(begin())
    yield calls
    run(calls.services.close())
