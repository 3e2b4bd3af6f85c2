"""Signs of progress, for /healthz, and questions with a deadline, for /readyz and the scrape."""

import mmap
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from dispatch.errors import SendlaterError
from worker.settings import Settings

T = TypeVar("T")

_TIME_TO_START = 30.0
_LONGEST_READINESS_CHECK = 3.0
_MOST_PROCESSES = 1024


def stuck_after_seconds(settings: Settings) -> float:
    """A process without progress is stuck once its lease has run out, since others then take its work over."""
    return min(max(settings.lease / 1000, 5.0), 15.0)


class LastSeen:
    """The last time of something that should happen about once a second."""

    def __init__(self, complaint: str) -> None:
        self._complaint = complaint
        self._at = time.monotonic() + _TIME_TO_START

    def note(self) -> None:
        self._at = time.monotonic()

    def why_stuck(self, limit: float) -> str | None:
        age = time.monotonic() - self._at
        return f"{self._complaint} for {age:.0f} s." if age > limit else None


class Pulses:
    """The pulses of a node's processes, in shared memory. There is no lock, which a frozen process could keep."""

    def __init__(self) -> None:
        self._cells = memoryview(mmap.mmap(-1, 8 * (1 + 2 * _MOST_PROCESSES))).cast("d")

    @property
    def is_stopping(self) -> bool:
        return bool(self._cells[0])

    def ask_to_stop(self) -> None:
        self._cells[0] = 1

    def of(self, slot: int) -> "Pulse":
        return Pulse(self, self._cells[1 + 2 * slot : 3 + 2 * slot])

    def why_stuck(self, limit: float) -> str | None:
        now = time.monotonic()
        for slot, (ran_at, owed_since) in enumerate(zip(self._cells[1::2], self._cells[2::2], strict=True)):
            if ran_at and now - ran_at > limit:
                return f"The event loop of process {slot} has not run for {now - ran_at:.0f} s."
            if owed_since and now - owed_since > limit:
                return (
                    f"The database calls of process {slot} have failed or hung for {now - owed_since:.0f} s."
                )
        return None


class Pulse:
    """The progress of one slot in the pool. A replacement process inherits it, with any tick that is owed."""

    def __init__(self, node: Pulses, cells: "memoryview[float]") -> None:
        self.node = node
        self._cells = cells

    def loop_ran(self) -> None:
        self._cells[0] = time.monotonic()

    def leave(self) -> None:
        self._cells[0] = 0

    @property
    def owes_a_tick(self) -> bool:
        return bool(self._cells[1])

    def tick_began(self) -> None:
        self._cells[1] = self._cells[1] or time.monotonic()

    def tick_succeeded(self) -> None:
        self._cells[1] = 0


class Probe(Generic[T]):
    """Asks a peer on a thread, so that the caller can give up. Callers share a question that is still open."""

    def __init__(self, peer: str, question: Callable[[], T]) -> None:
        self.peer = peer
        self._question = question
        self._lock = threading.Lock()
        self._answer: Future[T] | None = None

    def ask(self) -> Future[T]:
        with self._lock:
            if self._answer is None or self._answer.done():
                self._answer = Future()
                threading.Thread(target=self._run, args=[self._answer], name="probe", daemon=True).start()
            return self._answer

    def _run(self, answer: Future[T]) -> None:
        try:
            answer.set_result(self._question())
        except Exception as error:
            answer.set_exception(error)


def why_not_ready(*probes: Probe[object]) -> str | None:
    deadline = time.monotonic() + _LONGEST_READINESS_CHECK
    faults = []
    for probe, answer in [(probe, probe.ask()) for probe in probes]:
        try:
            answer.result(deadline - time.monotonic())
        except TimeoutError:
            faults.append(f"{probe.peer} did not answer within {_LONGEST_READINESS_CHECK:g} s.")
        except SendlaterError as error:
            faults.append(str(error))
    return "\n".join(faults) or None
