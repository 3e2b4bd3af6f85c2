"""A clock that runs slow while the machine is overloaded, so that its delays are not laid at the fleet's door."""

import os
import tempfile
import threading
import time
from pathlib import Path
from typing import Self

from benchmarks.chaos.evidence import Moment, now

_STEP_MS = 100


class Gauge:
    """With twice as many runnable threads as cores, a second is worth half of one.

    A step is never worth more than its planned length. That leaves out the time for which the disk, or this
    process with its Stations, stood still.
    """

    def __init__(self) -> None:
        self.moments: list[Moment] = []
        self.seconds = 0.0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._measure, name="gauge")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _measure(self) -> None:
        cores = os.cpu_count() or 1
        with tempfile.TemporaryFile(buffering=0) as scratch:
            while not self._stopping.is_set():
                time.sleep(_STEP_MS / 1000)
                worth = _STEP_MS * cores // max(cores, _other_runnable_threads())
                scratch.write(b".")
                os.fsync(scratch.fileno())
                self.moments.append(Moment(now(), worth))
                self.seconds += worth / 1000


def _other_runnable_threads() -> int:
    return int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0]) - 1
