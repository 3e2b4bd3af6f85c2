"""Finding each plan's scope when it is first seen, and again ahead of its due time."""

import asyncio

from dispatch.duties.peaks import Peaks
from dispatch.duties.preparing import Preparer
from dispatch.log import log
from dispatch.model.allowance import LONGEST_LEAD, USUAL_LEAD, Priority
from dispatch.model.claims import Claim
from dispatch.model.deliveries import Delivery, ScopeCheck
from dispatch.model.notice_rules import at_risk
from dispatch.model.notices import Notice
from dispatch.model.outcomes import Setback
from dispatch.model.retries import RetryBudget
from dispatch.ports.upkeep import Rescope
from dispatch.protocol.messages import has_plaintext, is_likely_refused
from dispatch.protocol.plans import Plan
from dispatch.protocol.snapshots import PLAINTEXT_NOT_ALLOWED
from dispatch.runtime.services import Services
from dispatch.station.realm_reads import NO_SNAPSHOT, SNAPSHOT_TOO_LARGE, SNAPSHOT_UNAVAILABLE
from dispatch.station.realms import UNRESOLVED, Found, ScopeFinder
from dispatch.station.stored_scopes import StoredScopes
from dispatch.when.durations import HOUR, MINUTE, SECOND

PAYLOAD_UNSUPPORTED = "payload_unsupported"

_PLANS_PER_CLAIM = 200
_FRESH_ENOUGH = 5 * SECOND
# What may pass by itself is looked at again after this long, so that `show` does not report it for ever.
_RECHECK_AFTER = {
    UNRESOLVED: 10 * MINUTE,
    SNAPSHOT_UNAVAILABLE.reason: 10 * MINUTE,
    SNAPSHOT_TOO_LARGE.reason: HOUR,
    PLAINTEXT_NOT_ALLOWED: HOUR,
}
# A snapshot that is still unavailable after this many first retry waits is worth a warning.
_LASTING_AFTER = 30
# This long before a peak most of its plans are known, so the time of each look-up can be chosen.
_PLANNED_AHEAD = LONGEST_LEAD + MINUTE


async def scopes_duty(services: Services, peaks: Peaks, claim: Claim) -> int | None:
    clock = services.clock
    scoper = _Scoper(services, peaks, claim)
    rescopes, setback = [], None
    for delivery in await services.due_for_scope_check((claim, _PLANS_PER_CLAIM)):
        if isinstance(rescope := await scoper.look_at(delivery), Setback):
            setback = rescope
            if not setback.held_back:
                # The plan goes behind the holder's others, so that one broken Realm does not hide theirs.
                rescopes.append(Rescope(delivery, None, None, clock.now()))
            break
        rescopes.append(rescope)
    await asyncio.gather(*(services.record_scope((claim, each)) for each in rescopes))
    if setback and setback.held_back and not rescopes:
        # The holder keeps its place, so that a peak's scopes are looked up in the order in which its messages leave.
        return claim.due_at
    return RetryBudget(claim.memo, services.policy.retry_base).next_round(setback, clock.now())


class _Scoper:
    def __init__(self, services: Services, peaks: Peaks, claim: Claim) -> None:
        self._clock = services.clock
        self._peaks = peaks
        self._holder = claim.holder
        self._session = services.session(claim.holder, Priority.LOOKUP)
        self._finder = ScopeFinder(self._session, StoredScopes(services.store, claim.holder.id, claim))
        self._preparer = Preparer(services, self._session, claim)
        self._lasting_after = _LASTING_AFTER * services.policy.retry_base
        # What was already too late when the holder was added is no news to them.
        self._too_old_before = claim.holder.added_at - services.policy.max_late

    async def look_at(self, delivery: Delivery) -> Rescope | Setback:
        if not isinstance(plan := delivery.plan, Plan):
            return Rescope(delivery, None, None, None)
        # The Station's limit is not known until it has described itself.
        if setback := await self._session.link.verify(self._holder):
            return setback
        is_near = delivery.due_at - self._clock.now() <= _PLANNED_AHEAD
        lead = await self._peaks.lead(self._holder, delivery.due_at) if is_near else _PLANNED_AHEAD
        comes_back_at = delivery.due_at - lead
        is_early = comes_back_at > self._clock.now()

        check: Found
        if is_near and is_early and delivery.scope is not None:
            check = delivery.scope
        elif is_near and is_early and lead > USUAL_LEAD:
            # A snapshot read now would be too old for the peak, and take the room of one that is not.
            async with self._session.admission() as setback:
                check = setback or await self._finder.locate(plan.strand_id)
        else:
            check = await self._refresh(plan.strand_id, delivery.scope)
        if isinstance(check, Setback) and check not in NO_SNAPSHOT:
            return check

        next_at = comes_back_at if is_early else None
        if isinstance(check, ScopeCheck) and (
            prospect := await self._preparer.prepare(delivery, plan, check)
        ):
            times = (at for at in (next_at, prospect.again_at) if at is not None and at < delivery.due_at)
            warning = self._warning(delivery, prospect.reason) if prospect.is_worth_a_warning else None
            return Rescope(delivery, check, prospect.reason, min(times, default=None), warning)

        reason, now = self._reason(delivery, plan, check), self._clock.now()
        if check == SNAPSHOT_UNAVAILABLE and delivery.reason != reason:
            again_at = now + self._lasting_after
            return Rescope(delivery, None, reason, again_at if again_at < delivery.due_at else None)
        if next_at is not None and reason in _RECHECK_AFTER:
            next_at = min(next_at, now + _RECHECK_AFTER[reason])
        found = check if isinstance(check, ScopeCheck) else None
        return Rescope(delivery, found, reason, next_at, self._warning(delivery, reason))

    def _reason(self, delivery: Delivery, plan: Plan, check: Found) -> str | None:
        if not isinstance(check, ScopeCheck):
            return check.reason if check else UNRESOLVED
        sent_at = max(delivery.due_at, self._clock.now())
        refusal = check.strand.refusal(has_plaintext(plan.payload), sent_at)
        if check.is_outdated and refusal == PLAINTEXT_NOT_ALLOWED:
            # The Realm's setting may not have been read yet.
            refusal = None
        return refusal or (PAYLOAD_UNSUPPORTED if is_likely_refused(plan.payload) else None)

    async def _refresh(self, strand_id: str, known: ScopeCheck | None) -> Found:
        if self._finder.has_answer(strand_id, known, _FRESH_ENOUGH):
            return await self._finder.refresh(strand_id, known, _FRESH_ENOUGH)
        async with self._session.admission(self._finder.requests_for(known, _FRESH_ENOUGH)) as setback:
            return setback or await self._finder.refresh(strand_id, known, _FRESH_ENOUGH)

    def _warning(self, delivery: Delivery, refusal: str | None) -> Notice | None:
        # Once a plan is due, the pipeline reports a refusal, except for a search that goes on.
        is_searched_for = refusal == UNRESOLVED and delivery.limits_from >= self._too_old_before
        if not refusal or not (is_searched_for or delivery.due_at > self._clock.now()):
            return None
        log.warning("send_at_risk", holder=self._holder.name, id=delivery.id, reason=refusal)
        return at_risk(delivery, refusal)
