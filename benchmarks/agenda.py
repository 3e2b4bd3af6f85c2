"""How long the real `agenda` command takes: python -m benchmarks.agenda [--plans N] [--postgres]

One holder has a quarter of the plans, then half, then all, every one due in the coming week, in 20 Strands and beside
five daily series. Each figure is a median from the command's start to its exit, with stored titles. The exit status
is 1 if an item is missing, if 10,000 plans take a second or more, or if time grows faster than the plans.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.importing import run
from sandbox import Sandbox
from tests.support.servers import Postgres
from worker.storage import new_master_key

_TARGET_PLANS, _TARGET_SECONDS = 10_000, 1
_STRANDS, _SERIES, _DAYS = 20, 5, 7
_TEXT = "Announcement {}: the review of this week's figures has moved to the large room on the second floor."


def timed(settings, runs, *arguments):
    """Returns the median seconds, and what the last run printed."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("SENDLATER_")} | settings
    seconds = []
    for _ in range(runs):
        began = time.monotonic()
        ran = subprocess.run(
            [sys.executable, "-m", "worker", *arguments], env=env, stdout=subprocess.PIPE, check=True
        )
        seconds.append(time.monotonic() - began)
    return statistics.median(seconds), ran.stdout.decode()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plans", type=int, default=_TARGET_PLANS)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--postgres", action="store_true", help="a throwaway PostgreSQL, in place of SQLite")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = {"SENDLATER_HOME": str(folder)}
        if options.postgres:
            settings["SENDLATER_DATABASE_URL"] = stack.enter_context(Postgres()).create_database()
            settings["SENDLATER_MASTER_KEY"] = new_master_key()
            run(settings, "migrate")
        alice = stack.enter_context(Sandbox()).add_holder("alice")
        (folder / "bundle.json").write_text(json.dumps(alice.bundle))
        run(settings, "holder", "add", folder / "bundle.json")
        strand_ids = [alice.add_strand(title=f"Topic {number}") for number in range(_STRANDS)]
        for number in range(_SERIES):
            run(
                settings,
                "send",
                "Stand-up",
                "--strand",
                f"Topic {number}",
                "--at",
                "in 1h",
                "--repeat",
                "daily",
            )

        print(f"{'plans':>7}  {'agenda':>7}  {'--json':>7}")
        first, made, figures, is_whole = time.time() + 3600, 0, [], True
        for count in (0, options.plans // 4, options.plans // 2, options.plans):
            for number in range(made, count):
                due_at = first + number * 7919 % (6 * 86_400)
                alice.app.schedule(_TEXT.format(number), due_at, strand_ids[number % _STRANDS])
            made = count
            run(settings, "sync")
            (plain, page), (as_json, document) = (
                timed(settings, options.runs, "agenda", *more) for more in ((), ("--json",))
            )
            is_whole &= (
                page.count("Home/Topic") == len(json.loads(document)["items"]) == count + _SERIES * _DAYS
            )
            figures.append(max(plain, as_json))
            print(f"{count:7,}  {plain:6.2f}s  {as_json:6.2f}s")
    _, quarter, _, whole = figures
    is_slow = whole >= _TARGET_SECONDS * max(1, options.plans / _TARGET_PLANS)
    return int(not is_whole or is_slow or whole > 4 * quarter)


if __name__ == "__main__":
    sys.exit(main())
