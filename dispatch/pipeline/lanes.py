"""Working through one holder's due deliveries: lanes side by side, each lane strictly in order."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from dispatch.model.claims import Claim, Duty
from dispatch.model.clock import Clock
from dispatch.model.deliveries import Delivery
from dispatch.model.policy import LOOK_AHEAD
from dispatch.pipeline.registry import courier_for
from dispatch.pipeline.steps import Pipeline
from dispatch.ports.pipeline import Load
from dispatch.runtime.services import Services
from dispatch.station.pacing import Priority

# Bounds what one holder can take of a worker, and of its Station's slots.
DELIVERIES_PER_HOLDER = 32
# An odd period keeps reloads away from the round times at which people schedule.
_RELOAD_EVERY = 503
# How long attempts in flight get to finish when the claim ends early.
_GRACE = 5.0


class Lanes:
    def __init__(
        self,
        services: Services,
        claim: Claim,
        others_wait: Callable[[], bool],
        note_lanes: Callable[[int], None],
    ) -> None:
        self._services = services
        self._claim = claim
        self._others_wait = others_wait
        self._note_lanes = note_lanes
        self._in_hand: dict[int, Delivery] = {}
        self._session = services.session(claim.holder, Priority.DELIVERY)
        # A bound method would make a cycle, and keep a finished claim's snapshots until a full collection.
        count_due = partial(_count_due, services.clock, self._in_hand)
        self._courier = courier_for(services, claim, self._session, count_due)
        self._pipeline = Pipeline(services, claim, self._session, self._courier)
        self._lanes: dict[str, asyncio.Task[None]] = {}
        # The lanes that are inside the pipeline. Cancelling one could lose the answer to a submit.
        self._delivering: set[str] = set()
        self._timers: dict[int, asyncio.Task[None]] = {}
        # Set when a lane ends or it is time to reload.
        self._stirred = asyncio.Event()
        # The lanes that are to stop after the delivery that they are at.
        self._ending: set[str] = set()

    async def run(self) -> int:
        """Work until nothing is in hand. A holder that has had a turn goes behind the others with its backlog."""
        try:
            more = await self._load()
            while self._lanes and more is not None:
                # All holders reload at the same instants, and so in one batch.
                reload_in = _RELOAD_EVERY - (self._services.clock.now() + 1) % _RELOAD_EVERY
                timer = asyncio.get_running_loop().call_later((reload_in + 1) / 1000, self._stirred.set)
                await self._stirred.wait()
                timer.cancel()
                self._stirred.clear()
                self._forget_finished_lanes()
                # While deliveries queue for the Station, looking for newcomers would only slow them down.
                may_be_more = more or (self._lanes and not self._session.link.is_busy)
                if may_be_more and not (self._others_wait() or self._is_held_back()):
                    more = await self._load()
        finally:
            await self._close()
        is_owed_a_turn = self._is_held_back() and not self._session.turns_taken
        return self._claim.due_at if is_owed_a_turn else self._services.clock.now()

    def _is_held_back(self) -> bool:
        return self._claim.duty is not Duty.WAKE and self._session.link.pacer.wait_for(Priority.DELIVERY) > 0

    async def _load(self) -> bool | None:
        """Start a lane for whatever wakes soon. Returns whether more waits, or None if the claim is lost."""
        room = DELIVERIES_PER_HOLDER - len(self._lanes)
        if room <= 0:
            return True
        loaded = await self._services.load(Load(self._claim, room, LOOK_AHEAD, tuple(self._lanes)))
        if loaded is None:
            return None
        if loaded.holder.version > self._session.holder.version:
            self._session.holder = loaded.holder
        if loaded.is_held:
            self._end(self._lanes)
            return False
        self._session.link.pacer.note_throttle(loaded.station_held_until)
        overtaken = self._waiting_beyond(loaded.earliest_news)
        self._end(overtaken)
        lanes = defaultdict(list)
        for delivery in sorted(loaded.deliveries, key=lambda delivery: (delivery.due_at, delivery.id)):
            lanes[delivery.lane].append(delivery)
            self._in_hand[delivery.pk] = delivery
        for lane, deliveries in sorted(lanes.items(), key=lambda item: item[1][0].wake_at):
            self._lanes[lane] = asyncio.create_task(self._run_lane(lane, deliveries))
        self._note_lanes(len(self._lanes))
        return len(loaded.deliveries) == room or bool(overtaken)

    def _waiting_beyond(self, news: int | None) -> set[str]:
        """Returns the lanes that sleep past `news`. Loads leave out busy lanes, so these would miss a newcomer."""
        if news is None:
            return set()
        beyond = max(news, self._services.clock.now())
        return {delivery.lane for delivery in self._in_hand.values() if delivery.wake_at > beyond}

    def _end(self, lanes: Iterable[str]) -> None:
        """A lane in the middle of an attempt ends after that."""
        for lane in lanes:
            self._ending.add(lane)
            if lane not in self._delivering:
                self._lanes[lane].cancel()

    async def _run_lane(self, lane: str, deliveries: Sequence[Delivery]) -> None:
        clock = self._services.clock
        try:
            for delivery in deliveries:
                if delivery.wake_at > clock.now():
                    await self._warm_up(delivery)
                    await self._sleep_until(delivery.wake_at)
                self._delivering.add(lane)
                is_final = await self._pipeline.deliver(delivery)
                self._delivering.discard(lane)
                del self._in_hand[delivery.pk]
                if lane in self._ending or not is_final:
                    return
        finally:
            for delivery in deliveries:
                self._in_hand.pop(delivery.pk, None)
            self._stirred.set()

    async def _sleep_until(self, instant: int) -> None:
        """Lanes due together share a timer, so that they queue side by side and can share a confirm."""
        if instant <= self._services.clock.now():
            return
        if (timer := self._timers.get(instant)) is None:
            timer = self._timers[instant] = asyncio.create_task(self._services.clock.sleep_until(instant))
            timer.add_done_callback(lambda _: self._timers.pop(instant))
        await asyncio.shield(timer)

    async def _warm_up(self, delivery: Delivery) -> None:
        # Whatever goes wrong here goes wrong again in the pipeline, which knows what to do about it.
        if not delivery.takeovers:
            with suppress(Exception):
                await self._courier.warm_up(delivery)

    def _forget_finished_lanes(self) -> None:
        for lane in [lane for lane, task in self._lanes.items() if task.done()]:
            self._ending.discard(lane)
            if not (task := self._lanes.pop(lane)).cancelled():
                task.result()
        self._note_lanes(len(self._lanes))

    async def _close(self) -> None:
        try:
            self._end(self._lanes)
            if self._lanes:
                await asyncio.wait(self._lanes.values(), timeout=_GRACE)
        finally:
            for task in (*self._lanes.values(), *self._timers.values()):
                task.cancel()
            await asyncio.gather(*self._lanes.values(), return_exceptions=True)
            self._courier.close()


def _count_due(clock: Clock, in_hand: Mapping[int, Delivery]) -> int:
    now = clock.now()
    return sum(delivery.wake_at <= now for delivery in in_hand.values())
