"""Keeping a message's pin and unpin in line with the message, in whichever transaction changes it."""

from collections.abc import Iterable
from typing import Any

from dispatch.model.claims import Duty
from dispatch.model.deliveries import Delivery
from dispatch.model.pinned_message import UNPIN_TIME_PASSED, PinnedMessage, Replan, Skip
from dispatch.model.pins import PinPlan, attached_id
from dispatch.protocol.pins import PinAction
from dispatch.when.durations import HOUR
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.db.sealing import Key, Keyring
from persistence.store.shared.locks import lock_holder
from persistence.store.shared.rows import DELIVERY_COLUMNS, seal_plan, to_delivery
from persistence.store.shared.sql import ONE_DELIVERY
from persistence.store.shared.wakeups import wake_duties, wake_lanes

# A pin cannot expire while it awaits its message: the message's own limits decide.
_WHILE_AWAITING = 100 * 365 * 24 * HOUR


_READ = Query(f"SELECT {DELIVERY_COLUMNS} FROM deliveries AS d WHERE {ONE_DELIVERY}")

_READ_PINNED_MESSAGE = Query(
    f"""
    SELECT {DELIVERY_COLUMNS} FROM deliveries AS d
    WHERE d.holder_id = :holder_id AND d.id IN (:message, :pin, :unpin)
    """
)

# The new revision turns away the freeze or the verdict of a worker that holds the old one.
_REPLAN = Query(
    f"""
    UPDATE deliveries
    SET state = 'scheduled', reason = NULL, finished_at = NULL, uncounted = false, revision = revision + 1,
        lane = :lane, plan = :plan, due_at = :due_at, wake_at = :due_at, limits_from = greatest(:due_at, {{now}}),
        max_late = :max_late, failures = 0, takeovers = 0, crashes = 0, alone = false, pruned = 0
    WHERE {ONE_DELIVERY}
    """
)

_SKIP = Query(
    f"""
    UPDATE deliveries
    SET uncounted = uncounted OR finished_at IS NULL, state = 'cancelled', reason = :reason,
        finished_at = coalesce(finished_at, {{now}})
    WHERE {ONE_DELIVERY}
    """
)

# Retention counts skipped pins from their message's time, until which they can still be put right.
_KEEP_SKIPPED = Query(
    f"UPDATE deliveries SET limits_from = :due_at WHERE {ONE_DELIVERY} AND reason = '{UNPIN_TIME_PASSED}'"
)


def read_realigned(tx: Transaction, key: Key, holder_id: int, pk: int) -> Delivery:
    """Returns a delivery that a command has changed, once any pin that goes with it has followed."""
    delivery = read_delivery(tx, key, holder_id, pk)
    plan = delivery.plan if isinstance(delivery.plan, PinPlan) else None
    realign(tx, key, holder_id, plan.send_id if plan and plan.send_id else delivery.id)
    return read_delivery(tx, key, holder_id, pk)


def realign_pins(tx: Transaction, keyring: Keyring, changed: Iterable[Any]) -> None:
    """Takes the rows of deliveries whose holders are locked. Those without a pin cost no query."""
    for row in changed:
        if row.has_pin:
            realign(tx, keyring.key_of(lock_holder(tx, row.holder_id)), row.holder_id, row.id)


def realign(tx: Transaction, key: Key, holder_id: int, send_id: str) -> None:
    if (pinned := read_pinned_message(tx, key, holder_id, send_id)) is None:
        return
    for change in pinned.realign(tx.now):
        if isinstance(change, Replan):
            replan_pin(tx, key, change)
        else:
            skip_pin(tx, change)
    for pin in (pinned.pin, pinned.unpin) if pinned.unpin else ():
        tx.run(_KEEP_SKIPPED, pk=pin.pk, holder_id=holder_id, due_at=pinned.message.due_at)


def skip_pin(tx: Transaction, change: Skip) -> None:
    pin = change.delivery
    tx.run(_SKIP, pk=pin.pk, holder_id=pin.holder_id, reason=change.reason)
    wake_lanes(tx, pin.holder_id, [pin.lane])


def replan_pin(tx: Transaction, key: Key, change: Replan) -> None:
    pin, columns = change.delivery, pin_columns(key, change.delivery.id, change.plan)
    tx.run(_REPLAN, pk=pin.pk, holder_id=pin.holder_id, due_at=change.due_at, **columns)
    wake_lanes(tx, pin.holder_id, [pin.lane])
    wake_duties(tx, [(pin.holder_id, Duty.PIN, change.due_at)])


def read_delivery(tx: Transaction, key: Key, holder_id: int, pk: int) -> Delivery:
    return to_delivery(tx.run(_READ, pk=pk, holder_id=holder_id)[0], key)


def read_pinned_message(tx: Transaction, key: Key, holder_id: int, send_id: str) -> PinnedMessage | None:
    pin_id, unpin_id = attached_id(send_id, PinAction.ADD), attached_id(send_id, PinAction.REMOVE)
    rows = tx.run(_READ_PINNED_MESSAGE, holder_id=holder_id, message=send_id, pin=pin_id, unpin=unpin_id)
    found = {row.id: to_delivery(row, key) for row in rows}
    if pin_id not in found:
        return None
    message_id = next(row.message_id for row in rows if row.id == send_id)
    return PinnedMessage(found[send_id], message_id, found[pin_id], found.get(unpin_id))


def pin_columns(key: Key, pin_id: str, plan: PinPlan) -> dict[str, Any]:
    return {
        "lane": key.label(plan.subject),
        "plan": seal_plan(key, pin_id, plan.encode()),
        "max_late": None if plan.target_ref else _WHILE_AWAITING,
    }
