"""Set SENDLATER_TEST_LONG=1 for more and longer histories, on PostgreSQL too."""

from contextlib import contextmanager

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from dispatch.model.claims import Duty
from sandbox import faults
from tests.model.encrypted import EncryptedFleet
from tests.model.machine import LONG, REFUSED, Fleet
from tests.model.world import SUBMIT, Mishap

pytestmark = pytest.mark.timeout(7200 if LONG else 900)

_SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150 if LONG else 25,
    stateful_step_count=50 if LONG else 25,
    phases=[Phase.generate, Phase.shrink] if LONG else [Phase.generate],
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)


@contextmanager
def one_due_plan(world, machine=Fleet):
    fleet = machine(world)
    try:
        fleet.begin([(0, 0)])
        yield fleet
    finally:
        fleet.teardown()


@pytest.mark.parametrize("machine", [Fleet, EncryptedFleet], ids=["plain", "encrypted"])
def test_the_guarantees_hold_through_any_history(world, machine):
    run_state_machine_as_test(lambda: machine(world), settings=_SEEDED)


@pytest.mark.parametrize("mishap", [Mishap.CRASH, Mishap.STALL], ids=lambda mishap: mishap.value)
def test_a_worker_lost_at_any_point_of_replacing_a_stale_event_still_makes_one_message(world, mishap):
    def until_the_successor(fleet, at_refusal=None, at_successor=None):
        fleet.box.inject(faults.Meanwhile(fleet.rooms[0].update))
        points = [fleet.work(Duty.SEND, at_refusal).points]
        fleet.work(Duty.GROUPS)
        points.append(fleet.work(Duty.SEND, at_successor).points)
        fleet.tick(world.settings.lease, [])
        return points

    with one_due_plan(world, EncryptedFleet) as fleet:
        refusal, successor = until_the_successor(fleet)
    assert {"before save_backup", "after freeze", f"after {SUBMIT}"} <= set(refusal) & set(successor)

    cases = [((mishap, at), None) for at in range(refusal.index("before freeze"), len(refusal))]
    cases += [(None, (mishap, at)) for at in range(successor.index("before save_backup"), len(successor))]
    for case in cases if LONG else cases[mishap is Mishap.STALL :: 2]:
        with one_due_plan(world, EncryptedFleet) as fleet:
            until_the_successor(fleet, *case)
        assert len(fleet.holder.messages) == 1, case


@pytest.mark.parametrize("mishap", [Mishap.CRASH, Mishap.STALL], ids=lambda mishap: mishap.value)
def test_a_worker_lost_at_any_point_still_makes_exactly_one_message(world, mishap):
    with one_due_plan(world) as fleet:
        points = fleet.work(Duty.SEND).points
    assert {"before freeze", f"after {SUBMIT}", "after settle"} <= set(points)

    for at in range(0 if LONG else points.index("before freeze"), len(points)):
        with one_due_plan(world) as fleet:
            fleet.work(Duty.SEND, (mishap, at))
            fleet.tick(world.settings.lease, [])
        assert len(fleet.holder.messages) == 1, points[at]


# Histories that the few random ones of a quick run seldom reach.


def test_a_refusal_after_a_lost_reply_ends_as_sent(world):
    with one_due_plan(world) as fleet:
        fleet.tick(0, [faults.DropReply(), REFUSED])
        fleet.tick(3000, [])
        fleet.guarantees_hold()

    assert [row.state for row in fleet.witness.rows.values()] == ["sent"]


def test_a_new_plan_waits_behind_one_that_is_retrying(world):
    with one_due_plan(world) as fleet:
        fleet.tick(0, [faults.Problem(503, "temporarily_unavailable", retry_after=60)])
        fleet.begin([(0, 1000)])
        fleet.tick(3000, [])
        fleet.guarantees_hold()

    assert len(fleet.holder.messages) == 2


@pytest.mark.parametrize("point", ["before freeze", "before settle"])
def test_a_worker_that_wakes_after_its_lease_changes_nothing_though_nobody_took_over(world, point):
    with one_due_plan(world) as fleet:
        fleet.tick_with_mishap(0, (Mishap.STALL, point))
        fleet.time_passes(world.settings.lease)
        fleet.wake_stalled(0, kill=False)
        fleet.guarantees_hold()

    assert len(fleet.holder.messages) == 1


@pytest.mark.parametrize("copied_at", ["before freeze", f"before {SUBMIT}", "before settle"])
def test_a_restore_from_before_an_event_was_superseded_makes_no_second_message(world, copied_at):
    with one_due_plan(world, EncryptedFleet) as fleet:
        fleet.box.inject(faults.Meanwhile(fleet.rooms[0].update))
        fleet.tick_with_mishap(0, (Mishap.STALL, copied_at))
        fleet.back_up_database()
        fleet.wake_stalled(0, kill=False)
        fleet.carry_on(rounds=2)
        assert len(fleet.holder.messages) == 1
        fleet.restore_database()

    [message], [row] = fleet.holder.messages, fleet.witness.rows.values()
    assert (row.state, row.event_id) == ("sent", message.event_id)
