"""Work that is due never queues for the threads that housekeeping uses, nor the other way round."""

import threading
from collections import defaultdict

from dispatch.model.deliveries import State
from tests.support.commands import TARGET, succeed, use_webhook
from tests.support.pipeline import ago
from tests.support.waiting import wait_until

POOLS = {
    "tick": "pipeline-store",
    "claim": "pipeline-store",
    "freeze": "pipeline-store",
    "snoozed_until": "pipeline-store",
    "serve_allowance": "allowance-store",
    "skewed_stations": "housekeeping-store",
    "known_entries": "housekeeping-store",
    "due_for_retirement": "housekeeping-store",
}


def test_each_store_call_runs_on_the_threads_of_its_kind_of_work(rig, box, receiver, monkeypatch):
    alice, pools = rig.enrol(box), defaultdict(set)
    use_webhook(rig, receiver)
    message = alice.app.schedule("hello", ago(1))
    reminder = succeed(rig, "remind", TARGET, "--at", "in 300ms")

    def watch(name):
        real = getattr(type(rig.store), name)

        def watched(*arguments, **options):
            pools[name].add(threading.current_thread().name.rpartition("_")[0])
            return real(*arguments, **options)

        monkeypatch.setattr(type(rig.store), name, watched)

    for name in POOLS:
        watch(name)
    rig.start()
    rig.wait_for(message, State.SENT)
    rig.wait_for(reminder["id"], State.SENT)
    wait_until(lambda: pools.keys() == POOLS.keys())

    assert pools == {name: {pool} for name, pool in POOLS.items()}
