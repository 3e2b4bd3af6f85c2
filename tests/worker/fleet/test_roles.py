"""Starting, watching and stopping `run`, `worker` and `beat`."""

import json
import signal
import socket
from collections import Counter

import pytest

from dispatch.model.deliveries import State
from sandbox import faults
from tests.support.processes import PATIENCE, Fleet
from tests.support.waiting import wait_until
from tests.worker.fleet.checks import (
    assert_sent_once_in_order,
    schedule_overdue,
    send_claims,
    texts_for,
    wait_until_retired,
)

COUNTERS = {
    "attempts_total": {"kind", "result"},
    "attempt_duration_seconds_count": {"kind"},
    "lateness_seconds_count": {"kind"},
    "deliveries_total": {"kind", "state"},
    "station_requests_total": {"operation", "code"},
    "syncs_total": {"coverage"},
    "leases_expired_total": set(),
}
GAUGES = {
    "backlog": {"kind", "state"},
    "holders": {"state"},
    "oldest_due_age_seconds": set(),
    "oldest_sync_age_seconds": set(),
    "soonest_grant_expiry_seconds": set(),
    "last_tick_timestamp_seconds": set(),
    "holders_over_limit": {"reason"},
    "grants_overdue": set(),
    "stations_clock_skewed": set(),
}
RESULTS = {
    "committed",
    "duplicate",
    "retryable",
    "throttled",
    "unknown",
    "rejected",
    "unauthorized",
    "invariant_violation",
}


def assert_logs_are_json_lines(process):
    assert process.out == ""
    events = [json.loads(line) for line in process.err.splitlines()]
    assert events
    assert all({"event", "level", "timestamp"} <= event.keys() for event in events)
    assert [event for event in events if event["level"] in ("error", "critical")] == []


@pytest.mark.parametrize("role", ["run", "worker"])
def test_the_first_scrape_has_every_metric_and_its_counters_at_zero(fleet, role):
    process = getattr(fleet, role)()

    scrape = process.scrape()

    for name, labels in (COUNTERS | GAUGES).items():
        assert {frozenset(sample.labels) for sample in scrape.series(name)} == {frozenset(labels)}, name
    assert {name: scrape.total(name) for name in COUNTERS} == dict.fromkeys(COUNTERS, 0)
    assert {sample.labels["result"] for sample in scrape.series("attempts_total", kind="send")} >= RESULTS
    assert [process.get(path)[0] for path in ("/healthz", "/readyz", "/other")] == [200, 200, 404]


def test_gauges_show_the_overdue_backlog_while_nothing_ticks(fleet, pg_rig, box):
    schedule_overdue(pg_rig.enrol(box), 3)
    pg_rig.sync()

    scrape = fleet.worker().scrape()

    assert scrape.total("backlog", kind="send", state="scheduled") == 3
    assert scrape.total("holders", state="active") == 1
    assert scrape.total("oldest_due_age_seconds") >= 59
    assert scrape.total("last_tick_timestamp_seconds") == 0


def test_counters_add_up_exactly_over_processes_that_are_replaced_as_they_work(fleet, pg_rig, box):
    holders = [pg_rig.enrol(box, f"holder{n}") for n in range(6)]
    box.inject(faults.DropReply(), match="says 003", times=2)
    box.inject(faults.Problem(503, "temporarily_unavailable"), match="says 005", times=2)
    fleet.beat()
    worker = fleet.worker(3, "--max-tasks-per-child", 2, lease="30s")
    pids = set()
    for batch in (holders[:2], holders[2:4], holders[4:]):
        for holder in batch:
            schedule_overdue(holder, 10, strands=2)
        pg_rig.sync()
        wait_until_retired(*batch)
        pids.update(worker.survivors())
    wait_until(lambda: set(worker.survivors()) - pids, PATIENCE, "one more process to be replaced")

    scrape = worker.scrape()

    recorded = Counter(result for delivery in pg_rig.deliveries() for result in pg_rig.results(delivery.id))
    counted = {s.labels["result"]: s.value for s in scrape.series("attempts_total", kind="send") if s.value}
    assert counted == recorded
    assert recorded.total() == len(box.submits) == 64
    assert scrape.total("station_requests_total", operation="submit") == 64
    assert scrape.total("attempt_duration_seconds_count", kind="send") == 64
    assert scrape.total("deliveries_total", kind="send", state="sent") == 60
    assert scrape.total("lateness_seconds_count", kind="send") == 60
    assert scrape.total("leases_expired_total") == 0
    assert "holder0" not in scrape.text
    # A file of counters and one of histograms, for the main process and for each place in the pool.
    assert len(list(worker.tmp.glob("*/*.db"))) <= 8


@pytest.mark.parametrize(
    ("role", "number", "group"),
    [
        ("worker", signal.SIGTERM, True),
        ("worker", signal.SIGINT, True),
        ("run", signal.SIGTERM, False),
    ],
    ids=["worker under systemd", "worker and Ctrl-C", "run"],
)
def test_a_signal_to_stop_finishes_the_attempt_releases_the_claims_and_exits_0(
    fleet, pg_rig, box, role, number, group
):
    alice = pg_rig.enrol(box)
    [plan_id] = schedule_overdue(alice, 1)
    box.inject(faults.Delay(1.5))
    processes = [fleet.worker(2, lease="1h"), fleet.beat()] if role == "worker" else [fleet.run(lease="1h")]
    wait_until(lambda: box.submits, PATIENCE, "the submit")

    for process in processes:
        process.signal(number, group)

    assert [process.wait() for process in processes] == [0] * len(processes)
    assert (pg_rig.delivery(plan_id).state, pg_rig.results(plan_id)) == (State.SENT, ["committed"])
    assert pg_rig.sql("SELECT duty FROM duties WHERE token IS NOT NULL") == []
    for process in processes:
        assert_logs_are_json_lines(process)
        assert "alice says" not in process.err
        assert (process.survivors(), [*process.cwd.iterdir(), *process.tmp.iterdir()]) == ([], [])


def test_sigterm_releases_the_claim_of_a_submit_that_hangs(fleet, pg_rig, box):
    alice, gate = pg_rig.enrol(box), faults.Gate(after_work=True)
    [plan_id] = schedule_overdue(alice, 1)
    box.inject(gate)
    fleet.beat()
    worker = fleet.worker(lease="1h", request_timeout="1h")
    assert gate.reached.wait(PATIENCE)
    assert send_claims(pg_rig) == {"alice"}

    assert worker.stop() == 0

    assert send_claims(pg_rig) == set()
    pg_rig.start()
    wait_until_retired(alice)
    assert (pg_rig.results(plan_id), len(alice.messages)) == (["unknown", "duplicate"], 1)


def test_celerys_own_commands_run_the_fleet_too(fleet, pg_rig, box):
    alice = pg_rig.enrol(box)
    schedule_overdue(alice, 3)
    celery = ("-m", "celery", "-A", "worker.app")
    worker, beat = fleet.python(*celery, "worker", "--concurrency", 2), fleet.python(*celery, "beat")

    wait_until_retired(alice)

    assert_sent_once_in_order(alice, texts_for(alice, 3))
    assert worker.scrape().total("deliveries_total", kind="send", state="sent") == 3
    assert (worker.stop(), beat.stop()) == (0, 0)
    assert list(beat.cwd.iterdir()) == []


@pytest.mark.parametrize(
    ("cause", "settings"), [("SENDLATER_BROKER_URL", {}), ("SENDLATER_LEASE", {"lease": "soon"})]
)
def test_celerys_own_commands_refuse_bad_settings_in_one_sentence(solo, cause, settings):
    started = [
        solo.python("-m", "celery", "-A", "worker.app", role, **settings) for role in ("worker", "beat")
    ]

    for process in started:
        assert process.wait() == 2
        assert cause in process.err.splitlines()[-1]
        assert "Traceback" not in process.err


def test_run_needs_no_setting_and_ignores_another_applications_broker(
    solo, box, tmp_path, monkeypatch, closed_port
):
    monkeypatch.setenv("CELERY_BROKER_URL", f"redis://127.0.0.1:{closed_port}/0")
    alice = box.add_holder("alice")
    schedule_overdue(alice, 2)
    (bundle := tmp_path / "alice.json").write_text(json.dumps(alice.bundle))
    run = solo.run()
    run.wait_for_event("worker_started")

    assert solo.sendlater("holder", "add", bundle).wait() == 0

    wait_until_retired(alice)
    assert_sent_once_in_order(alice, texts_for(alice, 2))
    modes = {path.name: path.stat().st_mode & 0o777 for path in (tmp_path / "home").iterdir()}
    assert modes["master.key"] == modes["sendlater.db"] == 0o600


def test_a_taken_metrics_port_is_refused_in_one_sentence(rig, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, Fleet(tmp_path, rig.env) as fleet:
        run = fleet.run(metrics_addr=f"127.0.0.1:{taken.getsockname()[1]}")

        assert (run.wait(), run.out, list(run.tmp.iterdir())) == (1, "", [])
        [sentence] = run.err.splitlines()
        assert "SENDLATER_METRICS_ADDR" in sentence
