"""PostgreSQL's clock is wrong for a while: nothing ends or leaves by it, and no wait outlasts it."""

import time

import pytest

from dispatch.model.claims import Duty
from dispatch.model.deliveries import Kind, State
from dispatch.model.holders import HolderState
from dispatch.model.series import SeriesState
from dispatch.station import station_clock
from sandbox import faults
from tests.support.commands import HOUR, TARGET, succeed, use_webhook
from tests.support.doctor import assert_finds, gauge
from tests.support.feed import follow
from tests.support.grants import reach_half_life, state_of, wait_for_successor
from tests.support.pins import announce
from tests.support.pipeline import (
    after_call,
    after_release,
    ago,
    gate,
    reach,
    stop_while_frozen,
    texts,
    wait_for_reason,
    wait_until_retired,
)
from tests.support.series import begin, reread
from tests.support.waiting import wait_until

DAY = 24 * HOUR


@pytest.fixture
def plan_at_a_silent_station(stepping_rig, box, monkeypatch):
    """For a worker whose wait for the Station's first answer is over. Gives the plan's id and the fault."""
    monkeypatch.setattr(station_clock, "_FIRST_READING_WITHIN", 0)

    def plan(at):
        plan_id = stepping_rig.enrol(box).app.schedule("hello", at)
        stepping_rig.sync()
        return plan_id, box.inject(faults.DropRequest(), "*", times=None)

    return plan


def wait_for_skew(rig, seconds_ahead):
    def is_recorded():
        skews = [station.skew for station in rig.store.skewed_stations()]
        return skews == ([pytest.approx(-1000 * seconds_ahead, abs=20_000)] if seconds_ahead else [])

    wait_until(is_recorded, what=f"a skew of {seconds_ahead} s to be recorded")


def wait_until_put_off(rig, duty):
    put_off = "SELECT 1 FROM duties WHERE duty = :duty AND due_at > :at"
    wait_until(lambda: rig.sql(put_off, duty=duty, at=int(ago(-HOUR) * 1000)), what=f"{duty} to be put off")


@pytest.mark.parametrize("restarts", [False, True], ids=["running", "restarted"])
@pytest.mark.parametrize("seconds_ahead", [600, 2 * HOUR, 2 * DAY, -2 * DAY])
def test_work_goes_on_as_soon_as_the_clock_is_right_again(
    stepping_rig, set_clock, make_box, seconds_ahead, restarts
):
    rig = stepping_rig
    alice = rig.enrol(make_box(poll_seconds=0.2))
    later = alice.app.schedule("later", ago(-300))
    engine = rig.start()
    rig.wait_for(later, State.SCHEDULED)

    set_clock(seconds_ahead)
    wait_for_skew(rig, seconds_ahead)
    if seconds_ahead > 0:
        wait_for_reason(rig, later, "clock_skew")
    meanwhile = alice.app.schedule("meanwhile", ago(1))
    if restarts:
        engine.stop()
    set_clock(0)
    if restarts:
        rig.start()

    rig.wait_for(meanwhile, State.SENT)
    wait_for_skew(rig, 0)
    as_planned = "SELECT 1 FROM deliveries WHERE id = :id AND wake_at = due_at AND state = 'scheduled'"
    wait_until(lambda: rig.sql(as_planned, id=later), what="the later message to wait only for its time")
    assert (texts(alice), state_of(rig)) == (["meanwhile"], HolderState.ACTIVE)


@pytest.mark.parametrize("wrong_from_the_start", [False, True], ids=["steps", "from the start"])
def test_nothing_ends_or_leaves_under_a_fast_clock(
    stepping_rig, set_clock, box, receiver, wrong_from_the_start
):
    rig, alice = stepping_rig, stepping_rig.enrol(box)
    use_webhook(rig, receiver)
    sent = alice.app.schedule("sent", ago(9))
    engine = rig.start()
    rig.wait_for(sent, State.SENT)
    wait_until_retired(rig, sent)
    engine.stop()
    frozen = alice.app.schedule("frozen", ago(1), alice.add_strand())
    stop_while_frozen(rig, box, frozen)
    outage = box.inject(faults.Problem(503, "temporarily_unavailable"), times=None)
    scheduled = alice.app.schedule("scheduled", ago(-HOUR))
    alice.app.remind(TARGET, ago(-HOUR))
    pin = succeed(rig, "pin", "add", alice.strand_id, "--in", alice.realm_id, "--at", "in 1h")["id"]
    series = begin(rig, alice, -2 * HOUR * 1000, count=3)
    rig.sync()
    [reminder] = rig.deliveries(Kind.REMINDER)
    if not wrong_from_the_start:
        synced = after_call(rig, "checkpoint")
        rig.start()
        assert synced.wait(30)

    set_clock(40 * DAY)
    if wrong_from_the_start:
        rig.start()
    for delivery_id in (frozen, scheduled, reminder.id, pin):
        wait_for_reason(rig, delivery_id, "clock_skew")
    wait_until_put_off(rig, "series")
    wait_until(lambda: rig.sql("SELECT 1 FROM duties WHERE duty = 'refresh' AND memo LIKE '%failures%'"))
    assert set(succeed(rig, "prune").values()) == {0}

    assert [rig.delivery(each).state for each in (scheduled, reminder.id, pin)] == [State.SCHEDULED] * 3
    assert (reread(rig, series).state, reread(rig, series).reached) == (SeriesState.ACTIVE, series.reached)
    assert (receiver.received, state_of(rig)) == ([], HolderState.ACTIVE)
    assert not rig.client.holder_view("alice").grant_has_expired
    outage.clear()
    set_clock(0)
    rig.wait_for(frozen, State.SENT)
    wait_for_successor(rig, alice)
    assert (texts(alice), rig.results(sent)) == (["sent", "frozen"], ["committed"])
    assert (receiver.received, rig.deliveries(Kind.NOTICE)) == ([], [])


def test_a_slow_clock_does_not_make_a_cancel_of_a_plan_that_the_app_sent(stepping_rig, set_clock, box):
    rig, alice = stepping_rig, stepping_rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    rig.sync()
    confirm = gate(box, "get")
    rig.start()
    reach(confirm)

    set_clock(-2 * HOUR)
    alice.app.send_now(plan_id)
    confirm.open()
    wait_until(lambda: rig.sql("SELECT 1 FROM entries WHERE status = 'deleted'"), what="the tombstone")
    assert rig.delivery(plan_id).state is not State.CANCELLED
    set_clock(0)

    assert rig.wait_for(plan_id, State.SENT).message_id == alice.messages[0].message_id


def test_a_poll_that_outlasts_a_step_back_cancels_nothing_that_the_app_sent(
    stepping_rig, set_clock, make_box
):
    rig, box = stepping_rig, make_box(poll_seconds=300)
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    succeed(rig, "pause")
    follow(rig, box)

    set_clock(-2 * HOUR)
    wait_for_skew(rig, -2 * HOUR)
    alice.app.send_now(plan_id)
    wait_until(lambda: rig.sql("SELECT 1 FROM entries WHERE status = 'deleted'"), what="the tombstone")

    assert rig.delivery(plan_id).state is State.SCHEDULED


@pytest.mark.parametrize("seconds_ahead", [2 * DAY, -2 * HOUR])
def test_the_doctor_and_a_gauge_blame_the_clock_and_not_the_grants(
    stepping_rig, set_clock, box, seconds_ahead
):
    rig = stepping_rig
    rig.enrol(box)
    rig.start()

    set_clock(seconds_ahead)
    wait_until(lambda: gauge(rig, "stations_clock_skewed") == 1, what="the gauge to rise")
    assert_finds(rig, "clock", "failed", "none expires")
    assert_finds(rig, "grants", "ok", "1 live")

    set_clock(0)
    wait_until(lambda: gauge(rig, "stations_clock_skewed") == 0, what="the gauge to fall")


def test_a_step_is_noticed_while_the_station_is_down(stepping_rig, set_clock, box):
    rig, alice = stepping_rig, stepping_rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(-HOUR))
    rig.start()
    rig.wait_for(plan_id, State.SCHEDULED)
    box.go_down()

    set_clock(2 * DAY)

    tried = "SELECT 1 FROM deliveries WHERE failures > 1 OR finished_at IS NOT NULL"
    wait_until(lambda: rig.sql(tried), what="a second try")
    assert rig.delivery(plan_id).state is State.SCHEDULED
    wait_for_skew(rig, 2 * DAY)


def test_a_step_ends_nothing_in_a_worker_that_has_given_up_on_hearing_the_station(
    stepping_rig, set_clock, plan_at_a_silent_station
):
    rig = stepping_rig
    plan_id, silence = plan_at_a_silent_station(ago(1))
    rig.start()
    wait_until(lambda: rig.sql("SELECT 1 FROM deliveries WHERE failures > 0"), what="a first try")

    set_clock(2 * DAY)

    judged = "SELECT 1 FROM deliveries WHERE wake_at > :at OR finished_at IS NOT NULL"
    wait_until(lambda: rig.sql(judged, at=int(ago(-DAY) * 1000)), what="a try under the fast clock")
    assert rig.delivery(plan_id).state is State.SCHEDULED
    silence.clear()
    set_clock(0)
    rig.wait_for(plan_id, State.SENT)


def test_a_worker_started_under_a_fast_clock_ends_nothing_before_it_has_heard_the_station(
    stepping_rig, set_clock, box
):
    rig, alice = stepping_rig, stepping_rig.enrol(box)
    frozen = alice.app.schedule("frozen", ago(1), alice.add_strand())
    stop_while_frozen(rig, box, frozen)
    scheduled = alice.app.schedule("scheduled", ago(-HOUR))
    series = begin(rig, alice, -2 * HOUR * 1000, count=3)
    rig.sync()
    silence = box.inject(faults.DropRequest(), "*", times=None)
    set_clock(40 * DAY)

    rig.start()

    untried = "SELECT 1 FROM deliveries WHERE finished_at IS NULL AND wake_at < :at"
    wait_until(lambda: not rig.sql(untried, at=int(ago(-DAY) * 1000)), what="each message's turn")
    wait_until_put_off(rig, "series")
    assert [rig.delivery(each).state for each in (frozen, scheduled)] == [State.FROZEN, State.SCHEDULED]
    assert (reread(rig, series).state, reread(rig, series).reached) == (SeriesState.ACTIVE, series.reached)
    silence.clear()
    set_clock(0)
    rig.wait_for(frozen, State.SENT)


def test_a_worker_that_has_missed_the_clocks_return_ends_nothing_at_a_silent_station(
    stepping_rig, set_clock, plan_at_a_silent_station
):
    rig = stepping_rig
    plan_id, _ = plan_at_a_silent_station(ago(1))
    set_clock(2 * DAY)
    loaded, settled = rig.pause("after", "load"), after_call(rig, "settle")
    rig.start()
    loaded.wait()
    rig.pause("before", "tick").wait()
    # The claim was made by the fast clock, so it still stands.
    set_clock(0)

    loaded.resume()

    assert settled.wait(30)
    assert rig.delivery(plan_id).state is State.SCHEDULED


def test_a_new_worker_at_a_silent_station_goes_by_the_skew_that_another_recorded(
    stepping_rig, set_clock, plan_at_a_silent_station
):
    rig = stepping_rig
    plan_id, _ = plan_at_a_silent_station(ago(-HOUR))
    set_clock(2 * DAY)
    rig.store.record_clock_skews({rig.sql("SELECT id FROM stations")[0][0]: -2000 * DAY})
    settled = after_call(rig, "settle")

    rig.start()

    assert settled.wait(30)
    assert rig.delivery(plan_id).state is State.SCHEDULED


def test_a_series_at_a_silent_station_skips_nothing_under_the_skew_that_another_worker_recorded(
    stepping_rig, set_clock, box, monkeypatch
):
    monkeypatch.setattr(station_clock, "_FIRST_READING_WITHIN", 0)
    rig = stepping_rig
    series = begin(rig, rig.enrol(box), -2 * HOUR * 1000, kind="reminder", count=3)
    box.inject(faults.DropRequest(), "*", times=None)
    set_clock(40 * DAY)
    rig.store.record_clock_skews({rig.sql("SELECT id FROM stations")[0][0]: -40_000 * DAY})
    released = after_release(rig, Duty.SERIES)

    rig.start()

    assert released.wait(30)
    assert (reread(rig, series).state, reread(rig, series).reached) == (SeriesState.ACTIVE, series.reached)


def test_a_worker_started_under_a_fast_clock_prunes_nothing(stepping_rig, set_clock, box):
    rig, alice = stepping_rig, stepping_rig.enrol(box)
    sent = alice.app.schedule("sent", ago(9))
    engine = rig.start()
    rig.wait_for(sent, State.SENT)
    wait_until_retired(rig, sent)
    engine.stop()
    set_clock(40 * DAY)
    pruned = after_call(rig, "prune")

    rig.start()

    assert pruned.wait(30)
    assert rig.sql("SELECT 1 FROM deliveries WHERE body IS NOT NULL AND pruned = 0")


def test_a_fast_clock_does_not_skip_a_pin_for_its_unpin(stepping_rig, set_clock, box):
    rig, alice = stepping_rig, stepping_rig.enrol(box)
    message, pin, _ = announce(rig, alice)
    outage = box.inject(faults.Problem(503, "temporarily_unavailable"), match="ak.pin.add", times=None)
    rig.start()
    rig.wait_for(message, State.SENT)
    rig.wait_for(pin, State.FROZEN)

    set_clock(40 * DAY)
    wait_for_reason(rig, pin, "clock_skew")
    outage.clear()
    set_clock(0)

    rig.wait_for(pin, State.SENT)


def test_what_commands_and_a_killed_worker_left_under_a_fast_clock_ends(stepping_rig, set_clock, box):
    rig, alice = stepping_rig, stepping_rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    rig.sync()
    delivery = rig.delivery(plan_id)
    set_clock(2 * HOUR)
    assert rig.store.claim_one(delivery.holder_id, Duty.SYNC, 1000)
    assert rig.store.hold_delivery(delivery.holder_id, delivery.pk, 1000)[1]
    rig.sql("UPDATE stations SET held_until = :at", at=rig.store.now() + 1000)
    set_clock(0)
    reach_half_life(rig)

    rig.start()

    wait_for_successor(rig, alice)
    ends = """SELECT held_until FROM stations UNION SELECT held_until FROM deliveries
        UNION SELECT leased_until FROM duties"""
    wait_until(lambda: max(rig.sql(ends))[0] < (time.time() + 60) * 1000, what="the waits to be shortened")
    assert rig.delivery(plan_id).state is State.SCHEDULED
