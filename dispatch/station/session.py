"""Authenticated requests on behalf of one holder."""

import secrets
from collections.abc import Awaitable, Callable, Mapping

from yarl import URL

from dispatch.holders import Holder
from dispatch.outcomes import Result, Setback
from dispatch.station.answers import read_refusal
from dispatch.station.link import Operation, StationLink
from dispatch.station.pacing import Priority
from dispatch.station.transport import Reply

# Told that the Station refused these credentials; answers whether the session now has better ones.
Recover = Callable[["Session", Holder, Setback], Awaitable[bool]]


class Session:
    def __init__(
        self, holder: Holder, link: StationLink, priority: Priority, recover: Recover | None
    ) -> None:
        self.holder = holder
        self.link = link
        self.priority = priority
        self._recover = recover

    async def admit(self, requests: int = 1) -> Setback | None:
        return await self.link.verify(self.holder) or await self.link.pacer.admit(self.priority, requests)

    async def send(
        self,
        operation: Operation,
        url: str,
        body: bytes | None = None,
        query: Mapping[str, str] | None = None,
    ) -> Reply | Setback:
        """One admitted request, with a proof of its own. `url` is already percent-encoded."""
        grant = self.holder.bundle.grant.session_grant
        proof = self.holder.dpop_key.proof(
            operation.method, url, grant, self.link.clock.now(), secrets.token_urlsafe(16)
        )
        target = URL(url, encoded=True)
        headers = {"Authorization": f"DPoP {grant}", "DPoP": proof}
        return await self.link.request(
            operation, target.with_query(query) if query else target, headers, body
        )

    async def call(
        self,
        operation: Operation,
        path: str,
        body: bytes | None = None,
        query: Mapping[str, str] | None = None,
        *,
        admitted: bool = False,
    ) -> Reply | Setback:
        """A request that is safe to repeat, and is repeated once if refused credentials can be mended."""
        if not admitted and (setback := await self.admit()):
            return setback
        used = self.holder
        reply = await self.send(operation, self.link.url + path, body, query)
        if isinstance(reply, Reply) and reply.status >= 400 and await self.mend(used, self.refusal(reply)):
            return await self.admit() or await self.send(operation, self.link.url + path, body, query)
        return reply

    async def mend(self, used: Holder, refusal: Setback) -> bool:
        if refusal.result is not Result.UNAUTHORIZED or self._recover is None:
            return False
        return await self._recover(self, used, refusal)

    def refusal(self, reply: Reply | Setback) -> Setback:
        return reply if isinstance(reply, Setback) else read_refusal(reply, self.link.clock.now())
