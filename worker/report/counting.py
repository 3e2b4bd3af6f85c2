"""Counting each period, and checking that nothing was missed or counted twice."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import accumulate, pairwise
from typing import Any

from dispatch.model.deliveries import Kind, State
from persistence.views.report import Reading, Selection

PENDING = "pending"
OUTCOMES = ("sent", "cancelled", "expired", "failed", "unknown", PENDING)
PERCENTILES = {"p50": 50, "p95": 95, "p99": 99, "max": 100}
LEFT_OUT = ("due_earlier", "due_later", "other_holders", "other_kinds")

_UNFINISHED = (State.SCHEDULED, State.FROZEN)


class Sync(StrEnum):
    COMPLETE = "complete"
    INCOMPLETE = "incomplete"
    NO_HOLDER = "no_holder"


@dataclass(slots=True)
class Tally:
    outcomes: Counter[str] = field(default_factory=Counter)
    # By outcome and reason.
    reasons: Counter[tuple[str, str]] = field(default_factory=Counter)
    bodies_erased: int = 0
    attempts_deleted: int = 0
    lateness: dict[str, int] | None = None

    @property
    def due(self) -> int:
        return self.outcomes.total()

    def add(self, rows: Iterable[Any]) -> None:
        for row in rows:
            # A state without a column is not counted here, and so fails the check.
            if (outcome := outcome_of(row.state)) in OUTCOMES:
                self.outcomes[outcome] += row.deliveries
                if row.reason:
                    self.reasons[outcome, row.reason] += row.deliveries
                self.bodies_erased += row.deliveries if row.pruned >= 1 else 0
                self.attempts_deleted += row.deliveries if row.pruned >= 2 else 0


@dataclass(frozen=True, slots=True)
class Period:
    start: int
    end: int
    tally: Tally
    sync: Sync
    holders_with_gaps: int


@dataclass(frozen=True, slots=True)
class Removed:
    holders: int
    deliveries: int
    last_at: int | None


@dataclass(frozen=True, slots=True)
class Report:
    made_at: int
    periods: list[Period]
    total: Tally
    # Those of the same span and holder, which `left_out` includes. None if a kind was asked for.
    notices: Tally | None
    left_out: Counter[str]
    in_database: int
    # By outcome, how many more the database holds than were accounted for. Empty if it adds up.
    differences: dict[str, int]
    removed: Removed


def outcome_of(state: str) -> str:
    return PENDING if state in _UNFINISHED else state


def count(reading: Reading, selection: Selection, edges: Sequence[int], longest_pause: int) -> Report:
    first_added_at = reading.first_added_at(selection)
    with_gaps = holders_with_gaps(reading.gaps(selection, longest_pause), edges)
    periods, total = [], Tally()
    for (start, end), unsynced in zip(pairwise(edges), with_gaps, strict=True):
        part, tally = replace(selection, since=start, until=end), Tally()
        rows = reading.tally(part)
        tally.add(rows)
        total.add(rows)
        tally.lateness = _lateness(reading, part, tally.outcomes[State.SENT])
        has_holder = first_added_at is not None and first_added_at < end
        sync = Sync.INCOMPLETE if unsynced else Sync.COMPLETE if has_holder else Sync.NO_HOLDER
        periods.append(Period(start, end, tally, sync, unsynced))
    total.lateness = _lateness(reading, selection, total.outcomes[State.SENT])

    stored: Counter[str] = Counter()
    for state, deliveries in reading.totals().items():
        stored[outcome_of(state)] += deliveries
    left_out: Counter[str] = Counter()
    unexplained = stored.copy()
    unexplained.subtract(total.outcomes)
    for row in reading.left_out(selection):
        left_out[row.why] += row.deliveries
        unexplained[outcome_of(row.state)] -= row.deliveries
    differences = {outcome: rest for outcome, rest in unexplained.items() if rest}
    removed = Removed(*reading.removals())
    notices = None if selection.kind else _notices(reading, selection)
    return Report(reading.now, periods, total, notices, left_out, stored.total(), differences, removed)


def holders_with_gaps(gaps: Iterable[Any], edges: Sequence[int]) -> list[int]:
    """For each stretch between two edges. A holder with several gaps in one counts once."""
    changes = [0] * len(edges)
    holder_id, counted_to = None, 0
    for gap in gaps:
        if gap.holder_id != holder_id:
            holder_id, counted_to = gap.holder_id, 0
        first = max(bisect_right(edges, gap.began_at) - 1, counted_to)
        end = min(bisect_left(edges, gap.ended_at), len(edges) - 1)
        if first < end:
            changes[first] += 1
            changes[end] -= 1
            counted_to = end
    return list(accumulate(changes[:-1]))


def _notices(reading: Reading, selection: Selection) -> Tally:
    selection, tally = replace(selection, kind=Kind.NOTICE), Tally()
    tally.add(reading.tally(selection))
    tally.lateness = _lateness(reading, selection, tally.outcomes[State.SENT])
    return tally


def _lateness(reading: Reading, selection: Selection, sent: int) -> dict[str, int] | None:
    """By nearest rank, so each figure is the lateness of a real delivery."""
    if not sent:
        return None
    places = {name: -(-sent * percent // 100) for name, percent in PERCENTILES.items()}
    found = reading.lateness_at(selection, list(places.values()))
    # A place is missing only if the periods were miscounted, which the check reports.
    return {name: found[place] for name, place in places.items()} if sent in found else None
