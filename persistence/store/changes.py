"""What commands do to a delivery. They hold no claim: the holder's lock orders them against the freeze."""

from collections.abc import Iterable, Sequence

from dispatch.model.claims import Duty
from dispatch.model.deliveries import ABANDONED, CANCELLED_BY_COMMAND, Delivery, Kind, State
from dispatch.model.encryption import MAY_HAVE_BEEN_SENT
from dispatch.ports.changes import ChangeStore
from dispatch.protocol.ids import retype
from persistence.db.queries import Query
from persistence.store.shared.locks import lock_holder, new_token
from persistence.store.shared.part import Part
from persistence.store.shared.pins import read_delivery, read_realigned
from persistence.store.shared.rows import DELIVERY_COLUMNS, to_delivery
from persistence.store.shared.sql import ONE_DELIVERY, adopt_message
from persistence.store.shared.wakeups import wake_duties, wake_lanes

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

_RETRY = Query(
    f"""
    UPDATE deliveries
    SET state = CASE WHEN frozen_at IS NULL THEN 'scheduled' ELSE 'frozen' END, reason = NULL, finished_at = NULL,
        wake_at = greatest(due_at, {{now}}), limits_from = greatest(due_at, {{now}}), retire_at = NULL,
        failures = 0, takeovers = 0, crashes = 0, alone = false, uncounted = false, pruned = 0,
        doubt_waived = doubt_waived OR coalesce(reason, '') = '{MAY_HAVE_BEEN_SENT}'
    WHERE {ONE_DELIVERY} AND state IN ('failed', 'expired', 'unknown')
      AND CASE WHEN frozen_at IS NULL THEN plan ELSE body END IS NOT NULL
    RETURNING duty, wake_at
    """
)

# The whole lane wakes, since its first delivery holds up the rest. With no failures, a delivery is outside the budget.
_END_WAIT = Query(
    f"""
    UPDATE deliveries SET wake_at = due_at, failures = 0
    WHERE lane = (SELECT lane FROM deliveries WHERE {ONE_DELIVERY}) AND holder_id + 0 = :holder_id
      AND finished_at IS NULL AND due_at <= {{now}}
    RETURNING duty, wake_at
    """
)

_END_THROTTLE = Query("UPDATE stations SET held_until = {now} WHERE id = :station_id AND held_until > {now}")

# An attempt in flight is given the time to write its own result before anyone reads the Event back.
_ABANDON = Query(
    f"""
    UPDATE deliveries
    SET state = CASE WHEN may_have_landed OR attempt_open THEN 'unknown' ELSE 'cancelled' END, reason = :reason,
        may_have_landed = may_have_landed OR attempt_open, finished_at = {{now}}, uncounted = true,
        retire_at = CASE WHEN kind NOT IN ('send', 'pin') THEN NULL WHEN attempt_open THEN {{now}} + 30000
            WHEN may_have_landed THEN {{now}} END
    WHERE {ONE_DELIVERY} AND state = 'frozen' RETURNING lane, retire_at
    """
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
            reopened = tx.run(_RETRY, pk=pk, holder_id=holder_id)
            wake_duties(tx, ((holder_id, row.duty, row.wake_at) for row in reopened))
            return read_realigned(tx, key, holder_id, pk)

    def end_wait(self, holder_id: int, pk: int) -> None:
        with self.database.transaction() as tx:
            lock_holder(tx, holder_id)
            woken = tx.run(_END_WAIT, pk=pk, holder_id=holder_id)
            wake_duties(tx, ((holder_id, row.duty, row.wake_at) for row in woken))

    def end_throttle(self, station_id: int) -> None:
        with self.database.transaction() as tx:
            tx.run(_END_THROTTLE, station_id=station_id)

    def abandon(self, holder_id: int, pk: int) -> Delivery:
        with self._locking(holder_id) as (tx, key):
            ended = tx.run(_ABANDON, pk=pk, holder_id=holder_id, reason=ABANDONED)
            wake_lanes(tx, holder_id, [row.lane for row in ended])
            wake_duties(tx, ((holder_id, Duty.RETIRE, row.retire_at) for row in ended if row.retire_at))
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
