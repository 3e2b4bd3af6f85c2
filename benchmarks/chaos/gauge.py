"""A clock that runs slow while the machine is overloaded, so that its delays are not laid at the fleet's door."""

import os
import tempfile
import threading
import time
from pathlib import Path
from typing import Self

from benchmarks.chaos.evidence import Moment, now

_STEP_MS = 100
# A fleet at work has about this many threads runnable by itself, most of them for a moment only.
_THREADS_PER_CORE = 4


class Gauge:
    """With twice the threads runnable that the cores can bear, a second is worth a quarter, since queues compound.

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
        bearable = _THREADS_PER_CORE * (os.cpu_count() or 1)
        with tempfile.TemporaryFile(buffering=0) as scratch:
            while not self._stopping.is_set():
                time.sleep(_STEP_MS / 1000)
                worth = round(_STEP_MS / max(1, _other_runnable_threads() / bearable) ** 2)
                scratch.write(b".")
                os.fsync(scratch.fileno())
                self.moments.append(Moment(now(), worth))
                self.seconds += worth / 1000


def _other_runnable_threads() -> int:
    return int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0]) - 1
