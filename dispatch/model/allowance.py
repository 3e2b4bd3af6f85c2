"""How a fleet spends one Station's rate limit. These are all the rules, without a network, a database or a clock.

The fleet keeps one `Ledger` for each Station, and each process brings it a `PacerReport` now and then.

1. Work asks for all the requests that it needs, and gets all or none. What it leaves unused comes back.
2. A request keeps its place in the ledger for one window after its answer, so that no fixed window at the
   Station can hold more than the limit, wherever that window begins.
3. Grants come first, then commands, then deliveries. Background work gets what the deliveries of the coming
   window will leave, so the window is clear when a known peak arrives.
4. Once that has shut background work out for two windows, a small share is set aside for it.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from dispatch.model.learning import Learner, RateRefusal
from dispatch.model.stations import RateLimit
from dispatch.when.durations import MINUTE, SECOND


class Priority(IntEnum):
    GRANT = 0
    COMMAND = 1
    DELIVERY = 2
    # The rest is background work.
    LOOKUP = 3
    UPKEEP = 4
    SYNC = 5


REQUESTS_PER_MESSAGE = 2
# The most of a window that background work of this priority may take, together with all that is less urgent.
SHARES = {Priority.LOOKUP: 0.9, Priority.UPKEEP: 0.7, Priority.SYNC: 0.4}
# How long a request may take from leaving here to being counted at the Station.
IN_TRANSIT = 2 * SECOND
# With room to spare, this lead spreads the look-ups of a burst and keeps them fresh all through it.
USUAL_LEAD = 30 * SECOND
# With a longer lead, a scope check would be too old by the due time.
LONGEST_LEAD = 9 * MINUTE
# What look-ups get of a window, once sync and upkeep have had the little that is set aside for them.
LOOKUPS_SHARE = 0.85

# These windows are added to those that a peak's look-ups take, for the look-ups that start late.
_SPARE_WINDOWS = 0.75
# Deliveries leave this much to grants and commands.
_MARGIN = 0.05
_SET_ASIDE = {Priority.UPKEEP: 0.02, Priority.SYNC: 0.03}
# The window before a peak, and the peak's own.
_WINDOWS_SHUT_OUT = 2
# A process whose deliveries wait says so every second, and needs a tick to claim them once there is room.
_BACKLOG_LIFETIME = 3 * SECOND
# Work that was turned away waits for this much room, or each freed request would wake all of it.
_WORTH_WAKING_FOR = 0.05
# Requests are counted in this many slots, which bounds the ledger's length.
_SLOTS_PER_WINDOW = 120
_LONGEST_SLOT = 30 * SECOND
_FARTHEST_SLOT = IN_TRANSIT + 2 * _LONGEST_SLOT


@dataclass(frozen=True, slots=True)
class Demand:
    """What the database knows to be due before the coming window ends."""

    grants: int = 0
    deliveries: int = 0
    # Those of the deliveries that are due already, and so cannot wait for spent requests to come back.
    overdue: int = 0
    lookups: int = 0
    counted_at: int = 0


@dataclass(frozen=True, slots=True)
class Ask:
    priority: Priority
    requests: int


@dataclass(frozen=True, slots=True)
class Receipt:
    """What became of one booking."""

    priority: Priority
    slot: int
    booked: int
    spent: int
    # No earlier than when the Station counted the last of them.
    spent_at: int


@dataclass(frozen=True, slots=True)
class PacerReport:
    advertised: RateLimit | None
    # In the order in which they are to be served.
    asks: Sequence[Ask] = ()
    receipts: Sequence[Receipt] = ()
    # What this process was refused earlier, and still wants to hear about.
    waiting: Mapping[Priority, int] = field(default_factory=dict)
    refusal: RateRefusal | None = None


@dataclass(frozen=True, slots=True)
class Outlook:
    limit: RateLimit | None
    held_until: int
    # For each ask, how many requests were booked in `slot`, or None if it was refused.
    booked: Sequence[int | None]
    slot: int
    # For each priority that has no room, the size of the refused ask and when to come back.
    closed: Mapping[Priority, tuple[int, int]]


@dataclass(slots=True)
class Ledger:
    # Requests by the instant from which their window runs, and by priority.
    slots: dict[int, dict[Priority, int]] = field(default_factory=dict)
    demand: Demand = field(default_factory=Demand)
    learner: Learner = field(default_factory=Learner)
    backlog_seen_at: int | None = None
    shut_out_since: int | None = None
    # What the Station last advertised, for forecasts.
    advertised: RateLimit | None = None

    def limit(self, advertised: RateLimit | None) -> RateLimit | None:
        known = filter(None, (advertised, self.learner.limit))
        return min(known, key=lambda limit: limit.requests / limit.window, default=None)

    def spending(self, now: int) -> dict[int, int]:
        """Requests by the instant from which their window runs, less those that a fast clock wrote."""
        return {at: count for at, count in self._spending().items() if at < now + _FARTHEST_SLOT}

    def serve(self, report: PacerReport, held_until: int, now: int) -> Outlook:
        # A process asks for nothing until the Station has described itself.
        if report.asks:
            self.advertised = report.advertised
        self._forget_the_future(now)
        # A command, or a clock that was set back, may have ended the throttle that the last refusal named.
        self.learner.hold_ends = min(self.learner.hold_ends, max(held_until, now))
        self._settle(report, now)
        if report.refusal:
            held_until = max(held_until, self.learner.note_refusal(report.refusal, now))
        if self.learner.revise(self._spending(), now):
            # The Station has said when its window ends, and that was before now.
            self.slots = {at: spent for at, spent in self.slots.items() if at > self.learner.hold_ends}
        if (limit := self.limit(report.advertised)) is None:
            self.slots.clear()
            return Outlook(None, held_until, [0] * len(report.asks), 0, {})
        self.slots = {at: spent for at, spent in self.slots.items() if at + limit.window > now}
        return self._book(report, limit, held_until, now)

    def _book(self, report: PacerReport, limit: RateLimit, held_until: int, now: int) -> Outlook:
        self._note_pressure(limit, Priority.DELIVERY in report.waiting, now)
        used, slot = _total(self.slots.values()), _slot_of(now + IN_TRANSIT, limit)
        booked: list[int | None] = []
        refused: dict[Priority, int] = {}
        for ask in report.asks:
            # An ask that no window could hold gets all that one can, and waits for the rest as it goes.
            count = self._as_much_as_fits(ask.priority, ask.requests, limit, now)
            is_throttled = now < held_until and ask.priority is not Priority.GRANT
            # Nothing overtakes a refused ask, or small ones would starve large ones.
            if is_throttled or ask.priority in refused or count > self._room(ask.priority, used, limit, now):
                refused.setdefault(ask.priority, ask.requests)
                self._note_pressure(limit, ask.priority is Priority.DELIVERY, now)
                booked.append(None)
            else:
                self._add(slot, ask.priority, count)
                used[ask.priority] += count
                booked.append(count)
        closed = {
            priority: (requests, opens_at)
            for priority, requests in {**report.waiting, **refused}.items()
            if (opens_at := self._opens_at(priority, requests, limit, now)) > now
        }
        return Outlook(limit, held_until, booked, slot, closed)

    def _room(self, priority: Priority, used: Counter[Priority], limit: RateLimit, now: int) -> int:
        """How many more requests of this priority fit beside those that are `used`."""
        if priority is Priority.GRANT:
            return limit.requests - used.total()
        if priority is Priority.COMMAND:
            return self._usable(limit, _MARGIN / 2) - used.total()
        free = self._usable(limit) - used.total()
        owed = {kind: max(0, share - used[kind]) for kind, share in self._set_aside(limit, now).items()}
        if priority is Priority.DELIVERY:
            return free - sum(owed.values())
        as_urgent_or_less = sum(count for kind, count in used.items() if kind >= priority)
        background = sum(count for kind, count in used.items() if kind in SHARES)
        room = min(
            max(1, int(limit.requests * SHARES[priority])) - as_urgent_or_less,
            self._spare(priority, limit, now) - background,
            free - sum(owed.values()) - REQUESTS_PER_MESSAGE * self.demand.overdue,
        )
        return max(room, min(free, owed.get(priority, 0)))

    def _usable(self, limit: RateLimit, margin: float = _MARGIN) -> int:
        for_grants = min(self.demand.grants, limit.requests // 2)
        return limit.requests - max(for_grants, int(limit.requests * margin))

    def _spare(self, priority: Priority, limit: RateLimit, now: int) -> int:
        """What the more urgent work of the coming window leaves to background work."""
        if self.backlog_seen_at is not None and now - self.backlog_seen_at < _BACKLOG_LIFETIME:
            return 0
        spare = self._usable(limit) - REQUESTS_PER_MESSAGE * self.demand.deliveries
        if priority is Priority.LOOKUP or not self.demand.lookups:
            return spare
        # Less urgent work counts against the look-ups' share, so they have to fit into that too.
        return min(spare, int(limit.requests * SHARES[Priority.LOOKUP])) - self.demand.lookups

    def _set_aside(self, limit: RateLimit, now: int) -> dict[Priority, int]:
        if self.shut_out_since is None or now - self.shut_out_since < _WINDOWS_SHUT_OUT * limit.window:
            return {}
        shares = _shares_to_set_aside(limit)
        return shares if self._usable(limit) - sum(shares.values()) >= REQUESTS_PER_MESSAGE else {}

    def _note_pressure(self, limit: RateLimit, deliveries_wait: bool, now: int) -> None:
        if deliveries_wait:
            self.backlog_seen_at = now
        if self._spare(Priority.SYNC, limit, now) >= sum(_shares_to_set_aside(limit).values()):
            self.shut_out_since = None
        elif self.shut_out_since is None:
            self.shut_out_since = now

    def _as_much_as_fits(self, priority: Priority, requests: int, limit: RateLimit, now: int) -> int:
        return max(1, min(requests, self._room(priority, Counter(), limit, now)))

    def _opens_at(self, priority: Priority, requests: int, limit: RateLimit, now: int) -> int:
        if priority > Priority.COMMAND:
            requests = max(requests, int(limit.requests * _WORTH_WAKING_FOR))
        wanted, used = self._as_much_as_fits(priority, requests, limit, now), _total(self.slots.values())
        opens_at = now
        for at in sorted(self.slots):
            if self._room(priority, used, limit, now) >= wanted:
                return opens_at
            used.subtract(self.slots[at])
            opens_at = at + limit.window
        # It may also be shut out for the sake of work that is yet to come.
        return opens_at if self._room(priority, used, limit, now) >= wanted else now + limit.window

    def _settle(self, report: PacerReport, now: int) -> None:
        limit = self.limit(report.advertised)
        for receipt in report.receipts:
            spent_at = min(receipt.spent_at, now)
            self._add(receipt.slot, receipt.priority, -receipt.booked)
            self.learner.note_accepted(receipt.spent, spent_at)
            if limit is not None:
                self._add(_slot_of(spent_at, limit), receipt.priority, receipt.spent)

    def _add(self, slot: int, priority: Priority, count: int) -> None:
        spent = self.slots.pop(slot, {})
        spent[priority] = spent.get(priority, 0) + count
        if spent := {kind: count for kind, count in spent.items() if count > 0}:
            self.slots[slot] = spent

    def _spending(self) -> dict[int, int]:
        return {at: sum(spent.values()) for at, spent in self.slots.items()}

    def _forget_the_future(self, now: int) -> None:
        """Entries that lie ahead were written by a fast clock."""
        self.slots = {at: spent for at, spent in self.slots.items() if at < now + _FARTHEST_SLOT}
        if max(self.backlog_seen_at or 0, self.shut_out_since or 0, self.learner.changed_at) > now + SECOND:
            self.backlog_seen_at, self.shut_out_since = None, None
            self.learner = Learner(self.learner.limit, changed_at=now, refused_at=now)


def left_to_deliveries(limit: RateLimit, is_backlog: bool) -> int:
    """Returns how much of a window they get while no grant is about to lapse."""
    ledger = Ledger(shut_out_since=0 if is_backlog else None)
    return ledger._room(Priority.DELIVERY, Counter(), limit, _WINDOWS_SHUT_OUT * limit.window)


def lookup_lead(limit: RateLimit, messages: int, lanes: int) -> int:
    """Returns the shortest lead that will do, since the last of a peak leave minutes after the first."""
    if messages * REQUESTS_PER_MESSAGE + lanes <= limit.requests // 2:
        return USUAL_LEAD
    windows = math.ceil(lanes / (limit.requests * LOOKUPS_SHARE)) + _SPARE_WINDOWS
    return min(max(int(windows * limit.window), USUAL_LEAD), LONGEST_LEAD)


def _slot_of(instant: int, limit: RateLimit) -> int:
    step = min(max(1, limit.window // _SLOTS_PER_WINDOW), _LONGEST_SLOT)
    return (instant // step + 1) * step


def _shares_to_set_aside(limit: RateLimit) -> dict[Priority, int]:
    return {priority: max(1, int(limit.requests * share)) for priority, share in _SET_ASIDE.items()}


def _total(slots: Iterable[Mapping[Priority, int]]) -> Counter[Priority]:
    used: Counter[Priority] = Counter()
    for spent in slots:
        used.update(spent)
    return used
