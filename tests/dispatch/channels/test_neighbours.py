"""No holder's channel delays another's, or puts its own holder off for long."""

import asyncio
import threading
import time
from contextlib import ExitStack

from benchmarks.neighbours.troubles import hanging_apprise_urls, silent_server
from dispatch.channels import apprise
from dispatch.model.channels import AppriseChannel
from dispatch.model.deliveries import Kind, State
from dispatch.model.outcomes import Accepted, Result
from dispatch.model.wakeup import CHANNEL_TEST, WakeUp
from dispatch.when.durations import HOUR, MINUTE
from sandbox import faults
from tests.support.commands import TARGET, push_command, succeed, use_webhook
from tests.support.pipeline import ago
from tests.support.waiting import wait_until

YEAR_SECONDS = 365 * 24 * 3600


def wake(holder, urls, longest_wait=MINUTE):
    wakeup = WakeUp("msg_1", CHANNEL_TEST, "2030-03-01T09:00:00.000Z", {"holder": holder, "id": "test:1"})
    return asyncio.ensure_future(apprise.deliver(AppriseChannel(urls=urls), wakeup, longest_wait))


async def test_apprise_reaches_a_holder_once_while_the_addresses_of_many_others_hang(receiver):
    receiver.fail_next(200)
    with ExitStack() as connections, silent_server() as server:
        server.settimeout(30)
        stuck = [wake(f"stuck{n}", hanging_apprise_urls(server, 2, read_seconds=60)) for n in range(130)]
        for _ in stuck:
            connections.enter_context((await asyncio.to_thread(server.accept))[0])

        assert await wake("alice", [receiver.url.replace("http://", "json://")]) == Accepted()
        assert not any(attempt.done() for attempt in stuck)
    await asyncio.gather(*stuck)

    assert len(receiver.received) == 1


async def test_attempts_that_time_out_and_still_hang_count_against_their_holders_threads(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(apprise, "_notify", lambda *_: released.wait(60))

    results = [(await wake("alice", ["json://127.0.0.1"], 1)).result for _ in range(4)]
    released.set()

    assert results == [Result.UNKNOWN] * 2 + [Result.RETRYABLE] * 2
    wait_until(lambda: all(thread.name != "apprise" for thread in threading.enumerate()))
    assert await wake("alice", ["json://127.0.0.1"]) == Accepted()


def wait_after_one_failure(rig, holder):
    holder.app.remind(TARGET, ago(1))
    rig.sync()
    rig.start()
    [(wake_at,)] = wait_until(lambda: rig.sql("SELECT wake_at FROM deliveries WHERE failures = 1"))
    assert rig.deliveries(Kind.REMINDER)[0].state == State.FROZEN
    return wake_at - time.time() * 1000


def test_a_webhook_that_asks_for_a_year_gets_an_hour(rig, box, receiver):
    alice = rig.enrol(box)
    use_webhook(rig, receiver)
    receiver.fail_next(503, headers={"Retry-After": str(YEAR_SECONDS)})

    assert HOUR - MINUTE < wait_after_one_failure(rig, alice) < HOUR + MINUTE


def test_a_gateway_that_asks_for_a_year_gets_an_hour(rig, box, tmp_path):
    alice = rig.enrol(box)
    succeed(rig, *push_command(box, alice, tmp_path))
    box.inject(faults.Problem(429, "rate_limited", YEAR_SECONDS), "push")

    assert HOUR - MINUTE < wait_after_one_failure(rig, alice) < HOUR + MINUTE
