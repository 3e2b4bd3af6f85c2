"""Learning a rate limit that is not advertised, such as a proxy's, from its refusals.

One refusal only throttles the Station, since it may mean anything. The throttle's end is the start of a window,
so a second refusal soon after shows both how long a window is and how many requests it takes. A learnt limit
that has been used up without a refusal is raised, in steps that double. Two stray refusals teach a limit that
is far too low, so until a raise has been refused, the steps begin larger and the limit is soon forgotten.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dispatch.model.stations import RateLimit
from dispatch.when.durations import DAY, HOUR, MINUTE, SECOND

# A refusal this long after a throttle is taken to be in the window that followed it. Most windows are a minute.
MEASURED_FOR = 70 * SECOND

# Refusals after fewer requests than this are more likely an outage than a limit.
_FEWEST_THAT_TEACH = 5
_LOWEST_PER_MINUTE = 10
_USED_UP = 0.85
_FIRST_RAISE = 0.02
_FIRST_UNCONFIRMED_RAISE = 10
# A learnt limit lasts long enough to be known at the same hour tomorrow.
_REMEMBERED_FOR = DAY + HOUR
_REMEMBERED_UNCONFIRMED_FOR = HOUR
_LONGEST_GUESSED_THROTTLE = 5 * SECOND


@dataclass(frozen=True, slots=True)
class RateRefusal:
    wait: int
    # False if the 429 named no wait, so that `wait` is our own.
    is_named: bool


@dataclass(slots=True)
class Learner:
    limit: RateLimit | None = None
    changed_at: int = 0
    next_raise: int = 0
    # Whether the latest refusal agreed with the limit that was known before it.
    is_confirmed: bool = False
    # A window is at least as long as the longest wait that was named for its end.
    shortest_window: int = 0
    # The latest run of refusals: when it began, and when its throttle ends. The names are stored.
    refused_at: int = 0
    hold_ends: int = 0
    # Whether nothing has been accepted since, so that the run may still go on.
    is_refusing: bool = False
    # The requests that were accepted since the throttle before that run, and when it ended.
    accepted: int = 0
    counted_from: int = 0
    has_lesson: bool = False
    # Whether this run has set the limit already.
    has_taught: bool = False

    def note_accepted(self, count: int, at: int) -> None:
        if count and self.is_refusing and at > self.hold_ends:
            self.is_refusing, self.counted_from, self.accepted = False, self.hold_ends, 0
        self.accepted += count

    def note_refusal(self, refusal: RateRefusal, now: int) -> int:
        """Returns until when the Station is throttled."""
        if not self.is_refusing or now - self.hold_ends > MEASURED_FOR:
            self.is_refusing, self.refused_at, self.has_taught = True, now, False
        # The longer refusals have gone on, the less often it is worth asking.
        guess = 0 if refusal.is_named else min((now - self.refused_at) // 8, _LONGEST_GUESSED_THROTTLE)
        self.hold_ends = max(self.hold_ends, now + max(refusal.wait, guess))
        self.changed_at, self.has_lesson = now, True
        return self.hold_ends

    def revise(self, spending: Mapping[int, int], now: int) -> bool:
        """`spending` is the ledger's requests by instant. Returns whether refusals have just set the limit."""
        if self.has_lesson:
            # Answers to requests that were under way go on arriving during the throttle.
            return now >= self.hold_ends and self._learn(spending, now)
        remembered_for = _REMEMBERED_FOR if self.is_confirmed else _REMEMBERED_UNCONFIRMED_FOR
        if self.limit is not None and now - self.refused_at > remembered_for:
            self.limit, self.shortest_window = None, 0
        if self.limit is not None and not self.is_refusing and now - self.changed_at >= self.limit.window:
            self._probe(self.limit, spending, now)
        return False

    def _learn(self, spending: Mapping[int, int], now: int) -> bool:
        self.has_lesson = False
        known, span = self.limit, self.hold_ends - self.counted_from
        refused_for = self.hold_ends - self.refused_at
        is_measured = span <= max(MEASURED_FOR, 2 * refused_for) and self.accepted >= _FEWEST_THAT_TEACH
        if is_measured and (known is None or span <= 1.5 * known.window or refused_for > known.window):
            requests, window = self.accepted, span
        elif known is not None and self.has_taught:
            # Asking whether the window has ended, and hearing that it has not, says nothing new about its size.
            self.shortest_window = min(max(self.shortest_window, refused_for), known.window)
            return True
        elif known is not None:
            # A raise went too far, or the limit has been lowered.
            recent = {at: n for at, n in spending.items() if at > self.hold_ends - known.window}
            requests = min(max(sum(recent.values()), known.requests // 2), known.requests)
            filled_in = self.hold_ends - min(recent, default=0)
            window = min(max(filled_in, self.shortest_window, refused_for), known.window)
        else:
            return False
        window = min(max(window, 1), HOUR)
        self.limit = RateLimit(
            max(requests, _FEWEST_THAT_TEACH, _LOWEST_PER_MINUTE * window // MINUTE), window
        )
        self.shortest_window = min(max(self.shortest_window, refused_for), window)
        # A raise at most doubles the limit, so what was accepted is at least half of one that went too far.
        self.is_confirmed = known is not None and sum(spending.values()) >= known.requests * _USED_UP / 2
        least_raise = 1 if self.is_confirmed else _FIRST_UNCONFIRMED_RAISE
        self.changed_at, self.next_raise = now, max(least_raise, int(requests * _FIRST_RAISE))
        self.has_taught = True
        return True

    def _probe(self, limit: RateLimit, spending: Mapping[int, int], now: int) -> None:
        if sum(spending.values()) >= int(limit.requests * _USED_UP):
            self.limit = replace(limit, requests=limit.requests + max(1, self.next_raise))
            self.changed_at, self.next_raise = now, min(2 * max(1, self.next_raise), self.limit.requests)
