"""Importing a large file with the real command: python -m benchmarks.importing [--rows N] [--format xlsx]

The sandbox Station runs in this process, on loopback and with no rate limit. The file is imported twice, and the
Station's own entries say whether each row made one plan. The exit status is 1 if not, or if the first run was
slower than 10,000 rows a minute.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import datetime, timedelta
from pathlib import Path

from openpyxl import Workbook

from sandbox import Sandbox
from tests.support.servers import Postgres
from worker.storage import new_master_key

SECONDS_PER_ROW = 60 / 10_000
_STRANDS = 10


def write_file(path, strand_ids, count):
    first = datetime.fromisoformat("2040-01-01 09:00")
    rows = [("strand", "at", "text", "tz")] + [
        (strand_ids[n % len(strand_ids)], first + timedelta(minutes=n), f"Announcement {n}, in full.", "UTC")
        for n in range(count)
    ]
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        return
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


def run(settings, *arguments):
    """Answers the command's JSON, and the seconds from its start to its exit."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("SENDLATER_")} | settings
    command = [sys.executable, "-m", "worker", *map(str, arguments), "--json"]
    began = time.monotonic()
    printed = subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(printed), time.monotonic() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--format", choices=("csv", "xlsx"), default="csv")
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
        path = folder / f"rows.{options.format}"
        write_file(path, [alice.add_strand() for _ in range(_STRANDS)], options.rows)

        first, seconds = run(settings, "import", path)
        print(f"first run:  {first['counts']['created']:,} created in {seconds:.1f} s")
        second, again = run(settings, "import", path)
        print(f"second run: {second['counts']['existing']:,} recognised in {again:.1f} s")
        revisions = list(alice.entries.values())
        print(f"at the Station: {len(revisions):,} plans from {sum(revisions):,} writes")
    return int(revisions != [1] * options.rows or seconds > options.rows * SECONDS_PER_ROW)


if __name__ == "__main__":
    sys.exit(main())
