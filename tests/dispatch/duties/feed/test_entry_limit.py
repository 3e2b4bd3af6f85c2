"""However many entries a Station shows, the mirror is bounded and what it knows stays current."""

import json
import time

import pytest

from benchmarks.neighbours import troubles
from dispatch.model.deliveries import Kind, State
from dispatch.model.entries import Entry, open_entry
from dispatch.model.holders import Coverage
from dispatch.station.errors import COVERAGE_ADVICE
from persistence.store import mirror as mirror_store
from persistence.store.mirror import sightings
from sandbox import faults
from tests.support.feed import checkpoint, follow, in_an_hour, position
from tests.support.pipeline import UNAVAILABLE, requests
from tests.support.waiting import wait_until

TOO_MANY = (Coverage.PARTIAL, "too_many_entries")


@pytest.fixture
def limit_entries(monkeypatch):
    def limit(number):
        for module in (mirror_store, sightings):
            monkeypatch.setattr(module, "MOST_ENTRIES", number)

    return limit


def coverage(rig):
    return (found := checkpoint(rig)).coverage, found.reason


def stored(rig):
    return dict(rig.sql("SELECT status, count(*) FROM entries GROUP BY status"))


def test_a_list_over_the_limit_keeps_known_plans_current_and_adds_the_rest_when_there_is_a_place(
    any_rig, box, limit_entries
):
    limit_entries(3)
    alice = any_rig.enrol(box)
    edited, *deleted = [alice.app.schedule("known", in_an_hour()) for _ in range(3)]
    any_rig.sync()
    extra = alice.app.schedule("extra", in_an_hour())
    alice.app.edit(edited, at=(moved := in_an_hour() + 60))

    any_rig.sync()
    assert (coverage(any_rig), any_rig.delivery(extra)) == (TOO_MANY, None)
    assert any_rig.delivery(edited).due_at == moved * 1000

    for plan_id in deleted:
        alice.app.delete(plan_id)
    any_rig.sync()
    assert coverage(any_rig) == TOO_MANY
    any_rig.sync()
    assert coverage(any_rig) == (Coverage.COMPLETE, None)
    assert any_rig.delivery(extra).state == State.SCHEDULED


def test_what_the_feed_left_out_is_fetched_once_there_is_a_place(rig, box, limit_entries):
    limit_entries(3)
    alice = rig.enrol(box)
    follow(rig, box)
    box.inject(UNAVAILABLE, "list", times=None)
    first, second, third = [alice.app.schedule("known", in_an_hour()) for _ in range(3)]
    rig.wait_for(third, State.SCHEDULED)
    extra = alice.app.schedule("extra", in_an_hour())
    alice.app.edit(third, at=(moved := in_an_hour() + 60))
    wait_until(lambda: (found := rig.delivery(third)) and found.due_at == moved * 1000, what="the edit")
    wait_until(lambda: coverage(rig) == TOO_MANY, what="the reason")
    assert rig.delivery(extra) is None

    alice.app.delete(first)
    alice.app.delete(second)

    rig.wait_for(extra, State.SCHEDULED)
    wait_until(lambda: coverage(rig) == (Coverage.COMPLETE, None), what="full coverage")


def test_a_frame_of_invented_entries_makes_a_bounded_number_of_rows_and_notices(any_rig, box, limit_entries):
    limit_entries(250)
    alice = any_rig.enrol(box)
    known = alice.app.schedule("known", in_an_hour())
    any_rig.sync()
    box.inject(UNAVAILABLE, "list", times=None)
    box.inject(troubles.poll_of_entries(100_000), "subscribe")
    box.inject(faults.Gate(), "subscribe")
    any_rig.start()

    wait_until(lambda: any_rig.metric("syncs_total", coverage="partial") == 2, what="the list and the poll")

    assert stored(any_rig) == {"live": 1, "unreadable": 249}
    assert len(any_rig.deliveries(Kind.NOTICE)) == 100
    assert any_rig.delivery(known).state == State.SCHEDULED
    assert len(any_rig.store.doubted_keys(any_rig.client.holder("alice").id)) == 1


def test_a_plan_that_turns_unreadable_is_noticed_after_any_number_of_invented_ones(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("known", in_an_hour())
    for n in range(101):
        alice.app.write_unreadable(f"ak.reminders.v1:{n}")
    rig.sync()
    alice.app.write_unreadable(plan_id)

    rig.sync()

    assert len(rig.deliveries(Kind.NOTICE)) == 101


def test_invented_tombstones_are_bounded_and_a_real_plans_is_still_kept(any_rig, box, limit_entries):
    limit_entries(200)
    alice = any_rig.enrol(box)
    known = alice.app.schedule("known", in_an_hour())
    box.inject(troubles.poll_of_entries(100_000, tombstones=True), "subscribe")
    box.inject(faults.Gate(), "subscribe")
    engine = any_rig.start()
    any_rig.wait_for(known, State.SCHEDULED)
    wait_until(lambda: len(requests(box, "subscribe")) == 2, what="the next poll")
    engine.stop()
    assert (position(any_rig).cursor, stored(any_rig)) == ("c", {"live": 1, "deleted": 200})

    alice.app.delete(known)
    any_rig.sync()

    assert stored(any_rig) == {"deleted": 201}


def test_a_long_poll_leaves_its_holder_unlocked_for_as_long_as_each_batch_took(rig, box):
    rig.enrol(box)
    began, ended = [], []
    rig.hooks.before["mirror"].append(lambda *_: began.append(time.monotonic()))
    # A slow commit, beside which the work between two batches is nothing.
    rig.hooks.after["mirror"] += [lambda *_: time.sleep(0.1), lambda *_: ended.append(time.monotonic())]
    box.inject(troubles.poll_of_entries(40_000, tombstones=True), "subscribe")
    rig.start()
    wait_until(lambda: len(ended) >= 3, what="three batches")

    gaps = [began[n + 1] - ended[n] for n in range(2)]
    assert min(gaps) >= 0.1


def test_a_key_that_is_too_long_is_not_mirrored(rig, box):
    rig.enrol(box)
    listed = [{"account_data_key": "ak.reminders.v1:" + "k" * size, "revision": 1} for size in (200, 5000)]
    box.inject(faults.RawReply(200, json.dumps({"account_data_entries": listed})), "list")

    rig.sync()

    assert stored(rig) == {"unreadable": 1}


def test_an_entry_far_larger_than_a_station_may_store_is_not_decrypted(rig, box, monkeypatch):
    rig.enrol(box)
    tried = []
    monkeypatch.setattr("dispatch.model.entries.decrypt_value", lambda *arguments: tried.append(arguments))

    seen = open_entry(
        rig.client.holder("alice"), Entry("ak.reminders.v1:1", 1, True, {"ciphertext": "A" * 200_000})
    )

    assert (seen.status, tried) == ("unreadable", [])


def test_a_list_over_16_mib_without_a_feed_has_a_reason_and_advice_of_its_own(rig, make_box):
    box = make_box(feed=False)
    rig.enrol(box)
    box.inject(faults.RawReply(200, bytes(troubles.FULL_REPLY + 1)), "list")

    rig.sync()

    assert coverage(rig) == (Coverage.PARTIAL, "list_too_large")
    assert "turn the feed on" in COVERAGE_ADVICE["list_too_large"]
