"""`sendlater` as the campaign runs it: `python -m benchmarks.chaos.launcher BREAK COMMAND…`. BREAK may be empty."""

import sys

from benchmarks.chaos.breaks import BREAKS
from benchmarks.chaos.scaling import scaled_constants
from worker.cli import main

if __name__ == "__main__":
    if broken := sys.argv.pop(1):
        BREAKS[broken].apply()
    with scaled_constants():
        main()
