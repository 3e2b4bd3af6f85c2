"""What another device writes reaches the mirror by the feed alone."""

import threading

from dispatch.errors import StoreUnavailable
from dispatch.model.deliveries import Kind, State
from dispatch.model.holders import Coverage
from persistence.store import mirror
from sandbox import faults
from tests.support.feed import checkpoint, follow, in_an_hour, position, wait_until_idle
from tests.support.pipeline import UNAVAILABLE, gate, reach, requests
from tests.support.waiting import wait_until


def test_a_new_plan_an_edit_and_a_delete_arrive_with_no_list(make_rig, any_url, box):
    rig, due = make_rig(any_url), in_an_hour()
    alice = rig.enrol(box)
    follow(rig, box)

    plan_id = alice.app.schedule("hello", due)
    assert rig.wait_for(plan_id, State.SCHEDULED).due_at == due * 1000
    alice.app.edit(plan_id, at=due + 60)
    wait_until(lambda: rig.delivery(plan_id).due_at == (due + 60) * 1000, what="the edit")
    alice.app.delete(plan_id)

    assert rig.wait_for(plan_id, State.CANCELLED).reason == "plan_deleted"
    assert (len(requests(box, "list")), requests(box, "get")) == (1, [])


def test_entries_of_other_families_are_passed_over(rig, box):
    alice = rig.enrol(box)
    follow(rig, box)

    alice.app.write("ak.preferences.v1", {"theme": "dark"})
    rig.wait_for(alice.app.schedule("hello", in_an_hour()), State.SCHEDULED)

    assert (len(rig.sql("SELECT key FROM entries")), rig.deliveries(Kind.NOTICE)) == (1, [])


def test_the_cursor_and_the_data_commit_together(make_rig, any_url, box, monkeypatch):
    rig = make_rig(any_url)
    alice = rig.enrol(box)
    follow(rig, box)
    before, failed, apply = position(rig), threading.Event(), mirror.apply_sightings

    def fail_after_writing(*arguments):
        apply(*arguments)
        failed.set()
        raise StoreUnavailable("The transaction broke off.")

    with monkeypatch.context() as patch:
        patch.setattr(mirror, "apply_sightings", fail_after_writing)
        plan_id = alice.app.schedule("hello", in_an_hour())
        assert failed.wait(30)
        assert (position(rig), rig.delivery(plan_id)) == (before, None)

    rig.wait_for(plan_id, State.SCHEDULED)
    assert position(rig) != before


def test_the_next_worker_resumes_at_the_cursor(rig, box):
    alice = rig.enrol(box)
    alice.app.schedule("seen", in_an_hour())
    follow(rig, box).stop()
    plan_id, seen = alice.app.schedule("missed", in_an_hour()), []
    rig.hooks.before["mirror_frame"].append(lambda _, sightings, __: seen.extend(sightings))

    rig.start()

    rig.wait_for(plan_id, State.SCHEDULED)
    assert [sighting.value.id for sighting in seen] == [plan_id]


def test_a_baseline_over_several_polls_vouches_for_nothing_until_its_end(rig, make_box):
    box = make_box(frames_per_reply=1)
    alice = rig.enrol(box)
    for n in range(101):
        alice.app.remind(alice.strand_id, in_an_hour() + n)
    gate(box, "list")
    second_poll = gate(box, "subscribe", match="after=")
    rig.start()

    reach(second_poll)
    assert len(rig.sql("SELECT key FROM entries")) == 100
    assert (position(rig).in_baseline, checkpoint(rig).last_success_at) == (True, None)
    second_poll.open()

    wait_until(lambda: checkpoint(rig).coverage is Coverage.COMPLETE, what="the baseline to end")
    assert (checkpoint(rig).entry_count, requests(box, "get")) == (101, [])


def test_a_plan_missing_from_a_new_baseline_is_cancelled_only_once_its_key_says_so(make_rig, any_url, box):
    rig = make_rig(any_url)
    alice = rig.enrol(box)
    kept, deleted = alice.app.schedule("kept", in_an_hour()), alice.app.schedule("deleted", in_an_hour())
    follow(rig, box).stop()
    alice.app.delete(deleted)
    alice.expire_cursors()
    key_read = gate(box, "get")
    rig.start()

    reach(key_read)
    assert rig.delivery(deleted).state == State.SCHEDULED
    key_read.open()

    rig.wait_for(deleted, State.CANCELLED)
    assert (rig.delivery(kept).state, len(requests(box, "get"))) == (State.SCHEDULED, 1)


def test_a_live_plan_that_a_baseline_leaves_out_is_kept(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("kept", in_an_hour())
    engine = follow(rig, box)
    before = checkpoint(rig).last_success_at
    empty = '{"kind":"delta","cursor":"c","baseline":{"completed_channels":["account_data_events"]}}'
    box.inject(faults.RawReply(200, empty), "subscribe")
    gate(box, "subscribe")

    alice.require_resync()

    wait_until(lambda: checkpoint(rig).last_success_at > before, what="the new baseline")
    engine.stop()
    assert (rig.delivery(plan_id).state, len(requests(box, "get"))) == (State.SCHEDULED, 1)
    assert rig.sql("SELECT key FROM entries WHERE doubted") == []


def test_a_missing_key_that_cannot_be_read_is_partial_and_the_feed_goes_on(rig, box):
    alice = rig.enrol(box)
    deleted = alice.app.schedule("deleted", in_an_hour())
    follow(rig, box).stop()
    alice.app.delete(deleted)
    alice.expire_cursors()
    refusal = box.inject(faults.Problem(403, "capability_denied"), "get", times=None)
    box.inject(UNAVAILABLE, "list", times=None)
    rig.start()

    wait_until(lambda: checkpoint(rig).reason == "capability_denied", what="the key to be refused")
    assert (checkpoint(rig).coverage, rig.delivery(deleted).state) == (Coverage.PARTIAL, State.SCHEDULED)
    refusal.clear()

    rig.wait_for(alice.app.schedule("next", in_an_hour()), State.SCHEDULED)
    rig.wait_for(deleted, State.CANCELLED)


def test_entries_under_a_rotated_secret_open_once_the_bundle_is_added_again(rig, box):
    alice = rig.enrol(box)
    follow(rig, box)
    alice.rotate_secret()
    plan_ids = [alice.app.schedule(f"{n}", in_an_hour()) for n in range(2)]
    wait_until(lambda: checkpoint(rig).unreadable_count == 2, what="the locked entries")
    assert (checkpoint(rig).coverage, rig.deliveries()) == (Coverage.UNVERIFIED, [])

    rig.add(alice.new_bundle())

    for plan_id in plan_ids:
        rig.wait_for(plan_id, State.SCHEDULED)
    wait_until(lambda: checkpoint(rig).coverage is Coverage.COMPLETE, what="full coverage")
    assert len(rig.deliveries(Kind.NOTICE)) == 1


def test_a_poll_that_was_open_while_the_bundle_was_added_does_not_undo_the_new_baseline(rig, box):
    alice = rig.enrol(box)
    follow(rig, box)
    alice.rotate_secret()
    locked = alice.app.schedule("locked", in_an_hour())
    wait_until(lambda: checkpoint(rig).unreadable_count == 1, what="the locked entry")
    wait_until_idle(rig, box)
    box.inject(UNAVAILABLE, "list", times=None)

    rig.add(alice.new_bundle())
    later = alice.app.schedule("ends the poll", in_an_hour())

    rig.wait_for(later, State.SCHEDULED)
    rig.wait_for(locked, State.SCHEDULED)
