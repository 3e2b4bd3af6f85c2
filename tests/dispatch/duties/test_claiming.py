"""One tick is enough for all that is due, however a holder's duties get in each other's way."""

from contextlib import ExitStack

from prometheus_client import CollectorRegistry

from dispatch.model.claims import Duty
from dispatch.model.deliveries import State
from tests.support.pipeline import ago
from tests.support.waiting import wait_until
from worker.fleet.host import EngineHost
from worker.fleet.metrics import PrometheusMetrics


def test_a_holder_that_was_locked_during_a_tick_needs_no_other(make_rig, postgres_url, box):
    rig, released = make_rig(postgres_url), set()
    plan_id = rig.enrol(box).app.schedule("hello", ago(1))
    rig.sync()
    rig.sql("UPDATE duties SET due_at = 1")
    rig.hooks.after["release"].append(lambda releases: released.update(r.claim.duty for r in releases))

    with ExitStack() as stack:
        host = EngineHost(lambda: rig.hooks, PrometheusMetrics(CollectorRegistry()), rig.settings.policy)
        stack.callback(host.stop)
        with rig.store.database.transaction(slow=True) as tx:
            tx.connection.exec_driver_sql("SELECT 1 FROM holders FOR NO KEY UPDATE")
            host.tick()

        rig.wait_for(plan_id, State.SENT)
        wait_until(lambda: released == set(Duty), what="every duty to be done")
