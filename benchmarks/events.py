"""What outcome events cost a burst.

Two fleets, each with its own PostgreSQL and Redis, send the same burst at the same moment, and one of them records
no events. A machine's speed drifts by far more than the difference, and this way both meet the same drift.
"""

import argparse
import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from statistics import median

from benchmarks.speed import ours
from benchmarks.speed.stage import Stage, fresh_stage, now
from benchmarks.speed.usage import processor_seconds
from benchmarks.speed.world import Message
from sandbox import WebhookReceiver
from tests.support.blocking import BlockingClient
from tests.support.processes import Process
from tests.support.servers import Postgres, Redis
from worker.settings import Settings

_TARGET_PERCENT = 5
_MESSAGES_PER_HOLDER = 20
POSTGRES = {"fsync": "on", "max_connections": 300, "shared_buffers": "1GB", "max_wal_size": "8GB"}
_JUDGED = "processor time until the last submit"


def measure(stage: Stage, messages: list[Message], start: int) -> dict[str, float]:
    readings = []

    def meter(worker: Process) -> None:
        database = stage.database_seconds()
        readings.append((database + processor_seconds(worker.pid), database))

    timing = ours.run(stage, messages, start=start, meter=meter)
    due, submitted, retired = readings
    return {
        _JUDGED: submitted[0] - due[0],
        "PostgreSQL's part of that": submitted[1] - due[1],
        "processor time until retired": retired[0] - due[0],
        "time until settled": timing.settled,
    }


def one_round(servers: list[tuple[Postgres, Redis]], options: argparse.Namespace) -> list[dict[str, float]]:
    """The figures without events, and with them."""
    holders = max(1, options.messages // _MESSAGES_PER_HOLDER)
    messages = [Message(number % holders, number) for number in range(options.messages)]
    with ExitStack() as stack:
        without, recording = stages = [stack.enter_context(fresh_stage(*pair)) for pair in servers]
        for stage in stages:
            ours.enrol(stage, {})
        without.sql.execute("DROP TRIGGER ending_is_an_event ON deliveries")
        if options.subscribed:
            receiver = stack.enter_context(WebhookReceiver())
            settings = Settings(database_url=recording.database_url, master_key=ours.MASTER_KEY)
            with closing(BlockingClient(settings, print)) as client:
                client.add_subscription(None, receiver.url, receiver.secret)
        start = now() + options.lead * 1000
        with ThreadPoolExecutor() as pool:
            runs = [pool.submit(measure, stage, messages, start) for stage in stages]
        figures = [run.result() for run in runs]
        assert [stage.one("SELECT count(number) FROM events") for stage in stages] == [0, len(messages)]
        if options.subscribed:
            recording.wait_for(lambda: len(receiver.received) >= len(messages), "the pushes")
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=10_000, help="for each of the two fleets")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--lead", type=int, default=120, help="seconds for the fleets to learn of the plans")
    parser.add_argument("--subscribed", action="store_true", help="also push each event, which has no target")
    options = parser.parse_args()
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65_536), hard))

    costs: dict[str, list[float]] = {}
    with ExitStack() as stack:
        servers = [(stack.enter_context(Postgres(POSTGRES)), stack.enter_context(Redis())) for _ in range(2)]
        for number in range(1, options.rounds + 1):
            without, recording = one_round(servers, options)
            servers.reverse()
            for name, plain in without.items():
                costs.setdefault(name, []).append(100 * (recording[name] / plain - 1))
                print(
                    f"round {number}  {name}: {plain:.2f} s, with events {recording[name]:.2f} s", flush=True
                )
    for name, each in costs.items():
        print(f"  {name}: {median(each):+.1f}% ({min(each):+.1f} to {max(each):+.1f})")
    if options.subscribed:
        return 0
    is_met = (cost := median(costs[_JUDGED])) < _TARGET_PERCENT
    print(f"{'met   ' if is_met else 'MISSED'}  events cost the burst under {_TARGET_PERCENT}%: {cost:.2f}")
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
