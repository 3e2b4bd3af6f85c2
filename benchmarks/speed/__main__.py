"""Runs the loads in interleaved rounds, and prints the medians beside their targets."""

import argparse
import resource
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median, quantiles

from benchmarks.speed import commits, crowd, floor, ours, peers
from benchmarks.speed.stage import Stage, fresh_stage
from benchmarks.speed.world import FIRST_ENCRYPTED, Message
from tests.support.servers import Postgres, Redis

# Modules of their own, which run once and judge their own targets.
_RUN_ONCE = ("agenda", "floods", "events", "mls", "neighbours", "peaks", "reads")
LOADS = (
    "burst",
    "encrypted",
    "peers",
    "floor",
    "commits",
    "steady",
    "isolation",
    "tenfold",
    "idle",
    "crowd",
    *_RUN_ONCE,
)
_LATENCIES = (0, 50)
_BESIDE_COMMITS = f"beside Commits in a group of {commits.MEMBERS}"
_IDLE = "3,000 idle holders"
_CROWD = "10,000 holders in one minute"
_QUICK_MESSAGES = 4000
_POSTGRES = {"fsync": "on", "max_connections": 300, "shared_buffers": "1GB", "max_wal_size": "8GB"}

Figures = dict[str, float]


def burst(count: int, holders: int, first: int = 0) -> list[Message]:
    return [Message(first + number % holders, number) for number in range(count)]


def steady(seconds: int) -> list[Message]:
    """50 a second, over 100 holders."""
    return [Message(number % 100, number, number * 20) for number in range(seconds * 50)]


def rate(
    run: Callable[..., ours.Timing], messages: list[Message], stage: Stage, **options: object
) -> Figures:
    timing = run(stage, messages=messages, **options)
    figures = {"per second": len(messages) / timing.settled, "settled s": timing.settled}
    if timing.retired is not None:
        requests = sum(timing.requests.values()) / len(messages)
        figures |= {"retired s": timing.retired, "peak MB": timing.peak_megabytes, "requests each": requests}
    return figures | {
        "µs of the workers each": 1e6 * timing.processor_seconds / len(messages),
        "µs of PostgreSQL each": 1e6 * timing.database_seconds / len(messages),
    }


def lateness(stage: Stage, beside: list[Message], hanging: list[Message]) -> Figures:
    measured = steady(20 if not beside else 10)
    return _percentiles(ours.run(stage, measured + beside, hanging=hanging), measured)


def large_group(stage: Stage) -> Figures:
    taken, timing = commits.run(stage, measured := steady(20))
    return {"ms a Commit": median(taken), "ms the slowest": max(taken), **_percentiles(timing, measured)}


def _percentiles(timing: ours.Timing, measured: list[Message]) -> Figures:
    percentiles = quantiles((timing.lateness[message] for message in measured), n=100, method="inclusive")
    return {"p50 ms": percentiles[49], "p99 ms": percentiles[98]}


def runs(loads: list[str], count: int, rivals: list[str]) -> Iterator[tuple[str, Callable[[Stage], Figures]]]:
    holders = max(1, count // 20)
    messages = burst(count, holders)
    for latency in _LATENCIES:
        if "burst" in loads or ("encrypted" in loads and not latency):
            yield f"sendlater, {latency} ms", partial(rate, ours.run, messages, latency=latency)
        if "encrypted" in loads and not latency:
            yield "encrypted", partial(rate, ours.run, burst(count, holders, FIRST_ENCRYPTED))
        if "floor" in loads:
            yield f"no scheduler, {latency} ms", partial(rate, floor.run, messages, latency=latency)
        for name in rivals if "peers" in loads else ():
            yield f"{name}, {latency} ms", partial(rate, peers.run, messages, name=name, latency=latency)
    if "steady" in loads:
        yield "50 a second", partial(lateness, beside=[], hanging=[])
    if "commits" in loads:
        yield _BESIDE_COMMITS, large_group
    if "isolation" in loads:
        backlog = [Message(100, number) for number in range(count // 2)]
        yield "beside one holder's backlog", partial(lateness, beside=backlog, hanging=[])
        stuck = [Message(100 + number % 500, number) for number in range(2500)]
        yield "beside a hanging Station", partial(lateness, beside=[], hanging=stuck)
    if "tenfold" in loads:
        yield "ten times the burst", partial(rate, ours.run, burst(count * 10, holders))
    if "idle" in loads:
        yield _IDLE, partial(crowd.idle, holders=3000)
    if "crowd" in loads:
        yield _CROWD, partial(crowd.one_busy_minute, holders=10_000)


def targets(results: dict[str, Figures]) -> Iterator[tuple[str, float, bool]]:
    """Each target whose loads were run: what it is, the figure, and whether it is met."""
    speed = {name: figures["per second"] for name, figures in results.items() if "per second" in figures}
    for latency in _LATENCIES:
        own = speed.get(f"sendlater, {latency} ms")
        others = {name: speed.get(f"{name}, {latency} ms", 0) for name in peers.PEERS}
        if (celery := others.pop("Celery")) and own:
            yield f"6 times Celery at {latency} ms", own / celery, own / celery >= 6
        # It is named, since `--peers` may have left out a faster one.
        rival = max(others, key=others.__getitem__)
        if (best := others[rival]) and own:
            yield (
                f"2.5 times {rival}, the best other peer run, at {latency} ms",
                own / best,
                own / best >= 2.5,
            )
        if figures := results.get(f"sendlater, {latency} ms"):
            ratio = figures["retired s"] / figures["settled s"]
            yield f"retired in 1.5 times the time until settled at {latency} ms", ratio, ratio <= 1.5
    limits = (
        ("50 a second", "p50 ms", 15),
        ("50 a second", "p99 ms", 30),
        ("beside one holder's backlog", "p99 ms", 1000),
        ("beside a hanging Station", "p99 ms", 1000),
        (_BESIDE_COMMITS, "p99 ms", 1000),
        (_BESIDE_COMMITS, "ms a Commit", 100),
        ("sendlater, 0 ms", "peak MB", 200),
        ("ten times the burst", "peak MB", 200),
        (_IDLE, "% of a core", 15),
        (_IDLE, "KB/s written", 100),
        (_CROWD, "p99 ms", 1000),
        (_CROWD, "peak MB", 300),
    )
    if _CROWD in results:
        yield f"{_CROWD}: all followed", results[_CROWD]["% followed"], results[_CROWD]["% followed"] == 100
    for name, figure, limit in limits:
        if name in results:
            yield f"{name}: {figure} under {limit}", results[name][figure], results[name][figure] < limit
    if empty := speed.get("sendlater, 0 ms"):
        if encrypted := speed.get("encrypted"):
            yield "encrypted scopes keep 0.8 of the rate", encrypted / empty, encrypted / empty >= 0.8
        if tenfold := speed.get("ten times the burst"):
            yield "ten times the burst in 11 times the time", 10 * empty / tenfold, 10 * empty / tenfold <= 11


def describe(figures: Figures) -> str:
    return ", ".join(f"{value:,.{0 if value >= 100 else 1}f} {unit}" for unit, value in figures.items())


def _run_module(name: str) -> int:
    # In a session of its own it gets one interrupt, from here. A second could cut its clean-up short.
    with subprocess.Popen([sys.executable, "-m", name], start_new_session=True) as child:
        try:
            return child.wait()
        finally:
            child.send_signal(signal.SIGINT)


def _stop(number: int, _frame: object) -> None:
    """Further signals are ignored, so that the clean-up runs to its end."""
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, signal.SIG_IGN)
    sys.exit(128 + number)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=LOADS, default=list(LOADS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--messages", type=int, default=20_000, help="the burst's size")
    parser.add_argument("--quick", action="store_true", help="one small burst beside Celery and PgQueuer")
    parser.add_argument("--peers", nargs="+", choices=peers.PEERS, default=list(peers.PEERS))
    options = parser.parse_args()
    if options.quick:
        options.only, options.rounds, options.messages = ["burst", "peers"], 1, _QUICK_MESSAGES
        options.peers = ["Celery", "PgQueuer"]
    # Each of these would otherwise end this process at once, and leave its fleets running.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _stop)
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65_536), hard))

    measured: dict[str, list[Figures]] = defaultdict(list)
    with Postgres(_POSTGRES) as postgres, Redis() as broker:
        for round_number in range(1, options.rounds + 1):
            for name, run in runs(options.only, options.messages, options.peers):
                with fresh_stage(postgres, broker) as stage:
                    measured[name].append(run(stage))
                print(f"round {round_number}  {name}: {describe(measured[name][-1])}", flush=True)

    results = {
        name: {unit: median(run[unit] for run in its) for unit in its[0]} for name, its in measured.items()
    }
    if results:
        print(f"\nMedians of {options.rounds}")
    for name, figures in results.items():
        print(f"  {name}: {describe(figures)}")
    verdicts = list(targets(results))
    for target, figure, is_met in verdicts:
        print(f"{'met   ' if is_met else 'MISSED'}  {target}: {figure:.2f}", flush=True)
    statuses = [_run_module(f"benchmarks.{name}") for name in _RUN_ONCE if name in options.only]
    return 0 if all(is_met for _, _, is_met in verdicts) and not any(statuses) else 1


sys.exit(main())
