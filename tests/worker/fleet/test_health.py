"""/healthz follows progress, not ticks."""

import os
import signal

from tests.support.processes import PATIENCE
from tests.support.waiting import wait_until
from tests.worker.fleet.asking import BeatEndpoint, last_tick, pool_of, wait_until_failing, wait_until_well
from worker.storage import new_master_key


def test_a_stopped_pool_process_fails_healthz_and_does_not_block_sigterm(fleet, pg_rig, tick):
    worker = fleet.worker()
    tick()
    wait_until(lambda: last_tick(pg_rig), PATIENCE, "the tick")
    [child] = pool_of(worker)

    os.kill(child, signal.SIGSTOP)
    worker.signal(signal.SIGTERM)

    wait_until_failing(worker, "/healthz", "event loop")
    assert worker.wait() == 0
    wait_until(lambda: not worker.survivors(), PATIENCE, "the stopped process to be gone")
    assert len(worker.events("stop_forced")) == 1


def test_a_worker_whose_only_tick_failed_recovers_and_stays_healthy_with_no_other(fleet, pg_rig, tick):
    worker = fleet.worker()
    wait_until_well(worker)
    pg_rig.sql("ALTER TABLE fleet RENAME last_tick_at TO hidden")

    tick()

    wait_until_failing(worker, "/healthz", "database calls")
    assert worker.get("/readyz") == (200, "ok\n")

    pg_rig.sql("ALTER TABLE fleet RENAME hidden TO last_tick_at")

    # By now the last tick is older than the limit, so only the consumer's empty polls can vouch for it.
    wait_until_well(worker)


def test_beat_is_not_ready_without_redis(fleet, redis_server):
    beat = BeatEndpoint(fleet.sendlater("beat", "--health-addr", "127.0.0.1:0"))
    wait_until_well(beat)

    redis_server.stop(immediate=True)

    wait_until_failing(beat, "/readyz", "Redis")


def test_beat_refuses_a_bad_health_address_in_one_sentence(fleet):
    beat = fleet.sendlater("beat", "--health-addr", "9465")

    assert beat.wait() == 2
    [sentence] = beat.err.splitlines()
    assert "--health-addr" in sentence


def test_a_worker_that_was_left_out_of_a_key_rotation_is_not_ready(fleet, pg_rig, monkeypatch):
    worker = fleet.worker()
    wait_until_well(worker)
    monkeypatch.setenv("SENDLATER_MASTER_KEY", f"{new_master_key()},{pg_rig.env['SENDLATER_MASTER_KEY']}")

    assert pg_rig.cli("keys", "rotate").status == 0

    wait_until_failing(worker, "/readyz", "master key")
