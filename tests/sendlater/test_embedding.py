"""A Scheduler as a guest in an application's process."""

import gc
import subprocess
import sys
import threading
from datetime import timedelta

import pytest

import sendlater
from sandbox import faults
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


def test_errors_name_arguments_and_methods_as_python_does(rig, box):
    alice = rig.enrol(box)
    expired = alice.app.schedule("Hello", 1_000_000_000)
    rig.start()
    rig.wait_for(expired, "expired")

    with sendlater.Scheduler() as scheduler:
        with pytest.raises(sendlater.Conflict, match=r"give it a new time too, with at=\.$"):
            scheduler.edit(expired, text="Later")
        scheduler.cancel(expired)
        with pytest.raises(sendlater.Conflict, match=r"get\(\) has the details"):
            scheduler.edit(expired, text="Later")


def test_a_lost_reply_names_the_plan_that_may_have_been_written(rig, box):
    alice = rig.enrol(box)
    box.inject(faults.DropReply(), "put")
    box.inject(faults.Problem(503, "unavailable"), "get")

    with sendlater.Scheduler() as scheduler, pytest.raises(sendlater.OutcomeUnknown) as raised:
        scheduler.send("Hello", strand=alice.strand_id, at=HOUR)

    (key,) = alice.entries
    assert key.partition(":")[2] in str(raised.value)
