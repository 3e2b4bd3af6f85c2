"""Real workers on PostgreSQL and Redis, killed and stopped at the worst moments."""

import os
import signal

import pytest

from dispatch.model.deliveries import State
from sandbox import faults
from tests.support.processes import COURIER, PATIENCE, STORE, Trap
from tests.support.waiting import wait_until
from tests.worker.fleet.checks import (
    assert_same_bytes_on_every_submit,
    assert_sent_once_in_order,
    schedule_overdue,
    send_claims,
    texts_for,
    wait_until_retired,
)


def test_500_plans_are_each_sent_once_and_in_order_although_a_busy_worker_is_killed(fleet, pg_rig, roomy_box):
    box = roomy_box
    fleet.beat()
    doomed = fleet.worker(2, lease="5s", request_timeout="1h")
    holders = [pg_rig.enrol(box, f"holder{n:02}") for n in range(20)]
    early, late = holders[:10], holders[10:]
    # The first worker is alone until it is stuck: on five messages that have landed, and five that have not.
    gates = [faults.Gate(after_work=n % 2 == 0) for n in range(len(early))]
    for holder, gate in zip(early, gates, strict=True):
        box.inject(gate, match=f"{holder.name} says 010")
        schedule_overdue(holder, 25, strands=2)
    pg_rig.sync()
    wait_until(lambda: all(gate.reached.is_set() for gate in gates), PATIENCE, "the stuck submits")
    survivor = fleet.worker(2)
    for holder in late:
        schedule_overdue(holder, 25, strands=2)
    survivor.wait_for_event("worker_started")
    pg_rig.sync()

    assert send_claims(pg_rig) >= {holder.name for holder in early}
    doomed.kill()
    for gate in gates:
        gate.open()
    wait_until_retired(*holders)

    for holder in holders:
        assert_sent_once_in_order(holder, texts_for(holder, 25))
    assert_same_bytes_on_every_submit(box)
    deliveries = pg_rig.deliveries()
    assert [delivery.state for delivery in deliveries] == [State.SENT] * 500
    assert {d.event_id for d in deliveries} == {m.event_id for holder in holders for m in holder.messages}
    submitted = [submit.text for submit in box.submits]
    assert all(submitted.count(f"{holder.name} says 010") >= 2 for holder in early)
    assert survivor.scrape().total("leases_expired_total") > 0


@pytest.mark.parametrize(
    ("method", "match", "results", "submits"),
    [
        (f"{STORE}.claim", "duty=<Duty.SEND", ["committed"], 1),
        (f"{STORE}.freeze", "[True]", ["unknown", "committed"], 1),
        (f"{COURIER}.submit", "Accepted", ["unknown", "duplicate"], 2),
        (f"{STORE}.settle", "State.SENT", ["committed"], 1),
    ],
    ids=["the claim", "the freeze", "the commit", "the settle"],
)
def test_one_message_is_sent_and_its_plan_retired_when_the_process_dies_after(
    fleet, pg_rig, box, method, match, results, submits
):
    alice = pg_rig.enrol(box)
    [plan_id] = schedule_overdue(alice, 1)
    fleet.beat()
    worker = fleet.worker(traps=[Trap("after", method, match)])

    wait_until_retired(alice)

    assert len(worker.trapped) == 1
    [message] = alice.messages
    delivery = pg_rig.delivery(plan_id)
    assert (delivery.state, delivery.event_id) == (State.SENT, message.event_id)
    assert (pg_rig.results(plan_id), len(box.submits)) == (results, submits)
    assert_same_bytes_on_every_submit(box)


def test_a_plan_that_always_kills_its_process_is_given_up_on_and_the_other_99_are_sent(fleet, pg_rig, box):
    alice = pg_rig.enrol(box)
    poisoned = schedule_overdue(alice, 100, strands=4)[49]
    fleet.beat()
    worker = fleet.worker(traps=[Trap("before", f"{COURIER}.confirm", poisoned, once=False)])

    delivery = pg_rig.wait_for(poisoned, State.FAILED, 2 * PATIENCE)
    wait_until(lambda: len(alice.entries) == 1, PATIENCE, "the other plans to be retired")

    assert delivery.reason == "poison"
    assert 3 <= len(worker.trapped) <= 5
    assert_sent_once_in_order(alice, [text for text in texts_for(alice, 100) if not text.endswith("049")])
    assert_same_bytes_on_every_submit(box)
    assert [d.id for d in pg_rig.deliveries() if d.state is not State.SENT] == [poisoned]
    assert alice.app.read(poisoned) is not None


def test_a_worker_that_wakes_after_its_lease_changes_nothing(fleet, pg_rig, box):
    alice = pg_rig.enrol(box)
    plan_ids = schedule_overdue(alice, 3)
    fleet.beat()
    sleeper = fleet.worker(traps=[Trap("before", f"{STORE}.settle", signal_number=signal.SIGSTOP)])
    [stopped] = wait_until(lambda: sleeper.trapped, PATIENCE, "the first worker to stop")
    other = fleet.worker()
    wait_until_retired(alice)
    assert other.stop() == 0

    def everything():
        return [
            (pg_rig.delivery(i), pg_rig.views.attempts(pg_rig.delivery(i))) for i in plan_ids
        ], box.submits

    before = everything()
    os.kill(stopped, signal.SIGCONT)
    # Its next message shows that it is awake, and its exit that it has done all that it meant to.
    bob = pg_rig.enrol(box, "bob")
    schedule_overdue(bob, 1)
    pg_rig.sync()
    wait_until_retired(bob)
    counted = sleeper.scrape()
    assert sleeper.stop() == 0

    rows, submits = everything()
    assert (rows, [submit for submit in submits if submit.holder == "alice"]) == before
    assert_sent_once_in_order(alice, texts_for(alice, 3))
    assert counted.total("deliveries_total", kind="send") == counted.total("attempts_total", kind="send") == 1


def test_no_process_outlives_a_worker_whose_main_process_is_killed(fleet):
    worker = fleet.worker(2)
    wait_until(lambda: len(worker.survivors()) >= 3, PATIENCE, "the pool to start")

    worker.signal(signal.SIGKILL)

    wait_until(lambda: not worker.survivors(), what="the pool to end")
