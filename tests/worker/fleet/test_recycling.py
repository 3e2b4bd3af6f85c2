"""Pool processes that are replaced again and again. Set RECYCLES=200 for the long run."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from sandbox import faults
from tests.support.processes import PATIENCE
from tests.support.waiting import wait_until
from tests.worker.fleet.asking import pool_of
from tests.worker.fleet.checks import assert_sent_once_in_order, schedule_overdue, texts_for
from worker.fleet.broker import QUEUE
from worker.fleet.ticks import FLEETS

RECYCLES = int(os.environ.get("RECYCLES", "8"))
PROCESSES = 4


def sockets_of(pid):
    targets = set()
    with suppress(OSError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                targets.add(str(descriptor.readlink()))
    return {target for target in targets if target.startswith("socket:")}


@pytest.mark.timeout(180 + 3 * RECYCLES)
def test_recycling_under_load_keeps_counters_exact_and_metric_files_few(fleet, pg_rig, box, broker, tick):
    box.inject(faults.DropReply(), match="says 003", times=2)
    worker = fleet.worker(PROCESSES, "--max-tasks-per-child", 2, lease="60s")
    series_at_first = len(worker.scrape().series("attempts_total"))
    holders, seen = [], set()

    def is_all_sent():
        if sum(map(broker.llen, [QUEUE, *broker.smembers(FLEETS)])) < 2:
            tick()
        seen.update(pool_of(worker))
        return not any(holder.entries for holder in holders)

    while len(seen) < PROCESSES + RECYCLES:
        for _ in range(2):
            holders.append(pg_rig.enrol(box, f"holder{len(holders)}"))
            schedule_overdue(holders[-1], 10, strands=2)
        wait_until(is_all_sent, PATIENCE, "this round to be sent")

    scrape = worker.scrape()
    recorded = Counter(dict(pg_rig.sql("SELECT result, count(*) FROM attempts GROUP BY result")))
    counted = {s.labels["result"]: s.value for s in scrape.series("attempts_total", kind="send") if s.value}
    assert counted == recorded
    assert recorded.total() == len(box.submits) == 10 * len(holders) + 2
    assert scrape.total("deliveries_total", kind="send", state="sent") == 10 * len(holders)
    assert scrape.total("lateness_seconds_count", kind="send") == 10 * len(holders)
    assert scrape.total("leases_expired_total") == 0
    for holder in holders:
        assert_sent_once_in_order(holder, texts_for(holder, 10))
    # A scrape reads these files and nothing else that could grow, so its time is bounded too.
    assert len(list(worker.tmp.glob("*/*"))) <= 2 * (1 + PROCESSES)
    assert len(scrape.series("attempts_total")) == series_at_first
    assert [line for line in worker.err.splitlines() if '"level": "error"' in line] == []
    assert worker.stop() == 0


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="reads open sockets from /proc")
def test_a_replacement_process_holds_none_of_the_main_processs_connections(fleet, pg_rig, tick):
    worker = fleet.worker(1, "--max-tasks-per-child", 1)
    worker.wait_for_event("worker_started")
    first = wait_until(lambda: pool_of(worker), PATIENCE, "the pool")

    tick()

    [child] = wait_until(lambda: set(pool_of(worker)) - set(first), PATIENCE, "a replacement")
    # The endpoint, and the consumer's connections to Redis.
    inheritable = sockets_of(worker.pid)
    assert len(inheritable) > 1
    wait_until(
        lambda: not sockets_of(child) & inheritable and child in pool_of(worker),
        PATIENCE,
        "it to hold only its own sockets",
    )
