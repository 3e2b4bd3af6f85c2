"""Following leaves room for dispatch, both in the worker and in the Station's rate limit."""

from dataclasses import replace

import pytest

from dispatch.duties import engine
from dispatch.duties.runner import DutyRunner
from dispatch.model.allowance import Ask, PacerReport, Priority
from dispatch.model.claims import Duty
from dispatch.model.deliveries import State
from dispatch.model.holders import Coverage
from dispatch.model.stations import RateLimit
from dispatch.station import link
from dispatch.when.durations import HOUR
from tests.support.feed import checkpoint, in_an_hour, open_polls, wait_until_idle
from tests.support.pipeline import ago, wait_past
from tests.support.waiting import wait_until


def spend(rig, priority, requests, limit):
    report = PacerReport(limit, [Ask(priority, requests)])
    assert rig.store.serve_allowance(rig.client.holder(None).station.id, report).booked == [requests]


def test_open_polls_take_none_of_the_capacity_to_send(rig, box, monkeypatch):
    def runner(services, spec):
        return DutyRunner(services, replace(spec, holders_per_station=1) if spec.duty is Duty.SEND else spec)

    # More polls than there are send claims, delivery slots or pipeline threads.
    monkeypatch.setattr(engine, "DutyRunner", runner)
    monkeypatch.setattr(link, "_DELIVERY_SLOTS", 1)
    holders = [rig.enrol(box, f"holder{n}") for n in range(12)]
    rig.start()
    wait_until_idle(rig, box, holders=12)
    waiting = {poll for poll in open_polls(box) if poll.holder != "holder0"}

    rig.wait_for(holders[0].app.schedule("hello", ago(1)), State.SENT)

    assert waiting <= set(open_polls(box))


@pytest.mark.system
def test_two_engines_keep_idle_holders_inside_the_limit_and_each_gets_a_turn(
    make_rig, postgres_url, make_box
):
    # Left alone, their lists would come to 120 a second.
    rig = make_rig(postgres_url, sync_interval="100ms")
    box = make_box(rate_limit=25, rate_window=1, poll_seconds=0.1)
    holders = [rig.enrol(box, f"holder{n}") for n in range(12)]
    plan_id = holders[0].app.schedule("hello", in_an_hour())
    rig.client.sync([rig.client.holder_view("holder0")])
    # Enrolling is not counted against the allowance.
    wait_past(box.requests[-1].time + 1)
    rig.start()
    rig.start()
    wait_until(lambda: sum(bool(request.holder) for request in box.requests) >= 22, what="a spent allowance")

    holders[0].app.edit(plan_id, at=ago(1))
    rig.client.sync([rig.client.holder_view("holder0")])

    rig.wait_for(plan_id, State.SENT)
    wait_until(
        lambda: all(view.checkpoint.last_success_at for view in rig.views.holders()),
        90,
        "every holder's turn",
    )
    assert [request for request in box.requests if request.status == 429] == []


def test_a_due_plan_leaves_while_the_allowance_for_syncing_is_spent(rig, make_box):
    box = make_box(rate_limit=20, rate_window=3600)
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    rig.sync()
    spend(rig, Priority.SYNC, 8, RateLimit(20, HOUR))
    before = len(box.requests)

    rig.start()

    rig.wait_for(plan_id, State.SENT)
    assert {"list", "subscribe"}.isdisjoint(request.operation for request in box.requests[before:])


def test_the_keys_that_a_list_leaves_out_are_read_even_if_it_took_the_last_place(rig, make_box):
    box = make_box(rate_limit=20, rate_window=3600, feed=False)
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", in_an_hour())
    rig.sync()
    alice.app.delete(plan_id)
    spend(rig, Priority.SYNC, 7, RateLimit(20, HOUR))
    rig.sql("UPDATE duties SET due_at = NULL WHERE duty <> 'sync'")

    rig.start()

    rig.wait_for(plan_id, State.CANCELLED)
    wait_until(lambda: checkpoint(rig).coverage is Coverage.COMPLETE, what="full coverage")
