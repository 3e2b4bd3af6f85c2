"""`status`, and each of the doctor's checks when healthy and when not."""

import json
import time
import urllib.request
from email.utils import formatdate

import pytest

from dispatch.model.deliveries import State
from sandbox import faults
from sandbox.state.limits import DESCRIBE_PATH
from tests.support.commands import HOUR, TARGET, succeed
from tests.support.doctor import assert_finds, examine, gauge
from tests.support.pipeline import ago
from tests.support.servers import Postgres
from worker.storage import new_master_key


def test_status_counts_what_waits_and_what_was_done(any_rig, box):
    rig = any_rig
    assert "never" in rig.cli("status").out
    alice = rig.enrol(box)
    sent, later = alice.app.schedule("sent", ago(9)), alice.app.schedule("later", ago(-HOUR))
    alice.app.remind(TARGET, ago(-2 * HOUR))
    rig.sync()
    assert succeed(rig, "status")["oldest_due_at"] == succeed(rig, "show", sent)["due_at"]
    rig.start()
    rig.wait_for(sent, State.SENT)
    rig.stop()

    status = succeed(rig, "status")

    assert status["backlog"]["send"] == status["backlog"]["reminder"] == {"scheduled": 1, "frozen": 0}
    assert (status["last_24h"]["sent"], status["holders"]) == (1, {"active": 1, "paused": 0})
    assert (status["oldest_due_at"], status["next_due_at"]) == (None, succeed(rig, "show", later)["due_at"])
    assert "1 sent" in rig.cli("status").out


def test_a_healthy_fleet_passes_every_check(make_rig, sqlite_url, make_box, redis_server, monkeypatch):
    # A loaded machine may take longer than these to get from one step to the next.
    monkeypatch.setattr("worker.cli.doctor._STALE_TICK", 120_000)
    monkeypatch.setattr("worker.cli.doctor._SKEW_WARNING", 20_000)
    rig = make_rig(sqlite_url, broker_url=redis_server.url)
    rig.enrol(make_box(rate_limit=300))
    assert_finds(rig, "ticks", "warning", "sendlater run")
    rig.store.tick({})

    healths = {check: finding["health"] for check, finding in examine(rig).items()}

    checks = [
        "broker",
        "database",
        "schema",
        "master key",
        "ticks",
        "grants",
        "station",
        "clock",
        "rate limit",
    ]
    assert healths == dict.fromkeys(checks, "ok")
    rig.sql("UPDATE fleet SET last_tick_at = last_tick_at - 3600000")
    assert_finds(rig, "ticks", "warning", "for 1 h")


def test_an_absent_broker_or_database_fails(rig, closed_port, monkeypatch):
    monkeypatch.setenv("SENDLATER_BROKER_URL", f"redis://127.0.0.1:{closed_port}")
    monkeypatch.setenv("SENDLATER_DATABASE_URL", f"postgresql://me:hush@127.0.0.1:{closed_port}/db")

    assert_finds(rig, "broker", "failed", "SENDLATER_BROKER_URL")
    assert_finds(rig, "database", "failed", "SENDLATER_DATABASE_URL")
    assert "hush" not in rig.cli("doctor").out


def test_postgresql_without_fsync_or_read_only_fails(pg_rig):
    assert_finds(pg_rig, "database", "failed", "fsync = on")

    pg_rig.sql("UPDATE fleet SET master_key_id = NULL")
    name = pg_rig.store.database.url.database
    pg_rig.sql(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    assert_finds(pg_rig, "database", "failed", "read-only")


@pytest.mark.system
def test_a_durable_postgresql_passes_and_its_missing_schema_fails(rig, monkeypatch):
    with Postgres({"fsync": "on"}) as durable:
        monkeypatch.setenv("SENDLATER_DATABASE_URL", durable.url())

        assert_finds(rig, "database", "ok", "fsync on")
        assert_finds(rig, "schema", "failed", "sendlater migrate")


def test_a_wrong_master_key_fails_and_an_unfinished_rotation_warns(any_rig, box, monkeypatch):
    any_rig.enrol(box)
    old, new = any_rig.env["SENDLATER_MASTER_KEY"], new_master_key()

    monkeypatch.setenv("SENDLATER_MASTER_KEY", new)
    assert_finds(any_rig, "master key", "failed", "SENDLATER_MASTER_KEY")
    monkeypatch.setenv("SENDLATER_MASTER_KEY", f"{new},{old}")
    assert_finds(any_rig, "master key", "warning", "keys rotate")
    any_rig.sql("UPDATE holders SET master_key_id = 'lost'")
    assert_finds(any_rig, "master key", "failed", "1 of the holders")


@pytest.mark.parametrize(
    ("change", "health", "words"),
    [
        ("pause_reason = 'paused_by_hand'", "ok", "1 live"),
        # Past its half-life by an hour, with hours to go: a refresh may wait that long for a peak.
        ("refresh_at = added_at - 3600000", "ok", "1 live"),
        ("refresh_at = 0", "warning", "not refreshed: alice"),
        ("grant_expires_at = 0", "failed", "signed out: alice"),
        ("pause_reason = 'device_revoked'", "failed", "signed out: alice"),
    ],
)
def test_grants_are_judged_by_age_and_refusal(rig, box, change, health, words):
    rig.enrol(box)
    rig.sql(f"UPDATE holders SET {change}")

    assert_finds(rig, "grants", health, words)


def test_a_station_that_has_changed_or_is_down_fails(rig, box):
    rig.enrol(box)

    box.describe_as(service_id="ak:did_core:web:another.example")
    assert_finds(rig, "station", "failed", "--accept-station-change")
    box.go_down()
    assert_finds(rig, "station", "failed", "cannot be reached")


@pytest.mark.parametrize(("skew", "words"), [(HOUR, "ahead of"), (-HOUR, "behind")])
def test_a_station_whose_clock_is_far_off_fails(rig, box, skew, words):
    rig.enrol(box)
    describe = urllib.request.Request(
        box.url + DESCRIBE_PATH, headers={"Arkret-Operation": "ak.server.read.describe.v1"}
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(describe) as reply:
        date = formatdate(time.time() + skew, usegmt=True)
        box.inject(faults.RawReply(200, reply.read(), headers={"Date": date}), "describe")

    assert_finds(rig, "clock", "failed", words)


def test_a_rate_limit_too_low_for_the_holders_warns(rig, make_box):
    rig.enrol(make_box(rate_limit=60, rate_window=HOUR))

    assert_finds(rig, "rate limit", "warning", "synced in turns")


def test_a_limit_that_was_learnt_is_shown_with_what_a_message_costs(rig, make_box):
    rig.enrol(make_box(rate_limit=300))
    assert_finds(
        rig, "rate limit", "ok", "300 requests a minute; a message costs 2 at a peak, so at most 150"
    )

    learnt = {"learner": {"limit": {"requests": 50, "window": 30_000}}}
    rig.sql("UPDATE stations SET allowance = :ledger", ledger=json.dumps(learnt))

    assert_finds(rig, "rate limit", "ok", "100 requests a minute (not advertised, but learnt from its 429s)")


@pytest.mark.parametrize(("reason", "words"), [("list_too_large", "16 MiB"), ("too_many_entries", "30,000")])
def test_a_holder_over_a_limit_is_named_and_counted(any_rig, box, reason, words):
    any_rig.enrol(box)
    assert "entries" not in examine(any_rig)
    assert gauge(any_rig, "holders_over_limit", reason=reason) == 0

    any_rig.sql("UPDATE holders SET coverage = 'partial', coverage_reason = :reason", reason=reason)

    assert_finds(any_rig, "entries", "warning", words)
    assert gauge(any_rig, "holders_over_limit", reason=reason) == 1


def test_a_grant_counts_as_overdue_only_in_its_last_quarter(any_rig, box):
    any_rig.enrol(box)
    age = "UPDATE holders SET refresh_at = added_at - :past, grant_expires_at = added_at + :left"

    any_rig.sql(age, past=600_000, left=1_200_000)
    assert gauge(any_rig, "grants_overdue") == 0
    any_rig.sql(age, past=1_200_000, left=600_000)
    assert gauge(any_rig, "grants_overdue") == 1


def test_a_tick_from_before_the_clock_was_set_back_is_not_taken_for_a_recent_one(rig):
    rig.sql("UPDATE fleet SET last_tick_at = :at", at=rig.store.now() + 7_200_000)

    assert_finds(rig, "ticks", "warning", "set back")


def test_an_overdue_delivery_is_reported_although_workers_are_woken(rig, box, monkeypatch):
    monkeypatch.setattr("worker.cli.doctor._STALE_TICK", 120_000)
    rig.enrol(box).app.schedule("late", ago(HOUR))
    rig.sync()
    rig.store.tick({})

    assert_finds(rig, "ticks", "warning", "overdue")
