"""`make drill`: Ctrl-C, and three outages under a real Prometheus. Slow, so named to stay out of `make test`."""

import os
import re
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from ops.fleet.local import LocalFleet
from tests.ops.tools import (
    descendants,
    live_processes,
    need_prometheus,
    queries_of,
    sent_count,
    shipped_panels,
)
from tests.support.processes import Fleet
from tests.support.servers import Postgres, Redis
from tests.support.waiting import wait_until

PATIENCE = 120
# Messages do wait in each outage, and then leave late.
CONSEQUENCES = {
    "SendlaterDeliveriesOverdue",
    "SendlaterStationBehind",
    "SendlaterLatenessBurnFast",
    "SendlaterLatenessBurnSlow",
}
# This one remembers the outage before, which is its purpose.
LINGERING = {"SendlaterLatenessBurnSlow"}

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def fleet():
    need_prometheus()
    with LocalFleet(speed=60) as started:
        yield started


@contextmanager
def stopped(server):
    server.stop()
    try:
        yield
    finally:
        server.start()


@contextmanager
def dispatching_frozen(fleet):
    """Only the pool's processes, so that metrics are still served."""
    pool = [pid for worker in fleet.replicas["worker"] for pid in descendants(worker.pid)]
    for pid in pool:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pool:
            os.kill(pid, signal.SIGCONT)


def wait_until_well(fleet):
    before = sent_count(fleet)
    wait_until(lambda: sent_count(fleet) > before, PATIENCE, "a message to leave")
    wait_until(lambda: fleet.prometheus.firing() <= LINGERING, PATIENCE, "the alerts to clear")


def rehearse(fleet, outage, expected):
    [panel] = [panel for panel in shipped_panels() if panel["title"] == "Firing alerts"]

    def on_the_dashboard():
        return {labels["alertname"] for labels, _ in fleet.prometheus.query(*queries_of(panel))}

    wait_until_well(fleet)
    began = time.monotonic()
    with outage:
        wait_until(lambda: expected <= fleet.prometheus.firing(), PATIENCE, f"{expected} to fire")
        fired = time.monotonic()
        wait_until(lambda: expected <= on_the_dashboard(), PATIENCE, "the dashboard to show it")
        assert fleet.prometheus.firing() - CONSEQUENCES <= expected
    mended = time.monotonic()
    wait_until_well(fleet)
    names, cleared = ", ".join(sorted(expected)), time.monotonic()
    print(f"\n{names}: fired after {fired - began:.0f} s, cleared {cleared - mended:.0f} s after the repair")


def test_the_fleet_command_prints_its_urls_and_leaves_nothing_after_ctrl_c(tmp_path):
    need_prometheus()
    # Each skips the test if its server is not installed.
    Postgres(), Redis()
    with Fleet(tmp_path, {}) as processes:
        command = processes.python("-m", "ops.fleet", "--workers", "1")
        try:
            wait_until(lambda: "Ctrl-C" in command.out or not command.is_running, PATIENCE, "the URLs")
            started = descendants(command.pid)
        finally:
            command.signal(signal.SIGINT, group=True)
            status = command.wait()

    assert status == 0
    assert re.search(r"Prometheus +http://127\.0\.0\.1:\d+\n", command.out)
    assert len(started) >= 6
    wait_until(lambda: not started & live_processes().keys(), what="every process to end")
    assert not Path(re.search(r"Logs +(.*)", command.out)[1]).exists()


def test_stopping_beat_fires_the_stale_tick_until_it_is_back(fleet):
    rehearse(fleet, stopped(fleet.replicas["beat"][0]), {"SendlaterTickStale"})


def test_stopping_redis_fires_the_broker_alert_until_it_is_back(fleet):
    rehearse(fleet, stopped(fleet.redis), {"SendlaterBrokerDown", "SendlaterTickStale"})


def test_stopping_all_dispatching_fires_overdue_deliveries_until_it_resumes(fleet):
    rehearse(fleet, dispatching_frozen(fleet), {"SendlaterDeliveriesOverdue", "SendlaterTickStale"})
