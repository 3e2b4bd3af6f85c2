"""What a process has learnt of a Realm outranks the answers from before, however fresh they are."""

import asyncio
import json
from dataclasses import replace

from dispatch.station.realms import ScopeFinder
from dispatch.when.durations import HOUR
from sandbox import faults
from tests.support.pipeline import gate, reach


async def test_a_slow_snapshot_overrules_an_answer_that_overtook_it(box, alice, client, session):
    parked = gate(box, "snapshot")
    slow = asyncio.create_task(ScopeFinder(session).find(alice.strand_id))
    await asyncio.to_thread(reach, parked)
    client.clock.instant += 1
    known = await ScopeFinder(session).find(alice.strand_id)
    alice.set_plaintext(service_ids=[])
    parked.open()
    await slow

    assert not ScopeFinder(session).is_usable(known)


async def test_a_withdrawal_dated_by_a_fast_clock_does_not_overrule_later_answers(alice, client, session):
    known = await ScopeFinder(session).find(alice.strand_id)
    session.link.withdrawals.note(alice.realm_id, client.clock.now() + HOUR)
    assert not ScopeFinder(session).is_usable(known)
    client.clock.instant += 1

    assert ScopeFinder(session).is_usable(await ScopeFinder(session).find(alice.strand_id))


async def test_a_snapshot_read_for_one_strand_shows_that_the_circle_of_another_is_encrypted(alice, session):
    in_circle, finder = alice.add_strand(circle=True), ScopeFinder(session)
    known = await ScopeFinder(session).find(in_circle)
    alice.encrypt(in_circle)
    await finder.find(alice.strand_id)

    assert (await finder.refresh(in_circle, known)).strand.encrypted


async def test_a_scan_that_stops_short_of_the_listed_head_renews_nothing(box, alice, session):
    in_circle = alice.add_strand(circle=True)
    known = await ScopeFinder(session).find(in_circle)
    alice.encrypt(in_circle)
    box.inject(faults.RawReply(200, json.dumps({"committed_events": [], "truncated": False})), "scan")

    assert (await ScopeFinder(session).refresh(in_circle, replace(known, checked_at=1))).strand.encrypted
