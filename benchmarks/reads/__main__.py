"""Reads at ten million deliveries, and a burst among them beside one on an empty database.

The two fleets send at the same moment, so that both meet the same drift in the machine's speed.
"""

import argparse
import resource
import shutil
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from statistics import median

from benchmarks.events import POSTGRES, measure
from benchmarks.reads import table
from benchmarks.reads.questions import STATIONS, time_reads
from benchmarks.speed import ours
from benchmarks.speed.stage import Stage, fresh_stage, now, stage_on
from benchmarks.speed.world import Message
from tests.support.servers import Postgres, Redis

_READ_TARGET_MS = 100
_BURST_TARGET_PERCENT = 20
# With the indexes and the write-ahead log.
_BYTES_PER_ROW = 2600
_WITHOUT = {
    "counting": [f"DROP TRIGGER count_{event} ON deliveries" for event in ("inserted", "updated", "deleted")],
    "indexes": [f"DROP INDEX deliveries_by_{key}" for key in ("state", "holder", "reason", "id_ending")],
}

Servers = tuple[Postgres, Redis]


def report(text: str) -> None:
    """A stage swallows what is printed while it stands."""
    print(text, file=sys.__stdout__, flush=True)


def say(is_met: bool, text: str) -> bool:
    report(f"{'met   ' if is_met else 'MISSED'}  {text}")
    return is_met


def extra_percent(pair: Sequence[Stage], options: argparse.Namespace) -> dict[str, float]:
    """How much more the second of the pair takes."""
    messages = [Message(number % table.HOLDERS, number) for number in range(options.messages)]
    start = now() + options.lead * 1000
    with ThreadPoolExecutor() as pool:
        plain, loaded = pool.map(lambda stage: measure(stage, messages, start), pair)
    report("  " + "; ".join(f"{name}: {plain[name]:.2f} s, {loaded[name]:.2f} s" for name in plain))
    return {name: 100 * (loaded[name] / plain[name] - 1) for name in plain}


def medians(rounds: Sequence[dict[str, float]]) -> dict[str, float]:
    for name in rounds[0]:
        each = [figures[name] for figures in rounds]
        report(f"  {name}: {median(each):+.1f}% ({min(each):+.1f} to {max(each):+.1f})")
    return {name: median(figures[name] for figures in rounds) for name in rounds[0]}


def large_table(small: Servers, large: Servers, options: argparse.Namespace) -> bool:
    with fresh_stage(*large) as filled:
        with table.only_for_now(filled, options.rows):
            ours.enrol(filled, STATIONS)
            table.fill(filled, options.rows)
            table.add_overdue(filled)
            verdicts = [
                say(usual < _READ_TARGET_MS, f"{name}: {usual:.0f} ms (at first {first:.0f})")
                for name, usual, first in time_reads(filled)
            ]
        rounds = []
        for _ in range(options.rounds):
            filled.sql.execute("CHECKPOINT")
            with (
                table.only_for_now(filled, options.rows),
                fresh_stage(*small) as empty,
                stage_on(filled.database_url, large[1]) as full,
            ):
                rounds.append(extra_percent([empty, full], options))
    if rounds:
        cost = medians(rounds)
        worst = max(cost["time until settled"], cost["processor time until the last submit"])
        text = f"the burst is within {_BURST_TARGET_PERCENT}% of an empty database's: {worst:+.1f}%"
        verdicts.append(say(worst < _BURST_TARGET_PERCENT, text))
    return all(verdicts)


def cost_of(servers: list[Servers], options: argparse.Namespace) -> None:
    rounds = []
    for _ in range(options.rounds):
        with fresh_stage(*servers[0]) as without, fresh_stage(*servers[1]) as shipped:
            for stage in (without, shipped):
                ours.enrol(stage, {})
            for part in options.cost_of:
                without.sql.execute("; ".join(_WITHOUT[part]))
            rounds.append(extra_percent([without, shipped], options))
        servers.reverse()
    medians(rounds)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reads", description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--messages", type=int, default=20_000, help="for each of the two fleets")
    parser.add_argument("--rounds", type=int, default=3, help="of the burst; 0 times only the reads")
    parser.add_argument("--lead", type=int, default=150, help="seconds for the fleets to learn of the plans")
    parser.add_argument(
        "--cost-of", nargs="+", choices=_WITHOUT, help="instead, what these cost a burst on an empty database"
    )
    options = parser.parse_args()
    if options.messages < table.HOLDERS:
        parser.error(f"each of the {table.HOLDERS} holders needs a message")
    needed = 0 if options.cost_of else options.rows * _BYTES_PER_ROW
    if shutil.disk_usage(tempfile.gettempdir()).free < needed:
        parser.error(f"{options.rows:,} rows need {needed / 1e9:.0f} GB free in {tempfile.gettempdir()}")
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65_536), hard))
    with ExitStack() as stack:
        servers = [(stack.enter_context(Postgres(POSTGRES)), stack.enter_context(Redis())) for _ in range(2)]
        if options.cost_of:
            cost_of(servers, options)
            return 0
        return int(not large_table(servers[0], servers[1], options))


if __name__ == "__main__":
    sys.exit(main())
