"""Finding each plan's scope when it is first seen, and again ahead of its due time."""

import asyncio

import structlog

from dispatch.claims import Claim
from dispatch.deliveries import Delivery, ScopeCheck
from dispatch.durations import MINUTE, SECOND
from dispatch.notices import Notice, NoticeType
from dispatch.outcomes import Setback
from dispatch.peaks import LONGEST_LEAD, USUAL_LEAD, Peaks
from dispatch.ports import Rescope
from dispatch.protocol.messages import has_plaintext
from dispatch.retries import RetryBudget
from dispatch.sending import plan_of
from dispatch.services import Services
from dispatch.station.allowance import Priority
from dispatch.station.realms import UNRESOLVED, ScopeFinder

log = structlog.get_logger()

_PLANS_PER_CLAIM = 200
_FRESH_ENOUGH = 5 * SECOND
_RECHECK_UNRESOLVED = 10 * MINUTE
# By then most of a peak's plans are known, and it can be told when to look this one up.
_PLANNED_AHEAD = LONGEST_LEAD + MINUTE


async def scopes_duty(services: Services, peaks: Peaks, claim: Claim) -> int | None:
    clock, store = services.clock, services.store
    scoper = _Scoper(services, peaks, claim)
    rescopes, setback = [], None
    for delivery in await asyncio.to_thread(store.due_for_scope_check, claim, _PLANS_PER_CLAIM):
        if isinstance(rescope := await scoper.look_at(delivery), Setback):
            setback = rescope
            if not setback.held_back:
                # Behind the holder's other plans, so that one broken Realm does not hide theirs.
                rescopes.append(Rescope(delivery, None, None, clock.now()))
            break
        rescopes.append(rescope)
    await asyncio.to_thread(store.record_scopes, claim, rescopes)
    if setback and setback.held_back and not rescopes:
        # It keeps its place, so that a peak's scopes are looked up in the order in which its messages leave.
        return claim.due_at
    return RetryBudget(claim.memo, services.policy.retry_base).next_round(setback, clock.now())


class _Scoper:
    def __init__(self, services: Services, peaks: Peaks, claim: Claim) -> None:
        self._clock = services.clock
        self._peaks = peaks
        self._holder = claim.holder
        self._session = services.session(claim.holder, Priority.LOOKUP)
        self._finder = ScopeFinder(self._session)
        # What was already too late when the holder was added is no news to them.
        self._too_old_before = claim.holder.added_at - services.policy.max_late

    async def look_at(self, delivery: Delivery) -> Rescope | Setback:
        if delivery.plan is None:
            return Rescope(delivery, None, None, None)
        # The Station's limit is not known until it has described itself.
        if setback := await self._session.link.verify(self._holder):
            return setback
        plan = plan_of(delivery)
        is_near = delivery.due_at - self._clock.now() <= _PLANNED_AHEAD
        lead = await self._peaks.lead(self._holder, delivery.due_at) if is_near else _PLANNED_AHEAD
        comes_back_at = delivery.due_at - lead
        is_early = comes_back_at > self._clock.now()

        check: ScopeCheck | Setback | None
        if is_near and is_early and delivery.scope is not None:
            check = delivery.scope
        elif is_near and is_early and lead > USUAL_LEAD:
            # A snapshot read now would be too old for the peak, and take the room of one that is not.
            async with self._session.admission() as setback:
                check = setback or await self._finder.locate(plan.strand_id)
        else:
            check = await self._refresh(plan.strand_id, delivery.scope)
        if isinstance(check, Setback):
            return check

        refusal = check.strand.refusal(has_plaintext(plan.payload)) if check else UNRESOLVED
        next_at = comes_back_at if is_early else None
        if next_at is not None and check is None:
            next_at = min(next_at, self._clock.now() + _RECHECK_UNRESOLVED)
        return Rescope(delivery, check, refusal, next_at, self._warning(delivery, refusal))

    async def _refresh(self, strand_id: str, known: ScopeCheck | None) -> ScopeCheck | Setback | None:
        if self._finder.has_answer(strand_id, known, _FRESH_ENOUGH):
            return await self._finder.refresh(strand_id, known, _FRESH_ENOUGH)
        async with self._session.admission(self._finder.requests_for(known, _FRESH_ENOUGH)) as setback:
            return setback or await self._finder.refresh(strand_id, known, _FRESH_ENOUGH)

    def _warning(self, delivery: Delivery, refusal: str | None) -> Notice | None:
        # Once it is due, a refusal ends it at once and makes a notice of its own. Only a search goes on.
        is_searched_for = refusal == UNRESOLVED and delivery.limits_from >= self._too_old_before
        if not refusal or not (is_searched_for or delivery.due_at > self._clock.now()):
            return None
        log.warning("send_at_risk", holder=self._holder.name, id=delivery.id, reason=refusal)
        return Notice(NoticeType.SEND_AT_RISK, refusal, refusal, delivery.id)
