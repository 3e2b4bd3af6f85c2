"""Listing a holder's entries: often where no feed follows the holder, and otherwise hourly, to reconcile."""

from dispatch.account.sync import is_followed, sync
from dispatch.model.claims import Claim
from dispatch.model.holders import Coverage
from dispatch.model.outcomes import Setback
from dispatch.runtime.services import Services
from dispatch.station.pacing import Priority
from dispatch.when.durations import HOUR, MINUTE

_RECONCILE_EVERY = HOUR
# A feed that fails wakes this duty. Looking in now and then is for one that gets no turn.
_LOOK_IN_EVERY = 10 * MINUTE


async def sync_duty(services: Services, claim: Claim) -> int | None:
    holder, now = claim.holder, services.clock.now()
    if holder.is_paused:
        return None
    # A new secret may open entries that the feed has long moved past.
    has_same_secrets = claim.memo.get("secrets") == len(holder.secrets)
    is_reconciled = has_same_secrets and now - claim.memo.get("listed_at", 0) < _RECONCILE_EVERY
    if is_followed(holder, now) and is_reconciled:
        return min(claim.memo["listed_at"] + _RECONCILE_EVERY, now + _LOOK_IN_EVERY)
    synced = await sync(services, services.session(holder, Priority.SYNC), claim)
    if isinstance(synced, Setback):
        # The rate limit held the list back, so the holder keeps its place in the queue.
        return claim.due_at
    if synced.coverage is not Coverage.PARTIAL:
        claim.memo.update(listed_at=now, secrets=len(holder.secrets))
    return services.clock.now() + services.policy.sync_interval
