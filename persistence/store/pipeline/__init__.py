"""The pipeline's transitions. Each is one transaction a batch, with its guard in the statement."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from dispatch.model.claims import Claim
from dispatch.model.clock import TOLERATED_SKEW
from dispatch.model.deliveries import Delivery, Kind
from dispatch.model.holders import Holder
from dispatch.model.policy import CONFIRM_LIFETIME
from dispatch.ports.pipeline import Freeze, Load, Loaded, PipelineStore, Settled, Settlement
from persistence.db.database import Transaction
from persistence.db.queries import EachRow, Query
from persistence.store.pipeline.settle import apply_settlements
from persistence.store.shared.locks import fence, lock_holder
from persistence.store.shared.part import Part
from persistence.store.shared.rows import DELIVERY_COLUMNS, seal_body, to_delivery, to_holder
from persistence.store.shared.sql import FIRST_IN_LANE, READ_HOLDER, THIS_DELIVERY, may_wake, pause_flags

_LOAD = EachRow(
    f"""
    SELECT {DELIVERY_COLUMNS}, d.duty FROM {{v}} deliveries AS d
    WHERE d.holder_id = v.holder_id AND d.duty = v.duty AND d.finished_at IS NULL AND d.wake_at <= {{now}} + v.ahead
      AND strpos(v.busy, d.lane) = 0 AND {may_wake("d")}
    ORDER BY d.wake_at, d.due_at, d.id
    """,
    rows="holder_id bigint, duty text, room int, ahead int, busy text, active boolean, refused boolean",
)

_FORGET_NEWS = Query(
    "UPDATE duties SET again_at = NULL FROM {rows} WHERE duties.holder_id = v.holder_id AND duties.duty = v.duty",
    rows="holder_id bigint, duty text",
)

_MARK_ALONE = Query("UPDATE deliveries SET alone = true WHERE pk = :pk AND holder_id = :holder_id")

_ACQUIT = Query("UPDATE deliveries SET alone = false, crashes = 0 WHERE pk = :pk AND holder_id = :holder_id")

_FREEZE_ROWS = (
    "pk bigint, holder_id bigint, revision bigint, confirmed_at bigint, "
    "event_id text, message_id text, digest text, body bytea"
)

# The point of no return. An edit changes the revision, a cancel changes the state, and a command in progress has
# the hold, so each turns the freeze away. The confirm must be fresh, and no earlier than the due time.
# One that is dated far ahead was made before the clock was set back, so its true time is not known.
_FREEZE = Query(
    f"""
    UPDATE deliveries
    SET state = 'frozen', reason = NULL, frozen_at = {{now}}, limits_from = {{now}}, scope_due_at = NULL,
        event_id = v.event_id, message_id = v.message_id, digest = v.digest, body = v.body,
        attempt_count = attempt_count + 1, attempt_open = true, failures = 0
    FROM {{rows}}
    WHERE {THIS_DELIVERY} AND state = 'scheduled' AND deliveries.revision = v.revision AND held_until <= {{now}}
      AND due_at + 0 <= least(v.confirmed_at, {{now}}) AND {FIRST_IN_LANE}
      AND v.confirmed_at BETWEEN {{now}} - {CONFIRM_LIFETIME} AND {{now}} + {TOLERATED_SKEW}
    RETURNING deliveries.pk, deliveries.holder_id, deliveries.attempt_count
    """,
    rows=_FREEZE_ROWS,
)

# The first freeze was the point of no return, and its time limit stands.
_FREEZE_SUCCESSOR = Query(
    f"""
    UPDATE deliveries
    SET superseded = false, reason = NULL, event_id = v.event_id, message_id = v.message_id, digest = v.digest,
        body = v.body, attempt_count = attempt_count + 1, attempt_open = true
    FROM {{rows}}
    WHERE {THIS_DELIVERY} AND state = 'frozen' AND superseded AND {FIRST_IN_LANE}
    RETURNING deliveries.pk, deliveries.holder_id, deliveries.attempt_count
    """,
    rows=_FREEZE_ROWS,
)

_REOPEN = Query(
    f"""
    UPDATE deliveries SET attempt_count = attempt_count + 1, attempt_open = true
    FROM {{rows}}
    WHERE {THIS_DELIVERY} AND state = 'frozen' AND attempt_count = v.attempts AND NOT attempt_open
      AND NOT superseded AND {FIRST_IN_LANE}
    RETURNING deliveries.pk, deliveries.holder_id, deliveries.attempt_count
    """,
    rows="pk bigint, holder_id bigint, attempts int",
)

_INSERT_ATTEMPTS = Query(
    """
    INSERT INTO attempts (delivery_pk, holder_id, number, started_at)
    SELECT v.pk, v.holder_id, v.number, {now} FROM {rows}
    """,
    rows="pk bigint, holder_id bigint, number int",
)

_REACHED = Query("SELECT reached FROM attempts WHERE delivery_pk = :pk AND reached IS NOT NULL")
_RECORD_REACHED = Query("UPDATE attempts SET reached = :labels WHERE delivery_pk = :pk AND number = :number")


class SqlPipelineStore(Part, PipelineStore):
    def load(self, loads: Sequence[Load]) -> list[Loaded | None]:
        with self.database.transaction(durable=False) as tx:
            held = fence(tx, (load.claim for load in loads))
            wanted = [
                _load_row(load, row) for load in loads if (row := held.get(load.claim)) and not row.is_held
            ]
            rows = tx.run_for_each(_LOAD, wanted)
            tx.run(_FORGET_NEWS, [(row.id, row.duty) for row in held.values() if row.again_at is not None])
            holders = {claim: self._current_holder(tx, claim, row) for claim, row in held.items()}
        by_duty = defaultdict(list)
        for row in rows:
            by_duty[row.holder_id, row.duty].append(row)
        loaded = {}
        for claim, holder in held.items():
            key = self.keyring.key_of(holder)
            deliveries = [to_delivery(row, key) for row in by_duty[holder.id, holder.duty]]
            loaded[claim] = Loaded(
                holders[claim], holder.held_until, deliveries, holder.again_at, bool(holder.is_held)
            )
        return [loaded.get(load.claim) for load in loads]

    def mark_alone(self, claim: Claim, delivery: Delivery) -> bool:
        with self.database.transaction() as tx:
            if held := bool(fence(tx, [claim])):
                tx.run(_MARK_ALONE, pk=delivery.pk, holder_id=claim.holder.id)
        return held

    def acquit(self, delivery: Delivery) -> None:
        with self.database.transaction() as tx:
            lock_holder(tx, delivery.holder_id)
            tx.run(_ACQUIT, pk=delivery.pk, holder_id=delivery.holder_id)

    def freeze(self, freezes: Sequence[Freeze]) -> list[bool]:
        with self.database.transaction(durable=True) as tx:
            held = fence(tx, (freeze.claim for freeze in freezes))
            rows = [
                (
                    freeze.delivery.pk,
                    holder.id,
                    freeze.delivery.revision,
                    freeze.confirmed_at,
                    freeze.frozen.event_id,
                    freeze.frozen.message_id,
                    freeze.frozen.digest,
                    seal_body(self.keyring.key_of(holder), freeze.delivery.id, freeze.frozen.body),
                )
                for freeze in freezes
                if (holder := held.get(freeze.claim)) and _may_attempt(holder, freeze.delivery)
            ]
            closed = {freeze.delivery.pk for freeze in freezes if freeze.delivery.superseded}
            firsts = tx.run(_FREEZE, [row for row in rows if row[0] not in closed])
            successors = tx.run(_FREEZE_SUCCESSOR, [row for row in rows if row[0] in closed])
            frozen = _record_attempts(tx, [*firsts, *successors])
        return [freeze.delivery.pk in frozen and freeze.claim in held for freeze in freezes]

    def open_attempts(self, retries: Sequence[tuple[Claim, Delivery]]) -> list[bool]:
        with self.database.transaction(durable=True) as tx:
            held = fence(tx, (claim for claim, _ in retries))
            rows = [
                (delivery.pk, holder.id, delivery.attempt_count)
                for claim, delivery in retries
                if (holder := held.get(claim)) and _may_attempt(holder, delivery)
            ]
            opened = _record_attempts(tx, tx.run(_REOPEN, rows))
        return [delivery.pk in opened and claim in held for claim, delivery in retries]

    def reached_addresses(self, delivery: Delivery) -> set[str]:
        return {
            label for row in self.database.read(_REACHED, pk=delivery.pk) for label in row.reached.split()
        }

    def record_reached(self, delivery: Delivery, labels: Collection[str]) -> None:
        with self.database.transaction() as tx:
            tx.run(
                _RECORD_REACHED, pk=delivery.pk, number=delivery.attempt_count + 1, labels=" ".join(labels)
            )

    def settle(self, settlements: Sequence[Settlement]) -> list[Settled]:
        with self.database.transaction() as tx:
            return apply_settlements(tx, self.keyring, settlements)

    def _current_holder(self, tx: Transaction, claim: Claim, row: Any) -> Holder:
        if row.version == claim.holder.version:
            return claim.holder
        return to_holder(tx.run(READ_HOLDER, holder_id=row.id)[0], self.keyring.key_of(row))


def _may_attempt(holder: Any, delivery: Delivery) -> bool:
    return not holder.is_held and (holder.pause_reason is None or delivery.kind is Kind.NOTICE)


def _record_attempts(tx: Transaction, opened: Sequence[Any]) -> set[int]:
    tx.run(_INSERT_ATTEMPTS, [tuple(row) for row in opened])
    return {row.pk for row in opened}


def _load_row(load: Load, holder: Any) -> tuple[object, ...]:
    return holder.id, holder.duty, load.limit, load.ahead, ",".join(load.busy_lanes), *pause_flags(holder)
