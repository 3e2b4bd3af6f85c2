import time

import psycopg
from prometheus_client import CollectorRegistry

from dispatch.model.claims import Duty
from dispatch.station.link import StationLink
from tests.support.pipeline import ago, texts
from tests.support.waiting import wait_until
from worker.fleet.host import EngineHost
from worker.fleet.metrics import PrometheusMetrics


def test_a_holder_who_stays_locked_is_looked_for_less_often_and_still_found_without_a_tick(
    make_rig, postgres_url, box
):
    rig = make_rig(postgres_url)
    alice = rig.enrol(box)
    alice.app.schedule("locked", ago(1))
    rig.sync()
    looks = []
    rig.hooks.before["claim"].append(lambda duty, *_: duty is Duty.SEND and looks.append(time.monotonic()))
    host = EngineHost(lambda: rig.hooks, PrometheusMetrics(CollectorRegistry()), rig.settings.policy)
    try:
        with psycopg.connect(postgres_url) as locker:
            locker.execute("SELECT 1 FROM holders FOR UPDATE")
            host.tick()
            wait_until(lambda: len(looks) >= 6, what="six looks")
        wait_until(lambda: texts(alice) == ["locked"], what="the message")
    finally:
        host.stop()

    assert looks[5] - looks[4] > 0.3


def test_work_that_gave_way_to_a_burst_goes_on_after_it_without_a_tick(
    make_rig, sqlite_url, box, monkeypatch
):
    rig = make_rig(sqlite_url)
    alice = rig.enrol(box)
    alice.app.schedule("hello", ago(1))
    rig.sync()
    monkeypatch.setattr(StationLink, "is_busy", True)
    looks = []
    rig.hooks.before["claim"].append(lambda duty, *_: duty is Duty.RETIRE and looks.append(duty))
    host = EngineHost(lambda: rig.hooks, PrometheusMetrics(CollectorRegistry()), rig.settings.policy)
    try:
        wait_until(lambda: (host.tick(), looks)[1], what="a look for plans to retire")
        assert (texts(alice), len(alice.entries)) == (["hello"], 1)

        monkeypatch.setattr(StationLink, "is_busy", False)

        wait_until(lambda: not alice.entries, what="the plan to be retired")
    finally:
        host.stop()
