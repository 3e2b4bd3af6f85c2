"""Redis carries ticks and nothing else."""

import base64
import json
import os
import signal
import time

import pytest
import redis

from tests.support.processes import PATIENCE
from tests.support.waiting import wait_until
from tests.worker.fleet.checks import (
    assert_sent_once_in_order,
    schedule_overdue,
    texts_for,
    wait_until_retired,
)
from worker.fleet.broker import QUEUE
from worker.fleet.ticks import FLEETS


@pytest.fixture
def broker(redis_server):
    with redis.Redis.from_url(redis_server.url, decode_responses=True, socket_timeout=PATIENCE) as client:
        yield client


def test_the_broker_only_ever_sees_ticks_with_no_data_and_no_eta(fleet, pg_rig, box, broker):
    alice = pg_rig.enrol(box)
    plan_ids = [*schedule_overdue(alice, 5), alice.app.schedule("far off", time.time() + 3600)]
    with broker.monitor() as monitor:
        fleet.beat()
        fleet.worker()
        wait_until(lambda: len(alice.entries) == 1, PATIENCE, "the due plans to be retired")
        broker.echo("the end")
        commands = list(iter(lambda: monitor.next_command()["command"], "ECHO the end"))

    pushed = [json.loads(c.split(" ", 2)[2]) for c in commands if c.startswith(("LPUSH ", "RPUSH "))]
    assert pushed
    for message in pushed:
        assert (message["headers"]["task"], message["headers"]["eta"]) == ("sendlater.dispatch", None)
        arguments, options, _ = json.loads(base64.b64decode(message["body"]))
        # A process that calls for help passes on how many rounds of that are left.
        assert (arguments, options) in [([], {}), *(([rounds], {}) for rounds in range(3))]
    everything = "\n".join(commands)
    assert [word for word in ("alice", "far off", alice.strand_id, *plan_ids) if word in everything] == []


def test_flushing_or_restarting_redis_loses_nothing(fleet, pg_rig, box, broker, redis_server):
    alice, bob, carol = (pg_rig.enrol(box, name) for name in ("alice", "bob", "carol"))
    schedule_overdue(alice, 5)
    beat, worker = fleet.beat(), fleet.worker()
    wait_until_retired(alice)

    schedule_overdue(bob, 5)
    broker.flushall()
    pg_rig.sync()
    broker.flushall()
    wait_until_retired(bob)

    redis_server.stop(immediate=True)
    beat.wait_for_event("tick_not_sent")
    schedule_overdue(carol, 5)
    pg_rig.sync()
    redis_server.start()
    wait_until_retired(carol)

    for holder in (alice, bob, carol):
        assert_sent_once_in_order(holder, texts_for(holder, 5))
    assert (beat.stop(), worker.stop()) == (0, 0)


def test_a_worker_whose_ticks_start_while_redis_is_down_gets_more(fleet, pg_rig, broker, redis_server):
    def last_tick():
        return pg_rig.sql("SELECT last_tick_at FROM fleet")[0][0]

    fleet.beat()
    worker = fleet.worker(1)
    wait_until(last_tick, PATIENCE, "a first tick")
    [pool_process] = set(worker.survivors()) - {worker.pid}
    os.kill(pool_process, signal.SIGSTOP)
    [queue] = broker.smembers(FLEETS)
    wait_until(lambda: broker.llen(queue) >= 2, PATIENCE, "the worker to hold all the ticks that it may")

    redis_server.stop(immediate=True)
    before = last_tick()
    os.kill(pool_process, signal.SIGCONT)
    wait_until(lambda: last_tick() > before, PATIENCE, "the tick that it held")
    redis_server.start()

    later = last_tick() + 2000
    wait_until(lambda: last_tick() > later, PATIENCE, "new ticks")


def test_beat_keeps_the_queue_short_while_no_worker_runs(fleet, broker):
    broker.lpush(QUEUE, *["stale"] * 1000)

    fleet.beat()

    wait_until(lambda: broker.llen(QUEUE) <= 20, PATIENCE, "the stale ticks to be dropped")
    assert broker.lindex(QUEUE, 0) != "stale"
