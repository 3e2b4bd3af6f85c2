"""Prints each scenario's lateness, and exits 1 if a neighbour was a second late or more."""

import argparse
import gc
import multiprocessing
import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

from benchmarks.neighbours.scenarios import SCENARIOS
from worker.logs import configure_logs

_TARGET_SECONDS = 1


def _measure(scenario: Callable[[], float]) -> tuple[float, float]:
    """The memory is the whole process's peak, the neighbour's sandbox included."""
    configure_logs("json", "critical")
    # As a worker sets up its interpreter.
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    sys.setswitchinterval(0.0005)
    lateness = scenario()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return lateness, peak / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> int:
    by_name = {scenario.__name__: scenario for scenario in SCENARIOS}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.neighbours", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="scenario", help=f"any of {', '.join(by_name)}")
    names = parser.parse_args().names or list(by_name)
    if unknown := [name for name in names if name not in by_name]:
        parser.error(f"there is no scenario {unknown[0]}")
    print(f"{'Scenario':<38}{'Late (s)':>10}{'Peak (MB)':>11}", flush=True)
    worst = 0.0
    for name in names:
        # A process for each, so that its peak is its own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            lateness, megabytes = process.submit(_measure, by_name[name]).result()
        print(f"{name:<38}{lateness:>10.2f}{megabytes:>11.0f}", flush=True)
        worst = max(worst, lateness)
    return int(worst >= _TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
