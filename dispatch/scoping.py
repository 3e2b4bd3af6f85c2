"""Finding each plan's scope when it is first seen, and again ahead of its due time."""

import asyncio

import structlog

from dispatch.claims import Claim
from dispatch.deliveries import ScopeCheck
from dispatch.durations import MINUTE, SECOND
from dispatch.notices import Notice, NoticeType
from dispatch.outcomes import Setback
from dispatch.ports import Rescope
from dispatch.protocol.messages import has_plaintext
from dispatch.retries import RetryBudget
from dispatch.sending import plan_of
from dispatch.services import Services
from dispatch.station.pacing import Priority
from dispatch.station.realms import UNRESOLVED, ScopeFinder

log = structlog.get_logger()

_PLANS_PER_CLAIM = 200
# Early enough to spread the look-ups of a burst, late enough to be fresh all through it.
_CHECK_AHEAD = 30 * SECOND
_FRESH_ENOUGH = 5 * SECOND
_RECHECK_UNRESOLVED = 10 * MINUTE


async def scopes_duty(services: Services, claim: Claim) -> int | None:
    clock, store = services.clock, services.store
    finder = ScopeFinder(services.session(claim.holder, Priority.UPKEEP))
    budget = RetryBudget(claim.memo, services.policy.retry_base)
    # What was already too late when the holder was added is no news to them.
    too_old_before = claim.holder.added_at - services.policy.max_late
    rescopes, setback = [], None
    for delivery in await asyncio.to_thread(store.due_for_scope_check, claim, _PLANS_PER_CLAIM):
        if delivery.plan is None:
            rescopes.append(Rescope(delivery, None, None, None))
            continue
        plan = plan_of(delivery)
        check = await finder.refresh(plan.strand_id, delivery.scope, _FRESH_ENOUGH)
        if isinstance(check, Setback):
            setback = check
            # Behind the holder's other plans, so that one broken Realm does not hide theirs.
            rescopes.append(Rescope(delivery, None, None, clock.now()))
            break
        refusal = check.strand.refusal(has_plaintext(plan.payload)) if check else UNRESOLVED
        notice = None
        # Once it is due, a refusal ends it at once and makes a notice of its own. Only a search goes on.
        is_searched_for = refusal == UNRESOLVED and delivery.limits_from >= too_old_before
        if refusal and (is_searched_for or delivery.due_at > clock.now()):
            log.warning("send_at_risk", holder=claim.holder.name, id=delivery.id, reason=refusal)
            notice = Notice(NoticeType.SEND_AT_RISK, refusal, refusal, delivery.id)
        next_at = next_scope_check(delivery.due_at, check, clock.now())
        rescopes.append(Rescope(delivery, check, refusal, next_at, notice))
    await asyncio.to_thread(store.record_scopes, claim, rescopes)
    return budget.next_round(setback, clock.now())


def next_scope_check(due_at: int, check: ScopeCheck | None, now: int) -> int | None:
    last_chance = due_at - _CHECK_AHEAD
    if last_chance <= now:
        return None
    return last_chance if check else min(last_chance, now + _RECHECK_UNRESOLVED)
