"""Renewing each holder's grant before it lapses."""

from dispatch.log import log
from dispatch.model.claims import Claim
from dispatch.model.holders import last_quarter_at
from dispatch.model.outcomes import Result
from dispatch.model.retries import backoff
from dispatch.runtime.services import Services
from dispatch.station.pacing import Priority
from dispatch.station.refresh import pause_refused, refresh_grant, shares_limit, while_it_can_be_saved


async def refresh_duty(services: Services, claim: Claim) -> int | None:
    store, policy, link = services.store, services.policy, services.link(claim.holder)
    holder, now = claim.holder, link.clock.now()
    if holder.is_refused:
        return None
    if holder.refresh_request is None and now < holder.refresh_at:
        return holder.refresh_at
    pressing_at = last_quarter_at(holder.refresh_at, holder.bundle.grant.expiry)
    priority = Priority.GRANT if now >= pressing_at else Priority.UPKEEP
    if priority is Priority.UPKEEP and shares_limit(holder) and (wait := link.pacer.wait_for(priority)):
        return min(now + wait, pressing_at)
    setback = await refresh_grant(store, link, claim, priority)
    now, failures = link.clock.now(), claim.memo.pop("failures", 0)
    remaining = holder.bundle.grant.expiry - now
    if setback is None:
        # The next claim reads the new grant's half-life. The wait bounds a run of grants born half spent.
        return now + policy.retry_base
    if setback.held_back and priority is Priority.UPKEEP:
        return min(now + setback.retry_after, pressing_at)
    if setback.held_back:
        return now + while_it_can_be_saved(setback.retry_after, remaining)
    has_lapsed = remaining <= 0 and not link.station_clock.disagrees
    if setback.result is Result.UNAUTHORIZED or (setback.result is Result.REJECTED and has_lapsed):
        await pause_refused(store, holder, setback.reason)
        return now
    log.warning("refresh_failed", holder=holder.name, reason=setback.reason)
    claim.memo["failures"] = failures + 1
    wait = backoff(failures, policy.retry_base)
    if remaining > 0:
        wait = min(wait, remaining // 4)
    return now + max(wait, while_it_can_be_saved(setback.retry_after, remaining), policy.retry_base)
