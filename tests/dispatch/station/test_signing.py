"""Which requests are signed, and what finding that out costs."""

import asyncio

import pytest

from dispatch.model.allowance import Ledger, Priority
from dispatch.model.outcomes import Result, Setback
from dispatch.model.policy import Policy
from dispatch.station.account_data import control_realm
from dispatch.station.feed import poll
from dispatch.station.pacing import Pacer
from dispatch.when.durations import MINUTE
from sandbox import faults
from tests.dispatch.station.client import Client
from tests.support.grants import refusals
from tests.support.pipeline import gate, reach

REFUSED, SIGNED, UNSIGNED = ("unsigned", 401), ("signed", 200), ("unsigned", 200)


class Wire:
    """A real transport that notes how each authenticated request went."""

    def __init__(self, transport):
        self._transport = transport
        self._seen = []

    async def request(self, method, url, headers, *arguments, **options):
        reply = await self._transport.request(method, url, headers, *arguments, **options)
        if "Authorization" in headers:
            self._seen.append(("signed" if "Signature" in headers else "unsigned", reply.status))
        return reply

    def take(self):
        seen, self._seen = self._seen, []
        return seen


@pytest.fixture
async def wire(make_transport):
    return Wire(make_transport())


@pytest.fixture
def client(wire):
    return Client(wire, Policy())


@pytest.fixture
async def session(client, alice, wire):
    session = await client.enrol(alice)
    wire.take()
    return session


async def newly_started(client, box, people, patience=MINUTE):
    """Sessions on one link, which has made no authenticated request yet."""
    holders = [(await client.enrol(person)).holder for person in people]
    link = client.link(box.url)
    await link.describe()
    link.signing.patience = patience
    return [client.session(holder, link) for holder in holders]


async def test_an_ordinary_station_gets_no_signature(session, alice, wire):
    assert await control_realm(session) == session.holder.control_realm_id
    assert wire.take() == [UNSIGNED]


async def test_one_refusal_teaches_the_whole_process_to_sign(client, box, session, wire):
    box.set_sovereign(True)

    for asking in (session, session, client.session(session.holder)):
        assert await control_realm(asking) == session.holder.control_realm_id

    assert wire.take() == [REFUSED, SIGNED, SIGNED, SIGNED]


@pytest.mark.parametrize("sovereign", [False, True])
async def test_a_dead_grant_is_recognised_and_changes_nothing_for_others(
    client, box, session, alice, wire, sovereign
):
    bob = client.session((await client.enrol(box.add_holder("bob"))).holder, session.link)
    box.set_sovereign(sovereign)
    await control_realm(bob)
    alice.kill_grant()
    wire.take()

    assert await control_realm(session) == Setback(Result.UNAUTHORIZED, "unauthenticated")
    await control_realm(bob)

    assert wire.take() == ([("signed", 401), SIGNED] if sovereign else [REFUSED, ("signed", 401), UNSIGNED])


@pytest.mark.parametrize("dead", [0, 1])
async def test_holders_who_start_together_do_not_each_pay_for_finding_out(client, box, wire, dead):
    people = [box.add_holder(f"holder{n}") for n in range(20)]
    sessions = await newly_started(client, box, people)
    for person in people[:dead]:
        person.kill_grant()
    box.set_sovereign(True)
    wire.take()

    await asyncio.gather(*map(control_realm, sessions))

    assert wire.take() == [REFUSED, ("signed", 401)] * dead + [REFUSED] + [SIGNED] * (20 - dead)


async def test_a_first_request_that_hangs_does_not_stop_the_others(client, box, alice):
    first, second = await newly_started(client, box, [alice, box.add_holder("bob")], patience=10)
    parked = gate(box, "*", holder=alice)
    hanging = asyncio.create_task(control_realm(first))
    await asyncio.to_thread(reach, parked)

    assert await asyncio.wait_for(control_realm(second), 30) == second.holder.control_realm_id

    parked.open()
    await hanging


async def test_others_sign_while_the_first_signed_request_is_a_long_poll(client, make_box):
    box = make_box(poll_seconds=300)
    first, second = await newly_started(client, box, [box.add_holder("alice"), box.add_holder("bob")], 10)
    cursor = (await poll(first, None))[-1].cursor
    box.set_sovereign(True)
    # The first fault lets the unsigned poll through to its refusal, so the gate meets the signed one.
    box.inject(faults.Delay(0), "subscribe")
    parked = gate(box, "subscribe")
    polling = asyncio.create_task(poll(first, cursor))
    await asyncio.to_thread(reach, parked)

    assert await control_realm(second) == second.holder.control_realm_id

    assert (refusals(box), second.link.signing.is_demanded) == (["subscribe"], True)
    polling.cancel()


async def test_signing_is_checked_now_and_then_and_stops_with_the_mode(client, box, session, wire):
    async def ask_twice(after):
        client.clock.instant += after
        await asyncio.gather(control_realm(session), control_realm(session))
        return sorted(wire.take())

    session.link.signing.recheck_every = 1000
    box.set_sovereign(True)
    await ask_twice(after=0)

    assert await ask_twice(after=999) == [SIGNED, SIGNED]
    assert await ask_twice(after=1) == [SIGNED, SIGNED, REFUSED]
    box.set_sovereign(False)
    assert await ask_twice(after=1000) == [SIGNED, UNSIGNED]
    assert await ask_twice(after=0) == [UNSIGNED, UNSIGNED]


async def test_the_signed_request_is_booked_and_goes_although_the_refusal_used_up_its_share(
    client, box, session, wire
):
    ledger = Ledger()

    async def serve(report):
        return ledger.serve(report, 0, client.clock.now())

    box.set_rate_limit(20)
    session.priority, session.link.pacer = Priority.SYNC, Pacer(serve, client.clock)
    await session.link.describe()
    for _ in range(7):
        await control_realm(session)
    box.set_sovereign(True)

    assert await control_realm(session) == session.holder.control_realm_id
    assert (await control_realm(session)).held_back

    assert sum(sum(slot.values()) for slot in ledger.slots.values()) == len(wire.take()) == 9
    session.link.pacer.close()


@pytest.mark.parametrize("fault", [faults.Problem(429, "rate_limited"), faults.Problem(503, "unavailable")])
async def test_a_signed_request_that_gets_no_verdict_proves_nothing(box, session, alice, fault):
    box.inject(faults.Problem(401, "unauthenticated"), "*")
    box.inject(fault, "*")

    assert (await control_realm(session)).reason == fault.code
    assert not session.link.signing.is_demanded


@pytest.mark.parametrize("status", [302, 400, 403, 431])
async def test_a_proxy_that_turns_signatures_away_locks_nobody_out(box, session, wire, status):
    box.inject(faults.Problem(401, "unauthenticated"), "*")
    box.inject(faults.RawReply(status, "<h1>Blocked</h1>", "text/html"), "*")

    await control_realm(session)
    await control_realm(session)

    assert wire.take() == [REFUSED, ("signed", status), UNSIGNED]
