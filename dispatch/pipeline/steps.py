"""The life of a delivery, in order.

    confirm ─▶ author ─▶ FREEZE ─▶ submit ─▶ settle
                 ▲                   ▲          │
                 │   verify the bytes └── retry ─┤
                 └────────────── superseded ─────┘

`lanes` decides when a delivery enters, a courier does the steps that depend on its kind, and
`duties/retire` deletes the plan afterwards.
"""

import asyncio
import time
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from dispatch.errors import StoreUnavailable
from dispatch.log import log
from dispatch.model.claims import Claim
from dispatch.model.deliveries import AttemptEnd, Delivery, Finish, Frozen, Kind, State, Verdict, Wait
from dispatch.model.notice_rules import notice_of
from dispatch.model.outcomes import Accepted, Outcome, Result, Setback, held_back
from dispatch.model.pinned_message import UNPIN_TIME_PASSED
from dispatch.model.policy import ATTEMPT_LIFETIME, CONFIRM_LIFETIME
from dispatch.model.retries import RetryBudget, backoff
from dispatch.pipeline.courier import Confirmed, Courier
from dispatch.ports.calls import call_store
from dispatch.ports.pipeline import Freeze, Settlement
from dispatch.protocol.encoding import digest
from dispatch.runtime.services import Services
from dispatch.station.answers import CLOCK_SKEW
from dispatch.station.session import Session

_TAKEOVERS_BEFORE_ALONE = 2
_CRASHES_BEFORE_POISON = 3
# How long a delivery waits for the clocks to agree, in multiples of the first retry's wait.
_WAIT_FOR_THE_CLOCK = 30

_RETRIES_EXHAUSTED = "retries_exhausted"
_DAMAGED = Setback(Result.INVARIANT_VIOLATION, "invariant_violation")
_ORPHANED = Setback(Result.UNKNOWN, "worker_lost")
_STALLED = held_back("worker_stalled", 0)


class _Step(NamedTuple):
    """Where one pass left the delivery, and the attempt that it made, if it got that far."""

    delivery: Delivery
    answer: Verdict | Outcome
    attempt: AttemptEnd | None = None
    seconds: float | None = None


class Pipeline:
    def __init__(self, services: Services, claim: Claim, session: Session, courier: Courier) -> None:
        self._services = services
        self._clock = services.clock
        self._station_clock = session.link.station_clock
        self._policy = services.policy
        self._claim = claim
        self._session = session
        self._courier = courier
        self._budget = RetryBudget(claim.memo, services.policy.retry_base)

    async def deliver(self, delivery: Delivery) -> bool:
        """Take a due delivery as far as it goes now. Returns whether it is final, so its lane may move on."""
        try:
            if self._station_clock.skew is None and self._is_out_of_time(delivery):
                # Nothing ends on the word of the database's clock alone while the Station can be asked.
                await self._session.link.verify(self._session.holder)
            if delivery.attempt_open:
                delivery = await self._close_orphaned_attempt(delivery)
            if delivery.crashes >= _CRASHES_BEFORE_POISON:
                return await self._settle(_Step(delivery, Finish(State.FAILED, "poison")))
            if delivery.takeovers >= _TAKEOVERS_BEFORE_ALONE:
                return await self._pass_alone(delivery)
            return await self._pass_within_budget(delivery)
        except StoreUnavailable:
            raise
        except Exception:
            log.exception("delivery_crashed", holder=self._session.holder.name, id=delivery.id)
            crashed = Wait(reason="internal_error", failed=True, crashed=True)
            return await self._settle(_Step(delivery, crashed))

    async def _pass(self, delivery: Delivery) -> bool:
        async with await self._admission(delivery) as setback:
            if setback is None:
                async with self._courier.slot():
                    frozen = delivery.frozen
                    step = await (self._retry(delivery, frozen) if frozen else self._first_attempt(delivery))
            elif ending := self._ending_without_the_station(delivery, setback):
                step = _Step(delivery, ending)
            elif setback.held_back:
                return await self._keep_place(delivery, setback)
            else:
                step = _Step(delivery, setback)
        self._charge_budget(step.answer, was_retry=delivery.failures > 0)
        return await self._settle(step)

    async def _admission(self, delivery: Delivery) -> AbstractAsyncContextManager[Setback | None]:
        """A pass gets all its requests or none, or a backlog would spend a rate limit on confirms alone."""
        if not (requests := await self._courier.requests_for(delivery)):
            return nullcontext()
        return self._session.admission(requests, kept=1, due_at=delivery.due_at)

    def _ending_without_the_station(self, delivery: Delivery, setback: Setback) -> Finish | None:
        if delivery.frozen is not None:
            return self._end_of_retries(delivery)
        return Finish(State.EXPIRED, setback.reason) if self._is_out_of_time(delivery) else None

    async def _keep_place(self, delivery: Delivery, setback: Setback) -> bool:
        """A delivery that is held back stays as due as it was, so that the oldest go first once there is room."""
        if delivery.reason != setback.reason:
            await self._settle(_Step(delivery, Wait(delivery.wake_at, setback.reason)))
        return False

    def _end_of_retries(self, delivery: Delivery) -> Finish | None:
        holder = self._session.holder
        if holder.is_refused and delivery.may_have_landed and delivery.kind is Kind.SEND:
            return Finish(State.FAILED, holder.pause_reason)
        return Finish(State.FAILED, _RETRIES_EXHAUSTED) if self._is_out_of_time(delivery) else None

    async def _first_attempt(self, delivery: Delivery) -> _Step:
        confirmed = await self._courier.confirm(delivery)
        if not isinstance(confirmed, Setback) and self._rests_on_a_wrong_clock(delivery, confirmed):
            look_again_at = self._clock.now() + _WAIT_FOR_THE_CLOCK * self._policy.retry_base
            return _Step(delivery, Wait(look_again_at, CLOCK_SKEW.reason))
        if isinstance(confirmed, Finish) or (isinstance(confirmed, Wait) and confirmed.moves_due_time):
            return _Step(delivery, confirmed)
        if self._is_out_of_time(delivery):
            obstacle = None if isinstance(confirmed, Confirmed) else confirmed.reason
            return _Step(delivery, Finish(State.EXPIRED, obstacle or "too_late"))
        if not isinstance(confirmed, Confirmed):
            return _Step(delivery, confirmed)
        if self._clock.now() - confirmed.at > CONFIRM_LIFETIME:
            return _Step(delivery, Wait(self._clock.now() + self._policy.retry_base, "confirm_too_slow"))

        frozen, asked_at = self._courier.author(confirmed), time.monotonic()

        # If this raises, the commit's fate is unknown and nothing is submitted.
        if not await self._services.freeze(Freeze(self._claim, delivery, frozen, confirmed.at)):
            return _Step(delivery, Wait())

        return await self._submit(delivery.once_frozen(frozen, self._clock.now()), frozen, asked_at)

    async def _retry(self, delivery: Delivery, frozen: Frozen) -> _Step:
        if ending := self._end_of_retries(delivery):
            return _Step(delivery, ending)

        intact = digest(frozen.body) == frozen.digest and self._courier.is_intact(frozen)
        if delivery.superseded:
            return await self._succeed(delivery) if intact else _Step(delivery, _DAMAGED)
        if intact and (obstacle := await self._courier.clear_for_retry(delivery, frozen)):
            return _Step(delivery, CLOCK_SKEW if self._is_doubtful_ending(obstacle) else obstacle)

        asked_at = time.monotonic()
        if not await self._services.open_attempt((self._claim, delivery)):
            return _Step(delivery, Wait(reason=delivery.reason))
        if not intact:
            return _Step(delivery, _DAMAGED, AttemptEnd(delivery.attempt_count + 1, _DAMAGED))

        return await self._submit(delivery, frozen, asked_at)

    async def _succeed(self, delivery: Delivery) -> _Step:
        if not isinstance(confirmed := await self._courier.confirm(delivery), Confirmed):
            return _Step(delivery, confirmed)
        frozen, asked_at = self._courier.author(confirmed), time.monotonic()
        if not await self._services.freeze(Freeze(self._claim, delivery, frozen, confirmed.at)):
            return _Step(delivery, Wait(reason=delivery.reason))
        return await self._submit(replace(delivery, frozen=frozen, superseded=False), frozen, asked_at)

    async def _submit(self, delivery: Delivery, frozen: Frozen, asked_at: float) -> _Step:
        """The attempt is on record by now, and no transaction is open."""
        if (time.monotonic() - asked_at) * 1000 > ATTEMPT_LIFETIME:
            return _Step(delivery, _STALLED, AttemptEnd(delivery.attempt_count + 1, _STALLED))
        began = time.perf_counter()
        outcome = await self._courier.submit(delivery, frozen)
        attempt, seconds = AttemptEnd(delivery.attempt_count + 1, outcome), time.perf_counter() - began
        if outcome.result is Result.UNKNOWN:
            delivery = replace(delivery, may_have_landed=True)
        elif isinstance(outcome, Setback) and outcome.result is Result.REJECTED:
            return _Step(
                delivery, await self._courier.weigh_refusal(delivery, frozen, outcome), attempt, seconds
            )
        return _Step(delivery, outcome, attempt, seconds)

    async def _settle(self, step: _Step) -> bool:
        answered_at, delivery = self._clock.now(), step.delivery
        verdict = self._judge(delivery, step.answer)
        if isinstance(verdict, Finish) and await self._is_doubtful_timeout(delivery, verdict):
            verdict = Wait(answered_at + _WAIT_FOR_THE_CLOCK * self._policy.retry_base, delivery.reason)
        elif isinstance(verdict, Finish) and verdict.state is not State.SENT and delivery.may_have_landed:
            verdict = await self._courier.resolve_unknown(delivery, verdict)
        elif isinstance(verdict, Wait):
            verdict = self._timed(delivery, verdict)

        applied = await self._record(step, verdict)

        if not (applied and isinstance(verdict, Finish)):
            return False
        self._services.metrics.finished(delivery.kind, verdict.state)
        if isinstance(step.answer, Accepted):
            self._services.metrics.lateness(delivery.kind, (answered_at - delivery.due_at) / 1000)
        return True

    def _judge(self, delivery: Delivery, answer: Verdict | Outcome) -> Verdict:
        if isinstance(answer, Accepted):
            return Finish(State.SENT)
        if not isinstance(answer, Setback):
            return answer
        is_final = (
            answer.result in (Result.REJECTED, Result.INVARIANT_VIOLATION) and delivery.frozen is not None
        )
        is_locked_out = answer.result is Result.UNAUTHORIZED and self._session.holder.is_refused
        if is_final or answer.reason == "duplicate_conflict" or (is_locked_out and delivery.may_have_landed):
            return Finish(State.FAILED, answer.reason)
        if answer.held_back or answer.mended or is_locked_out:
            return Wait(self._clock.now() + answer.retry_after, answer.reason)
        wait = backoff(delivery.failures, self._policy.retry_base, answer.retry_after)
        # One millisecond is added, because this clock is floored and a Retry-After must not be undercut.
        return Wait(self._clock.now() + wait + 1, answer.reason, failed=True)

    def _timed(self, delivery: Delivery, wait: Wait) -> Wait:
        """Give a failure its backoff, and let no wait outlast the delivery's time limit."""
        until = wait.until
        if until is None and wait.failed:
            until = self._clock.now() + backoff(delivery.failures, self._policy.retry_base)
        if until is None or wait.moves_due_time or self._station_clock.disagrees:
            return wait
        return replace(wait, until=min(until, self._deadline(delivery) + 1))

    async def _record(self, step: _Step, verdict: Verdict | None) -> bool:
        delivery, attempt, holder = step.delivery, step.attempt, self._session.holder.name
        max_late = self._policy.max_late
        # What was already that late when the holder was added is no news to them.
        too_old_before = self._session.holder.added_at - max_late
        notice = notice_of(delivery, verdict, too_old_before)
        settled = await self._services.settle(
            Settlement(self._claim, delivery, verdict, attempt, max_late, notice)
        )
        if attempt and settled.attempt_recorded:
            self._services.metrics.attempt(delivery.kind, attempt.outcome.result, step.seconds)
        if attempt or (verdict and verdict.reason):
            log.info(
                "attempt" if attempt else "settled",
                holder=holder,
                id=delivery.id,
                **({"number": attempt.number, "result": attempt.outcome.result} if attempt else {}),
                state=verdict.state if isinstance(verdict, Finish) else delivery.state,
                reason=verdict.reason if verdict else _ORPHANED.reason,
                **({} if settled.verdict_applied else {"overtaken": True}),
            )
        return settled.verdict_applied

    def _deadline(self, delivery: Delivery) -> int:
        if delivery.frozen is not None:
            return delivery.limits_from + self._policy.retry_for
        return delivery.limits_from + (
            self._policy.max_late if delivery.max_late is None else delivery.max_late
        )

    def _is_out_of_time(self, delivery: Delivery) -> bool:
        return self._clock.now() > self._deadline(delivery) and not self._station_clock.disagrees

    def _rests_on_a_wrong_clock(self, delivery: Delivery, confirmed: Confirmed | Verdict) -> bool:
        """A Station refuses the confirm of a message, but a reminder or a pin can do without one."""
        is_early = delivery.kind is not Kind.NOTICE and not self._station_clock.has_reached(delivery.due_at)
        return is_early or self._is_doubtful_ending(confirmed)

    def _is_doubtful_ending(self, answer: Confirmed | Verdict | Setback) -> bool:
        is_timed_out = isinstance(answer, Finish) and answer.reason == UNPIN_TIME_PASSED
        return is_timed_out and self._station_clock.disagrees

    async def _is_doubtful_timeout(self, delivery: Delivery, finish: Finish) -> bool:
        is_timeout = finish.state is State.EXPIRED or finish.reason in (_RETRIES_EXHAUSTED, UNPIN_TIME_PASSED)
        if not is_timeout or delivery.kind is Kind.NOTICE:
            return False
        return await self._services.is_clock_in_doubt(self._claim.holder)

    async def _close_orphaned_attempt(self, delivery: Delivery) -> Delivery:
        await self._record(_Step(delivery, _ORPHANED, AttemptEnd(delivery.attempt_count, _ORPHANED)), None)
        # A takeover is not a failed retry, so it starts outside the budget.
        return replace(delivery, attempt_open=False, may_have_landed=True, failures=0)

    async def _pass_alone(self, delivery: Delivery) -> bool:
        """Suspects go one at a time and are marked first, so that the next crash points at one of them."""
        store, quarantine = self._services.store, self._services.quarantine
        async with quarantine.turn(self._claim.holder.id):
            began, is_final = time.thread_time(), False
            try:
                if await call_store(store.mark_alone, self._claim, delivery):
                    is_final = await self._pass(delivery)
            except (asyncio.CancelledError, StoreUnavailable):
                self._acquit_unless_busy(delivery, began)
                raise
            if not is_final:
                self._acquit_unless_busy(delivery, began)
            return is_final

    def _acquit_unless_busy(self, delivery: Delivery, began: float) -> None:
        """This process lives, so a takeover is not the suspect's doing, unless it kept the loop from renewing."""
        if (time.thread_time() - began) * 1000 < self._policy.lease / 2:
            self._services.quarantine.acquit(partial(self._services.store.acquit, delivery))

    async def _pass_within_budget(self, delivery: Delivery) -> bool:
        self._budget.forget_failures_after(self._clock.now())
        if delivery.failures and self._budget.is_failing and not self._is_out_of_time(delivery):
            async with self._budget.probe:
                if self._budget.next_retry_at() > self._clock.now():
                    turn = Wait(self._budget.turn_at(delivery.failures), delivery.reason)
                    return await self._settle(_Step(delivery, turn))
                if self._budget.is_failing:
                    return await self._pass(delivery)
        return await self._pass(delivery)

    def _charge_budget(self, answer: Verdict | Outcome, was_retry: bool) -> None:
        if isinstance(answer, Accepted) and was_retry:
            self._budget.record_successful_retry()
        elif isinstance(answer, Setback) and not answer.held_back and answer.result is not Result.REJECTED:
            self._budget.record_failure(self._clock.now(), was_retry)
