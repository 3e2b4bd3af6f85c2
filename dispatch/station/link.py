"""One process's link to one Station: its checked identity, its pace and its share of concurrency."""

import asyncio
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from yarl import URL

from dispatch.log import log
from dispatch.model.addresses import named_by_station
from dispatch.model.clock import Clock
from dispatch.model.holders import Holder
from dispatch.model.learning import RateRefusal
from dispatch.model.outcomes import Result, Setback, held_back
from dispatch.model.policy import Policy
from dispatch.model.stations import Description, parse_description
from dispatch.ports.metrics import Metrics
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope
from dispatch.station.answers import clock_skew, read_refusal
from dispatch.station.health import Health
from dispatch.station.nonces import Nonces
from dispatch.station.pacing import RATE_LIMITED, Pacer
from dispatch.station.rations import Rations
from dispatch.station.signing import SigningMode
from dispatch.station.station_clock import StationClock
from dispatch.station.transport import MIB, Reply, Transport
from dispatch.station.withdrawals import Withdrawals
from dispatch.when.durations import MINUTE

# This many deliveries may be between confirm and answer. Twice as many gain a fast machine a few percent,
# but on a starved one their confirms go stale in the queue, and it sends half as many.
_DELIVERY_SLOTS = 256
# A link stays busy this long after its last queue for slots, which bridges the lulls in a burst.
_BUSY_FOR = 500
# Each baseline poll brings a page of entries, which stay in memory until the database has taken them.
_BASELINE_POLLS = 8
_DESCRIPTION_LIFETIME = 5 * MINUTE


@dataclass(frozen=True, slots=True)
class Operation:
    # The metric label.
    name: str
    id: str
    method: str
    cap: int = 2 * MIB
    extra_time: int = 0
    # Whether a 429 here throttles all of the Station's requests.
    throttles_station: bool = True
    # The caller picks what it needs out of a 200's bytes, so the transport parses none of them.
    is_skimmed: bool = False


STATION_CHANGED = Setback(Result.RETRYABLE, "station_changed")
DESCRIBE = Operation("describe", "ak.server.read.describe.v1", "GET", MIB)


class StationLink:
    def __init__(
        self, url: str, pacer: Pacer, transport: Transport, clock: Clock, policy: Policy, metrics: Metrics
    ) -> None:
        self.url = url
        self.pacer = pacer
        self.rations = Rations()
        self.clock = clock
        self.signing = SigningMode(url, clock)
        self.station_clock = StationClock(clock)
        self.health = Health()
        self._delivery_slots = asyncio.Semaphore(_DELIVERY_SLOTS)
        self._busy_until = 0
        # Retirements then need no more connections than the deliveries before them have left open.
        self.retirements = asyncio.Semaphore(_DELIVERY_SLOTS)
        self.baseline_polls = asyncio.Semaphore(_BASELINE_POLLS)
        # A scope is encrypted for good, so this outranks any earlier answer that a delivery carries.
        self.encrypted_scopes: set[Scope] = set()
        self.withdrawals = Withdrawals()
        # How far the Station's clock was ahead at the last describe.
        self.skew: int | None = None
        self.nonces = Nonces()
        self._base = URL(url)
        # The IP address that answered the last describe.
        self._address: str | None = None
        self._transport = transport
        self._policy = policy
        self._metrics = metrics
        self._description: Description | None = None
        self._described_at = 0
        self._describing: asyncio.Task[Description | Setback] | None = None

    def delivery_slot(self) -> AbstractAsyncContextManager[object]:
        if self._delivery_slots.locked():
            self._busy_until = self.clock.now() + _BUSY_FOR
        return self._delivery_slots

    @property
    def is_busy(self) -> bool:
        """Deliveries are queueing, so housekeeping should wait."""
        return self._delivery_slots.locked() or self.clock.now() < self._busy_until

    def end_waits(self) -> None:
        """Forget all waits, because a command overrules them or the clock was set back and left them far ahead."""
        self._busy_until = self._described_at = 0
        self.pacer.end_waits()

    async def request(
        self, operation: Operation, url: URL, headers: Mapping[str, str], body: bytes | None = None
    ) -> Reply | Setback:
        headers = {"Accept": "application/json", "Arkret-Operation": operation.id, **headers}
        if body is not None:
            headers["Content-Type"] = "application/json"
        database_offset = self.station_clock.database_offset()
        untrusted = named_by_station(url, self._base, self._address)
        reply = await self._transport.request(
            operation.method,
            url,
            headers,
            body,
            cap=operation.cap,
            extra_time=operation.extra_time,
            untrusted=untrusted,
            is_skimmed=operation.is_skimmed,
        )
        self._metrics.station_request(
            operation.name, str(reply.status) if isinstance(reply, Reply) else "error"
        )
        # A description says little, since a proxy may serve it. The login gate may be another host.
        if operation is not DESCRIBE and str(url).startswith(self.url):
            if isinstance(reply, Reply) and reply.status < 500:
                self.health.note_answer()
            else:
                self.health.note_failure(f"http_{reply.status}" if isinstance(reply, Reply) else reply.reason)
        if isinstance(reply, Reply) and "DPoP" in headers:
            self.nonces.note(url, reply)
            if reply.status == 200:
                self.station_clock.note_accepted_proof(database_offset)
            elif reply.status == 401 and url.origin() == self._base.origin():
                self.station_clock.note_refused_proof(reply)
        if isinstance(reply, Reply) and reply.status == 429 and operation.throttles_station:
            named = read_refusal(reply, self.clock.now()).retry_after
            await self.pacer.throttle(RateRefusal(max(named, self._policy.retry_base), is_named=named > 0))
        return reply

    async def refuses(self, url: URL) -> bool:
        """Whether an address that the Station has named is one that may not be called."""
        untrusted = named_by_station(url, self._base, self._address)
        return untrusted is not None and await self._transport.refuses(url, untrusted)

    async def describe(self) -> Description | Setback:
        """Callers share one request."""
        if self._describing is None or self._describing.done():
            self._describing = asyncio.create_task(self._describe())
        return await asyncio.shield(self._describing)

    async def verify(self, holder: Holder) -> Setback | None:
        """No credential leaves unless the Station still is the one that was recorded."""
        recheck_after = _DESCRIPTION_LIFETIME if self._matches(holder) else 10 * self._policy.retry_base
        if self.clock.now() - self._described_at > recheck_after:
            if wait := self.pacer.throttled_for():
                return held_back(RATE_LIMITED, wait)
            if isinstance(described := await self.describe(), Setback):
                if not self.pacer.throttled_for():
                    self.health.note_failure(described.reason)
                return described
        if self._matches(holder):
            return None
        self.health.note_failure(STATION_CHANGED.reason)
        return STATION_CHANGED

    def _matches(self, holder: Holder) -> bool:
        return (
            self._description is not None
            and self._description.identity == holder.station.identity
            and self._description.identity.service_id == holder.account.station_id
        )

    async def _describe(self) -> Description | Setback:
        asked_at = self.clock.now()
        reply = await self.request(DESCRIBE, URL(f"{self.url}/_arkret/describe?service_kind=station"), {})
        if isinstance(reply, Setback):
            return Setback(Result.RETRYABLE, reply.reason)
        self._address = reply.peer
        if reply.status != 200:
            refusal = read_refusal(reply, self.clock.now())
            return Setback(Result.RETRYABLE, refusal.reason, refusal.retry_after)
        try:
            self._description = parse_description(reply.json(), self.url)
        except ProtocolError as error:
            log.warning("station_description_refused", station=self.url, why=str(error))
            return Setback(Result.RETRYABLE, error.code)
        self._described_at = self.clock.now()
        self.skew = clock_skew(reply, self._described_at)
        self.signing.note_description(self._description.identity.service_id, self._described_at - asked_at)
        self.station_clock.note_description(reply)
        self.pacer.advertised = self._description.rate_limit
        return self._description
