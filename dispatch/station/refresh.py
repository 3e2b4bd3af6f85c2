"""Staying signed in. A grant is good for one refresh, so the order of these steps is what keeps it alive."""

import asyncio

import structlog

from dispatch.model.claims import Claim
from dispatch.model.holders import Holder
from dispatch.model.outcomes import Result, Setback, held_back
from dispatch.model.policy import Policy
from dispatch.model.retries import backoff
from dispatch.ports.store import Store
from dispatch.protocol.grants import refresh_request
from dispatch.station.grants import request_successor, shares_limit
from dispatch.station.link import StationLink
from dispatch.station.pacing import Priority
from dispatch.station.session import Session

log = structlog.get_logger()

_OVERTAKEN = held_back("credentials_changed", 0)


def last_quarter_at(half_life_at: int, expires_at: int) -> int:
    """Until the last quarter of a grant's life, its refresh can give way to messages that are due."""
    return (half_life_at + expires_at) // 2


async def refresh_duty(store: Store, policy: Policy, link: StationLink, claim: Claim) -> int | None:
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
        return now + _while_it_can_be_saved(setback.retry_after, remaining)
    has_lapsed = remaining <= 0 and not link.station_clock.disagrees
    if setback.result is Result.UNAUTHORIZED or (setback.result is Result.REJECTED and has_lapsed):
        await pause_refused(store, holder, setback.reason)
        return now
    log.warning("refresh_failed", holder=holder.name, reason=setback.reason)
    claim.memo["failures"] = failures + 1
    wait = backoff(failures, policy.retry_base)
    if remaining > 0:
        wait = min(wait, remaining // 4)
    return now + max(wait, _while_it_can_be_saved(setback.retry_after, remaining), policy.retry_base)


def _while_it_can_be_saved(wait: int, remaining: int) -> int:
    """An expired grant cannot be refreshed, so the waits shrink as that nears, whoever names them."""
    return min(wait, remaining // 2) if remaining > 0 else wait


async def refresh_grant(
    store: Store, link: StationLink, claim: Claim, priority: Priority = Priority.GRANT
) -> Setback | None:
    """The request is stored before it is sent, and the successor before it is used."""
    holder = claim.holder
    session = Session(holder, link, priority, None)
    answer = None
    if holder.refresh_request is not None:
        # Its reply may have been lost, and only the very same body gets that successor again.
        answer = await request_successor(session, holder.refresh_request)
    # Refused for its proof, a request either took no effect, or its successor is given for a new proof too.
    if answer is None or (isinstance(answer, Setback) and answer.reason == "proof_invalid"):
        bundle = holder.bundle
        request = refresh_request(
            bundle.grant.model_dump(),
            holder.account,
            bundle.device_id,
            holder.signer,
            holder.dpop_key.thumbprint,
            link.clock.now(),
        )
        if not await asyncio.to_thread(store.begin_refresh, claim, request):
            return _OVERTAKEN
        answer = await request_successor(session, request)
    if isinstance(answer, Setback):
        return answer
    if not await asyncio.to_thread(store.finish_refresh, claim, answer):
        return _OVERTAKEN
    log.info("grant_refreshed", holder=holder.name)
    return None


async def pause_refused(store: Store, holder: Holder, reason: str) -> None:
    if await asyncio.to_thread(store.pause, holder.id, reason, holder.version):
        log.warning("holder_paused", holder=holder.name, reason=reason)
