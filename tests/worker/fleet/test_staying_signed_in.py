"""A real fleet outlives the grants that it was given."""

import time

from dispatch.model.deliveries import Kind, State
from dispatch.model.holders import HolderState
from sandbox import faults
from tests.support.grants import refreshes
from tests.support.processes import PATIENCE
from tests.support.waiting import wait_until

LIFETIME = 10


def test_two_workers_keep_sending_for_several_lifetimes_through_a_lost_refresh_reply(pg_rig, fleet, make_box):
    box = make_box(grant_lifetime=LIFETIME)
    fleet.beat()
    for worker in [fleet.worker(), fleet.worker()]:
        worker.wait_for_event("worker_started")
    # A grant this short would not outlast the start of the processes.
    wait_until(lambda: pg_rig.sql("SELECT last_tick_at FROM fleet")[0][0], PATIENCE, "the first tick")
    lost = box.inject(faults.DropReply(), "refresh")
    alice, began = pg_rig.enrol(box), time.time()
    texts = [f"{n:02}" for n in range(2 * LIFETIME + 2)]

    plan_ids = [alice.app.schedule(text, began + int(text)) for text in texts]

    pg_rig.wait_for(plan_ids[-1], State.SENT, PATIENCE)
    assert [message.text for message in alice.messages] == texts
    assert lost.hits == 1
    assert refreshes(box).count(200) >= 2
    assert pg_rig.client.holder_view("alice").state is HolderState.ACTIVE
    assert pg_rig.deliveries(Kind.NOTICE) == []
