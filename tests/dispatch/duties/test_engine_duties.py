from dispatch.duties.engine import Engine
from dispatch.model.claims import Duty
from dispatch.ports.metrics import NoMetrics
from dispatch.runtime.services import open_services


async def test_a_tick_asks_about_every_duty(rig):
    asked = set()
    rig.hooks.before["tick"].append(asked.update)

    async with open_services(rig.hooks, NoMetrics(), rig.settings.policy) as services:
        engine = Engine(services)
        await engine.tick()
        await engine.stop()

    assert asked == set(Duty)
