"""What requests cost, and whether a flood of them makes a message late: python -m benchmarks.floods [NAME ...]

Each flood has a real `sendlater run` that also serves HTTP, with default settings, and a Station that allows 300
requests a minute. One holder floods it from another process, over 32 connections and 8 tokens, and never waits.
Meanwhile another holder at the same Station has a message due every second. The exit status is 1 if one of those is
a second late, if the Station refuses a request or the server fails one, or if scheduling a message costs more than one.
"""

import argparse
import asyncio
import json
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

import aiohttp

from benchmarks.neighbours.stage import staged
from tests.support.processes import Fleet
from tests.support.servers import Postgres
from tests.support.waiting import wait_until
from tests.support.web import Api
from worker.logs import configure_logs

_CONNECTIONS, _TOKENS, _LIMIT = 32, 8, 300
_TARGET_SECONDS = 1
_LEAD_SECONDS, _PATIENCE_SECONDS = 3, 70
_PLANS_TO_READ = 5000
_MESSAGES_COUNTED = 25
_MESSAGE = {"strand": "General", "at": "in 2h"}
# For each, the method, the path and the body.
FLOODS = {
    "none": None,
    "tokenless": ("GET", "/v1/me", None),
    "agendas": ("GET", "/v1/agenda", None),
    "later": ("POST", "/v1/messages", _MESSAGE),
    "now": ("POST", "/v1/messages", _MESSAGE | {"at": "now"}),
}


def flood(url, secrets, name, until):
    """Returns how often each status was answered."""
    (method, path, body), statuses, numbers = FLOODS[name], Counter(), count()

    async def keep_asking(session, secret):
        headers = {"Authorization": f"Bearer {secret[::-1] if name == 'tokenless' else secret}"}
        while time.time() < until:
            sent = body and body | {"text": str(next(numbers))}
            async with session.request(method, url + path, json=sent, headers=headers) as reply:
                await reply.read()
                statuses[reply.status] += 1

    async def ask():
        async with aiohttp.ClientSession() as session:
            await asyncio.gather(*(keep_asking(session, secrets[n % _TOKENS]) for n in range(_CONNECTIONS)))

    asyncio.run(ask())
    return statuses


@contextmanager
def serving(command):
    """Yields the server's URL once it is ready."""
    with tempfile.TemporaryDirectory() as folder:
        fleet = Fleet(Path(folder), {}, http_addr="127.0.0.1:0", lease="")
        process = fleet.sendlater(command)
        try:
            yield process.wait_for_event("http_started")["url"]
        finally:
            process.kill()
            for failure in process.events("request_failed")[:1]:
                print(json.dumps(failure, indent=1), file=sys.stderr)


def requests_a_message(database_url):
    """By a Strand's id and by its name, with keys, once a first message has looked the Strand up."""
    with staged(database_url) as stage:
        alice, costs = stage.enrol(station := stage.station(rate_limit=_LIMIT), "alice"), []
        with serving("serve") as url, Api(url, stage.client.create_token("alice")[1]) as api:
            for strand in (alice.strand_id, "General"):
                api.schedule(strand=strand)
                before = len(station.requests)
                for number in range(_MESSAGES_COUNTED):
                    body = _MESSAGE | {"text": str(number), "strand": strand}
                    api.succeed(
                        "POST",
                        "/v1/messages",
                        201,
                        json=body,
                        headers={"Idempotency-Key": f"{strand}{number}"},
                    )
                costs.append((len(station.requests) - before) / _MESSAGES_COUNTED)
        return costs


def measure(name, seconds, database_url, flooder):
    """Returns each message's lateness, the flood's statuses, and how many requests the Station refused."""
    with staged(database_url) as stage:
        station = stage.station(rate_limit=_LIMIT)
        alice, bob = stage.enrol(station, "alice"), stage.enrol(station, "bob")
        for number in range(_PLANS_TO_READ if name == "agendas" else 0):
            alice.app.schedule(f"Announcement {number}", time.time() + 7200 + number * 60)
        stage.sync(alice)
        secrets = [stage.client.create_token("alice")[1] for _ in range(_TOKENS)]
        with serving("run") as url:
            first = time.time() + _LEAD_SECONDS
            for number in range(seconds):
                bob.app.schedule(str(number), first + number)
            stage.sync(bob)
            statuses = (
                flooder.submit(flood, url, secrets, name, first + seconds).result() if FLOODS[name] else {}
            )
            with suppress(AssertionError):
                wait_until(lambda: len(bob.messages) == seconds, seconds + _PATIENCE_SECONDS, "the messages")
        sent = {int(message.text): message.committed_at for message in bob.messages}
        lateness = [sent.get(number, float("inf")) - first - number for number in range(seconds)]
        return lateness, statuses, sum(request.status == 429 for request in station.requests)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(FLOODS)}")
    parser.add_argument("--seconds", type=int, default=30, help="of each flood")
    parser.add_argument("--postgres", action="store_true", help="a throwaway PostgreSQL, in place of SQLite")
    options = parser.parse_args()
    if unknown := set(options.names) - FLOODS.keys():
        parser.error(f"there is no flood {unknown.pop()}")
    configure_logs("json", "critical")
    with ExitStack() as stack:
        flooder = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
        flooder.submit(int).result()
        new_database = stack.enter_context(Postgres()).create_database if options.postgres else lambda: None
        cost, by_name = requests_a_message(new_database())
        print(f"Station requests for each message that is scheduled: {cost:.2f}, or by name {by_name:.2f}")
        print(f"{'Flood':<10}{'Median (ms)':>12}{'Worst (ms)':>12}{'Refused':>9}  Its answers")
        is_met = cost <= 1
        for name in options.names or FLOODS:
            lateness, statuses, refused = measure(name, options.seconds, new_database(), flooder)
            median, worst = statistics.median(lateness), max(lateness)
            answers = ", ".join(f"{times:,} of {status}" for status, times in sorted(statuses.items()))
            print(
                f"{name:<10}{1000 * median:>12,.0f}{1000 * worst:>12,.0f}{refused:>9}  {answers}", flush=True
            )
            is_met &= worst < _TARGET_SECONDS and not refused and max(statuses, default=0) < 500
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
