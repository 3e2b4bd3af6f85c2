"""The procedures of docs/incidents.md, word for word, against real workers on PostgreSQL and Redis."""

import re
import shlex
import time
from pathlib import Path

import pytest

from dispatch.model.deliveries import State
from sandbox import faults
from tests.support.commands import HOUR, succeed
from tests.support.grants import reach_half_life, wait_for_successor
from tests.support.pipeline import UNAVAILABLE, ago, gate, reach, texts
from tests.support.processes import PATIENCE
from tests.support.waiting import wait_until
from tests.worker.fleet.checks import (
    assert_same_bytes_on_every_submit,
    assert_sent_once_in_order,
    schedule_overdue,
    texts_for,
    wait_until_retired,
)

PAGE = Path(__file__).parents[3] / "docs" / "incidents.md"
# In seconds. What is retried gets as long again to leave, also on a busy machine.
LATE_LIMIT = 20


class Procedure:
    def __init__(self, rig, title):
        section = PAGE.read_text(encoding="utf-8").partition(f"\n## {title}\n")[2].partition("\n## ")[0]
        self._rig = rig
        self.steps_left = re.findall(r"^```sh\n(.*?)^```", section, re.DOTALL | re.MULTILINE)

    def next_step(self):
        """What each of its commands printed, with single spaces."""
        printed = []
        for line in self.steps_left.pop(0).splitlines():
            program, *arguments = shlex.split(line)
            ran = self._rig.cli(*arguments)
            # The tests' PostgreSQL has fsync off, which `doctor` rightly fails.
            status = 1 if arguments == ["doctor"] else 0
            assert (program, ran.status) == ("sendlater", status), f"{line}\n{ran.out}{ran.err}"
            printed.append(" ".join(ran.out.split()))
        return printed


@pytest.fixture
def pg_rig(make_rig, postgres_url, redis_server):
    """With the default lease and waits between retries."""
    return make_rig(postgres_url, broker_url=redis_server.url, lease="15s", retry_base="1s")


def in_state(rig, state):
    return [delivery for delivery in rig.deliveries() if delivery.state is state]


def test_stopping_everything_holds_a_busy_fleet_through_a_restart_and_keeps_it_signed_in(
    fleet, pg_rig, make_box
):
    rig, box, procedure = pg_rig, make_box(), Procedure(pg_rig, "Stop everything")
    alice, bob = rig.enrol(box), rig.enrol(box, "bob")
    schedule_overdue(alice, 20)
    schedule_overdue(bob, 20)
    stuck = alice.app.schedule("stuck", ago(90), alice.add_strand())
    box.inject(UNAVAILABLE, times=None, match="stuck")
    busy = [gate(box, match=f"{holder.name} says 003") for holder in (alice, bob)]
    rig.sync()
    fleet.beat()
    worker = fleet.worker()
    rig.wait_for(stuck, State.FROZEN, PATIENCE)
    box.set_latency(0.2)
    for parked in busy:
        reach(parked)
    for parked in busy:
        parked.open()

    _, status = procedure.next_step()

    submits, sent = len(box.submits), len(in_state(rig, State.SENT))
    assert 8 <= sent == len(alice.messages) + len(bob.messages) < 40
    assert f"Overdue and held {41 - sent}" in status
    box.set_latency(0)
    assert worker.stop() == 0
    worker = fleet.worker()
    reach_half_life(rig)
    wait_for_successor(rig, bob)
    newcomer = bob.app.schedule(texts_for(bob, 21)[-1], ago(1))
    rig.wait_for(newcomer, State.SCHEDULED, PATIENCE)
    assert worker.scrape().total("paused", scope="fleet") == 1

    listed, audit = procedure.next_step()
    assert (listed.count(" sent "), " pause " in audit) == (sent, True)

    leaked = texts(alice)
    unsent = 20 - len(leaked)
    preview, cancelled, abandoned = procedure.next_step()
    assert f"Would cancel {unsent};" in preview
    assert (cancelled, abandoned) == (f"Cancelled {unsent} of {unsent}.", "Abandoned 1 of 1.")
    wait_until(lambda: len(alice.entries) == 1, PATIENCE, "all but the abandoned plan to be deleted")
    assert len(box.submits) == submits

    waiting = 21 - len(bob.messages)
    assert all(f"Overdue: {waiting}," in printed for printed in procedure.next_step())

    wait_until_retired(bob)
    assert_sent_once_in_order(bob, texts_for(bob, 21))
    assert {submit.holder for submit in box.submits[submits:]} == {"bob"}
    assert (texts(alice), procedure.steps_left) == (leaked, [])


def test_after_an_outage_longer_than_the_late_limit_every_message_arrives_once_and_in_order(
    fleet, pg_rig, make_box, monkeypatch
):
    rig, box, procedure = pg_rig, make_box(), Procedure(pg_rig, "Recover from an outage")
    monkeypatch.setenv("SENDLATER_MAX_LATE", limit := f"{LATE_LIMIT}s")
    holders = [rig.enrol(box, name) for name in ("alice", "bob", "carol")]
    strands = {holder.name: (holder.strand_id, holder.add_strand()) for holder in holders}
    long_expired = holders[0].app.schedule("from before the outage", ago(40 * HOUR))
    fleet.beat()
    fleet.worker(2, max_late=limit)
    rig.wait_for(long_expired, State.EXPIRED, PATIENCE)

    def schedule(holder, numbers, at):
        """Latest first, so that neither ids nor rows are in the order in which they are due."""
        for n in reversed(numbers):
            holder.app.schedule(texts_for(holder, 12)[n], at + n / 100, strands[holder.name][n % 2])

    # The Station goes down with each Strand's first message frozen: one committed but unanswered, and one lost.
    unanswered = [
        gate(box, after_work=True, times=None, match=f"{holder.name} says 000") for holder in holders
    ]
    lost = box.inject(faults.DropRequest(), times=None, match="says 001")
    began = time.time()
    for holder in holders:
        schedule(holder, range(2), began)
    for holder in holders:
        schedule(holder, range(2, 8), began)
        schedule(holder, range(8, 10), began + LATE_LIMIT)
    wait_until(lambda: len(in_state(rig, State.FROZEN)) == 6 and len(rig.deliveries()) == 31, PATIENCE)
    for parked in unanswered:
        reach(parked)
    box.go_down()
    wait_until(lambda: len(in_state(rig, State.EXPIRED)) == 19, PATIENCE, "the late limit to pass")

    procedure.next_step()

    lost.clear()
    for parked in unanswered:
        parked.open()
    box.come_up()
    for holder in holders:
        # Written while the fleet could not see them, and already too late when it does.
        holder.app.schedule(f"{holder.name} says 002 and more", began + 0.025, strands[holder.name][0])
        schedule(holder, range(10, 12), began + LATE_LIMIT)
    _, doctor, report = procedure.next_step()
    assert (re.findall(r"\bfailed (\w+)", doctor), "warning pause " in doctor) == (["database"], True)
    assert "total 39 0 0 18 0 0 21 " in report
    assert "Notices to holders are counted apart" in report
    waits = succeed(rig, "show", in_state(rig, State.EXPIRED)[1].id)["waits"]
    assert "earlier_delivery" in [wait["reason"] for wait in waits]

    [preview] = procedure.next_step()
    assert "18 send expired" in preview
    assert "Would retry 39;" in preview
    assert len(in_state(rig, State.EXPIRED)) == 19

    assert procedure.next_step() == ["Retried 39 of 39."]
    assert [len(holder.messages) for holder in holders] == [1, 1, 1]

    for printed in procedure.next_step():
        assert re.search(r"Overdue: 39, .* Past their time limit: 0\.", printed)
    wait_until(lambda: len(in_state(rig, State.SENT)) == 39, PATIENCE, "the backlog to leave")

    overdue, report = procedure.next_step()
    assert (overdue, procedure.steps_left) == ("There are no such deliveries.", [])
    assert "total 39 39 0 0 0 0 0 " in report
    for holder in holders:
        assert_sent_once_in_order(
            holder, sorted([*texts_for(holder, 12), f"{holder.name} says 002 and more"])
        )
    assert_same_bytes_on_every_submit(box)
    assert rig.delivery(long_expired).state is State.EXPIRED
