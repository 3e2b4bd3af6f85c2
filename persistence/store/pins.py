"""Pin deliveries, which come from no entry, and keeping a message's pins in line with the message."""

from collections.abc import Iterable, Sequence
from typing import Any

from dispatch.model.claims import Duty
from dispatch.model.deliveries import CANCELLED_BY_COMMAND, Delivery, Kind, State
from dispatch.model.pinned_message import (
    CIRCUMSTANCES,
    UNPIN_TIME_PASSED,
    PinnedMessage,
    Replan,
    Skip,
    is_open,
)
from dispatch.model.pins import PinPlan, attached_id
from dispatch.protocol.pins import PinAction
from dispatch.when.durations import HOUR
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.db.sealing import Key
from persistence.store.shared.locks import StoreBase
from persistence.store.shared.rows import DELIVERY_COLUMNS, seal_plan, to_delivery

# A pin cannot expire while it awaits its message: the message's own limits decide.
_WHILE_AWAITING = 100 * 365 * 24 * HOUR

_THIS_PIN = "pk = :pk AND holder_id = :holder_id"

_READ = Query(f"SELECT {DELIVERY_COLUMNS} FROM deliveries AS d WHERE {_THIS_PIN}")

_READ_PINNED_MESSAGE = Query(
    f"""
    SELECT {DELIVERY_COLUMNS} FROM deliveries AS d
    WHERE d.holder_id = :holder_id AND d.id IN (:message, :pin, :unpin)
    """
)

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

# The new revision turns away the freeze or the verdict of a worker that holds the old one.
_REPLAN = Query(
    f"""
    UPDATE deliveries
    SET state = 'scheduled', reason = NULL, finished_at = NULL, uncounted = false, revision = revision + 1,
        lane = :lane, plan = :plan, due_at = :due_at, wake_at = :due_at, limits_from = greatest(:due_at, {{now}}),
        max_late = :max_late, failures = 0, takeovers = 0, crashes = 0, alone = false, pruned = 0
    WHERE {_THIS_PIN}
    """
)

_SKIP = Query(
    f"""
    UPDATE deliveries
    SET uncounted = uncounted OR finished_at IS NULL, state = 'cancelled', reason = :reason,
        finished_at = coalesce(finished_at, {{now}})
    WHERE {_THIS_PIN}
    """
)

# Retention counts these from their message's time, until which they can still be put right.
_KEEP_SKIPPED = Query(
    f"UPDATE deliveries SET limits_from = :due_at WHERE {_THIS_PIN} AND reason = '{UNPIN_TIME_PASSED}'"
)


class PinStore(StoreBase):
    def schedule_pins(self, holder_id: int, pins: Sequence[tuple[PinPlan, int]]) -> list[str]:
        ids = [plan.new_id() for plan, _ in pins]
        with self.database.transaction() as tx:
            key = self._key(self._lock(tx, holder_id))
            for pin_id, (plan, wanted_at) in zip(ids, pins, strict=True):
                due_at = _free_time(tx, holder_id, pin_id, key.label(plan.subject), wanted_at)
                tx.run(_INSERT, holder_id=holder_id, id=pin_id, due_at=due_at, **_columns(key, pin_id, plan))
                self._wake_duties(tx, [(holder_id, Duty.PIN, due_at)])
            for send_id in {plan.send_id for plan, _ in pins if plan.send_id}:
                tx.run(_MARK_MESSAGE, holder_id=holder_id, id=send_id)
                self._realign(tx, key, holder_id, send_id)
        return ids

    def move_pin(self, holder_id: int, pk: int, due_at: int) -> tuple[Delivery, bool]:
        with self.database.transaction() as tx:
            key = self._key(self._lock(tx, holder_id))
            pin = read_delivery(tx, key, holder_id, pk)
            is_called_off = pin.state is State.CANCELLED and pin.reason not in CIRCUMSTANCES
            if (plan := PinPlan.of(pin)) is None or pin.frozen or is_called_off:
                return pin, False
            self._replan(tx, key, Replan(pin, plan, _free_time(tx, holder_id, pin.id, pin.lane, due_at)))
            return self._read_realigned(tx, key, holder_id, pk), True

    def cancel_pin(self, holder_id: int, pk: int) -> Delivery:
        with self.database.transaction() as tx:
            key = self._key(self._lock(tx, holder_id))
            pin = read_delivery(tx, key, holder_id, pk)
            if is_open(pin) or pin.state in (State.FAILED, State.EXPIRED):
                self._skip(tx, Skip(pin, CANCELLED_BY_COMMAND))
            return self._read_realigned(tx, key, holder_id, pk)

    def pinned_message(self, holder_id: int, send_id: str) -> PinnedMessage | None:
        with self.database.look_up() as tx:
            return _read_pinned_message(tx, self._read_key(tx, holder_id), holder_id, send_id)

    def _read_realigned(self, tx: Transaction, key: Key, holder_id: int, pk: int) -> Delivery:
        """After a command has changed a delivery, which may be a pinned message or one of its pins."""
        delivery = read_delivery(tx, key, holder_id, pk)
        plan = PinPlan.of(delivery) if delivery.kind is Kind.PIN else None
        self._realign(tx, key, holder_id, plan.send_id if plan and plan.send_id else delivery.id)
        return read_delivery(tx, key, holder_id, pk)

    def _realign_pins(self, tx: Transaction, changed: Iterable[Any]) -> None:
        """Takes the rows of deliveries whose holders are locked. Those without a pin cost no query."""
        for row in changed:
            if row.has_pin:
                self._realign(tx, self._key(self._lock(tx, row.holder_id)), row.holder_id, row.id)

    def _realign(self, tx: Transaction, key: Key, holder_id: int, send_id: str) -> None:
        if (pinned := _read_pinned_message(tx, key, holder_id, send_id)) is None:
            return
        for change in pinned.realign(tx.now):
            if isinstance(change, Replan):
                self._replan(tx, key, change)
            else:
                self._skip(tx, change)
        for pin in (pinned.pin, pinned.unpin) if pinned.unpin else ():
            tx.run(_KEEP_SKIPPED, pk=pin.pk, holder_id=holder_id, due_at=pinned.message.due_at)

    def _skip(self, tx: Transaction, change: Skip) -> None:
        pin = change.delivery
        tx.run(_SKIP, pk=pin.pk, holder_id=pin.holder_id, reason=change.reason)
        self._wake_lanes(tx, pin.holder_id, [pin.lane])

    def _replan(self, tx: Transaction, key: Key, change: Replan) -> None:
        pin, columns = change.delivery, _columns(key, change.delivery.id, change.plan)
        tx.run(_REPLAN, pk=pin.pk, holder_id=pin.holder_id, due_at=change.due_at, **columns)
        self._wake_lanes(tx, pin.holder_id, [pin.lane])
        self._wake_duties(tx, [(pin.holder_id, Duty.PIN, change.due_at)])


def read_delivery(tx: Transaction, key: Key, holder_id: int, pk: int) -> Delivery:
    return to_delivery(tx.run(_READ, pk=pk, holder_id=holder_id)[0], key)


def _read_pinned_message(tx: Transaction, key: Key, holder_id: int, send_id: str) -> PinnedMessage | None:
    pin_id, unpin_id = attached_id(send_id, PinAction.ADD), attached_id(send_id, PinAction.REMOVE)
    rows = tx.run(_READ_PINNED_MESSAGE, holder_id=holder_id, message=send_id, pin=pin_id, unpin=unpin_id)
    found = {row.id: to_delivery(row, key) for row in rows}
    if pin_id not in found:
        return None
    message_id = next(row.message_id for row in rows if row.id == send_id)
    return PinnedMessage(found[send_id], message_id, found[pin_id], found.get(unpin_id))


def _free_time(tx: Transaction, holder_id: int, pin_id: str, lane: str, due_at: int) -> int:
    """Pins set for one time go a millisecond apart: in the order given, and never as one and the same Event."""
    taken = {
        row.due_at for row in tx.run(_TIMES_TAKEN, holder_id=holder_id, id=pin_id, lane=lane, due_at=due_at)
    }
    while due_at in taken:
        due_at += 1
    return due_at


def _columns(key: Key, pin_id: str, plan: PinPlan) -> dict[str, Any]:
    return {
        "lane": key.label(plan.subject),
        "plan": seal_plan(key, pin_id, plan.encode()),
        "max_late": None if plan.target_ref else _WHILE_AWAITING,
    }
