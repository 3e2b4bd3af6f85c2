"""Changing one's mind about a pin. No entry is involved, so it all works while the Station is down."""

from dispatch.commands.call import Call
from dispatch.errors import BadInput, Conflict, argument, command
from dispatch.model.deliveries import Delivery, State
from dispatch.model.pinned_message import MESSAGE_NOT_SENT, UNPIN_TIME_PASSED, PinnedMessage
from dispatch.model.pins import PinPlan, action_of
from dispatch.ports.calls import call_store
from dispatch.protocol.pins import PinAction


class PinChanges:
    def __init__(self, call: Call) -> None:
        self._clock = call.clock
        self._store = call.store
        self._holder_id = call.holder.id
        self._warn = call.warn

    async def move(self, pin: Delivery, due_at: int) -> tuple[Delivery, bool]:
        """Returns the pin as it now is, and whether it has that time."""
        if pinned := await self._message_of(pin):
            if action_of(pin.id) is PinAction.ADD:
                raise BadInput(f"{pin.id} goes with its message", f"change the time of {pinned.message.id}")
            if due_at <= pinned.message.due_at:
                raise BadInput(
                    f"{pin.id} would come before its message",
                    f"choose a later time, or cancel {pinned.pin.id}",
                )
        after, is_moved = await call_store(self._store.move_pin, self._holder_id, pin.pk, due_at)
        return after, is_moved or (after.due_at == due_at and after.state is not State.CANCELLED)

    async def check_retry(self, pin: Delivery) -> None:
        if (pinned := await self._message_of(pin)) is None:
            return
        if pin.reason == MESSAGE_NOT_SENT:
            raise Conflict(
                f"{pin.id} goes with its message, which was not sent", f"see to {pinned.message.id}"
            )
        is_over = action_of(pin.id) is PinAction.ADD and pinned.is_too_late_to_pin(self._clock.now())
        if is_over and pin.state.is_final and pin.state is not State.SENT:
            raise Conflict(
                f"The time to unpin has come, so {pin.id} is not retried", f"use {command('pin add')}"
            )

    async def warn_if_skipped(self, send_id: str) -> None:
        pinned = await call_store(self._store.pinned_message, self._holder_id, send_id)
        if pinned and pinned.unpin and pinned.pin.reason == UNPIN_TIME_PASSED:
            at = argument("at")
            self._warn(
                "It is now due after its unpin, so it will not be pinned; "
                f"move that too with {command(f'edit {pinned.unpin.id} {at} WHEN')}."
            )

    async def _message_of(self, pin: Delivery) -> PinnedMessage | None:
        if not isinstance(plan := pin.plan, PinPlan) or plan.send_id is None:
            return None
        return await call_store(self._store.pinned_message, self._holder_id, plan.send_id)
