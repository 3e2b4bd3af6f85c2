"""Housekeeping before and after a delivery: its scope, and the retirement of its plan."""

from collections.abc import Sequence

from dispatch.claims import Claim
from dispatch.deliveries import Delivery
from dispatch.outcomes import Result
from dispatch.ports import Rescope, Retirement, Settled
from persistence.pin_store import PinStore
from persistence.queries import Query
from persistence.rows import DELIVERY_COLUMNS, seal_scope, to_delivery
from persistence.settle_store import END_ATTEMPTS


def _due_by(column: str) -> Query:
    return Query(
        f"""
        SELECT {DELIVERY_COLUMNS} FROM deliveries AS d
        WHERE d.holder_id = :holder_id AND d.{column} <= {{now}} ORDER BY d.{column} LIMIT :limit
        """
    )


_DUE_FOR_SCOPE_CHECK = _due_by("scope_due_at")
_DUE_FOR_RETIREMENT = _due_by("retire_at")

_RECORD_SCOPES = Query(
    """
    UPDATE deliveries
    SET scope = coalesce(v.scope, deliveries.scope), scope_due_at = v.next_at,
        reason = CASE WHEN v.scope IS NULL THEN coalesce(v.reason, deliveries.reason) ELSE v.reason END
    FROM {rows}
    WHERE deliveries.pk = v.pk AND holder_id + 0 = :holder_id AND state = 'scheduled'
      AND deliveries.revision = v.revision
    RETURNING deliveries.pk
    """,
    rows="pk bigint, revision bigint, scope bytea, reason text, next_at bigint",
)

# If the mirror has pointed a cancel at a later revision meanwhile, nothing matches and it goes round again.
_RECORD_RETIREMENTS = Query(
    """
    UPDATE deliveries
    SET retire_at = v.next_at, attempt_open = false,
        state = CASE WHEN v.landed THEN 'sent' ELSE state END,
        reason = CASE WHEN v.landed THEN NULL ELSE reason END
    FROM {rows}
    WHERE deliveries.pk = v.pk AND holder_id + 0 = :holder_id AND state = v.was
      AND deliveries.revision = v.revision
    RETURNING deliveries.pk, deliveries.holder_id, deliveries.id, deliveries.has_pin
    """,
    rows="pk bigint, was text, revision bigint, next_at bigint, landed boolean",
)


class UpkeepStore(PinStore):
    def due_for_scope_check(self, claim: Claim, limit: int) -> list[Delivery]:
        return [] if claim.holder.is_paused else self._due(_DUE_FOR_SCOPE_CHECK, claim, limit)

    def record_scopes(self, claim: Claim, rescopes: Sequence[Rescope]) -> None:
        with self.database.transaction(durable=False) as tx:
            if holder := self._fence(tx, [claim]).get(claim):
                key = self._key(holder)
                rows = [
                    (
                        r.delivery.pk,
                        r.delivery.revision,
                        seal_scope(key, r.delivery.lane, r.check),
                        r.reason,
                        r.next_at,
                    )
                    for r in rescopes
                ]
                recorded = {row.pk for row in tx.run(_RECORD_SCOPES, rows, holder_id=holder.id)}
                self._notify(
                    tx, ((holder, r.notice) for r in rescopes if r.notice and r.delivery.pk in recorded)
                )

    def due_for_retirement(self, claim: Claim, limit: int) -> list[Delivery]:
        """A pause by hand stops no retirement: else the holder's apps could send a cancelled plan."""
        return [] if claim.holder.is_refused else self._due(_DUE_FOR_RETIREMENT, claim, limit)

    def record_retirements(self, claim: Claim, retirements: Sequence[Retirement]) -> list[Settled]:
        holder_id = claim.holder.id
        rows = [
            (r.delivery.pk, r.delivery.state.value, r.delivery.revision, r.next_at, r.landed)
            for r in retirements
        ]
        # A delivery that was abandoned in mid-attempt, and whose worker never came back.
        orphans = [
            (r.delivery.pk, holder_id, r.delivery.attempt_count, Result.UNKNOWN.value, "worker_lost")
            for r in retirements
            if r.delivery.attempt_open
        ]
        with self.database.transaction() as tx:
            if not self._fence(tx, [claim]):
                return [Settled(False, False) for _ in retirements]
            recorded = tx.run(_RECORD_RETIREMENTS, rows, holder_id=holder_id)
            self._realign_pins(tx, recorded)
            applied = {row.pk for row in recorded}
            ended = {row.delivery_pk for row in tx.run(END_ATTEMPTS, orphans)}
        return [Settled(r.delivery.pk in applied, r.delivery.pk in ended) for r in retirements]

    def _due(self, query: Query, claim: Claim, limit: int) -> list[Delivery]:
        with self.database.transaction(durable=False) as tx:
            holder = self._fence(tx, [claim]).get(claim)
            rows = tx.run(query, holder_id=claim.holder.id, limit=limit) if holder else ()
        return [to_delivery(row, self._key(holder)) for row in rows]
