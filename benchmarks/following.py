"""Following, pacing and staying signed in, at full size: python -m benchmarks.following [--only NAME]

Each measurement runs real `beat` and `worker` processes on a throwaway PostgreSQL and Redis, against a
sandbox Station on loopback. The exit status is 1 if any of them misses its target.
"""

import argparse
import json
import os
import resource
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dispatch.commands.schedule import NewMessage
from dispatch.model.bundle import parse_bundle
from dispatch.model.holders import HolderState
from persistence import schema
from persistence.db.database import Database
from sandbox import Sandbox, faults
from tests.support.blocking import BlockingClient
from tests.support.processes import Fleet
from tests.support.servers import Postgres, Redis
from tests.support.waiting import wait_until
from worker.settings import load_settings
from worker.storage import new_master_key

ON_TIME_SECONDS = 1.0
# Both ends of every long poll are open at once.
_OPEN_FILES = 4096


class Bench:
    def __init__(self, box, client, fleet):
        self.box, self.client, self._fleet = box, client, fleet
        self._due = []

    def enrol(self, count):
        holders = [self.box.add_holder(f"holder{n}") for n in range(count)]
        for holder in holders:
            self.client.add_holder(parse_bundle(json.dumps(holder.bundle).encode()))
        return holders

    def start(self, workers):
        self._fleet.beat()
        for worker in [self._fleet.worker(1) for _ in range(workers)]:
            worker.wait_for_event("worker_started")

    def schedule_in_app(self, holder, due):
        holder.app.schedule(self._expect(holder, due), due)

    def schedule_by_command(self, holder, due):
        message = NewMessage(self._expect(holder, due), holder.strand_id, int(due * 1000))
        self.client.send(self.client.holder(holder.name), message)

    def requests(self, operation):
        return [request for request in self.box.requests if request.operation == operation]

    def await_messages(self):
        """Print what arrived. Answers whether each plan made one message, and the worst lateness."""
        deadline = max(due for _, _, due in self._due) + 30
        while not all(arrivals := self._arrivals()) and time.time() < deadline:
            time.sleep(0.2)
        lateness = [late for each in arrivals for late in each] or [float("inf")]
        once = sum(len(each) == 1 for each in arrivals)
        print(f"  sent once: {once} of {len(arrivals)}")
        print(
            f"  lateness: p50 {statistics.median(lateness) * 1000:.0f} ms, max {max(lateness) * 1000:.0f} ms"
        )
        return once == len(arrivals) and min(lateness) >= 0, max(lateness)

    def _expect(self, holder, due):
        self._due.append((holder, text := f"message {len(self._due)}", int(due * 1000) / 1000))
        return text

    def _arrivals(self):
        return [
            [message.committed_at - due for message in holder.messages if message.text == text]
            for holder, text, due in self._due
        ]


@contextmanager
def bench(**station):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(Postgres()).create_database()
        schema.migrate(Database(url, pooled=False))
        env = {
            "SENDLATER_HOME": str(folder / "home"),
            "SENDLATER_DATABASE_URL": url,
            "SENDLATER_BROKER_URL": stack.enter_context(Redis()).url,
            "SENDLATER_MASTER_KEY": new_master_key(),
        }
        for name in [name for name in os.environ if name.startswith("SENDLATER_")]:
            del os.environ[name]
        os.environ.update(env)
        client = BlockingClient(load_settings(), print)
        stack.callback(client.close)
        box = stack.enter_context(Sandbox(**station))
        # The default lease, in place of the short one that tests use.
        fleet = Fleet(folder / "fleet", env, lease="15s")
        stack.callback(lambda: [process.kill() for process in fleet.processes])
        yield Bench(box, client, fleet)


def many_followed():
    """500 followed holders on one worker process; another client writes each plan 3 s before it is due."""
    with bench() as run:
        holders = run.enrol(500)
        run.start(workers=1)

        def all_followed():
            time.sleep(0.5)
            return len({poll.holder for poll in run.requests("subscribe") if poll.status is None}) == 500

        wait_until(all_followed, 180, "every holder to be followed")
        # Over 40 s, which takes in the moment when all the idle polls end together.
        for holder in holders[::5]:
            run.schedule_in_app(holder, time.time() + 3)
            time.sleep(0.4)
        all_once, worst = run.await_messages()
        return all_once and worst <= ON_TIME_SECONDS


def rate_limited():
    """300 idle holders on a Station that allows 300 requests a minute, with a plan due every 10 s."""
    with bench(rate_limit=300) as run:
        holders = run.enrol(300)
        # Enrolling has spent this minute's allowance.
        time.sleep(61)
        began, before = time.time(), len(run.box.requests)
        for n, holder in enumerate(holders[::20]):
            run.schedule_by_command(holder, began + 30 + 10 * n)
        run.start(workers=1)
        all_once, worst = run.await_messages()
        requests = run.box.requests[before:]
        refused = sum(request.status == 429 for request in run.box.requests)
        synced = sum(view.checkpoint.last_success_at is not None for view in run.client.views.holders())
        print(f"  429s: {refused} in {len(requests)} requests over {time.time() - began:.0f} s")
        print(f"  holders that have had their turn: {synced} of {len(holders)}")
        return all_once and worst <= ON_TIME_SECONDS and not refused


def short_grants():
    """Grants of 60 s and two workers, for three lifetimes, with the reply to one refresh lost."""
    with bench(grant_lifetime=60) as run:
        holders = run.enrol(5)
        lost = run.box.inject(faults.DropReply(), "refresh")
        run.start(workers=2)
        for n in range(90):
            run.schedule_in_app(holders[n % len(holders)], time.time() + 3)
            time.sleep(2)
        all_once, _ = run.await_messages()
        paused = sum(view.state is HolderState.PAUSED for view in run.client.views.holders())
        print(
            f"  refreshes: {len(run.requests('refresh'))}, replies lost: {lost.hits}, holders paused: {paused}"
        )
        return all_once and lost.hits == 1 and not paused


MEASUREMENTS = {"many-followed": many_followed, "rate-limited": rate_limited, "short-grants": short_grants}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=MEASUREMENTS)
    only = parser.parse_args().only
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (_OPEN_FILES if hard < 0 else min(_OPEN_FILES, hard), hard)
        )
    missed = False
    for name in [only] if only else MEASUREMENTS:
        print(f"{name}: {MEASUREMENTS[name].__doc__}", flush=True)
        met = MEASUREMENTS[name]()
        print(
            f"  {'met' if met else 'MISSED'}, at a load of {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"
        )
        missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
