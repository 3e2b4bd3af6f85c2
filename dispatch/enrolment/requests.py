"""Enrolment's requests. They block, since a person is asked something between most of them."""

import asyncio
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from yarl import URL

from dispatch.enrolment.person import Person
from dispatch.errors import SendlaterError
from dispatch.model.addresses import ADDRESS_NOT_ALLOWED, ALLOW_IT, named_by_station
from dispatch.model.outcomes import Result, Setback
from dispatch.model.policy import Policy
from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.dpop import DpopKey
from dispatch.station.answers import clock_skew, may_lack_signature, read_refusal
from dispatch.station.errors import CHECK_PROXY
from dispatch.station.link import Operation
from dispatch.station.nonces import Nonces, nonce_in, wants_nonce
from dispatch.station.transport import Reply, Transport
from dispatch.when.durations import MINUTE, SECOND

AGAIN = "run the same command again"

# Unlocks are throttled to four a minute, so waiting is part of an ordinary enrolment.
_LONGEST_WAIT = MINUTE
_WAITS = 3
# `Date` is good to about a second.
_TOLERATED_SKEW = 3 * SECOND
_PROTECTED = "/_arkret/self/"
_WAYS_OUT = {
    ADDRESS_NOT_ALLOWED: f"the Station names a private address; {ALLOW_IT}",
    "http_not_allowed": "use https:// or set SENDLATER_ALLOW_HTTP=true",
    "proxy_failed": CHECK_PROXY,
    "redirected": "check the Station's address",
    "tls_failed": "check the Station's address",
    "unreachable": f"check the address and your connection, and {AGAIN}",
}


class CallFailed(SendlaterError):
    def __init__(self, operation: Operation, url: URL, setback: Setback, status: int | None = None) -> None:
        self.status = status
        self.reason = setback.reason
        self.is_passing = setback.result not in (Result.REJECTED, Result.UNAUTHORIZED)
        way_out = f"{AGAIN} later" if self.is_passing else f"{AGAIN}, and if it stays so tell the operator"
        super().__init__(
            f"The request to {operation.name} at {url.origin()} failed ({setback.reason})",
            _WAYS_OUT.get(setback.reason, way_out),
        )

    @property
    def is_signed_out(self) -> bool:
        return self.status == 401 and self.reason != "signature_invalid"


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Whatever is missing or misshapen in an answer becomes one sentence that quotes none of it."""
    try:
        yield
    except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError):
        raise SendlaterError(f"{what} is not in a form that sendlater knows", "tell the operator") from None


@dataclass(frozen=True, slots=True)
class Credentials:
    key: DpopKey
    # A grant or a handoff. The request that creates a handoff has neither.
    token: str | None = field(repr=False)

    def headers(self, method: str, url: str, now: int, nonce: str | None) -> dict[str, str]:
        proof = {"DPoP": self.key.proof(method, url, self.token, now, secrets.token_urlsafe(16), nonce)}
        return proof if self.token is None else {"Authorization": f"DPoP {self.token}", **proof}


class Caller:
    def __init__(self, policy: Policy, person: Person) -> None:
        self.policy = policy
        self._person = person
        self._skew = 0
        self._station_demands_signatures = False
        self._nonces = Nonces()
        # The first request goes to the address that the person typed. The Station names every other.
        self._station: URL | None = None
        self._station_address: str | None = None

    def now(self) -> int:
        """By the other side's clock, since it refuses proofs from a machine that is half a minute off."""
        return int(time.time() * 1000) + self._skew

    def call(
        self,
        operation: Operation,
        url: str,
        body: JsonObject | None = None,
        credentials: Credentials | None = None,
        query: Mapping[str, str] | None = None,
    ) -> JsonObject:
        target = URL(url, encoded=True).update_query(query or {})
        headers = {"Accept": "application/json"}
        if operation.id:
            headers["Arkret-Operation"] = operation.id
        if body is not None:
            headers["Content-Type"] = "application/json"
        data, waits = None if body is None else canonical.encode(body), 0
        signer = credentials.key if credentials and _PROTECTED in target.path else None
        signed, was_given_nonce = self._station_demands_signatures, False
        while True:
            nonce = self._nonces.of(target)
            proof = credentials.headers(operation.method, url, self.now(), nonce) if credentials else {}
            if signer and signed:
                proof |= signer.signature_headers(operation.method, target, operation.id, data, self.now())
            reply = asyncio.run(self._send(operation, target, headers | proof, data))
            if isinstance(reply, Setback):
                raise CallFailed(operation, target, reply)
            self._nonces.note(target, reply)
            if abs(skew := clock_skew(reply, self.now()) or 0) > _TOLERATED_SKEW:
                self._skew += skew
            if reply.status in (200, 201):
                self._station_demands_signatures = signed
                return reply.json()
            if credentials and not was_given_nonce and nonce_in(reply) and wants_nonce(reply):
                was_given_nonce = True
                continue
            if signer and not signed and may_lack_signature(reply, self.now()):
                signed = True
                continue
            refusal = read_refusal(reply, self.now())
            if reply.status != 429 or refusal.retry_after > _LONGEST_WAIT or (waits := waits + 1) > _WAITS:
                raise CallFailed(operation, target, refusal, reply.status)
            wait = max(refusal.retry_after, self.policy.retry_base) / 1000
            self._person.tell(f"The Station asks for a pause of {wait:.0f} s.")
            time.sleep(wait)

    async def _send(
        self, operation: Operation, url: URL, headers: Mapping[str, str], body: bytes | None
    ) -> Reply | Setback:
        self._station = self._station or url
        untrusted = named_by_station(url, self._station, self._station_address)
        transport = Transport(self.policy.request_timeout, self.policy.allow_http, self.policy.allow_private)
        try:
            reply = await transport.request(
                operation.method, url, headers, body, cap=operation.cap, untrusted=untrusted
            )
        finally:
            await transport.close()
        if untrusted is None and isinstance(reply, Reply):
            self._station_address = reply.peer
        return reply
