"""What the tasks of one event loop share: the store and its threads, the clock, and the links to Stations."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

from dispatch.model.allowance import Outlook, PacerReport
from dispatch.model.claims import Claim, Release
from dispatch.model.clock import TOLERATED_SKEW, Clock
from dispatch.model.holders import Holder
from dispatch.model.policy import Policy
from dispatch.ports.calls import LockWait, StoreThreads, call_store, store_threads
from dispatch.ports.following import IdlePoll
from dispatch.ports.metrics import Metrics
from dispatch.ports.pipeline import Freeze, Load, Settlement
from dispatch.ports.store import Store
from dispatch.runtime.batcher import Batcher
from dispatch.runtime.event_watch import EventWatch
from dispatch.runtime.quarantine import Quarantine
from dispatch.station.link import StationLink
from dispatch.station.pacing import Pacer, Priority
from dispatch.station.recovery import Recovery
from dispatch.station.session import Session
from dispatch.station.transport import Transport

# Under a steady load, a transaction for each release would cost as much as the sending.
_REST = 100
# A change that is made between two idle polls is noticed up to this much later.
_IDLE_REST = 400
# A burst's answers trickle in, and would be settled in many small transactions. A lone answer waits for nothing.
_REST_PER_SETTLEMENT = 0.4


def _holder_of(request: IdlePoll | Load | Freeze | Settlement | Release) -> int:
    return request.claim.holder.id


def _holder_of_pair(request: tuple[Claim, object]) -> int:
    return request[0].holder.id


class Services:
    def __init__(self, store: Store, metrics: Metrics, policy: Policy, database_now: int) -> None:
        self.store = store
        self.metrics = metrics
        self.policy = policy
        self.clock = Clock(database_now)
        self.started_at = database_now
        self.transport = Transport(policy.request_timeout, policy.allow_http, policy.allow_private)
        self.links: dict[int, StationLink] = {}
        self.quarantine = Quarantine()
        self.event_watch = EventWatch(store)
        # Ticks, claims and deliveries have these threads, so that they never queue behind housekeeping.
        self.urgent_threads = StoreThreads(4, "pipeline-store")
        # Every request needs the allowance, and its calls wait while other processes have the Station's row.
        self._booking = StoreThreads(4, "allowance-store", LockWait.BRIEF)
        self._pacers: list[Pacer] = []
        self.load = Batcher(store.load, self.urgent_threads, _holder_of)
        self.group_keys = Batcher(store.group_keys, self.urgent_threads, lambda wanted: wanted[0])
        self.freeze = Batcher(store.freeze, self.urgent_threads, _holder_of)
        self.open_attempt = Batcher(store.open_attempts, self.urgent_threads, _holder_of_pair)
        self.settle = Batcher(store.settle, self.urgent_threads, _holder_of, rest_each=_REST_PER_SETTLEMENT)
        rest = min(_REST, policy.retry_base // 10)
        self.release = Batcher(store.release, self.urgent_threads, _holder_of, rest)
        self.due_for_scope_check = Batcher(store.due_for_scope_check, None, _holder_of_pair)
        self.record_scope = Batcher(store.record_scopes, None, _holder_of_pair)
        self.due_for_retirement = Batcher(store.due_for_retirement, None, _holder_of_pair)
        self.record_retirement = Batcher(store.record_retirements, None, _holder_of_pair, rest // 2)
        self.note_idle_poll = Batcher(
            store.note_idle_polls, None, _holder_of, min(_IDLE_REST, policy.retry_base)
        )

    def new_renewer(self) -> Batcher[Claim, bool]:
        """Each duty needs its own: claims are locked without their holders, and a mixed batch could deadlock."""

        def renew(claims: Sequence[Claim]) -> list[bool]:
            return self.store.renew(claims, self.policy.lease)

        return Batcher(renew, self.urgent_threads, lambda claim: claim.holder.id)

    def new_link(self, url: str, station_id: int | None = None) -> StationLink:
        pacer = Pacer(None if station_id is None else partial(self._serve_allowance, station_id), self.clock)
        self._pacers.append(pacer)
        return StationLink(url, pacer, self.transport, self.clock, self.policy, self.metrics)

    def link(self, holder: Holder) -> StationLink:
        station = holder.station
        # SQLite may give a removed Station's id to the next one.
        if (link := self.links.get(station.id)) is None or link.url != station.identity.url:
            link = self.links[station.id] = self.new_link(station.identity.url, station.id)
        link.pacer.note_throttle(station.held_until)
        return link

    def session(self, holder: Holder, priority: Priority) -> Session:
        return Session(holder, self.link(holder), priority, Recovery(self.store, self.policy))

    async def is_clock_in_doubt(self, holder: Holder) -> bool:
        """Nothing of this holder's may be given up as too old while it is."""
        station_clock = self.link(holder).station_clock
        if station_clock.is_in_doubt(self.policy.retry_base):
            return True
        if station_clock.skew is not None:
            return False
        # The clock may have been put right since the last tick, or another process may have heard the Station.
        database_now = await call_store(self.store.now)
        if self.clock.now() - database_now > TOLERATED_SKEW:
            return True
        return holder.station.id in {station.id for station in await call_store(self.store.skewed_stations)}

    async def close(self) -> None:
        self.event_watch.close()
        self.quarantine.close()
        for pacer in self._pacers:
            pacer.close()
        await self.transport.close()
        for threads in (self.urgent_threads, self._booking):
            threads.shutdown(wait=False, cancel_futures=True)

    async def _serve_allowance(self, station_id: int, report: PacerReport) -> Outlook:
        with store_threads(self._booking):
            return await call_store(self.store.serve_allowance, station_id, report)


@asynccontextmanager
async def open_services(store: Store, metrics: Metrics, policy: Policy) -> AsyncIterator[Services]:
    services = Services(store, metrics, policy, await call_store(store.now))
    try:
        yield services
    finally:
        await services.close()
