"""Ticks that are lost, pile up or come from several beats."""

import json
import time

from tests.support.processes import PATIENCE
from tests.support.waiting import wait_until
from tests.worker.fleet.asking import see_sent, wait_until_well
from tests.worker.fleet.checks import (
    assert_sent_once_in_order,
    schedule_overdue,
    texts_for,
    wait_until_retired,
)
from worker.fleet.broker import QUEUE


def test_sending_resumes_after_redis_is_flushed_and_restarted_three_times(
    fleet, pg_rig, box, broker, redis_server
):
    alice, bob, carol = (pg_rig.enrol(box, name) for name in ("alice", "bob", "carol"))
    fleet.beat()
    worker = fleet.worker()
    see_sent(pg_rig, alice)

    broker.flushall()
    see_sent(pg_rig, bob)
    for _ in range(3):
        redis_server.stop(immediate=True)
        redis_server.start()
        # So that each restart breaks the consumer's connection anew.
        wait_until(lambda: broker.info("clients")["blocked_clients"], PATIENCE, "the consumer to poll")
    see_sent(pg_rig, carol)

    for holder in (alice, bob, carol):
        assert_sent_once_in_order(holder, texts_for(holder, 3))
    wait_until_well(worker)


def test_a_thousand_ticks_with_no_worker_leave_a_short_queue_that_sends_once(
    fleet, pg_rig, box, broker, tick
):
    alice = pg_rig.enrol(box)

    for _ in range(1000):
        tick()

    assert broker.info("commandstats")["cmdstat_lpush"]["calls"] == 1000
    assert broker.llen(QUEUE) == 20
    schedule_overdue(alice, 3)
    pg_rig.sync()
    fleet.worker()
    wait_until(lambda: len(alice.messages) == 3, PATIENCE, "the stale ticks to wake the worker")
    wait_until(lambda: not broker.llen(QUEUE), PATIENCE, "the queue to drain")
    assert [submit.text for submit in box.submits] == texts_for(alice, 3)


def test_three_beats_all_tick_and_killing_two_in_mid_flow_loses_and_repeats_nothing(
    fleet, pg_rig, box, broker
):
    alice = pg_rig.enrol(box)
    beats = [fleet.beat() for _ in range(3)]

    def senders():
        return {json.loads(message)["headers"]["origin"] for message in broker.lrange(QUEUE, 0, -1)}

    # None stands by, so there is no hand-over in which a gap could open.
    wait_until(lambda: len(senders()) == 3, PATIENCE, "a tick from every beat")
    fleet.worker(2, lease="30s")
    wait_until(lambda: not broker.llen(QUEUE), PATIENCE, "the worker to start")
    start = time.time()
    for number, text in enumerate(texts_for(alice, 20)):
        alice.app.schedule(text, start + number / 8)
    pg_rig.sync()
    wait_until(lambda: box.submits, PATIENCE, "the first submit")

    for beat in beats[1:]:
        beat.kill()

    wait_until_retired(alice)
    assert [submit.text for submit in box.submits] == texts_for(alice, 20)
