"""The report's stretch of time in small steps, by when things happened rather than when they were due."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import pairwise

from dispatch.model.deliveries import State
from dispatch.when.durations import DAY, HOUR, MINUTE, SECOND
from persistence.views.report import Reading, Selection
from worker.report.counting import holders_with_gaps
from worker.report.periods import floor_to

_MOST_STEPS = 300
_ROUND_STEPS = (
    *(n * SECOND for n in (1, 2, 5, 10, 15, 30)),
    *(n * MINUTE for n in (1, 2, 5, 10, 15, 30)),
    *(n * HOUR for n in (1, 2, 3, 6, 12)),
)


@dataclass(slots=True)
class Step:
    start: int
    end: int
    holders_with_gaps: int
    due: int = 0
    # Due by the step's end, and not final by then.
    waiting: int = 0
    ended: Counter[str] = field(default_factory=Counter)
    worst_lateness: int | None = None
    # By outcome, or "attempt" for one that did not succeed, and reason.
    reasons: Counter[tuple[str, str]] = field(default_factory=Counter)


def step_size(span: int) -> int:
    shortest = span / _MOST_STEPS
    return next((size for size in _ROUND_STEPS if size >= shortest), (int(shortest) // DAY + 1) * DAY)


def replay(reading: Reading, selection: Selection, zone: tzinfo, longest_pause: int) -> list[Step]:
    size = step_size(selection.until - selection.since)
    origin = floor_to(selection.since, min(size, DAY), zone)
    edges = [selection.since, *range(origin + size, selection.until, size), selection.until]
    with_gaps = holders_with_gaps(reading.gaps(selection, longest_pause), edges)
    steps = [Step(*ends, unsynced) for ends, unsynced in zip(pairwise(edges), with_gaps, strict=True)]
    for row in reading.fell_due(selection, origin, size):
        steps[row.step].due = row.deliveries
    for row in reading.ended(selection, origin, size):
        step = steps[row.step]
        step.ended[row.state] += row.deliveries
        if row.state == State.SENT:
            step.worst_lateness = max(row.latest, step.worst_lateness or 0)
        elif row.reason:
            step.reasons[row.state, row.reason] += row.deliveries
    for row in reading.setbacks(selection, origin, size):
        steps[row.step].reasons["attempt", row.reason] += row.attempts
    waiting = 0
    for step in steps:
        step.waiting = waiting = waiting + step.due - step.ended.total()
    return steps
