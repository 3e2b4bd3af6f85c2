"""Outcome events through the death of workers and of the database."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from dispatch.model.deliveries import State
from sandbox import faults
from tests.support.events import Hanging, cancelled, subscribe
from tests.support.processes import PATIENCE, STORE, Trap
from tests.support.waiting import wait_until
from tests.worker.fleet.checks import schedule_overdue


@contextmanager
def reading(api):
    """Follows /v1/events as the docs say to. Yields the list that it fills."""
    events, is_over = [], threading.Event()

    def follow():
        after = None
        while not is_over.wait(0.05):
            reply = api.get("/v1/events", params={"after": after, "wait": 1, "limit": 25})
            assert reply.status_code in (200, 503), reply.text
            if reply.ok:
                events.extend(reply.json()["items"])
                after = reply.json()["next_cursor"]

    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(follow)
        try:
            yield events
        finally:
            is_over.set()
            following.result()


def test_a_reader_and_a_webhook_see_every_final_state_although_workers_and_the_database_die(
    fleet, pg_rig, postgres, roomy_box, make_web
):
    rig, box, web = pg_rig, roomy_box, make_web(pg_rig, http_rate=1000)
    holders = [rig.enrol(box, f"holder{n}") for n in range(8)]

    def load(its_holders):
        """Returns a gate behind which one of these messages has landed, unknown to its worker."""
        box.inject(gate := faults.Gate(after_work=True), match=f"{its_holders[0].name} says 020")
        box.inject(faults.Rejected("forbidden"), times=None, match=f"{its_holders[1].name} says 010")
        for holder in its_holders:
            schedule_overdue(holder, 30, strands=2)
        rig.sync()
        return gate

    with Hanging() as receiver, reading(web.client(web.token(None))) as pulled:
        subscribe(rig, receiver)
        fleet.beat()
        gate = load(holders[:4])
        doomed = fleet.worker(2, request_timeout="5s")
        wait_until(lambda: gate.reached.is_set() and receiver.in_hand, PATIENCE, "a submit and a push")
        # What the dead worker was pushing is refused, so only a second push can bring it.
        doomed.kill()
        receiver.fail_next(503, times=receiver.in_hand)
        receiver.hangs = False
        gate.open()

        gate = load(holders[4:])
        traps = [Trap("after", f"{STORE}.settle", "State.SENT"), Trap("after", f"{STORE}.number_events")]
        worker = fleet.worker(2, request_timeout="5s", traps=traps)
        wait_until(gate.reached.is_set, PATIENCE, "the second load to be under way")
        postgres.stop(immediate=True)
        gate.open()
        postgres.start()
        wait_until(lambda: all(d.finished_at for d in rig.deliveries()), 2 * PATIENCE, "every message to end")
        cancelled(rig, holders[0])

        def endings(events):
            return {(event["data"]["id"], event["type"]) for event in events}

        def pushed():
            return [hook.json for hook in receiver.received if hook.status == 204]

        def are_all_seen():
            final = {(d.id, f"delivery.{d.state}") for d in rig.deliveries()}
            return final <= endings(pulled) and endings(pulled) == endings(pushed())

        wait_until(are_all_seen, 2 * PATIENCE, "the reader and the webhook to see every final state")

    states = [delivery.state for delivery in rig.deliveries()]
    assert [states.count(state) for state in (State.SENT, State.CANCELLED)] == [238, 1]
    assert len(worker.trapped) == 2
    assert pulled == [event.as_json() for event in rig.client.events(None, limit=1000).events]
    assert {event["id"]: event for event in pushed()} == {event["id"]: event for event in pulled}
