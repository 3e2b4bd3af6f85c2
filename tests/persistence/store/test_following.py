import pytest

from dispatch.model.claims import Duty
from dispatch.model.holders import Coverage, FeedPosition
from dispatch.ports.clock import LongestWaits
from dispatch.ports.following import IdlePoll
from dispatch.ports.mirror import SyncReport
from dispatch.when.durations import HOUR
from tests.persistence.desk import LEASE

OURS, THEIRS = 1, 2


@pytest.fixture
def feed(desk, store, alice):
    """A claim that has caught up, and that only its heartbeat keeps."""
    [claim] = desk.claims(Duty.FEED)
    store.mirror_frame(claim, [], FeedPosition("first", in_baseline=False))
    store.checkpoint(alice.id, SyncReport(desk.now, by_feed=True), claim)
    assert store.beat(OURS, [claim], LEASE) == [True]
    desk.expire(claim)
    return claim


def is_due(store):
    return Duty.FEED in store.tick({Duty.FEED: 0}).due_duties


def idle(claim, as_of=None):
    return IdlePoll(claim, Coverage.COMPLETE, "later", as_of)


def test_a_kept_claim_outlasts_its_lease_and_being_woken(desk, store, alice, feed):
    desk.set_duty(alice, Duty.FEED, due_at=1)

    assert (is_due(store), desk.claims(Duty.FEED)) == (False, [])
    assert store.mirror_frame(feed, [], FeedPosition("second", in_baseline=False))


def test_a_beat_writes_only_the_heartbeat(desk, store, feed):
    before = desk.everything(but=["heartbeats"])

    assert store.beat(OURS, [feed], 2 * HOUR) == [True]

    assert desk.everything(but=["heartbeats"]) == before
    assert desk.run("SELECT alive_until FROM heartbeats")[0][0] >= desk.now + 2 * HOUR


def test_the_claims_of_a_stopped_heartbeat_are_taken_over_and_fenced(desk, store, feed):
    desk.run("UPDATE heartbeats SET alive_until = 1")

    assert is_due(store)
    [successor] = desk.claims(Duty.FEED)

    assert successor.taken_over
    assert desk.run("SELECT id FROM heartbeats") == []
    assert (store.beat(OURS, [feed], LEASE), store.beat(THEIRS, [successor], LEASE)) == ([False], [True])
    assert not store.mirror_frame(feed, [], FeedPosition("stale", in_baseline=False))
    assert store.note_idle_polls([idle(feed, desk.now)]) == [False]


def test_a_claim_that_its_process_no_longer_works_on_is_freed_by_the_next_beat(desk, store, feed):
    desk.add("bob")
    [other] = desk.claims(Duty.FEED)

    assert store.beat(OURS, [other], LEASE) == [True]

    assert [claim.holder.name for claim in desk.claims(Duty.FEED)] == ["alice"]


def test_a_released_claim_is_due_when_it_asks_to_be(desk, store, feed):
    assert desk.release(feed, desk.past) == desk.past
    assert not desk.claims(Duty.FEED)[0].taken_over


def test_a_heartbeat_that_a_fast_clock_left_far_ahead_is_shortened(desk, store, feed):
    store.beat(OURS, [feed], 24 * HOUR)

    store.end_long_throttles(LongestWaits(wait=HOUR, lease=0, longest_lease=HOUR, hold=0))

    assert is_due(store)


def test_an_idle_poll_is_stored_only_when_asked(desk, store, alice, feed):
    before = desk.everything()
    assert store.note_idle_polls([idle(feed)]) == [True]
    assert desk.everything() == before

    assert store.note_idle_polls([idle(feed, later := desk.now + 5)]) == [True]

    stored = store.holder(alice.id)
    assert (stored.feed.cursor, stored.followed_at, stored.checkpoint.last_success_at) == (
        "later",
        later,
        later,
    )
    assert desk.run("SELECT last_complete_at FROM holders") == [(later,)]


@pytest.mark.parametrize("as_of", [None, 1])
@pytest.mark.parametrize("change", [{"version": 99}, {"feed_cursor": None}, {"coverage": "partial"}])
def test_a_holder_that_has_changed_ends_the_claim(desk, store, alice, feed, change, as_of):
    desk.set_holder(alice, **change)
    before = desk.everything()

    assert store.note_idle_polls([idle(feed, as_of)]) == [False]
    assert desk.everything() == before


@pytest.mark.parametrize(("station", "may_stay"), [("north", False), ("south", True)])
def test_a_claim_makes_way_for_a_holder_who_waits_at_its_own_station(desk, store, feed, station, may_stay):
    desk.set_duty(desk.add("bob", station=station), Duty.FEED, due_at=1)

    assert store.note_idle_polls([idle(feed)]) == [may_stay]
