"""An answer about a Strand is renewed from its streams, and the snapshot is read only if they leave a doubt."""

import asyncio
import json
from dataclasses import replace

import pytest

from dispatch.protocol.ids import token_id
from dispatch.station import slices as pausing
from dispatch.station.realm_reads import (
    SNAPSHOT_TOO_LARGE,
    SNAPSHOT_UNAVAILABLE,
    joined_realms,
    read_snapshot,
)
from dispatch.station.realms import USABLE_WHEN_SHORT, ScopeFinder
from sandbox import faults
from tests.dispatch.station.client import operations

CHANGES = {
    "scope_encrypted": lambda holder, strand_id: holder.encrypt(strand_id),
    "strand_not_active": lambda holder, strand_id: holder.archive(strand_id),
    "track_disabled": lambda holder, strand_id: holder.set_discussion(strand_id, False),
    "plaintext_not_allowed": lambda holder, _: holder.set_plaintext(service_ids=[]),
}


@pytest.fixture
def renew(box, client, session):
    """What a later claim makes of an answer that has grown old, and the requests that this took."""

    async def renew(strand_id, known):
        client.clock.instant += 1
        seen = len(box.requests)
        found = await ScopeFinder(session).refresh(strand_id, replace(known, checked_at=1))
        return found, operations(box, seen)

    return renew


@pytest.mark.parametrize(("circle", "request_made"), [(False, "scan"), (True, "list_streams")])
async def test_a_quiet_scope_costs_one_request(alice, client, session, renew, circle, request_made):
    strand_id = alice.add_strand(circle=circle)
    known = await ScopeFinder(session).find(strand_id)

    found, requests = await renew(strand_id, known)

    assert (found, requests) == (replace(known, checked_at=client.clock.now()), [request_made])


@pytest.mark.parametrize(("circle", "requests_made"), [(False, ["scan"]), (True, ["list_streams", "scan"])])
async def test_a_conversation_is_read_once_and_needs_no_snapshot(
    alice, session, renew, circle, requests_made
):
    strand_id = alice.add_strand(circle=circle)
    known = await ScopeFinder(session).find(strand_id)
    alice.post("kept", strand_id)
    alice.redact(alice.post("regretted", strand_id))

    found, requests = await renew(strand_id, known)

    assert (found.strand, found.heads[-1], requests) == (known.strand, known.heads[-1] + 3, requests_made)


@pytest.mark.parametrize("circle", [False, True])
@pytest.mark.parametrize("reason", CHANGES)
async def test_a_change_among_the_messages_is_never_missed(alice, client, session, renew, reason, circle):
    strand_id = alice.add_strand(circle=circle)
    known = await ScopeFinder(session).find(strand_id)
    alice.post("before", strand_id)
    CHANGES[reason](alice, strand_id)
    alice.post("after", strand_id)

    found, _ = await renew(strand_id, known)

    assert found.strand.refusal(True, client.clock.now()) == reason


async def test_an_archived_circle_is_noticed_although_its_own_stream_is_quiet(alice, session, renew):
    strand_id = alice.add_strand(circle=True)
    known = await ScopeFinder(session).find(strand_id)
    alice.set_circle_active(strand_id, False)

    assert (await renew(strand_id, known))[0].strand.closed == "circle_not_active"


async def test_an_event_that_is_withheld_takes_a_snapshot(alice, session, renew):
    known = await ScopeFinder(session).find(alice.strand_id)
    alice.post("unseen", visible=False)

    assert (await renew(alice.strand_id, known))[1] == ["scan", "snapshot"]


async def test_a_gap_in_the_stream_takes_a_snapshot(box, alice, session, renew):
    known = await ScopeFinder(session).find(alice.strand_id)
    view = {"commit": {"stream_position": known.heads[0] + 2}, "event": {"kind": "ak.message.create"}}
    box.inject(faults.RawReply(200, json.dumps({"committed_events": [view], "truncated": False})), "scan")

    assert (await renew(alice.strand_id, known))[1] == ["scan", "snapshot"]


async def test_a_station_that_refuses_scans_is_asked_for_the_snapshot(box, alice, session, renew):
    known = await ScopeFinder(session).find(alice.strand_id)
    box.inject(faults.Problem(403, "capability_denied"), "scan")

    found, requests = await renew(alice.strand_id, known)

    assert (found.strand, requests) == (known.strand, ["scan", "snapshot"])


async def test_a_realm_that_another_station_governs_is_judged_by_its_snapshot(alice, client, session, renew):
    realm_id = alice.add_realm(foreign=True)
    strand_id = alice.add_strand(realm_id)
    known = await ScopeFinder(session).find(strand_id)
    assert known.strand.refusal(True, client.clock.now()) is None
    alice.set_plaintext(realm_id, [session.holder.account.station_id])

    found, requests = await renew(strand_id, known)

    assert (found.strand.refusal(True, client.clock.now()), requests) == (
        "plaintext_not_allowed",
        ["snapshot"],
    )


async def test_one_scan_serves_every_strand_of_its_realm(box, alice, session):
    strand_ids = [alice.add_strand() for _ in range(4)]
    known = [replace(await ScopeFinder(session).find(strand_id), checked_at=1) for strand_id in strand_ids]
    seen, finder = len(box.requests), ScopeFinder(session)

    found = await asyncio.gather(*map(finder.refresh, strand_ids, known))

    assert all(map(finder.is_usable, found))
    assert operations(box, seen) == ["scan"]


async def test_a_change_that_no_snapshot_explains_voids_the_answer(box, alice, client, session):
    finder = ScopeFinder(session)
    known = await ScopeFinder(session).find(alice.strand_id)
    known = replace(known, checked_at=client.clock.now() - USABLE_WHEN_SHORT // 2)
    assert finder.is_usable(known, USABLE_WHEN_SHORT)
    alice.encrypt(alice.strand_id)
    box.set_snapshot_bytes(1)

    assert await finder.refresh(alice.strand_id, known) == SNAPSHOT_TOO_LARGE
    assert not finder.is_usable(known, USABLE_WHEN_SHORT)


async def test_a_withdrawal_that_one_look_up_finds_voids_the_fresh_answers_of_others(alice, client, session):
    other_strand = alice.add_strand()
    known = await ScopeFinder(session).find(other_strand)
    alice.set_plaintext(service_ids=[])
    await ScopeFinder(session).find(alice.strand_id)

    found = await ScopeFinder(session).refresh(other_strand, known)

    assert found.strand.refusal(True, client.clock.now()) == "plaintext_not_allowed"


async def test_a_snapshot_is_unavailable_only_if_it_fails_twice(alice, session):
    alice.fail_snapshots(times=1)
    assert alice.strand_id in (await read_snapshot(session, alice.realm_id)).strands

    alice.fail_snapshots(times=2)
    assert await read_snapshot(session, alice.realm_id) == SNAPSHOT_UNAVAILABLE


async def test_a_search_blames_a_realm_without_a_snapshot_only_for_its_own_strands(make_box, client):
    alice = make_box().add_holder("alice")
    hidden, session = alice.add_strand(create_event_visible=False), await client.enrol(alice)
    alice.fail_snapshots()

    assert await ScopeFinder(session).find(hidden) == SNAPSHOT_UNAVAILABLE
    assert await ScopeFinder(session).find(token_id("strand", bytes(32))) is None


@pytest.mark.parametrize("operation", ["snapshot", "subscribe"])
async def test_other_work_runs_between_the_rows_of_a_long_reply(box, alice, session, monkeypatch, operation):
    rests, ids = [], [token_id("realm", number.to_bytes(32)) for number in range(500)]

    async def rest():
        rests.append(None)

    monkeypatch.setattr(pausing, "_SLICE_SECONDS", 0)
    monkeypatch.setattr(pausing, "rest", rest)
    document = {
        "realm_id": alice.realm_id,
        "current_state_entries": [{"selector": {"kind": "message_revision"}}] * len(ids),
        "visible_stream_heads": [],
        "realm_list": {"items": [{"realm_id": realm_id, "membership": "join"} for realm_id in ids]},
    }
    box.inject(faults.RawReply(200, json.dumps(document)), operation)

    if operation == "snapshot":
        assert (await read_snapshot(session, alice.realm_id)).strands == {}
    else:
        assert await joined_realms(session) == ids
    assert len(rests) > len(ids) // 2
