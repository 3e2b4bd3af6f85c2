"""When a Station's limit will let due work leave: the rules of `allowance.py`, played ahead as one queue."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from dispatch.model.allowance import LOOKUPS_SHARE, REQUESTS_PER_MESSAGE, left_to_deliveries, lookup_lead
from dispatch.model.policy import FEWEST_FOR_A_LIST, SCOPE_LIFETIME_WHEN_SHORT
from dispatch.model.stations import RateLimit, StationView
from dispatch.when.durations import SECOND

# A shorter wait still meets the lateness objective.
_ON_TIME = 2 * SECOND
# A request's window runs from its answer, and whoever waits for its place hears of it a moment later.
_TURNAROUND = SECOND
# About how many messages to one Strand leave, one after another, while a shared confirm is fresh.
_MOST_TO_A_CONFIRM = 8
_ROUND_LIMITS_TO = 10


@dataclass(frozen=True, slots=True)
class Batch:
    """The messages and pins that fall due at one Station in one second."""

    at: int
    deliveries: int
    holders: int
    # The holders who have enough messages in it to confirm them with one list, and those messages.
    sharers: int = 0
    shared: int = 0

    def __add__(self, other: "Batch") -> "Batch":
        return Batch(
            self.at,
            self.deliveries + other.deliveries,
            self.holders + other.holders,
            self.sharers + other.sharers,
            self.shared + other.shared,
        )

    def cost(self, room: int) -> float:
        """Requests for each delivery. Holders take turns, so the more there are, the fewer share a confirm."""
        to_a_confirm = min(max(room / self.holders - 1, 1), _MOST_TO_A_CONFIRM)
        # Unless a holder's messages leave in one turn, the last of them are too few for a list.
        in_one_turn = self.shared <= self.sharers * to_a_confirm
        listed = self.shared if in_one_turn else self.shared - self.sharers * (FEWEST_FOR_A_LIST - 1)
        spared = listed - max(self.sharers, listed / to_a_confirm)
        return REQUESTS_PER_MESSAGE - spared / self.deliveries


@dataclass(frozen=True, slots=True, kw_only=True)
class Peak:
    """A stretch in which deliveries queue for a Station's limit."""

    station_url: str
    # The due times of the first that has to wait, and of the last.
    at: int
    last_at: int
    due: int
    # How long after its due time the most delayed of them leaves.
    late_by: int
    limit: RateLimit
    is_learnt: bool
    # With this limit, none of them would wait.
    needed_limit: RateLimit


@dataclass(frozen=True, slots=True)
class Forecast:
    now: int
    until: int
    # Soonest first.
    peaks: Sequence[Peak]
    # Nothing can be said of these Stations, since they neither advertise a limit nor have refused anything.
    unlimited: Sequence[str]


def batches_of(messages: Mapping[tuple[int, int], int]) -> list[Batch]:
    """From the number of messages by due time and holder."""
    return merged(
        Batch(at // SECOND * SECOND, count, 1, *((1, count) if count >= FEWEST_FOR_A_LIST else ()))
        for (at, _), count in messages.items()
    )


def merged(batches: Iterable[Batch]) -> list[Batch]:
    """Returns one batch for each second, in order."""
    by_second: dict[int, Batch] = {}
    for batch in batches:
        by_second[batch.at] = by_second[batch.at] + batch if batch.at in by_second else batch
    return [by_second[at] for at in sorted(by_second)]


def find_peaks(station: StationView, batches: Sequence[Batch], now: int) -> Iterator[Peak]:
    """`batches` are sorted, and those before `now` are the present backlog."""
    if (limit := station.limit) is None:
        return
    queue = _Queue(limit, station.spending, max(now, station.held_until), station.shut_out_since)
    demand = _Demand(limit, station.spending)
    stretch: list[_Served] = []
    for batch in batches:
        ready_at = max(batch.at, now)
        if stretch and stretch[-1].leaves_at < ready_at:
            yield from _peak(station, limit, stretch)
            stretch = []
        stretch.append(_Served(batch, ready_at, queue.serve(batch), demand.add(batch, ready_at)))
    yield from _peak(station, limit, stretch)


@dataclass(frozen=True, slots=True)
class _Served:
    batch: Batch
    ready_at: int
    # When its last delivery does.
    leaves_at: int
    demand: float


def _peak(station: StationView, limit: RateLimit, stretch: Sequence[_Served]) -> Iterator[Peak]:
    if any(each.leaves_at - each.ready_at > _ON_TIME for each in stretch):
        usable_share = left_to_deliveries(RateLimit(1000, limit.window), is_backlog=True) / 1000
        needed = max(max(each.demand for each in stretch) / usable_share, limit.requests + 1)
        yield Peak(
            station_url=station.url,
            at=stretch[0].batch.at,
            last_at=stretch[-1].batch.at,
            due=sum(each.batch.deliveries for each in stretch),
            late_by=max(each.leaves_at - each.batch.at for each in stretch),
            limit=limit,
            is_learnt=station.is_learnt,
            needed_limit=RateLimit(math.ceil(needed / _ROUND_LIMITS_TO) * _ROUND_LIMITS_TO, limit.window),
        )


@dataclass(slots=True)
class _Window:
    """Requests that still count against the limit."""

    length: int
    used: float = 0
    # When each lot stops counting, and its size.
    lots: deque[tuple[int, float]] = field(default_factory=deque)

    @classmethod
    def of(cls, limit: RateLimit, spending: Mapping[int, int]) -> "_Window":
        window = cls(limit.window + min(_TURNAROUND, limit.window // 4))
        for at in sorted(spending):
            window.spend(at, spending[at])
        return window

    def spend(self, at: int, requests: float) -> None:
        self.used += requests
        if self.lots and self.lots[-1][0] >= at + self.length:
            ends_at, earlier = self.lots.pop()
            self.lots.append((ends_at, earlier + requests))
        else:
            self.lots.append((at + self.length, requests))

    def move_to(self, instant: int) -> None:
        while self.lots and self.lots[0][0] <= instant:
            self.used -= self.lots.popleft()[1]


class _Demand:
    """What a window would have to hold if nothing waited."""

    def __init__(self, limit: RateLimit, spending: Mapping[int, int]) -> None:
        self._window = _Window.of(limit, spending)

    def add(self, batch: Batch, ready_at: int) -> float:
        self._window.move_to(ready_at)
        # A delivery has to be admitted with all its requests, even if it then shares one.
        self._window.spend(ready_at, batch.deliveries * REQUESTS_PER_MESSAGE)
        return self._window.used


class _Queue:
    def __init__(
        self, limit: RateLimit, spending: Mapping[int, int], opens_at: int, shut_out_since: int | None
    ) -> None:
        self._limit = limit
        self._rooms = left_to_deliveries(limit, is_backlog=False), left_to_deliveries(limit, is_backlog=True)
        self._window = _Window.of(limit, spending)
        self._now = opens_at
        # Background work is shut out from a window before a peak, and gets its share two windows later.
        self._backlog_from = (
            opens_at if shut_out_since is None else shut_out_since + limit.window
        ) + limit.window

    def serve(self, batch: Batch) -> int:
        """Returns when the last of the batch leaves."""
        window, left = self._window, batch.deliveries
        if batch.at > self._now:
            self._now, self._backlog_from = batch.at, batch.at + self._limit.window
        while True:
            window.move_to(self._now)
            room = self._rooms[self._now >= self._backlog_from]
            cost = batch.cost(room) + self._look_ups(batch, batch.deliveries - left, room)
            # What no window could hold still goes, one at a time.
            if leaving := min(left, max(int((room - window.used) / cost + 1e-6), not window.lots)):
                window.spend(self._now, leaving * cost)
                left -= leaving
            if not left:
                return self._now
            self._now = window.lots[0][0]

    def _look_ups(self, batch: Batch, gone: int, room: int) -> float:
        """Requests for each delivery, once it has waited so long that its scope has to be looked up again."""
        if self._now - batch.at < self._limit.window:
            return 0
        turn = gone / batch.deliveries * batch.holders / (self._limit.requests * LOOKUPS_SHARE)
        looked_up_at = batch.at - lookup_lead(self._limit, batch.deliveries, batch.holders)
        looked_up_at += int(turn) * self._window.length
        if looked_up_at < batch.at and self._now - looked_up_at < SCOPE_LIFETIME_WHEN_SHORT:
            return 0
        return min(1.0, batch.holders * REQUESTS_PER_MESSAGE / room, batch.holders / batch.deliveries * 4)
