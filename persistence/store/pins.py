"""Pin deliveries, which come from no entry."""

from collections.abc import Sequence

from dispatch.model.claims import Duty
from dispatch.model.deliveries import CANCELLED_BY_COMMAND, Delivery, State
from dispatch.model.pinned_message import CIRCUMSTANCES, PinnedMessage, Replan, Skip, is_open
from dispatch.model.pins import PinPlan
from dispatch.ports.pins import PinStore
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.store.shared.part import Part
from persistence.store.shared.pins import (
    pin_columns,
    read_delivery,
    read_pinned_message,
    read_realigned,
    realign,
    replan_pin,
    skip_pin,
)
from persistence.store.shared.wakeups import wake_duties

_TIMES_TAKEN = Query(
    """
    SELECT due_at FROM deliveries
    WHERE lane = :lane AND due_at >= :due_at AND finished_at IS NULL AND holder_id + 0 = :holder_id AND id <> :id
    ORDER BY due_at LIMIT 1000
    """
)

_INSERT = Query(
    """
    INSERT INTO deliveries (
        holder_id, id, kind, duty, state, lane, due_at, wake_at, limits_from, max_late, revision, plan)
    VALUES (:holder_id, :id, 'pin', 'pin', 'scheduled', :lane, :due_at, :due_at, :due_at, :max_late, 0, :plan)
    """
)

_MARK_MESSAGE = Query("UPDATE deliveries SET has_pin = true WHERE holder_id = :holder_id AND id = :id")


class SqlPinStore(Part, PinStore):
    def schedule_pins(self, holder_id: int, pins: Sequence[tuple[PinPlan, int]]) -> list[str]:
        ids = [plan.new_id() for plan, _ in pins]
        with self._locking(holder_id) as (tx, key):
            for pin_id, (plan, wanted_at) in zip(ids, pins, strict=True):
                due_at = _free_time(tx, holder_id, pin_id, key.label(plan.subject), wanted_at)
                tx.run(
                    _INSERT, holder_id=holder_id, id=pin_id, due_at=due_at, **pin_columns(key, pin_id, plan)
                )
                wake_duties(tx, [(holder_id, Duty.PIN, due_at)])
            for send_id in {plan.send_id for plan, _ in pins if plan.send_id}:
                tx.run(_MARK_MESSAGE, holder_id=holder_id, id=send_id)
                realign(tx, key, holder_id, send_id)
        return ids

    def move_pin(self, holder_id: int, pk: int, due_at: int) -> tuple[Delivery, bool]:
        with self._locking(holder_id) as (tx, key):
            pin = read_delivery(tx, key, holder_id, pk)
            is_called_off = pin.state is State.CANCELLED and pin.reason not in CIRCUMSTANCES
            if not isinstance(plan := pin.plan, PinPlan) or pin.frozen or is_called_off:
                return pin, False
            replan_pin(tx, key, Replan(pin, plan, _free_time(tx, holder_id, pin.id, pin.lane, due_at)))
            return read_realigned(tx, key, holder_id, pk), True

    def cancel_pin(self, holder_id: int, pk: int) -> Delivery:
        with self._locking(holder_id) as (tx, key):
            pin = read_delivery(tx, key, holder_id, pk)
            if is_open(pin) or pin.state in (State.FAILED, State.EXPIRED):
                skip_pin(tx, Skip(pin, CANCELLED_BY_COMMAND))
            return read_realigned(tx, key, holder_id, pk)

    def pinned_message(self, holder_id: int, send_id: str) -> PinnedMessage | None:
        with self._reading(holder_id) as (tx, key):
            return read_pinned_message(tx, key, holder_id, send_id)


def _free_time(tx: Transaction, holder_id: int, pin_id: str, lane: str, due_at: int) -> int:
    """Pins set for one time go a millisecond apart: in the order given, and never as one and the same Event."""
    taken = {
        row.due_at for row in tx.run(_TIMES_TAKEN, holder_id=holder_id, id=pin_id, lane=lane, due_at=due_at)
    }
    while due_at in taken:
        due_at += 1
    return due_at
