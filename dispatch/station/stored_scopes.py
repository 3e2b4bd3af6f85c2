"""The scope checks that a holder's deliveries carry in the database, where every process finds them."""

from dataclasses import dataclass

from dispatch.errors import StoreUnavailable
from dispatch.log import log
from dispatch.model.claims import Claim
from dispatch.model.deliveries import ScopeCheck
from dispatch.ports.calls import call_store, store_threads
from dispatch.ports.store import Store


@dataclass(frozen=True, slots=True)
class StoredScopes:
    """These calls read many deliveries, so they run with housekeeping even when a delivery makes them."""

    store: Store
    holder_id: int
    # A command has no claim.
    claim: Claim | None = None

    async def latest(self, strand_id: str) -> ScopeCheck | None:
        with store_threads(None):
            return await call_store(self.store.latest_scope, self.holder_id, strand_id)

    async def overrule(self, strand_id: str, news: ScopeCheck, learnt_at: int) -> None:
        try:
            with store_threads(None):
                await call_store(
                    self.store.overrule_scopes, self.holder_id, strand_id, news, learnt_at, self.claim
                )
        except StoreUnavailable:
            # This process remembers, and the caller may hold a submit's outcome that must not be lost.
            log.warning("scopes_not_overruled", holder_id=self.holder_id)
