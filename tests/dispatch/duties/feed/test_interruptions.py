"""However a poll ends, no write is lost."""

import asyncio
import json
import time

import pytest

from dispatch.model.deliveries import State
from dispatch.model.holders import HolderState
from dispatch.station.answers import MALFORMED
from dispatch.station.feed import FrameKind, read_frames
from dispatch.station.transport import Reply
from sandbox import faults
from tests.support.feed import baselines, follow, in_an_hour, position
from tests.support.pipeline import UNAVAILABLE, ago, gate, reach, requests
from tests.support.waiting import wait_until

END = '{"kind":"catchup_complete","cursor":"ak:cursor:later"}'


def parse_frames(body):
    return asyncio.run(read_frames(Reply(200, {}, body)))


def delta(**payload):
    event = {"kind": "ak.account_data.set", "payload": payload}
    return json.dumps({"kind": "delta", "cursor": "ak:cursor:next", "account_data": {"events": [event]}})


BAD_LINES = {
    "half a line": '{"kind":"delta","cur',
    "html": "<html>Sign in</html>",
    "not an object": "[]",
    "no cursor": '{"kind":"delta"}',
    "cursor of another type": '{"kind":"delta","cursor":7}',
    "cursor with a control character": '{"kind":"delta","cursor":"a\\u0000"}',
    "events that are not events": '{"kind":"delta","cursor":"c","account_data":{"events":[7]}}',
    "no key": delta(expected_server_revision=0),
    "revision as text": delta(key="ak.k", expected_server_revision="0"),
    "negative revision": delta(key="ak.k", expected_server_revision=-1),
}


@pytest.mark.parametrize("line", BAD_LINES.values(), ids=BAD_LINES)
def test_one_bad_line_spoils_the_whole_reply(line):
    assert parse_frames(f"{line}\n{END}\n".encode()) == MALFORMED


def test_heartbeats_and_unknown_frames_are_ignored_and_the_older_checkpoint_is_read():
    frames = parse_frames(b'{"kind":"heartbeat"}\n\n{"kind":"novel"}\r\n{"kind":"frontier","cursor":"c"}')

    assert [(frame.kind, frame.cursor) for frame in frames] == [(FrameKind.FRONTIER, "c")]


def test_a_write_is_read_from_either_member_at_the_revision_after_the_expected_one():
    lines = [
        delta(key="ak.a", expected_server_revision=0, encrypted_payload={"n": 1}),
        delta(key="ak.b", expected_server_revision=1, body={"n": 2}),
        delta(key="ak.c", expected_server_revision=2, tombstone=True),
    ]

    entries = [entry for frame in parse_frames("\n".join(lines).encode()) for entry in frame.entries]

    read = [(entry.revision, entry.live, entry.content) for entry in entries]
    assert read == [(1, True, {"n": 1}), (2, True, {"n": 2}), (3, False, None)]


@pytest.mark.parametrize(
    "fault",
    [faults.Truncate(), faults.RawReply(200, f"{BAD_LINES['no key']}\n{END}"), faults.RawReply(200, "")],
    ids=["breaks off", "bad frame", "empty"],
)
def test_a_malformed_reply_moves_no_cursor_and_loses_no_write(rig, box, fault):
    alice = rig.enrol(box)
    follow(rig, box).stop()
    before, plan_id = position(rig), alice.app.schedule("hello", in_an_hour())
    box.inject(UNAVAILABLE, "list", times=None)
    box.inject(fault, "subscribe")
    next_poll = gate(box, "subscribe")
    rig.start()

    reach(next_poll)
    assert position(rig) == before
    next_poll.open()

    rig.wait_for(plan_id, State.SCHEDULED)


@pytest.mark.parametrize(("interrupt", "new_baselines"), [("drop_feed", 0), ("require_resync", 1)])
def test_an_interrupted_feed_is_taken_up_again_no_sooner_than_asked(rig, box, interrupt, new_baselines):
    alice = rig.enrol(box)
    follow(rig, box)
    taken, polls, interrupted_at = baselines(rig), len(requests(box, "subscribe")), time.time()

    getattr(alice, interrupt)(reconnect_after_ms=1200)
    plan_id = alice.app.schedule("hello", in_an_hour())

    rig.wait_for(plan_id, State.SCHEDULED)
    rig.stop()
    again = requests(box, "subscribe")[polls]
    assert again.time >= interrupted_at + 1.2
    assert (again.status, len(set(taken)), len(requests(box, "list"))) == (200, new_baselines, 1)


@pytest.mark.parametrize(
    "refusal",
    [None, faults.Problem(400, "param_invalid", reason_code="invalid_cursor")],
    ids=["expired", "not a cursor"],
)
def test_a_refused_cursor_is_followed_by_a_new_baseline(rig, box, refusal):
    alice = rig.enrol(box)
    follow(rig, box).stop()
    plan_id, taken = alice.app.schedule("hello", in_an_hour()), baselines(rig)
    box.inject(UNAVAILABLE, "list", times=None)
    if refusal:
        box.inject(refusal, "subscribe", match="after=")
    else:
        alice.expire_cursors()

    rig.start()

    rig.wait_for(plan_id, State.SCHEDULED)
    wait_until(lambda: taken, what="a baseline")


def test_a_station_that_refuses_every_cursor_is_not_polled_in_a_busy_loop(make_rig, sqlite_url, box):
    rig = make_rig(sqlite_url, retry_base="300ms")
    rig.enrol(box).app.schedule("hello", in_an_hour())
    box.inject(faults.Problem(410, "cursor_expired"), "subscribe", match="after=", times=None)
    rig.start()

    wait_until(lambda: len(requests(box, "subscribe")) >= 3, what="a second baseline")

    _, refused, again, *_ = requests(box, "subscribe")
    assert again.time - refused.time >= 0.29


def test_a_poll_ended_as_unauthorized_goes_on_under_the_stored_grant(rig, box):
    alice = rig.enrol(box)
    follow(rig, box)
    box.inject(UNAVAILABLE, "list", times=None)
    reload = rig.pause("before", "holder")

    alice.kill_grant()
    reload.wait()
    rig.add(alice.new_bundle())
    reload.resume()

    rig.wait_for(alice.app.schedule("hello", in_an_hour()), State.SCHEDULED)
    assert rig.client.holder_view("alice").state is HolderState.ACTIVE


def test_a_poll_ended_as_unauthorized_pauses_a_holder_whose_grant_is_dead(rig, box):
    alice = rig.enrol(box)
    follow(rig, box)

    alice.kill_grant()

    wait_until(lambda: rig.client.holder_view("alice").state is HolderState.PAUSED, what="the pause")
    idle = "SELECT 1 FROM duties WHERE duty = 'feed' AND token IS NULL AND due_at IS NULL"
    wait_until(lambda: rig.sql(idle), what="the polling to end")


def test_a_429_on_a_feed_holds_only_that_feed(rig, box):
    alice, bob = rig.enrol(box), rig.enrol(box, "bob")
    box.inject(faults.Problem(429, "rate_limited", retry_after=3600), "subscribe", holder=alice)
    plan_id = alice.app.schedule("listed", ago(1))
    first_list = gate(box, "list", holder=alice)
    rig.start()
    held = "SELECT 1 FROM duties WHERE duty = 'feed' AND due_at > :later"
    wait_until(lambda: rig.sql(held, later=(in_an_hour() - 120) * 1000), what="the feed to be held")
    first_list.open()

    rig.wait_for(plan_id, State.SENT)
    rig.wait_for(bob.app.schedule("followed", ago(1)), State.SENT)

    assert [poll.status for poll in requests(box, "subscribe") if poll.holder == "alice"] == [429]
