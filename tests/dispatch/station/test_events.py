import json

import pytest

from dispatch.model.outcomes import Accepted, Result, Setback
from dispatch.protocol import canonical
from dispatch.protocol.encoding import digest
from dispatch.protocol.ids import retype, token_id
from dispatch.station.events import read_back, submit
from sandbox import faults
from tests.dispatch.station.client import message

MISMATCH = Setback(Result.UNKNOWN, "commit_mismatch")
ELSEWHERE = token_id("realm", bytes(32))


def redigested(commit, **members):
    """Changed, with a digest that fits again, so that only the change itself can give it away."""
    signature = commit["signature"]
    unsigned = {name: value for name, value in (commit | members).items() if name != "signature"}
    return unsigned | {"signature": signature | {"signed_digest": digest(canonical.encode(unsigned))}}


@pytest.mark.parametrize("dialect", ["A", "B"])
async def test_the_same_bytes_commit_once_and_are_a_duplicate_from_then_on(make_box, client, dialect):
    box = make_box(dialect=dialect)
    alice = box.add_holder("alice")
    session = await client.enrol(alice)
    event = message(session, alice)

    assert await submit(session, event) == Accepted(Result.COMMITTED)
    assert await submit(session, event) == Accepted(Result.DUPLICATE)

    assert [sent.raw for sent in alice.messages] == [event.body]
    assert client.metrics.seen[-2:] == [("submit", "200")] * 2


async def test_only_a_sound_commit_of_our_event_in_our_scope_counts(box, alice, session):
    event = message(session, alice)
    await submit(session, event)
    commit = await read_back(session, event.event_id)
    circle = {"kind": "circle", "realm_id": alice.realm_id, "circle_id": retype(ELSEWHERE, "circle")}

    async def outcome(offered, status):
        box.inject(faults.RawReply(200, json.dumps({"status": status, "commit": offered})))
        return await submit(session, event)

    for status in ("committed", "duplicate"):
        for unsound in [
            redigested(commit, event_ref=retype(ELSEWHERE, "event")),
            redigested(commit, realm_id=ELSEWHERE),
            redigested(commit, realm_id=ELSEWHERE, stream_ref={"kind": "realm", "realm_id": ELSEWHERE}),
            redigested(commit, stream_ref=circle),
            redigested(commit, previous_commit_ref=None),
            commit | {"signature": commit["signature"] | {"context": "ak.event_proof.v1"}},
            commit | {"stream_position": commit["stream_position"] + 1},
            commit | {"not_canonical": 1.5},
            commit | {"not_text": "\ud800"},
        ]:
            assert await outcome(unsound, status) == MISMATCH, unsound
        assert await outcome(redigested(commit, a_later_member="x"), status) == Accepted(Result(status))


async def test_the_stations_own_refusals_are_understood(alice, session):
    archived = alice.add_strand()
    alice.archive(archived)
    closed = await submit(session, message(session, alice, strand_id=archived))
    alice.encrypt(alice.strand_id)
    encrypted = await submit(session, message(session, alice))
    alice.revoke_device(keep_grant=True)
    revoked = await submit(session, message(session, alice))

    assert closed == Setback(Result.REJECTED, "strand_not_active")
    assert encrypted == Setback(Result.REJECTED, "mls_activation_required")
    assert revoked == Setback(Result.UNAUTHORIZED, "device_revoked")


async def test_a_read_back_finds_an_event_whose_reply_was_lost(box, alice, session):
    event = message(session, alice)
    assert await read_back(session, event.event_id) is None
    box.inject(faults.DropReply())
    await submit(session, event)

    commit = await read_back(session, event.event_id)

    assert commit["event_ref"] == event.event_id
    withheld = json.dumps({"commit": commit, "event_disclosure": {"status": "withheld"}})
    box.inject(faults.RawReply(200, withheld), "read_event", times=2)
    assert await read_back(session, event.event_id) == commit
    assert await read_back(session, retype(ELSEWHERE, "event")) == MISMATCH


async def test_a_read_back_that_fails_is_not_taken_for_absence(box, session):
    for fault, reason in [
        (faults.Problem(503, "revision_unavailable"), "revision_unavailable"),
        (faults.Problem(404, "unrecognized_endpoint"), "unrecognized_endpoint"),
        (faults.RawReply(404, "Not Found", "text/plain"), "http_404"),
        (faults.RawReply(200, "{}"), "commit_mismatch"),
    ]:
        box.inject(fault, "read_event")
        assert (await read_back(session, retype(ELSEWHERE, "event"))).reason == reason
