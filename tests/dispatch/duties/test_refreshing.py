"""A grant is good for one refresh, and no accident may waste it."""

import time
from email.utils import formatdate

import pytest

from dispatch.errors import StoreUnavailable
from dispatch.model.claims import Duty, Release
from dispatch.model.deliveries import State
from dispatch.model.holders import PAUSED_BY_HAND, HolderState
from dispatch.protocol.grants import refresh_request
from sandbox import faults
from tests.support.grants import (
    first_grant,
    grant_of,
    notices,
    reach_half_life,
    refreshes,
    state_of,
    stored_requests,
    wait_for_successor,
)
from tests.support.pipeline import (
    UNAVAILABLE,
    ago,
    gate,
    raising_once,
    reach,
    requests,
    wait_for_reason,
)
from tests.support.waiting import wait_until


def send_one(rig, holder):
    plan_id = holder.app.schedule("hello", ago(1))
    rig.sync()
    rig.wait_for(plan_id, State.SENT)


def wait_for_next_refresh_time(rig):
    waiting = "SELECT due_at FROM duties WHERE duty = 'refresh' AND due_at > :soon"
    return wait_until(lambda: rig.sql(waiting, soon=int(time.time() + 60) * 1000))[0].due_at


def test_a_grant_is_left_alone_until_its_half_life(rig, box):
    began = time.time()
    rig.enrol(box)
    added = time.time()
    rig.start()

    due_at = wait_for_next_refresh_time(rig)

    assert began - 1 <= due_at / 1000 - 4 * 3600 <= added + 1
    assert refreshes(box) == []


@pytest.mark.parametrize("dialect", ["A", "B"])
def test_a_successor_is_refreshed_in_its_turn_and_then_used(rig, make_box, dialect):
    box = make_box(feed=False, dialect=dialect)
    alice = rig.enrol(box)
    reach_half_life(rig)
    engine = rig.start()
    wait_for_successor(rig, alice)
    engine.stop()
    second = grant_of(rig)

    reach_half_life(rig)
    rig.start()

    wait_until(lambda: grant_of(rig) != second, what="a third grant")
    send_one(rig, alice)
    assert (refreshes(box), box.submits[0].grant) == ([200, 200], grant_of(rig))


def test_the_request_is_stored_before_it_is_sent(rig, box):
    alice, sent_before_storing = rig.enrol(box), []
    reach_half_life(rig)
    rig.hooks.before["begin_refresh"].append(raising_once(StoreUnavailable("The database went away.")))
    rig.hooks.before["begin_refresh"].append(lambda *_: sent_before_storing.extend(refreshes(box)))
    request = gate(box, "refresh")
    rig.start()

    reach(request)

    assert first_grant(alice).encode() in rig.client.holder(None).refresh_request
    assert sent_before_storing == []
    request.open()
    wait_for_successor(rig, alice)
    assert rig.client.holder(None).refresh_request is None


def test_the_successor_is_stored_before_it_is_used(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    frozen = rig.pause("after", "freeze")
    rig.start()
    frozen.wait()
    storing = rig.pause("before", "finish_refresh")
    wait_for_next_refresh_time(rig)
    reach_half_life(rig)
    storing.wait()

    frozen.resume()

    wait_until(lambda: "unauthorized" in rig.results(plan_id), what="the old grant to be refused")
    assert {submit.grant for submit in box.submits} == {first_grant(alice)}
    storing.resume()
    rig.wait_for(plan_id, State.SENT)
    assert (box.submits[-1].grant, refreshes(box), notices(rig)) == (grant_of(rig), [200], [])


@pytest.mark.parametrize(
    "fault",
    [faults.DropReply(), faults.Truncate(), faults.RawReply(200, "{}", after_work=True), UNAVAILABLE],
    ids=["lost", "breaks off", "garbled", "503"],
)
def test_a_refresh_with_no_usable_reply_is_replayed_and_the_holder_stays_signed_in(rig, box, fault):
    alice, stored = rig.enrol(box), stored_requests(rig)
    reach_half_life(rig)
    box.inject(fault, "refresh")
    rig.start()

    wait_for_successor(rig, alice)

    send_one(rig, alice)
    assert (len(stored), len(refreshes(box)), notices(rig)) == (1, 2, [])


def test_two_workers_that_both_need_a_lost_successor_replay_one_request(any_rig, box):
    alice, stored = any_rig.enrol(box), stored_requests(any_rig)
    any_rig.sql("UPDATE duties SET due_at = NULL")
    reach_half_life(any_rig)
    box.inject(faults.DropReply(), "refresh")
    replay = gate(box, "refresh")
    any_rig.start()
    any_rig.start()
    reach(replay)

    [locked_out] = any_rig.sync()

    assert (locked_out.reason, len(refreshes(box))) == ("unauthenticated", 2)
    replay.open()
    wait_for_successor(any_rig, alice)
    send_one(any_rig, alice)
    assert (len(stored), refreshes(box), notices(any_rig)) == (1, [None, 200], [])


def test_a_worker_that_is_refused_replays_what_a_stopped_worker_had_sent(rig, box):
    alice = rig.enrol(box)
    rig.sql("UPDATE duties SET due_at = NULL")
    reach_half_life(rig)
    reply = gate(box, "refresh", after_work=True)
    engine = rig.start()
    reach(reply)
    engine.stop()

    [checkpoint] = rig.sync()

    assert (checkpoint.reason, refreshes(box)) == (None, [None, 200])
    assert grant_of(rig) != first_grant(alice)


def test_a_successor_that_the_database_loses_is_fetched_again(rig, box):
    alice, stored = rig.enrol(box), stored_requests(rig)
    reach_half_life(rig)
    rig.hooks.before["finish_refresh"].append(raising_once(StoreUnavailable("The database went away.")))
    rig.start()

    wait_for_successor(rig, alice)

    assert (len(stored), refreshes(box)) == (1, [200, 200])


def test_a_stored_request_whose_proof_lapsed_unsent_is_signed_again(rig, box):
    alice, holder = rig.enrol(box), rig.client.holder(None)
    lapsed = refresh_request(
        holder.bundle.grant.model_dump(),
        holder.account,
        holder.bundle.device_id,
        holder.signer,
        holder.dpop_key.thumbprint,
        int(ago(600) * 1000),
    )
    claim = rig.store.claim_one(holder.id, Duty.REFRESH, 60_000)
    assert rig.store.begin_refresh(claim, lapsed)
    rig.store.release([Release(claim, 1)])

    rig.start()

    wait_for_successor(rig, alice)
    assert refreshes(box) == [401, 200]


def test_a_dead_grant_is_found_out_although_a_claim_that_refreshes_nothing_is_in_the_way(rig, box):
    rig.enrol(box).kill_grant()
    rig.sql("UPDATE duties SET due_at = NULL WHERE duty <> 'sync'")
    idle = rig.store.claim_one(rig.client.holder(None).id, Duty.REFRESH, 60_000)
    rig.hooks.after["claim_one"].append(lambda *_: rig.store.release([Release(idle, None)]))

    rig.start()

    wait_until(lambda: state_of(rig) is HolderState.PAUSED, what="the holder to be paused")


def test_a_bundle_added_during_a_refresh_is_not_overwritten_by_its_answer(any_rig, box):
    alice = any_rig.enrol(box)
    reach_half_life(any_rig)
    storing, stored = any_rig.pause("before", "finish_refresh"), []
    any_rig.hooks.after["finish_refresh"].append(lambda *_: stored.append(True))
    any_rig.start()
    storing.wait()

    any_rig.add(bundle := alice.new_bundle(new_device=True))
    storing.resume()

    wait_until(lambda: stored, what="the refresh to end")
    assert grant_of(any_rig) == bundle["grant"]["session_grant"]


def test_a_holder_paused_by_hand_is_still_refreshed(rig, box):
    alice = rig.enrol(box)
    assert rig.cli("holder", "pause", "alice").status == 0
    reach_half_life(rig)
    rig.start()

    wait_for_successor(rig, alice)

    assert (rig.client.holder_view("alice").reason, requests(box, "list")) == (PAUSED_BY_HAND, [])


def test_a_refresh_is_made_although_describe_is_down(rig, box):
    alice = rig.enrol(box)
    box.inject(UNAVAILABLE, "describe", times=None)
    reach_half_life(rig)
    rig.start()

    wait_for_successor(rig, alice)

    assert refreshes(box) == [200]


def test_a_refused_refresh_leaves_a_live_grant_in_use(rig, box):
    alice = rig.enrol(box)
    box.inject(faults.Problem(401, "signature_invalid"), "refresh", times=None)
    reach_half_life(rig)
    rig.start()
    wait_until(lambda: len(refreshes(box)) > 1, what="a second try")

    send_one(rig, alice)

    assert (state_of(rig), box.submits[0].grant) == (HolderState.ACTIVE, first_grant(alice))


def test_clock_skew_pauses_nobody(rig, box):
    def skewed(code):
        problem = f'{{"type":"https://arkret.org/problems/{code}"}}'
        return faults.RawReply(401, problem, headers={"Date": formatdate(ago(120), usegmt=True)})

    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    rig.sync()
    reach_half_life(rig)
    refusals = [box.inject(skewed("proof_invalid"), "refresh", times=None)]
    refusals += [
        box.inject(skewed("unauthenticated"), operation, times=None)
        for operation in ("get", "list", "current_principal")
    ]
    rig.start()
    wait_until(lambda: refusals[0].hits > 1 and refusals[1].hits > 1, what="second tries")
    wait_for_reason(rig, plan_id, "clock_skew")

    assert state_of(rig) is HolderState.ACTIVE
    for refusal in refusals:
        refusal.clear()
    rig.wait_for(plan_id, State.SENT)
    wait_for_successor(rig, alice)
    assert notices(rig) == []
