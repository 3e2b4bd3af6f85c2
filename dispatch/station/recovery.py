"""What to do when a Station refuses a holder's credentials."""

import asyncio
from functools import partial

from dispatch.model.claims import Claim, Duty, Release
from dispatch.model.holders import Holder
from dispatch.model.outcomes import DEVICE_REFUSALS, Result, Setback
from dispatch.model.policy import Policy
from dispatch.ports.calls import call_store
from dispatch.ports.store import Store
from dispatch.station.account_data import control_realm
from dispatch.station.leases import borrowed
from dispatch.station.pacing import Priority
from dispatch.station.refresh import pause_refused, refresh_grant
from dispatch.station.session import Session

# These may bar only writing, so a probe that succeeds would prove nothing.
_BEYOND_MENDING = DEVICE_REFUSALS | {"account_suspended"}
# Whoever has the refresh claim either stores a successor or gives the claim back in a moment.
_LOOKS = 20
_SECONDS_BETWEEN_LOOKS = 0.025


class Recovery:
    """The stored grant, a new proof, one refresh: a holder is paused only when all three have failed."""

    def __init__(self, store: Store, policy: Policy) -> None:
        self._store = store
        self._policy = policy
        self._turn = asyncio.Lock()

    async def __call__(self, session: Session, used: Holder, refusal: Setback) -> bool:
        async with self._turn:
            if not await self._reload(session):
                return False
            if session.holder.bundle != used.bundle:
                return True
            if refusal.reason not in _BEYOND_MENDING:
                # One proof can be refused by accident, such as when a request is replayed on the way.
                setback = await self._probe(session)
                if _is_refusal(setback):
                    setback = await self._refresh(session) or await self._probe(session)
                if not _is_refusal(setback):
                    return setback is None
            await pause_refused(self._store, session.holder, refusal.reason)
            return await self._reload(session)

    async def _probe(self, session: Session) -> Setback | None:
        answer = await control_realm(Session(session.holder, session.link, Priority.GRANT, None))
        return answer if isinstance(answer, Setback) else None

    async def _refresh(self, session: Session) -> Setback | None:
        """None once the session has another grant, whoever fetched it."""
        refused = session.holder
        # Nothing renews this lease, so it has to outlast a describe, a replay and a fresh request.
        lease = self._policy.lease + 3 * self._policy.request_timeout
        take = partial(self._store.claim_one, refused.id, Duty.REFRESH, lease)

        def release(claim: Claim | None) -> None:
            if claim:
                self._store.release([Release(claim, session.link.clock.now())])

        for _ in range(_LOOKS):
            async with borrowed(take, release) as claim:
                if claim:
                    return await self._refresh_under(claim, session, refused)
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            if not await self._reload(session):
                break
            if session.holder.bundle != refused.bundle:
                return None
        return Setback(Result.RETRYABLE, "refresh_under_way")

    async def _refresh_under(self, claim: Claim, session: Session, refused: Holder) -> Setback | None:
        is_current = claim.holder.bundle == refused.bundle
        setback = await refresh_grant(self._store, session.link, claim) if is_current else None
        if setback is None:
            await self._reload(session)
        elif setback.result is Result.REJECTED:
            return Setback(Result.UNAUTHORIZED, setback.reason)
        return setback

    async def _reload(self, session: Session) -> bool:
        stored = await call_store(self._store.holder, session.holder.id)
        if stored is not None:
            session.holder = stored
        return stored is not None and not stored.is_refused


def _is_refusal(setback: Setback | None) -> bool:
    return setback is not None and setback.result is Result.UNAUTHORIZED
