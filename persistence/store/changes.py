"""What commands do to a delivery. They hold no claim: the holder's lock orders them against the freeze."""

from collections.abc import Iterable, Sequence
from typing import Any

from dispatch.model.bulk import BulkAction
from dispatch.model.claims import Duty
from dispatch.model.deliveries import ABANDONED, CANCELLED_BY_COMMAND, Delivery, Kind, State
from dispatch.model.encryption import MAY_HAVE_BEEN_SENT
from dispatch.ports.changes import ChangeStore
from dispatch.protocol.ids import retype
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.store.shared.locks import lock_holder, new_token
from persistence.store.shared.part import Part
from persistence.store.shared.pins import read_delivery, read_realigned, realign_pins
from persistence.store.shared.rows import DELIVERY_COLUMNS, to_delivery
from persistence.store.shared.sql import ADD_AUDITS, ONE_DELIVERY, adopt_message
from persistence.store.shared.wakeups import wake_duties, wake_lanes

_THESE = "pk IN (SELECT v.pk FROM {rows}) AND holder_id + 0 = :holder_id"
_CHANGED = "RETURNING pk, id, holder_id, has_pin, lane, duty, due_at, wake_at, retire_at"

_HOLD = Query(
    f"""
    UPDATE deliveries SET hold_token = :token, held_until = {{now}} + :duration
    WHERE {ONE_DELIVERY} AND frozen_at IS NULL AND held_until <= {{now}} RETURNING pk
    """
)

_RELEASE_HOLD = Query(
    f"""
    UPDATE deliveries
    SET hold_token = NULL, held_until = 0, wake_at = CASE WHEN wake_at = held_until THEN due_at ELSE wake_at END
    WHERE {ONE_DELIVERY} AND hold_token = :token RETURNING duty, lane, wake_at
    """
)

# The mirror may have seen our own delete first, and called it a cancel by another device.
_FINISH_UNSENT = Query(
    f"""
    UPDATE deliveries
    SET uncounted = uncounted OR state <> :state, state = :state, reason = :reason, finished_at = {{now}},
        {adopt_message("CAST(:event_id AS text)", "CAST(:message_id AS text)")},
        scope_due_at = NULL, retire_at = {{now}}
    WHERE {ONE_DELIVERY} AND (frozen_at IS NULL OR state = 'failed') AND state <> 'sent' RETURNING lane
    """
)

_CANCEL = Query(
    f"""
    UPDATE deliveries
    SET uncounted = true, state = 'cancelled', reason = '{CANCELLED_BY_COMMAND}', finished_at = {{now}},
        scope_due_at = NULL, retire_at = {{now}}
    WHERE {_THESE} AND state IN ('scheduled', 'failed', 'expired') AND entry_key IS NOT NULL {_CHANGED}
    """,
    rows="pk bigint",
)

_RENEW_LIMITS = Query(
    f"""
    UPDATE deliveries SET limits_from = greatest(limits_from, {{now}})
    WHERE {_THESE} AND finished_at IS NULL AND due_at + 0 <= {{now}} {_CHANGED}
    """,
    rows="pk bigint",
)

_RETRY = Query(
    f"""
    UPDATE deliveries
    SET state = CASE WHEN frozen_at IS NULL THEN 'scheduled' ELSE 'frozen' END, reason = NULL, finished_at = NULL,
        wake_at = greatest(due_at, {{now}}), limits_from = greatest(due_at, {{now}}), retire_at = NULL,
        failures = 0, takeovers = 0, crashes = 0, alone = false, uncounted = false, pruned = 0,
        doubt_waived = doubt_waived OR coalesce(reason, '') = '{MAY_HAVE_BEEN_SENT}'
    WHERE {_THESE} AND state IN ('failed', 'expired', 'unknown')
      AND CASE WHEN frozen_at IS NULL THEN plan ELSE body END IS NOT NULL
    {_CHANGED}
    """,
    rows="pk bigint",
)

# The whole lane wakes, since its first delivery holds up the rest. With no failures, a delivery is outside the budget.
_END_WAIT = Query(
    f"""
    UPDATE deliveries SET wake_at = due_at, failures = 0
    WHERE lane IN (SELECT lane FROM deliveries WHERE {_THESE}) AND holder_id + 0 = :holder_id
      AND finished_at IS NULL AND due_at <= {{now}} AND (wake_at <> due_at OR failures > 0 OR {_THESE})
    RETURNING duty, wake_at
    """,
    rows="pk bigint",
)

_END_THROTTLE = Query("UPDATE stations SET held_until = {now} WHERE id = :station_id AND held_until > {now}")

# An attempt in flight is given the time to write its own result before anyone reads the Event back.
_ABANDON = Query(
    f"""
    UPDATE deliveries
    SET state = CASE WHEN may_have_landed OR attempt_open THEN 'unknown' ELSE 'cancelled' END,
        reason = '{ABANDONED}',
        may_have_landed = may_have_landed OR attempt_open, finished_at = {{now}}, uncounted = true,
        retire_at = CASE WHEN kind NOT IN ('send', 'pin') THEN NULL WHEN attempt_open THEN {{now}} + 30000
            WHEN may_have_landed THEN {{now}} END
    WHERE {_THESE} AND state = 'frozen' {_CHANGED}
    """,
    rows="pk bigint",
)

_SCHEDULED_ALONGSIDE = Query(
    f"""
    SELECT {DELIVERY_COLUMNS} FROM deliveries AS d
    WHERE d.lane = :lane AND d.due_at = :due_at AND d.finished_at IS NULL AND d.holder_id + 0 = :holder_id
    LIMIT 1000
    """
)


# A command for many plans reads in short transactions, so that no statement nears its time limit.
_PER_TRANSACTION = 500

_OF_ENTRIES = Query(
    f"""
    SELECT {DELIVERY_COLUMNS} FROM {{rows}} CROSS JOIN deliveries AS d
    WHERE d.entry_key = v.entry_key AND d.holder_id + 0 = :holder_id
    """,
    rows="entry_key text",
)

_WAITING_IN_LANE = Query(
    f"""
    SELECT {DELIVERY_COLUMNS} FROM deliveries AS d
    WHERE d.lane = :lane AND d.finished_at IS NULL AND d.holder_id + 0 = :holder_id
      AND (d.due_at, d.id) > (:due_at, :id)
    ORDER BY d.due_at, d.id LIMIT {_PER_TRANSACTION}
    """
)


class SqlChangeStore(Part, ChangeStore):
    def hold_delivery(self, holder_id: int, pk: int, duration: int) -> tuple[Delivery, int | None]:
        token = new_token()
        with self._locking(holder_id) as (tx, key):
            held = tx.run(_HOLD, pk=pk, holder_id=holder_id, token=token, duration=duration)
            return read_delivery(tx, key, holder_id, pk), token if held else None

    def delivery(self, holder_id: int, pk: int) -> Delivery:
        with self._reading(holder_id) as (tx, key):
            return read_delivery(tx, key, holder_id, pk)

    def retry(self, holder_id: int, pk: int) -> Delivery:
        with self._locking(holder_id) as (tx, key):
            _retry(tx, holder_id, [(pk,)])
            return read_realigned(tx, key, holder_id, pk)

    def change_all(self, holder_id: int, action: BulkAction, pks: Sequence[int], actor: str) -> set[int]:
        rows = [(pk,) for pk in pks]
        with self.database.transaction() as tx:
            lock_holder(tx, holder_id)
            if action is BulkAction.RETRY:
                changed = _retry(tx, holder_id, rows)
                _end_waits(tx, holder_id, [(row.pk,) for row in changed if row.due_at <= tx.now])
            else:
                changed = _end(tx, _CANCEL if action is BulkAction.CANCEL else _ABANDON, holder_id, rows)
            realign_pins(tx, self.keyring, changed)
            ids = [(row.id,) for row in changed]
            tx.run(ADD_AUDITS, ids, holder_id=holder_id, actor=actor, command=action.value)
        return {row.pk for row in changed}

    def end_wait(self, holder_id: int, pk: int) -> None:
        with self.database.transaction() as tx:
            lock_holder(tx, holder_id)
            _end_waits(tx, holder_id, [(pk,)])

    def end_throttle(self, station_id: int) -> None:
        with self.database.transaction() as tx:
            tx.run(_END_THROTTLE, station_id=station_id)

    def abandon(self, holder_id: int, pk: int) -> Delivery:
        with self._locking(holder_id) as (tx, key):
            _end(tx, _ABANDON, holder_id, [(pk,)])
            return read_realigned(tx, key, holder_id, pk)

    def release_hold(self, holder_id: int, pk: int, token: int) -> None:
        with self.database.transaction() as tx:
            lock_holder(tx, holder_id)
            for row in tx.run(_RELEASE_HOLD, pk=pk, holder_id=holder_id, token=token):
                wake_lanes(tx, holder_id, [row.lane])
                wake_duties(tx, [(holder_id, row.duty, row.wake_at)])

    def finish_unsent(self, holder_id: int, pk: int, state: State, event_id: str | None = None) -> Delivery:
        with self._locking(holder_id) as (tx, key):
            finished = tx.run(
                _FINISH_UNSENT,
                pk=pk,
                holder_id=holder_id,
                state=state.value,
                reason=CANCELLED_BY_COMMAND if state is State.CANCELLED else None,
                event_id=event_id,
                message_id=event_id and retype(event_id, "message"),
            )
            wake_lanes(tx, holder_id, [row.lane for row in finished])
            wake_duties(tx, [(holder_id, Duty.RETIRE, tx.now)])
            return read_realigned(tx, key, holder_id, pk)

    def scheduled_alongside(self, holder_id: int, subject: str, due_at: int) -> list[Delivery]:
        with self._reading(holder_id) as (tx, key):
            rows = tx.run(_SCHEDULED_ALONGSIDE, holder_id=holder_id, lane=key.label(subject), due_at=due_at)
        return [to_delivery(row, key) for row in rows if row.kind == Kind.SEND]

    def deliveries_of_entries(self, holder_id: int, entry_keys: Sequence[str]) -> dict[str, Delivery]:
        found: list[Delivery] = []
        for start in range(0, len(entry_keys), _PER_TRANSACTION):
            wanted = [(entry_key,) for entry_key in entry_keys[start : start + _PER_TRANSACTION]]
            with self._reading(holder_id) as (tx, key):
                rows = tx.run(_OF_ENTRIES, wanted, holder_id=holder_id)
            found += [to_delivery(row, key) for row in rows]
        return {str(each.entry_key): each for each in sorted(found, key=lambda each: each.revision)}

    def waiting_for_strands(self, holder_id: int, strand_ids: Iterable[str]) -> list[Delivery]:
        found: list[Delivery] = []
        for strand_id in strand_ids:
            after = {"due_at": -1, "id": ""}
            while True:
                with self._reading(holder_id) as (tx, key):
                    rows = tx.run(
                        _WAITING_IN_LANE, None, holder_id=holder_id, lane=key.label(strand_id), **after
                    )
                found += [to_delivery(row, key) for row in rows if row.kind == Kind.SEND]
                if len(rows) < _PER_TRANSACTION:
                    break
                after = {"due_at": rows[-1].due_at, "id": rows[-1].id}
        return found


def _retry(tx: Transaction, holder_id: int, pks: Sequence[tuple[int]]) -> list[Any]:
    changed = [*tx.run(_RENEW_LIMITS, pks, holder_id=holder_id), *tx.run(_RETRY, pks, holder_id=holder_id)]
    wake_duties(tx, ((holder_id, row.duty, row.wake_at) for row in changed))
    return changed


def _end_waits(tx: Transaction, holder_id: int, pks: Sequence[tuple[int]]) -> None:
    woken = tx.run(_END_WAIT, pks, holder_id=holder_id)
    wake_duties(tx, ((holder_id, row.duty, row.wake_at) for row in woken))


def _end(tx: Transaction, ending: Query, holder_id: int, pks: Sequence[tuple[int]]) -> list[Any]:
    ended = list(tx.run(ending, pks, holder_id=holder_id))
    wake_lanes(tx, holder_id, [row.lane for row in ended])
    wake_duties(tx, ((holder_id, Duty.RETIRE, row.retire_at) for row in ended if row.retire_at))
    return ended
