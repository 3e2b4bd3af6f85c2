"""A holder to whom nothing happens costs next to nothing, and is followed as closely as ever."""

from collections import Counter

import pytest

from dispatch.duties import feed
from dispatch.model.claims import Duty
from dispatch.model.deliveries import State
from tests.support.feed import checkpoint, in_an_hour
from tests.support.pipeline import requests
from tests.support.waiting import wait_until


@pytest.fixture
def box(make_box, monkeypatch):
    monkeypatch.setattr(feed, "_SHORTEST_IDLE_POLL", 0)
    return make_box(poll_seconds=0.02, rate_limit=100_000)


def poll_on(box, polls=10):
    wanted = len(requests(box, "subscribe")) + polls
    wait_until(lambda: len(requests(box, "subscribe")) >= wanted, what="more polls")


def settle_in(rig, box):
    alice, stayed = rig.enrol(box), []
    rig.hooks.after["note_idle_polls"].append(stayed.append)
    rig.start()
    wait_until(lambda: len(stayed) > 2 and checkpoint(rig).last_success_at, what="idle polls")
    return alice


def test_idle_polls_share_one_claim_and_keep_the_checkpoint_fresh(any_rig, box):
    rig, calls = any_rig, Counter()
    settle_in(rig, box)
    rig.hooks.after["mirror_frame"].append(lambda *_: calls.update(["mirror_frame"]))
    rig.hooks.after["release"].append(lambda releases: calls.update(each.claim.duty for each in releases))
    before, syncs = checkpoint(rig).last_success_at, rig.metric("syncs_total", coverage="complete")

    poll_on(box)
    wait_until(lambda: checkpoint(rig).last_success_at > before, what="an idle poll to be stored")

    assert calls["mirror_frame"] == calls[Duty.FEED] == 0
    assert rig.metric("syncs_total", coverage="complete") >= syncs + 8


def test_a_plan_is_found_after_any_number_of_idle_polls(rig, box):
    alice = settle_in(rig, box)

    rig.wait_for(alice.app.schedule("hello", in_an_hour()), State.SCHEDULED)


def test_pausing_the_holder_ends_the_polls(rig, box):
    settle_in(rig, box)

    assert rig.cli("holder", "pause", "alice").status == 0

    asleep = "SELECT 1 FROM duties WHERE duty = 'feed' AND token IS NULL AND due_at IS NULL"
    wait_until(lambda: rig.sql(asleep), what="the feed to be given up")


def test_a_followed_holder_is_not_claimed_for_a_list_at_every_interval(make_rig, sqlite_url, box):
    rig = make_rig(sqlite_url, sync_interval="100ms")
    settle_in(rig, box)

    put_off = "SELECT 1 FROM duties, holders WHERE duty = 'sync' AND due_at > followed_at + 300000"
    wait_until(lambda: rig.sql(put_off), what="the next look to be minutes away")
