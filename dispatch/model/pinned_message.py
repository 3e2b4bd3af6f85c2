"""A message's pin and unpin, and how they follow what becomes of the message."""

from dataclasses import dataclass, replace

from dispatch.model.deliveries import Delivery, State
from dispatch.model.pins import PinPlan
from dispatch.protocol.plans import Plan

AWAITING_MESSAGE = "awaiting_message"
MESSAGE_NOT_SENT = "message_not_sent"
NEVER_PINNED = "never_pinned"
UNPIN_TIME_PASSED = "unpin_time_passed"
# Nobody asked for these cancels, so each lasts only as long as its cause.
CIRCUMSTANCES = (MESSAGE_NOT_SENT, NEVER_PINNED, UNPIN_TIME_PASSED)


@dataclass(frozen=True, slots=True)
class Replan:
    """Schedule a pin that was never frozen, afresh."""

    delivery: Delivery
    plan: PinPlan
    due_at: int


@dataclass(frozen=True, slots=True)
class Skip:
    delivery: Delivery
    reason: str


@dataclass(frozen=True, slots=True)
class PinnedMessage:
    message: Delivery
    message_id: str | None
    pin: Delivery
    unpin: Delivery | None

    def is_too_late_to_pin(self, now: int) -> bool:
        """From the unpin's time on, a pin would either flash by or, overtaken, stay for good."""
        unpin = self.unpin
        if unpin is None or (unpin.state is State.CANCELLED and unpin.reason not in CIRCUMSTANCES):
            return False
        return unpin.due_at <= max(now, self.message.due_at)

    def realign(self, now: int) -> list[Replan | Skip]:
        """What brings the two into line with the message as it now is. Nothing, if they already are."""
        obstacle = None
        if self.message.state.is_final and self.message.state is not State.SENT:
            obstacle = MESSAGE_NOT_SENT
        elif self.pin.frozen is None and self.is_too_late_to_pin(now):
            obstacle = UNPIN_TIME_PASSED
        changes = [self._change(self.pin, self.message.due_at, obstacle)]
        if self.unpin:
            is_called_off = self.pin.state is State.CANCELLED and not is_open(self.pin)
            changes.append(
                self._change(self.unpin, self.unpin.due_at, NEVER_PINNED if is_called_off else obstacle)
            )
        return [change for change in changes if change]

    def _change(self, delivery: Delivery, due_at: int, obstacle: str | None) -> Replan | Skip | None:
        if not isinstance(plan := delivery.plan, PinPlan) or not is_open(delivery):
            return None
        if obstacle:
            return None if delivery.reason == obstacle else Skip(delivery, obstacle)
        wanted = self._aimed(plan) if self.message.state is State.SENT else plan
        is_in_line = delivery.state is State.SCHEDULED and (wanted, due_at) == (plan, delivery.due_at)
        return None if is_in_line else Replan(delivery, wanted, due_at)

    def _aimed(self, plan: PinPlan) -> PinPlan:
        """The target is copied into the plan, since retention may erase the message's before the unpin is due."""
        message = self.message
        if isinstance(message.plan, Plan):
            # Another device may have moved the plan to another Strand.
            plan = replace(plan, home=message.plan.strand_id)
        if message.scope is not None:
            plan = replace(plan, realm_id=message.scope.strand.scope.realm_id)
        return replace(plan, target_ref=self.message_id)


def is_open(delivery: Delivery) -> bool:
    """Whether it is still to be frozen, or would be if circumstances changed."""
    is_skipped = delivery.state is State.CANCELLED and delivery.reason in CIRCUMSTANCES
    return delivery.frozen is None and (delivery.state is State.SCHEDULED or is_skipped)
