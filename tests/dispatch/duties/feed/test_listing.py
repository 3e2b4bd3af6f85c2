"""Listing stands in for a feed that is missing or broken, and now and then checks one that works."""

import json
from dataclasses import replace

import pytest

from dispatch.account.sync import is_followed
from dispatch.model.deliveries import State
from dispatch.model.holders import Coverage
from dispatch.station import account_data, revisions
from tests.support.feed import checkpoint, follow, in_an_hour, wait_until_idle, wake_sync
from tests.support.pipeline import UNAVAILABLE, ago, gate, reach, requests, texts
from tests.support.waiting import wait_until

HOUR = 3_600_000


def gaps(rig):
    return [tuple(gap) for gap in rig.sql("SELECT began_at, ended_at FROM sync_gaps")]


def age_last_list(rig):
    [(memo,)] = rig.sql("SELECT memo FROM duties WHERE duty = 'sync'")
    aged = {**json.loads(memo), "listed_at": json.loads(memo)["listed_at"] - HOUR}
    rig.sql("UPDATE duties SET memo = :memo WHERE duty = 'sync'", memo=json.dumps(aged))


def test_a_station_with_no_feed_is_asked_once_and_then_listed(make_rig, sqlite_url, make_box):
    rig, box = make_rig(sqlite_url, sync_interval="100ms"), make_box(feed=False)
    alice = rig.enrol(box)
    rig.start()
    wait_until(lambda: len(requests(box, "list")) > 2 and requests(box, "subscribe"), what="a few lists")

    rig.wait_for(alice.app.schedule("hello", in_an_hour()), State.SCHEDULED)

    assert [poll.status for poll in requests(box, "subscribe")] == [404]


def test_a_feed_that_fails_brings_on_a_list_at_once_and_is_followed_again_later(rig, box):
    alice = rig.enrol(box)
    follow(rig, box).stop()
    outage = box.inject(UNAVAILABLE, "subscribe", times=None)
    listed = alice.app.schedule("listed", in_an_hour())
    rig.start()

    rig.wait_for(listed, State.SCHEDULED)
    outage.clear()

    rig.wait_for(alice.app.schedule("followed", in_an_hour()), State.SCHEDULED)
    assert len(requests(box, "list")) == 2


def test_a_followed_holder_is_listed_only_once_an_hour_which_finds_what_the_feed_missed(rig, box):
    alice = rig.enrol(box)
    follow(rig, box).stop()
    silent = gate(box, "subscribe")
    plan_id = alice.app.schedule("missed", in_an_hour())
    rig.start()
    reach(silent)

    wake_sync(rig)
    assert (len(requests(box, "list")), rig.delivery(plan_id)) == (1, None)
    age_last_list(rig)
    wake_sync(rig)

    assert rig.delivery(plan_id).state == State.SCHEDULED


@pytest.mark.parametrize(("age", "counts"), [(1000, True), (-1000, True), (HOUR, False), (-HOUR, False)])
def test_a_poll_from_long_ago_or_from_before_the_clock_stepped_back_is_no_sign_of_a_feed(
    rig, box, age, counts
):
    rig.enrol(box)
    follow(rig, box).stop()
    holder = rig.store.holder(rig.sql("SELECT id FROM holders")[0][0])

    assert is_followed(holder, holder.followed_at + age) is counts


def test_a_reconciling_list_that_fails_is_made_again_at_the_next_turn(rig, box):
    rig.enrol(box)
    follow(rig, box)
    age_last_list(rig)
    box.inject(UNAVAILABLE, "list")

    wake_sync(rig)
    wake_sync(rig)

    assert [request.status for request in requests(box, "list")] == [200, 503, 200]


def test_a_holder_whose_list_is_over_the_reply_cap_is_synced_by_feed_and_confirmed_by_key(
    rig, box, monkeypatch
):
    monkeypatch.setattr(account_data, "LIST", replace(account_data.LIST, cap=500))
    monkeypatch.setattr(revisions, "_LIST", replace(revisions._LIST, cap=500))
    alice = rig.enrol(box)
    alice.app.schedule("later", in_an_hour())
    [unfollowed] = rig.sync()
    first_list = rig.pause("before", "known_entries")
    rig.start()
    first_list.wait()
    wait_until(lambda: checkpoint(rig).coverage is Coverage.COMPLETE, what="the baseline")
    first_list.resume()
    wait_until_idle(rig, box)

    assert (unfollowed.coverage, unfollowed.reason) == (Coverage.PARTIAL, "list_too_large")
    assert checkpoint(rig).coverage is Coverage.COMPLETE
    last = [alice.app.schedule(f"{n}", ago(9 - n)) for n in range(5)][-1]
    rig.wait_for(last, State.SENT)
    assert texts(alice) == list("01234")


def test_syncs_in_good_time_leave_no_gap_and_a_failed_one_does(any_rig, box):
    any_rig.enrol(box)
    any_rig.sync()
    [before] = any_rig.sync()
    assert gaps(any_rig) == []
    box.inject(UNAVAILABLE, "list")
    any_rig.sync()

    [after] = any_rig.sync()

    assert gaps(any_rig) == [(before.last_success_at, after.last_success_at)]


@pytest.mark.parametrize(("hours", "count"), [(2, 0), (4, 1)])
def test_a_silence_of_over_three_intervals_is_a_gap_that_the_feed_closes(rig, box, hours, count):
    alice = rig.enrol(box)
    follow(rig, box).stop()
    before = checkpoint(rig).last_success_at
    rig.sql("UPDATE holders SET last_complete_at = :then", then=before - hours * HOUR)
    alice.app.schedule("hello", in_an_hour())
    rig.start()

    wait_until(lambda: checkpoint(rig).last_success_at > before, what="the feed to catch up")

    assert gaps(rig) == [(before - hours * HOUR, checkpoint(rig).last_success_at)] * count
