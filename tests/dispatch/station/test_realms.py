import asyncio

import pytest

from dispatch.model.outcomes import Result, Setback
from dispatch.model.policy import CONFIRM_LIFETIME, SCOPE_LIFETIME
from dispatch.protocol.events import Scope
from dispatch.protocol.ids import token_id
from dispatch.station.realm_reads import joined_realms
from dispatch.station.realms import ScopeFinder
from sandbox import faults
from tests.dispatch.station.client import operations

NOWHERE = token_id("strand", bytes(32))
DOWN = faults.Problem(503, "temporarily_unavailable")


@pytest.fixture
def box(make_box):
    """With the account stream, which alone lists a holder's Realms."""
    return make_box()


@pytest.fixture
def finder(session):
    return ScopeFinder(session)


@pytest.mark.parametrize(
    ("route", "requests"),
    [
        ("known_realm", {"snapshot"}),
        ("creation_event", {"read_event", "snapshot"}),
        ("joined_realms", {"read_event", "subscribe", "snapshot"}),
    ],
)
async def test_each_route_finds_the_realm_the_circle_and_the_encryption(box, alice, session, route, requests):
    for circle in (False, True):
        for encrypted in (False, True):
            realm_id = alice.add_realm()
            strand_id = alice.add_strand(
                realm_id, circle=circle, encrypted=encrypted, create_event_visible=route == "creation_event"
            )
            seen = len(box.requests)

            found = await ScopeFinder(session).find(strand_id, realm_id if route == "known_realm" else None)

            scope = found.strand.scope
            assert (scope.realm_id, scope.circle_id is not None) == (realm_id, circle)
            assert (found.strand.encrypted, found.strand.closed) == (encrypted, None)
            assert set(operations(box, seen)) == requests


async def test_a_realm_and_its_circles_are_encrypted_apart(alice, finder):
    secret_circle = alice.add_strand(circle=True, encrypted=True)
    plain_circle = alice.add_strand(alice.add_realm(encrypted=True), circle=True)

    found = [await finder.find(strand_id) for strand_id in (alice.strand_id, secret_circle, plain_circle)]

    assert [check.strand.encrypted for check in found] == [False, True, False]


async def test_a_direct_conversation_and_an_archived_strand_take_no_message(alice, finder):
    direct = alice.add_strand(alice.add_realm(purpose="direct_conversation"))
    alice.archive(alice.strand_id)

    assert (await finder.find(direct)).strand.refusal(False, 0) == "unsupported_scope"
    assert (await finder.find(alice.strand_id)).strand.refusal(False, 0) == "strand_not_active"


async def test_a_wrong_guess_at_the_realm_falls_back_to_the_other_routes(box, alice, session):
    for guess in (alice.add_realm(), box.add_holder("bob").realm_id):
        found = await ScopeFinder(session).find(alice.strand_id, guess)

        assert found.strand.scope == Scope(alice.realm_id)


async def test_a_strand_in_no_joined_realm_is_unresolved(box, finder):
    assert await finder.find(box.add_holder("bob").strand_id) is None
    assert await finder.find(NOWHERE) is None


async def test_a_station_without_the_account_stream_lists_no_realms(make_box, client):
    session = await client.enrol(make_box(feed=False).add_holder("alice"))

    assert await joined_realms(session) == []


async def test_the_list_of_realms_is_read_to_its_last_page(box, alice, session):
    added = [alice.add_realm() for _ in range(25)]

    assert await joined_realms(session) == [alice.realm_id, *added]
    assert operations(box).count("subscribe") > 1


@pytest.mark.parametrize("operation", ["read_event", "subscribe", "snapshot"])
async def test_trouble_on_the_way_is_not_taken_for_an_unknown_strand(box, alice, finder, operation):
    strand_id = alice.add_strand(create_event_visible=False)
    box.inject(DOWN, operation, times=None)

    assert await finder.find(strand_id) == Setback(Result.RETRYABLE, "temporarily_unavailable")


async def test_one_broken_realm_does_not_hide_a_strand_in_another(box, alice, finder):
    realm_id = alice.add_realm()
    strand_id = alice.add_strand(realm_id, create_event_visible=False)
    broken = box.inject(faults.RawReply(200, "{}"), "snapshot", times=None, match=alice.realm_id)

    assert (await finder.find(strand_id)).strand.scope == Scope(realm_id)
    assert broken.hits == 1


async def test_one_snapshot_answers_for_every_strand_of_its_realm(box, alice, finder):
    strand_ids = [alice.add_strand() for _ in range(4)]

    found = await asyncio.gather(*map(finder.find, strand_ids))

    assert {check.strand.scope for check in found} == {Scope(alice.realm_id)}
    assert operations(box).count("snapshot") == 1


async def test_an_answer_is_read_again_before_it_is_too_old_to_submit_on(box, client, alice, finder):
    known = await finder.find(alice.strand_id)
    assert await finder.refresh(alice.strand_id, known) == known
    # Forged, since the Station would refuse a proof from a clock that has been moved this far.
    asked_again = box.inject(DOWN, "scan")

    client.clock.instant += SCOPE_LIFETIME - CONFIRM_LIFETIME

    assert isinstance(await finder.refresh(alice.strand_id, known), Setback)
    assert asked_again.hits == 1
