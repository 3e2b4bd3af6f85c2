"""The courier of pins. It submits an Event as that of messages does, but has no entry to confirm."""

from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace

from dispatch.model.claims import Claim
from dispatch.model.deliveries import Delivery, Finish, Frozen, State, Verdict, Wait
from dispatch.model.outcomes import Result, Setback
from dispatch.model.pinned_message import AWAITING_MESSAGE, NEVER_PINNED, UNPIN_TIME_PASSED
from dispatch.model.pins import PinPlan
from dispatch.pipeline.courier import PLAN_DAMAGED, Confirmed
from dispatch.pipeline.message import MessageCourier
from dispatch.ports.calls import call_store
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope, load_signed_event, unsigned_event
from dispatch.protocol.pins import PinAction, kind_of, pin_payload
from dispatch.protocol.ranks import rank_at
from dispatch.runtime.services import Services
from dispatch.station.pacing import Priority
from dispatch.station.pins import STRAND_UNRESOLVED, Homes
from dispatch.station.realm_reads import NO_SNAPSHOT
from dispatch.station.session import Session
from dispatch.when.durations import HOUR, MINUTE


class PinCourier(MessageCourier):
    def __init__(self, services: Services, claim: Claim, session: Session) -> None:
        super().__init__(services, claim, session, count_due=lambda: 0)
        self._homes = Homes(session)
        # A roster can take many requests, which must not use up what messages need of a rate limit.
        self._rosters = Homes(services.session(session.holder, Priority.UPKEEP))

    async def requests_for(self, delivery: Delivery) -> int:
        plan = delivery.plan
        if not isinstance(plan, PinPlan) or delivery.frozen is not None or plan.target_ref is None:
            return 1
        finding_the_home = (plan.realm_id is None) + 1 if kind_of(plan.home) == "strand" else 0
        # The list of streams, and one page of their Events.
        return 1 + finding_the_home + 2 * plan.is_relative

    def slot(self) -> AbstractAsyncContextManager[object]:
        """A pin takes none of the Station's slots, which a long read of a roster would keep from messages."""
        return nullcontext()

    async def warm_up(self, delivery: Delivery) -> None:
        if isinstance(plan := delivery.plan, PinPlan):
            async with self._session.admission(2, priority=Priority.LOOKUP, patient=False) as setback:
                if setback is None:
                    await self._homes.scope(plan.home, plan.realm_id)

    async def confirm(self, delivery: Delivery) -> Confirmed | Verdict | Setback:
        plan, clock = delivery.plan, self._services.clock
        if not isinstance(plan, PinPlan):
            return PLAN_DAMAGED
        if self._services.policy.relay_only:
            return Wait(clock.now() + MINUTE, "relay_only")
        if plan.target_ref is None:
            # The store wakes the pin as soon as the message is final.
            return Wait(clock.now() + HOUR, AWAITING_MESSAGE)
        if obstacle := await self._out_of_turn(plan):
            return obstacle
        if isinstance(scope := await self._homes.scope(plan.home, plan.realm_id), Setback):
            return _before_freeze(scope)
        if isinstance(rank := await self._rank(plan, scope, delivery), Setback):
            return _before_freeze(rank)
        payload = pin_payload(plan.home, plan.target_ref, rank, plan.expected_rank)
        account = self._session.holder.account
        # The freeze itself checks the only plan there is, so nothing read above can go stale.
        return Confirmed(
            clock.now(), unsigned_event(plan.action.event_kind, account, scope, delivery.due_at, payload)
        )

    def author(self, confirmed: Confirmed) -> Frozen:
        return replace(super().author(confirmed), message_id=None)

    def is_intact(self, frozen: Frozen) -> bool:
        try:
            load_signed_event(frozen.body, frozen.event_id or "")
        except ProtocolError:
            return False
        return True

    async def clear_for_retry(self, delivery: Delivery, frozen: Frozen) -> Verdict | Setback | None:
        if isinstance(plan := delivery.plan, PinPlan) and plan.action is PinAction.ADD:
            return await self._out_of_turn(plan)
        return None

    async def _out_of_turn(self, plan: PinPlan) -> Verdict | None:
        """A message's pin never goes after its unpin, nor the unpin before the pin or without it."""
        if plan.send_id is None:
            return None
        pinned = await call_store(self._services.store.pinned_message, self._claim.holder.id, plan.send_id)
        if pinned is None:
            # The holder has just been removed.
            return Wait()
        if plan.action is PinAction.ADD:
            is_too_late = pinned.is_too_late_to_pin(self._services.clock.now())
            return Finish(State.CANCELLED, UNPIN_TIME_PASSED) if is_too_late else None
        if not pinned.pin.state.is_final:
            return Wait()
        may_be_pinned = pinned.pin.state in (State.SENT, State.UNKNOWN)
        return None if may_be_pinned else Finish(State.CANCELLED, NEVER_PINNED)

    async def _rank(self, plan: PinPlan, scope: Scope, delivery: Delivery) -> str | Setback | None:
        # A rank by time needs no read, and a database restored from backup arrives at the same Event.
        rank_by_time = rank_at(delivery.due_at, delivery.id[-4:])
        if not plan.is_relative:
            return plan.fixed_rank(rank_by_time)
        if isinstance(listing := await self._rosters.listing(plan.home, scope), Setback):
            return listing
        try:
            return plan.rank_in(listing.roster, rank_by_time)
        except ProtocolError as error:
            return Setback(Result.REJECTED, error.code)


def _before_freeze(setback: Setback) -> Verdict | Setback:
    if setback is STRAND_UNRESOLVED or setback in NO_SNAPSHOT:
        # This is not the Station's failure, so it is not charged to the holder's other pins.
        return Wait(reason=setback.reason, failed=True)
    return Finish(State.FAILED, setback.reason) if setback.result is Result.REJECTED else setback
