"""What to do when a Station refuses a holder's credentials."""

import asyncio

import structlog

from dispatch.holders import Holder
from dispatch.outcomes import Result, Setback
from dispatch.policy import Policy
from dispatch.ports import Store
from dispatch.station.account_data import control_realm
from dispatch.station.answers import GRANT_REFUSALS
from dispatch.station.pacing import Priority
from dispatch.station.session import Session

log = structlog.get_logger()


class Recovery:
    """Pauses a holder only once its current credentials are shown to be dead."""

    def __init__(self, store: Store, policy: Policy) -> None:
        self._store = store
        self._policy = policy
        self._turn = asyncio.Lock()

    async def __call__(self, session: Session, used: Holder, refusal: Setback) -> bool:
        async with self._turn:
            # Another worker may have replaced them since this session began.
            if not await self._reload(session):
                return False
            if session.holder.bundle != used.bundle:
                return True
            if refusal.reason in GRANT_REFUSALS:
                # One proof can be refused by accident, such as a replay by a proxy.
                probe = await control_realm(Session(session.holder, session.link, Priority.GRANT, None))
                if not (isinstance(probe, Setback) and probe.result is Result.UNAUTHORIZED):
                    return not isinstance(probe, Setback)
            holder = session.holder
            if await asyncio.to_thread(self._store.pause, holder.id, refusal.reason, holder.version):
                log.warning("holder_paused", holder=holder.name, reason=refusal.reason)
            return await self._reload(session)

    async def _reload(self, session: Session) -> bool:
        stored = await asyncio.to_thread(self._store.holder, session.holder.id)
        if stored is not None:
            session.holder = stored
        return stored is not None and not stored.is_refused
