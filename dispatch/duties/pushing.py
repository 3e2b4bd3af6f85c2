"""Pushing outcome events to subscriptions.

Each subscription is a task with a lease of its own, outside every holder's duties. A receiver that hangs
therefore holds a few sockets, and no thread, connection or lock.
"""

import asyncio
from collections.abc import Sequence

from dispatch.channels import webhook
from dispatch.errors import SendlaterError
from dispatch.log import log
from dispatch.model.events import OutcomeEvent
from dispatch.model.outcomes import Result, Setback
from dispatch.model.retries import backoff
from dispatch.model.subscriptions import Push
from dispatch.ports.calls import call_store
from dispatch.runtime.services import Services
from dispatch.when.durations import SECOND

_SUBSCRIPTIONS_AT_ONCE = 1024
_CLAIMS_PER_TICK = 256
_REQUESTS_AT_ONCE = 16
# With this many refused events, a subscription gets no new ones until its receiver takes some.
_MOST_REFUSED = 100
# Pushes share the processor with messages, so a short burst of those goes first.
_LONGEST_DEFERRAL = 10 * SECOND
_LONGEST_TURN = 10 * SECOND
# Before a subscription is disabled. Two failures around a long stop of the workers say little of the receiver.
_FEWEST_FAILURES = 5
_SECONDS_TO_STOP = 2


class Pushing:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._claiming: asyncio.Task[None] | None = None
        self._turns: set[asyncio.Task[None]] = set()

    def tick(self) -> None:
        if self._claiming is None or self._claiming.done():
            self._claiming = asyncio.create_task(self._claim())

    async def stop(self) -> None:
        tasks = [*self._turns, *filter(None, [self._claiming])]
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=_SECONDS_TO_STOP)

    async def _claim(self) -> None:
        services, store = self._services, self._services.store
        try:
            while await call_store(store.number_events):
                pass
            room = min(_CLAIMS_PER_TICK, _SUBSCRIPTIONS_AT_ONCE - len(self._turns))
            pushes = await call_store(store.claim_pushes, room, _lease(services))
        except SendlaterError as error:
            log.warning("pushing_failed", why=str(error))
            return
        for push in pushes:
            self._turns.add(turn := asyncio.create_task(_Turn(services, push).run()))
            turn.add_done_callback(self._turns.discard)


def _lease(services: Services) -> int:
    """It is renewed after each round of requests, so it has to outlast one."""
    return services.policy.lease + services.policy.request_timeout


class _LeaseLost(Exception):
    """The subscription was removed, resumed or taken over."""


class _Turn:
    """First the refused events, one at a time until one is refused again, and then the new ones."""

    def __init__(self, services: Services, push: Push) -> None:
        self._services = services
        self._push = push
        self._ends_at = services.clock.now() + _LONGEST_TURN
        self._setback: Setback | None = None

    async def run(self) -> None:
        try:
            try:
                await self._retry_refused()
                await self._push_untried()
            except asyncio.CancelledError:
                # Another process can go on at once. Requests that were in flight are made again.
                await self._record(0)
                raise
            await self._record(self._wait())
        except _LeaseLost:
            pass
        except SendlaterError as error:
            log.warning("pushing_failed", subscription=self._push.id, why=str(error))
        except Exception:
            log.exception("pushing_crashed", subscription=self._push.id)

    async def _retry_refused(self) -> None:
        push = self._push
        while push.refused and self._setback is None and self._has_time:
            if event := await call_store(self._services.store.refused_event, push.refused[0][0]):
                await self._send([event])
            else:
                push.refused.pop(0)
                push.newly_missed += 1

    async def _push_untried(self) -> None:
        push = self._push
        while self._may_go_on and (room := _MOST_REFUSED - len(push.refused)) > 0:
            # After a refusal, one event finds out whether the receiver is down or only minds that one.
            limit = min(room, _REQUESTS_AT_ONCE if push.failing_since is None else 1)
            events = await call_store(self._services.store.untried_events, push, limit)
            if not events or self._gives_way(events[0]) or not await self._send(_one_per_delivery(events)):
                return

    async def _send(self, events: Sequence[OutcomeEvent]) -> bool:
        """Returns whether the receiver took any of them."""
        services, push = self._services, self._push
        now, receiver = services.clock.now(), push.receiver
        outcomes = await asyncio.gather(
            *(
                webhook.post(
                    receiver.webhook, receiver.secrets(now), e.id, e.as_json(), services.transport, now
                )
                for e in events
            )
        )
        tried = {event.number for event in events}
        push.refused = [each for each in push.refused if each[0] not in tried]
        push.tried_through = max(push.tried_through, *tried)
        for event, outcome in zip(events, outcomes, strict=True):
            services.metrics.event_pushed(is_taken=not isinstance(outcome, Setback))
            if isinstance(outcome, Setback):
                push.refused.append((event.number, event.at))
                self._setback = max(outcome, self._setback or outcome, key=_gravity)
        took_any = not all(isinstance(outcome, Setback) for outcome in outcomes)
        self._judge(took_any, now)
        await self._record(_lease(services))
        return took_any

    def _judge(self, took_any: bool, now: int) -> None:
        push, setback = self._push, self._setback
        if took_any:
            push.last_success_at, push.failing_since = now, None
        else:
            push.failing_since = min(push.failing_since or now, now)
        if setback is None:
            push.failures = 0
            return
        push.reason = setback.reason
        has_failed_for = now - (push.failing_since or now) if push.failures >= _FEWEST_FAILURES else 0
        if setback.result is Result.REJECTED or has_failed_for >= self._services.policy.retry_for:
            push.is_disabled = True
            log.warning("subscription_disabled", subscription=push.id, reason=setback.reason)

    def _wait(self) -> int:
        if (setback := self._setback) is None:
            return 0
        push = self._push
        log.info("push_refused", subscription=push.id, reason=setback.reason)
        push.failures += 1
        return backoff(push.failures - 1, self._services.policy.retry_base, setback.retry_after)

    async def _record(self, wait: int) -> None:
        push = self._push
        if not push.refused:
            push.reason = push.failing_since = None
        if (receiver := await call_store(self._services.store.record_push, push, wait)) is None:
            raise _LeaseLost
        push.receiver, push.newly_missed = receiver, 0

    @property
    def _has_time(self) -> bool:
        return self._services.clock.now() < self._ends_at

    @property
    def _may_go_on(self) -> bool:
        return self._has_time and not self._push.is_disabled and not _asks_to_stop(self._setback)

    def _gives_way(self, oldest: OutcomeEvent) -> bool:
        is_fresh = 0 <= self._services.clock.now() - oldest.at < _LONGEST_DEFERRAL
        return is_fresh and any(link.is_busy for link in self._services.links.values())


def _asks_to_stop(setback: Setback | None) -> bool:
    return setback is not None and (setback.result is Result.THROTTLED or setback.retry_after > 0)


def _gravity(setback: Setback) -> tuple[bool, int, bool]:
    return setback.result is Result.REJECTED, setback.retry_after, _asks_to_stop(setback)


def _one_per_delivery(events: Sequence[OutcomeEvent]) -> Sequence[OutcomeEvent]:
    """Stops short of a delivery's second event, which could otherwise overtake its first."""
    seen: set[int] = set()
    for index, event in enumerate(events):
        if event.delivery.pk in seen:
            return events[:index]
        seen.add(event.delivery.pk)
    return events
