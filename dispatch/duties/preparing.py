"""Getting an encrypted scope ready ahead of a plan's due time, so that its message then costs two requests."""

from dataclasses import dataclass

from dispatch.account.encryption import KeyKeeper, Prerequisites
from dispatch.model.claims import Claim
from dispatch.model.deliveries import Delivery, ScopeCheck
from dispatch.model.encryption import (
    ENCRYPTION_REFUSALS,
    ENCRYPTION_WAITS,
    GroupKeys,
    encryption_refusal,
    is_to_be_encrypted,
)
from dispatch.model.groups import EPOCH_UPDATE_REQUIRED, GROUP_BEHIND
from dispatch.model.outcomes import Setback
from dispatch.model.policy import LOOK_AHEAD
from dispatch.protocol.events import Scope
from dispatch.protocol.messages import has_plaintext
from dispatch.protocol.plans import Plan
from dispatch.protocol.snapshots import StrandState
from dispatch.runtime.services import Services
from dispatch.station.session import Session
from dispatch.when.durations import HOUR, MINUTE

# A root is backed up this long ahead, which is away from the round times. Any earlier, and its epoch may end first.
_BACKED_UP_AHEAD = 53 * MINUTE
_RECHECK_AFTER = HOUR
# Both are multiples of the first retry's wait. A group is often joined within seconds, so that is waited for.
_WARN_AFTER = 10
_RETRY_AFTER = 30
# These pass by themselves, and say nothing about a plan that is far off.
_PASSING = (GROUP_BEHIND, EPOCH_UPDATE_REQUIRED)


@dataclass(frozen=True, slots=True)
class Prospect:
    reason: str | None = None
    # When to look again, if that is before the plan's scope is next looked up.
    again_at: int | None = None
    is_worth_a_warning: bool = False


class Preparer:
    """One holder's, for one claim, during which each scope is seen to once."""

    def __init__(self, services: Services, session: Session, claim: Claim) -> None:
        self._clock = services.clock
        self._retry_base = services.policy.retry_base
        self._session = session
        self._keeper = KeyKeeper(services, session, claim)
        self._prerequisites = Prerequisites(session)
        self._obstacles: dict[tuple[Scope, bool, bool], Setback | str | None] = {}

    async def prepare(self, delivery: Delivery, plan: Plan, check: ScopeCheck) -> Prospect | None:
        """Returns None if the plan is not to be encrypted."""
        holder, strand = self._session.holder, check.strand
        if not is_to_be_encrypted(holder, strand, plan.payload):
            # A check that only says where to look does not know of encryption, but a stored group does.
            may_be = check.is_outdated and holder.recovery_key is not None and has_plaintext(plan.payload)
            if not (may_be and (await self._keeper.stored(strand.scope)).membership.epoch):
                return None
        if refusal := encryption_refusal(strand, plan.payload):
            return Prospect(refusal, is_worth_a_warning=True)
        time_left = delivery.due_at - self._clock.now()
        if time_left <= LOOK_AHEAD:
            # The pipeline has it in hand.
            return Prospect((await self._keeper.stored(strand.scope)).wait_reason(strand))
        is_soon = time_left <= _BACKED_UP_AHEAD
        if (case := (strand.scope, strand.direct, is_soon)) not in self._obstacles:
            self._obstacles[case] = await self._see_to(
                strand, await self._keeper.stored(strand.scope), is_soon
            )
        return self._prospect(delivery, self._obstacles[case])

    async def _see_to(self, strand: StrandState, stored: GroupKeys, is_soon: bool) -> Setback | str | None:
        wait = await self._keeper.wait_reason(strand, stored, urgent=False)
        if wait in _PASSING:
            return wait if is_soon else None
        if not (wait or (requests := self._keeper.requests_for(strand, stored))):
            return None
        if is_soon and not wait:
            async with self._session.admission(requests) as setback:
                cleared = setback or await self._keeper.clear(strand, stored)
            return cleared if isinstance(cleared, Setback) else None
        async with self._session.admission(
            max(1, self._prerequisites.requests_for(strand, stored))
        ) as setback:
            obstacle = setback or await self._prerequisites.check(strand, stored)
        return obstacle if obstacle and (obstacle.reason in ENCRYPTION_REFUSALS or not wait) else wait

    def _prospect(self, delivery: Delivery, obstacle: Setback | str | None) -> Prospect:
        now, backed_up_at = self._clock.now(), delivery.due_at - _BACKED_UP_AHEAD
        reason = obstacle.reason if isinstance(obstacle, Setback) else obstacle
        if reason is None:
            return Prospect(again_at=backed_up_at if backed_up_at > now else None)
        if reason in ENCRYPTION_WAITS and reason != delivery.reason:
            return Prospect(reason, now + min(_WARN_AFTER * self._retry_base, (delivery.due_at - now) // 2))
        if reason in ENCRYPTION_WAITS or reason in ENCRYPTION_REFUSALS:
            return Prospect(reason, now + _RECHECK_AFTER, is_worth_a_warning=True)
        assert isinstance(obstacle, Setback)
        # The Station is asked less often about a plan that is far off.
        pause = (
            0 if obstacle.held_back else max(_RETRY_AFTER * self._retry_base, (delivery.due_at - now) // 10)
        )
        return Prospect(again_at=now + max(obstacle.retry_after, pause))
