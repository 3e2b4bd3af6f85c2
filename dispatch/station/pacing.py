"""One process's dealings with a Station's ledger: asking in batches, waiting, and reporting back."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from dispatch.model.allowance import IN_TRANSIT, Ask, Outlook, PacerReport, Priority, Receipt
from dispatch.model.clock import Clock
from dispatch.model.learning import MEASURED_FOR, RateRefusal
from dispatch.model.outcomes import Setback, held_back
from dispatch.model.stations import RateLimit
from dispatch.when.durations import MINUTE, SECOND

__all__ = ["RATE_LIMITED", "Pacer", "Permit", "Priority"]

RATE_LIMITED = "rate_limited"

# A Station without a limit is asked about again after this long, since another process may have learnt one.
_NO_LIMIT_LIFETIME = MINUTE
# A patient ask waits this many windows, so the share that a lasting backlog sets aside comes round.
_WINDOWS_OF_PATIENCE = 4
# Where no limit is known, hundreds of polls that left together would all be refused before the first 429 was heard.
_BETWEEN_POLLS = 4
# Waking up costs a process more than a poll does. So once enough have left singly to meet any low limit, the polls of
# this many milliseconds leave together, and end together.
_POLLS_TOGETHER_FOR = 32
_SINGLE_POLLS = 1000

QueueOrder = tuple[int, ...]


@dataclass(slots=True)
class Permit:
    """Requests that were admitted together. Whoever has one hands it back with `Pacer.give_back`."""

    priority: Priority
    # How many more may be sent. That is more than was booked if there is no limit.
    left: int
    booked: int = 0
    slot: int = 0
    spent: int = 0
    spent_at: int = 0


@dataclass(frozen=True, slots=True)
class _Waiter:
    ask: Ask
    place: QueueOrder
    gives_up_at: int
    answer: asyncio.Future[Permit | Setback]


class Pacer:
    def __init__(self, serve: Callable[[PacerReport], Awaitable[Outlook]] | None, clock: Clock) -> None:
        """`serve` takes a report to the ledger. A Station that is not in the database yet has none."""
        self.advertised: RateLimit | None = None
        self._serve = serve
        self._clock = clock
        self._learnt: RateLimit | None = None
        # When the ledger last answered without a throttle. With no limit known, asks then skip it for a while.
        self._heard_at: int | None = None
        self._held_until = 0
        # For each priority that the ledger turned away, the size of the ask and when to come back.
        self._closed: dict[Priority, tuple[int, int]] = {}
        self._waiters: list[_Waiter] = []
        self._receipts: list[Receipt] = []
        # After a 429 that named no wait, one request at a time finds out whether the limit has lifted.
        self._scout_every = 0
        self._next_scout_at = 0
        self._next_poll_at = 0.0
        self._polls = 0
        self._has_new_asks = asyncio.Event()
        self._reporting: asyncio.Task[None] | None = None

    @property
    def limit(self) -> RateLimit | None:
        return self._learnt or self.advertised

    def throttled_for(self) -> int:
        return max(0, self._held_until - self._clock.now())

    def wait_for(self, priority: Priority) -> int:
        """A grant that is about to lapse is never throttled, since nothing else could make up for it."""
        held_until = 0 if priority is Priority.GRANT else max(self._held_until, self._next_scout_at)
        return max(0, max(held_until, self._closed.get(priority, (0, 0))[1]) - self._clock.now())

    def note_throttle(self, until: int) -> None:
        if until > self._held_until:
            self._held_until, self._heard_at = until, None
            if self.throttled_for():
                self._keep_reporting()

    def end_waits(self) -> None:
        """Forget every wait that this process keeps. The ledger names again those that still stand."""
        self._held_until = self._next_scout_at = 0
        self._closed, self._heard_at = {}, None

    async def admit(
        self, priority: Priority, requests: int = 1, place: QueueOrder = (), patient: bool = False
    ) -> Permit | Setback:
        """Asks that come together are served by their `place`. A patient one waits for room."""
        if priority is Priority.SYNC and self.limit is None and not self.throttled_for():
            await self._await_turn_to_poll()
        now, limit = self._clock.now(), self.limit
        patience = _WINDOWS_OF_PATIENCE * limit.window if patient and limit and self._serve else 0
        if (wait := self.wait_for(priority)) and wait > patience:
            return held_back(RATE_LIMITED, wait)
        if self._scout_every and not wait:
            self._next_scout_at = now + self._scout_every
        has_heard = self._heard_at is not None and 0 <= now - self._heard_at < _NO_LIMIT_LIFETIME
        if self._serve is None or (limit is None and has_heard):
            return Permit(priority, requests)
        answer: asyncio.Future[Permit | Setback] = asyncio.get_running_loop().create_future()
        self._waiters.append(_Waiter(Ask(priority, requests), place, now + patience, answer))
        self._has_new_asks.set()
        self._keep_reporting()
        try:
            return await answer
        except asyncio.CancelledError:
            was_answered = answer.done() and not answer.cancelled() and answer.exception() is None
            if was_answered and isinstance(permit := answer.result(), Permit):
                self.give_back(permit)
            raise

    def note_answer(self, permit: Permit, sent_at: int, was_refused: bool) -> None:
        """A Station does not count a request that it refuses with 429."""
        if not was_refused:
            permit.spent += 1
            permit.spent_at = max(permit.spent_at, min(self._clock.now(), sent_at + IN_TRANSIT))
            self._scout_every = self._next_scout_at = 0

    def give_back(self, permit: Permit) -> None:
        is_counted = self.limit is not None or self._clock.now() - self._held_until < MEASURED_FOR
        if self._serve and is_counted and (permit.booked or permit.spent):
            self._receipts.append(
                Receipt(permit.priority, permit.slot, permit.booked, permit.spent, permit.spent_at)
            )
            self._keep_reporting()
        permit.left = permit.booked = permit.spent = 0

    async def throttle(self, refusal: RateRefusal) -> None:
        """After a 429, throttle every worker's requests to this Station."""
        until = self._clock.now() + refusal.wait
        self._scout_every = 0 if refusal.is_named else refusal.wait
        # Requests that were refused together name nearly the same instant, and one report serves for them all.
        is_news = until > self._held_until + SECOND or not self.throttled_for()
        self._held_until = max(self._held_until, until)
        if self._serve and is_news:
            receipts, self._receipts = self._receipts, []
            outlook = await self._serve(PacerReport(self.advertised, receipts=receipts, refusal=refusal))
            self._held_until, self._heard_at = max(self._held_until, outlook.held_until), None
            self._keep_reporting()

    def close(self) -> None:
        if self._reporting:
            self._reporting.cancel()

    async def _await_turn_to_poll(self) -> None:
        now = asyncio.get_running_loop().time()
        turn = max(now, self._next_poll_at)
        self._next_poll_at = turn + _BETWEEN_POLLS / 1000
        self._polls += 1
        early = turn % (_POLLS_TOGETHER_FOR / 1000) if self._polls > _SINGLE_POLLS else 0
        await asyncio.sleep(turn - early - now)

    def _keep_reporting(self) -> None:
        if self._serve and (self._reporting is None or self._reporting.done()):
            self._reporting = asyncio.create_task(self._report_until_idle(self._serve))

    async def _report_until_idle(self, serve: Callable[[PacerReport], Awaitable[Outlook]]) -> None:
        """While work waits, the ledger is asked again: requests come back, peaks are cancelled, throttles end."""
        while self._waiters or self._receipts or self._closed or self.throttled_for():
            with suppress(TimeoutError):
                pause = min(SECOND, self.limit.window // 10) if self.limit else SECOND
                await asyncio.wait_for(self._has_new_asks.wait(), pause / 1000)
            self._has_new_asks.clear()
            waiters = [waiter for waiter in self._waiters if not waiter.answer.done()]
            waiters.sort(key=lambda waiter: (waiter.ask.priority, waiter.place))
            waiting = {priority: requests for priority, (requests, _) in self._closed.items()}
            report = PacerReport(self.advertised, [waiter.ask for waiter in waiters], self._receipts, waiting)
            self._waiters, self._receipts, held_until = [], [], self._held_until
            try:
                outlook = await serve(report)
            except Exception as error:
                # Receipts that are lost only leave the ledger fuller than it need be.
                self._closed = {}
                for waiter in waiters:
                    if not waiter.answer.done():
                        waiter.answer.set_exception(error)
                continue
            # The ledger's throttle may be the shorter, if a command has lifted it.
            is_still_ours = self._held_until == held_until
            self._held_until = (
                outlook.held_until if is_still_ours else max(self._held_until, outlook.held_until)
            )
            self._learnt = outlook.limit if outlook.limit != report.advertised else None
            self._closed = dict(outlook.closed)
            self._heard_at = None if self.throttled_for() else self._clock.now()
            for waiter, booked in zip(waiters, outlook.booked, strict=True):
                self._answer(waiter, booked, outlook.slot)

    def _answer(self, waiter: _Waiter, booked: int | None, slot: int) -> None:
        ask = waiter.ask
        if booked is not None:
            permit = Permit(ask.priority, booked or ask.requests, booked, slot)
            if waiter.answer.done():
                self.give_back(permit)
            else:
                waiter.answer.set_result(permit)
        elif not waiter.answer.done():
            wait = max(1, self.wait_for(ask.priority))
            if self._clock.now() + wait <= waiter.gives_up_at:
                self._waiters.append(waiter)
            else:
                waiter.answer.set_result(held_back(RATE_LIMITED, wait))
