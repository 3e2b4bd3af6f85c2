"""Authenticated requests on behalf of one holder, each within the Station's allowance."""

import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from yarl import URL

from dispatch.holders import Holder
from dispatch.outcomes import Result, Setback, held_back
from dispatch.station.allowance import Priority
from dispatch.station.answers import read_refusal
from dispatch.station.link import Operation, StationLink
from dispatch.station.pacing import RATE_LIMITED, Permit
from dispatch.station.transport import Reply

# Told that the Station refused these credentials; answers whether the session now has better ones.
Recover = Callable[["Session", Holder, Setback], Awaitable[bool]]


@dataclass(slots=True)
class _Admitted:
    permit: Permit
    # How many of its requests only `Session.send_kept` may use.
    kept: int
    is_patient: bool


# A holder's deliveries share a session, so what was admitted for each belongs to its task.
_admitted: ContextVar[_Admitted | None] = ContextVar("admitted", default=None)


class Session:
    def __init__(
        self, holder: Holder, link: StationLink, priority: Priority, recover: Recover | None
    ) -> None:
        self.holder = holder
        self.link = link
        self.priority = priority
        self.turns_taken = 0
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
    ) -> Reply | Setback:
        """A request that is safe to repeat, and is repeated once if refused credentials can be mended."""
        used, url = self.holder, self.link.url + path
        reply = await self.link.verify(used) or await self.send(operation, url, body, query)
        if isinstance(reply, Reply) and reply.status >= 400 and await self.mend(used, self.refusal(reply)):
            return await self.link.verify(self.holder) or await self.send(operation, url, body, query)
        return reply

    async def send(
        self,
        operation: Operation,
        url: str,
        body: bytes | None = None,
        query: Mapping[str, str] | None = None,
    ) -> Reply | Setback:
        """One request, if the allowance has room for it. `url` is already percent-encoded."""
        pacer, admitted = self.link.pacer, _admitted.get()
        if self.priority is not Priority.GRANT and (wait := pacer.held_for()):
            return held_back(RATE_LIMITED, wait)
        if admitted and admitted.permit.left > admitted.kept:
            return await self._spend(admitted.permit, operation, url, body, query)
        is_patient = admitted is not None and admitted.is_patient
        if isinstance(permit := await pacer.admit(self.priority, patient=is_patient), Setback):
            return permit
        try:
            return await self._spend(permit, operation, url, body, query)
        finally:
            pacer.give_back(permit)

    async def send_kept(self, operation: Operation, url: str, body: bytes) -> Reply | Setback:
        """The request that an admission kept. It is already on record, so nothing holds it back."""
        admitted = _admitted.get()
        return await self._spend(
            admitted.permit if admitted else Permit(self.priority, 1), operation, url, body
        )

    async def send_unlimited(self, operation: Operation, url: str, body: bytes) -> Reply | Setback:
        """A request to a host that the Station's limit does not cover."""
        return await self._request(operation, url, body, None)

    async def mend(self, used: Holder, refusal: Setback) -> bool:
        if refusal.result is not Result.UNAUTHORIZED or self._recover is None:
            return False
        return await self._recover(self, used, refusal)

    def refusal(self, reply: Reply | Setback) -> Setback:
        return reply if isinstance(reply, Setback) else read_refusal(reply, self.link.clock.now())

    async def _spend(
        self,
        permit: Permit,
        operation: Operation,
        url: str,
        body: bytes | None,
        query: Mapping[str, str] | None = None,
    ) -> Reply | Setback:
        permit.left -= 1
        sent_at, reply = self.link.clock.now(), None
        try:
            reply = await self._request(operation, url, body, query)
            return reply
        finally:
            self.link.pacer.note_answer(permit, sent_at, isinstance(reply, Reply) and reply.status == 429)

    async def _request(
        self, operation: Operation, url: str, body: bytes | None, query: Mapping[str, str] | None
    ) -> Reply | Setback:
        grant = self.holder.bundle.grant.session_grant
        proof = self.holder.dpop_key.proof(
            operation.method, url, grant, self.link.clock.now(), secrets.token_urlsafe(16)
        )
        target = URL(url, encoded=True)
        headers = {"Authorization": f"DPoP {grant}", "DPoP": proof}
        return await self.link.request(
            operation, target.with_query(query) if query else target, headers, body
        )
