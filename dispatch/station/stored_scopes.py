"""The answers that a holder's deliveries carry in the database, where every process finds them."""

import asyncio
from dataclasses import dataclass

import structlog

from dispatch.errors import StoreUnavailable
from dispatch.model.claims import Claim
from dispatch.model.deliveries import ScopeCheck
from dispatch.ports.store import Store

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class StoredScopes:
    store: Store
    holder_id: int
    # A command has none.
    claim: Claim | None = None

    async def latest(self, strand_id: str) -> ScopeCheck | None:
        return await asyncio.to_thread(self.store.latest_scope, self.holder_id, strand_id)

    async def overrule(self, strand_id: str, news: ScopeCheck, learnt_at: int) -> None:
        try:
            await asyncio.to_thread(
                self.store.overrule_scopes, self.holder_id, strand_id, news, learnt_at, self.claim
            )
        except StoreUnavailable:
            # This process remembers, and the caller may hold a submit's outcome that must not be lost.
            log.warning("scopes_not_overruled", holder_id=self.holder_id)
