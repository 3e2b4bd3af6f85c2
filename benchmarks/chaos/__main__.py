"""Run a real fleet under seeded faults, and check what its Stations saw."""

import argparse
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import pytest

from benchmarks.chaos.breaks import BREAKS, DOUBLED_BY_A_RESTORE
from benchmarks.chaos.campaign import Campaign, run
from benchmarks.chaos.checker import Violation
from benchmarks.chaos.havoc import Kind
from benchmarks.chaos.interrupts import defer_interrupts, stop_if_interrupted
from benchmarks.chaos.report import describe, failures
from worker.logs import configure_logs

_PREFIX = "sendlater-chaos-"
# Enough to cause the retries that some breaks need, without the outages that make a run long.
_PROOF_FAULTS = (Kind.DROPPED_REPLY, Kind.UNAVAILABLE)


def main() -> int:
    options = _parse()
    configure_logs("text", "error")
    defer_interrupts()
    broken = options.broken
    try:
        if options.prove:
            return _prove(options.seed, [broken] if broken else [None, *BREAKS])
        return _campaign(
            Campaign(options.seed, options.plans, options.holders, options.faults, broken=broken)
        )
    except (pytest.skip.Exception, pytest.fail.Exception) as missing_server:
        print(missing_server, file=sys.stderr)
        return 2
    finally:
        # Ctrl-C reaches the servers too, and the errors that follow from that are no news.
        stop_if_interrupted()


def _campaign(campaign: Campaign) -> int:
    print(
        f"Seed {campaign.seed}: {campaign.plans} plans of {campaign.holders} holders, "
        f"due over {campaign.span // 1000} s, under {campaign.faults} faults, between a lull and a restore",
        flush=True,
    )
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder:
        outcome = run(campaign, Path(folder))
        print(*describe(outcome), sep="\n")
        if not (failed := failures(campaign, outcome)):
            print("\nPassed.")
            return 0
        kept = shutil.copytree(folder, f"{folder}-logs")
    print(f"\nFAILED: {'; '.join(failed)}. The fleet's logs are in {kept}.")
    return 1


def _prove(seed: int, breaks: list[str | None]) -> int:
    """The run without a break shows that it is the break that gets caught."""
    print(f"Seed {seed}", flush=True)
    is_proven = True
    for broken in breaks:
        campaign = _proof(seed, broken)
        with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder:
            outcome = run(campaign, Path(folder))
        failed = failures(campaign, outcome)
        as_expected = bool(outcome.findings[BREAKS[broken].earns]) if broken else not failed
        is_proven &= as_expected
        verdict = ("caught" if broken else "clean") if as_expected else "FAILED"
        print(
            f"  {broken or 'no break':26}{verdict:8}{outcome.seconds:3.0f} s  {'; '.join(failed)}".rstrip(),
            flush=True,
        )
    return 0 if is_proven else 1


def _proof(seed: int, broken: str | None) -> Campaign:
    if broken in (Violation.STALLED, Violation.NEIGHBOUR_LATE):
        # These two show in the lull.
        return Campaign(seed, plans=1, holders=20, faults=0, broken=broken, has_restore=False)
    if broken == DOUBLED_BY_A_RESTORE:
        return Campaign(seed, plans=1, holders=8, faults=0, broken=broken, has_lull=False)
    if broken is None:
        return Campaign(seed, plans=100, holders=20, faults=4, kinds=_PROOF_FAULTS)
    return Campaign(
        seed,
        plans=200,
        holders=8,
        faults=4,
        kinds=_PROOF_FAULTS,
        broken=broken,
        has_lull=False,
        has_restore=False,
    )


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos", description=__doc__)
    parser.add_argument("--plans", type=_within(1, 200_000), default=20_000)
    parser.add_argument("--holders", type=_within(1, 2000), default=200)
    parser.add_argument("--faults", type=_within(0, 2000), default=200, help="how many have to hit")
    parser.add_argument(
        "--seed",
        type=int,
        default=secrets.randbelow(10**6),
        help="fixes the plans, changes and faults, though not how the processes interleave",
    )
    parser.add_argument(
        "--break",
        dest="broken",
        choices=list(BREAKS),
        help="break the workers so that they commit this violation",
    )
    parser.add_argument(
        "--prove", action="store_true", help="run each break at a tiny size, and fail unless it is caught"
    )
    return parser.parse_args()


def _within(least: int, most: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"it must be {least} to {most}")
        return int(text)

    return count


if __name__ == "__main__":
    sys.exit(main())
