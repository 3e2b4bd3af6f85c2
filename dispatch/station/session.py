"""Authenticated requests on behalf of one holder, each within the Station's allowance."""

import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial

from yarl import URL

from dispatch.model.allowance import Priority
from dispatch.model.entries import Entry, Sighting, open_entry
from dispatch.model.holders import Holder
from dispatch.model.outcomes import Result, Setback, held_back
from dispatch.ports.calls import store_threads
from dispatch.station.answers import read_refusal
from dispatch.station.link import Operation, StationLink
from dispatch.station.nonces import nonce_in, wants_nonce
from dispatch.station.pacing import RATE_LIMITED, Permit
from dispatch.station.rations import Ration
from dispatch.station.transport import Reply

# Is called when the Station has refused credentials, and returns whether the session now has better ones.
Recover = Callable[["Session", Holder, Setback], Awaitable[bool]]


@dataclass(frozen=True, slots=True)
class _Request:
    operation: Operation
    # Already percent-encoded.
    url: str
    body: bytes | None
    query: Mapping[str, str] | None = None
    idempotency_key: str | None = None
    # Instead of the latest that the server has given to any holder.
    nonce: str | None = None


@dataclass(slots=True)
class _Admitted:
    permit: Permit
    # How many of its requests only `Session.send_kept` may use.
    kept: int
    is_patient: bool


# A holder's deliveries share a session, so what was admitted for each belongs to its task.
_admitted: ContextVar[_Admitted | None] = ContextVar("admitted", default=None)


async def _with_nonce(
    send: Callable[[_Request], Awaitable[Reply | Setback]], request: _Request
) -> Reply | Setback:
    """A request that is refused for want of a nonce has had no effect, and is repeated once with it."""
    reply = await send(request)
    if isinstance(reply, Reply) and wants_nonce(reply) and (nonce := nonce_in(reply)):
        return await send(replace(request, nonce=nonce))
    return reply


class Session:
    def __init__(
        self, holder: Holder, link: StationLink, priority: Priority, recover: Recover | None
    ) -> None:
        self.holder = holder
        self.link = link
        self.priority = priority
        self.turns_taken = 0
        # Set for the bearer of a token.
        self.ration: Ration | None = None
        self._turns_asked = 0
        self._recover = recover

    @asynccontextmanager
    async def admission(
        self,
        requests: int = 1,
        *,
        kept: int = 0,
        due_at: int = 0,
        priority: Priority | None = None,
        patient: bool = True,
    ) -> AsyncIterator[Setback | None]:
        """Admit one piece of work with all its requests, or yield why not. What it leaves unused is given back.

        If it turns out to need more, it waits for them, since starting over would only spend the same again.
        """
        pacer, place = self.link.pacer, (self._turns_asked, due_at, self.holder.id)
        self._turns_asked += priority is None
        permit = await self.link.verify(self.holder) or await pacer.admit(
            self.priority if priority is None else priority, requests, place
        )
        if isinstance(permit, Setback):
            yield permit
            return
        self.turns_taken += 1
        admitted = _Admitted(permit, kept, patient)
        outer = _admitted.set(admitted)
        try:
            yield None
        finally:
            _admitted.reset(outer)
            pacer.give_back(admitted.permit)

    async def call(
        self,
        operation: Operation,
        path: str,
        body: bytes | None = None,
        query: Mapping[str, str] | None = None,
        idempotency_key: str | None = None,
    ) -> Reply | Setback:
        """A request that is safe to repeat, and is repeated once if refused credentials can be mended."""
        used = self.holder
        request = partial(self._send, _Request(operation, self.link.url + path, body, query, idempotency_key))
        reply = await self.link.verify(used) or await self.link.signing.send(request)
        if isinstance(reply, Reply) and reply.status >= 400 and await self.mend(used, self.refusal(reply)):
            return await self.link.verify(self.holder) or await self.link.signing.send(request)
        return reply

    async def send(self, operation: Operation, url: str, body: bytes) -> Reply | Setback:
        """One request to the login gate, if the allowance has room for it. The gate wants no signature."""
        return await self._send(_Request(operation, url, body), signed=False)

    async def send_kept(self, operation: Operation, url: str, body: bytes) -> Reply | Setback:
        """The request that an admission kept. It is already on record, so nothing holds it back.

        Nor is it repeated with a signature, since that request would not be on record. If one was
        missing, `mend` finds that out, and the next attempt has it.
        """
        admitted = _admitted.get()
        permit = admitted.permit if admitted else Permit(self.priority, 1)
        return await self._spend(permit, _Request(operation, url, body), self.link.signing.is_demanded)

    async def send_unlimited(self, operation: Operation, url: str, body: bytes) -> Reply | Setback:
        """A request to a host that the Station's limit does not cover."""
        return await _with_nonce(partial(self._request, signed=False), _Request(operation, url, body))

    async def mend(self, used: Holder, refusal: Setback) -> bool:
        if refusal.result is not Result.UNAUTHORIZED or self._recover is None:
            return False
        # A Station may refuse all its holders at once, and their recovery must not take the urgent threads.
        with store_threads(None):
            return await self._recover(self, used, refusal)

    def sight(self, entry: Entry) -> Sighting:
        """Open an entry that has just come from the Station."""
        return open_entry(self.holder, entry, self.link.station_clock.now())

    def refusal(self, reply: Reply | Setback) -> Setback:
        return reply if isinstance(reply, Setback) else read_refusal(reply, self.link.clock.now())

    async def _send(self, request: _Request, *, signed: bool, urgent: bool = False) -> Reply | Setback:
        return await _with_nonce(partial(self._send_once, signed=signed, urgent=urgent), request)

    async def _send_once(self, request: _Request, *, signed: bool, urgent: bool) -> Reply | Setback:
        pacer, admitted = self.link.pacer, _admitted.get()
        if self.priority is not Priority.GRANT and (wait := pacer.throttled_for()):
            return held_back(RATE_LIMITED, wait)
        if admitted and admitted.permit.left > admitted.kept:
            return await self._spend(admitted.permit, request, signed)
        if self.ration and (wait := self.ration.take(pacer.limit, self.link.clock.now())):
            return held_back(RATE_LIMITED, wait)
        is_patient = admitted is not None and admitted.is_patient
        priority = Priority.GRANT if urgent else self.priority
        if isinstance(permit := await pacer.admit(priority, patient=is_patient), Setback):
            return permit
        try:
            return await self._spend(permit, request, signed)
        finally:
            pacer.give_back(permit)

    async def _spend(self, permit: Permit, request: _Request, signed: bool) -> Reply | Setback:
        permit.left -= 1
        sent_at, reply = self.link.clock.now(), None
        try:
            reply = await self._request(request, signed)
            return reply
        finally:
            self.link.pacer.note_answer(permit, sent_at, isinstance(reply, Reply) and reply.status == 429)

    async def _request(self, request: _Request, signed: bool) -> Reply | Setback:
        operation, key, now = request.operation, self.holder.dpop_key, self.link.clock.now()
        grant = self.holder.bundle.grant.session_grant
        target = URL(request.url, encoded=True)
        nonce = request.nonce or self.link.nonces.of(target)
        proof = key.proof(operation.method, request.url, grant, now, secrets.token_urlsafe(16), nonce)
        target = target.with_query(request.query) if request.query else target
        keyed = {"Idempotency-Key": request.idempotency_key} if request.idempotency_key else {}
        headers = {"Authorization": f"DPoP {grant}", "DPoP": proof, **keyed}
        if signed:
            headers |= key.signature_headers(
                operation.method, target, operation.id, request.body, now, **keyed
            )
        return await self.link.request(operation, target, headers, request.body)
