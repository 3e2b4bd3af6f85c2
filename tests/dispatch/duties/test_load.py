"""What a process takes on, and keeps, does not grow with the backlog."""

import gc
import weakref

import pytest

from dispatch.duties import engine
from dispatch.model.deliveries import State
from dispatch.pipeline import message, scope_checks
from dispatch.station import link
from tests.support.pipeline import ago, gate, reach, requests, submitted
from tests.support.waiting import wait_until


@pytest.fixture
def no_cycle_collection():
    gc.disable()
    yield
    gc.enable()


def let_ticks_pass(rig):
    ticks = []
    rig.hooks.after["tick"].append(ticks.append)
    wait_until(lambda: len(ticks) >= 5, what="some ticks")


@pytest.mark.parametrize(("sending", "keeper"), [(message, "Confirmer"), (scope_checks, "ScopeFinder")])
def test_a_finished_claim_frees_its_lists_and_snapshots_at_once(
    rig, box, monkeypatch, no_cycle_collection, sending, keeper
):
    made, make = [], getattr(sending, keeper)

    def watched(*arguments):
        made.append(weakref.ref(instance := make(*arguments)))
        return instance

    monkeypatch.setattr(sending, keeper, watched)
    alice = rig.enrol(box)
    for n in range(6):
        alice.app.schedule(f"message {n}", ago(1), alice.add_strand())
    rig.sync()

    rig.start()

    wait_until(lambda: len(alice.messages) == 6, what="the messages")
    assert made
    wait_until(lambda: not any(reference() for reference in made), what=f"each {keeper} to be freed")


def test_a_process_with_enough_in_hand_leaves_other_holders_to_the_next(
    make_rig, postgres_url, box, monkeypatch
):
    monkeypatch.setattr(engine, "_SEND_LANES", 3)
    rig = make_rig(postgres_url, request_timeout="10m")
    busy, other = rig.enrol(box, "busy"), rig.enrol(box, "other")
    for n in range(3):
        busy.app.schedule(f"backlog {n}", ago(60), busy.add_strand())
    rig.sync()
    backlog = gate(box, holder=busy, times=None)
    rig.start()
    reach(backlog)

    plan_id = other.app.schedule("other", ago(1))
    rig.client.sync(rig.views.holders("other"))
    let_ticks_pass(rig)
    assert rig.sql("SELECT 1 FROM duties WHERE duty = 'send' AND token IS NULL AND due_at IS NOT NULL")
    assert "other" not in submitted(box)

    rig.start()
    rig.wait_for(plan_id, State.SENT)
    backlog.open()


def test_a_process_with_enough_in_hand_still_gives_each_holder_a_turn(rig, box, monkeypatch):
    monkeypatch.setattr(engine, "_SEND_LANES", 1)
    monkeypatch.setattr(engine, "_SEND_CLAIMS_PER_QUERY", 1)
    monkeypatch.setattr("dispatch.pipeline.lanes.DELIVERIES_PER_HOLDER", 2)
    busy, other = rig.enrol(box, "busy"), rig.enrol(box, "other")
    for n in range(12):
        busy.app.schedule(f"backlog {n}", ago(60 - n))
    other.app.schedule("other", ago(1))
    rig.sync()

    rig.start()

    wait_until(lambda: len(box.submits) == 13, what="the messages")
    assert submitted(box).index("other") < 12


def test_later_pages_of_a_baseline_take_turns_like_the_first(rig, make_box, monkeypatch):
    monkeypatch.setattr(link, "_BASELINE_POLLS", 1)
    box = make_box(frames_per_reply=1)
    for holder in (rig.enrol(box), rig.enrol(box, "bob")):
        for n in range(101):
            holder.app.remind(holder.strand_id, ago(-3600 - n))
    second_pages = gate(box, "subscribe", match="after=", times=None)
    rig.start()

    reach(second_pages)
    let_ticks_pass(rig)

    assert sum(request.status is None for request in requests(box, "subscribe")) == 1
    second_pages.open()
    wait_until(lambda: all(row.feed_has_baseline for row in rig.sql("SELECT * FROM holders")))
