"""A Scheduler as a guest in an application's process."""

import gc
import logging
import subprocess
import sys
import threading
from datetime import timedelta

import pytest
import structlog

import sendlater
from tests.support.certificates import Authority
from tests.support.gateway import Gateway
from tests.support.servers import HOST
from tests.support.waiting import wait_until

HOUR = timedelta(hours=1)


def application(alice, code):
    prelude = f"import datetime, sendlater\nHOUR, STRAND = datetime.timedelta(hours=1), {alice.strand_id!r}\n"
    ran = subprocess.run([sys.executable, "-c", prelude + code], capture_output=True, text=True, timeout=120)
    assert (ran.returncode, ran.stderr) == (0, "")
    return ran.stdout.split()


@pytest.mark.system
def test_the_applications_metrics_and_logging_stay_as_they_were(rig, box):
    code = """
import logging, prometheus_client, structlog
prometheus_client.Counter("orders", "Orders")
sendlater.Scheduler().send("Hello", strand=STRAND, at=HOUR)
scraped = prometheus_client.generate_latest().decode()
print("orders_created" in scraped, "sendlater" in scraped, structlog.is_configured(), logging.root.handlers)
"""

    assert application(rig.enrol(box), code) == ["True", "False", "False", "[]"]


def test_a_scheduler_goes_on_working_on_both_sides_of_a_fork(rig, box):
    alice = rig.enrol(box)
    code = """
import os, warnings
warnings.simplefilter("ignore", DeprecationWarning)
scheduler = sendlater.Scheduler()
if (child := os.fork()) == 0:
    scheduler.send("child", strand=STRAND, at=HOUR)
    os._exit(0)
print(os.waitpid(child, 0)[1], scheduler.send("parent", strand=STRAND, at=HOUR).state)
"""

    assert application(alice, code) == ["0", "scheduled"]
    assert len(alice.entries) == 2


def test_a_run_of_messages_costs_one_request_each(any_rig, box):
    alice = any_rig.enrol(box)
    before = len(box.requests)

    with sendlater.Scheduler() as scheduler:
        for number in range(20):
            scheduler.send(f"Hello {number}", strand=alice.strand_id, at=HOUR)

    operations = [request.operation for request in box.requests[before:]]
    assert operations == ["describe", "read_event", "snapshot"] + ["put"] * 20


def test_a_strand_that_was_refused_is_looked_up_again(rig, box):
    alice = rig.enrol(box)
    alice.archive(alice.strand_id)

    with sendlater.Scheduler() as scheduler:
        with pytest.raises(sendlater.BadInput, match="strand_not_active"):
            scheduler.send("Hello", strand=alice.strand_id, at=HOUR)
        alice.restore(alice.strand_id)

        assert scheduler.send("Hello", strand=alice.strand_id, at=HOUR).state == "scheduled"


def test_a_scheduler_that_is_closed_or_dropped_leaves_no_thread(rig, box):
    rig.enrol(box)
    before = set(threading.enumerate())

    closed = sendlater.Scheduler()
    closed.close()
    sendlater.Scheduler()
    gc.collect()

    wait_until(lambda: set(threading.enumerate()) <= before, what="the threads to end")


def test_our_log_events_stay_off_standard_output_and_the_applications_do_not(
    alice, box, capsys, caplog, monkeypatch
):
    before = structlog.get_config()
    structlog.reset_defaults()
    monkeypatch.setattr(logging.root, "handlers", [caplog.handler])
    box.describe_as(protocol_version="9.0")
    try:
        with sendlater.Scheduler() as scheduler, pytest.raises(sendlater.Error):
            scheduler.send("Hello", strand=alice.strand_id, at=HOUR)
        assert capsys.readouterr().out == ""
        structlog.get_logger().info("their own")
    finally:
        structlog.configure(**before)

    assert "station_description_refused" in caplog.text
    assert "their own" in capsys.readouterr().out


def test_a_closed_scheduler_connects_again_for_the_same_holder(rig, box, alice):
    (scheduler := sendlater.Scheduler()).close()
    rig.enrol(box, "bob")

    with scheduler:
        assert scheduler.send("Hello", strand=alice.strand_id, at=HOUR).holder == "alice"
    with pytest.raises(sendlater.BadInput, match="choose one with holder="):
        sendlater.Scheduler()


def test_the_remote_form_needs_no_setting_and_loads_no_database_or_server(alice, web, tmp_path):
    code = f"""
import os, sys
os.environ.clear()
os.environ.update(HOME={str(tmp_path / "none")!r}, SENDLATER_MASTER_KEY="not a key")
print(sendlater.Scheduler(url={web.url!r}, token={web.token("alice")!r}).send("Hi", strand=STRAND, at=HOUR).state)
print(*sys.modules.keys() & {{"celery", "fastapi", "psycopg", "sqlalchemy"}})
"""

    assert application(alice, code) == ["scheduled"]
    assert not (tmp_path / "none").exists()


@pytest.mark.system
def test_a_server_behind_tls_is_trusted_only_through_its_authority(alice, web, tmp_path, monkeypatch):
    authority, token = Authority(tmp_path / "authority"), web.token("alice")

    with Gateway(web.url, authority.server_context(HOST)) as gateway:
        with pytest.raises(sendlater.Error, match="cannot be verified") as raised:
            sendlater.Scheduler(url=gateway.url, token=token)
        assert (raised.value.retryable, gateway.requests) == (False, [])

        monkeypatch.setenv("SSL_CERT_FILE", str(authority.path))
        code = f"print(sendlater.Scheduler(url={gateway.url!r}, token={token!r}).list())"
        assert application(alice, code) == ["[]"]
