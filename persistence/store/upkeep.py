"""Housekeeping before and after a delivery: its scope, the retirement of its plan, and pruning."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dispatch.model.claims import Claim
from dispatch.model.deliveries import Delivery, ScopeCheck
from dispatch.model.outcomes import Result
from dispatch.model.pinned_message import UNPIN_TIME_PASSED
from dispatch.model.policy import SCOPE_LIFETIME_WHEN_SHORT
from dispatch.ports.pipeline import Settled
from dispatch.ports.upkeep import Pruned, Rescope, Retirement, UpkeepStore
from dispatch.when.durations import DAY
from persistence.db.queries import EachRow, Query
from persistence.store.shared.counts import add_up_counts
from persistence.store.shared.groups import unless_joined_since
from persistence.store.shared.locks import fence, lock_or_fence, standing
from persistence.store.shared.notices import notify
from persistence.store.shared.part import Part
from persistence.store.shared.pins import realign_pins
from persistence.store.shared.rows import DELIVERY_COLUMNS, DELIVERY_WITHOUT_BYTES, seal_scope, to_delivery
from persistence.store.shared.sql import (
    CLOCKS_AGREE,
    DELETE_ATTEMPTS,
    DELETE_SUPERSEDED,
    END_ATTEMPTS,
    THIS_DELIVERY,
)

# A delivery whose plan cannot be deleted, as when its holder is signed out, keeps its text only this much longer.
_LONGEST_REPRIEVE = 30 * DAY
# No list that is under way is as old as this.
_SHORTEST_TOMBSTONE_LIFE = DAY
# A report on a whole year still shows its gaps.
_SHORTEST_GAP_LIFE = 400 * DAY


def _due_by(column: str, selected: str) -> EachRow:
    return EachRow(
        f"""
        SELECT {selected} FROM {{v}} deliveries AS d
        WHERE d.holder_id = v.holder_id AND d.{column} <= {{now}} ORDER BY d.{column}
        """,
        rows="holder_id bigint, room int",
    )


_DUE_FOR_SCOPE_CHECK = _due_by("scope_due_at", DELIVERY_COLUMNS)
_DUE_FOR_RETIREMENT = _due_by("retire_at", DELIVERY_WITHOUT_BYTES)

_RECORD_SCOPES = Query(
    f"""
    UPDATE deliveries
    SET scope = coalesce(v.scope, deliveries.scope), scope_due_at = v.next_at,
        reason = CASE WHEN v.scope IS NULL THEN coalesce(v.reason, deliveries.reason) ELSE v.reason END
    FROM {{rows}}
    WHERE {THIS_DELIVERY} AND state = 'scheduled'
      AND deliveries.revision = v.revision
    RETURNING deliveries.pk
    """,
    rows="pk bigint, holder_id bigint, revision bigint, scope bytea, reason text, next_at bigint",
)

# Finished deliveries count, so that a Strand that is sent to now and then keeps its answer.
_LATEST_IN_LANE = Query(
    f"""
    SELECT {DELIVERY_COLUMNS} FROM deliveries AS d
    WHERE d.holder_id = :holder_id AND d.lane = :lane AND d.scope IS NOT NULL ORDER BY d.pk DESC LIMIT 100
    """
)

_SOON_TO_BE_SENT = Query(
    f"""
    SELECT {DELIVERY_COLUMNS} FROM deliveries AS d
    WHERE d.holder_id = :holder_id AND d.duty = 'send' AND d.finished_at IS NULL AND d.wake_at < :until
      AND d.scope IS NOT NULL
    """
)

_REPLACE_SCOPES = Query(
    """
    UPDATE deliveries SET scope = v.scope FROM {rows} WHERE deliveries.pk = v.pk AND holder_id + 0 = :holder_id
    """,
    rows="pk bigint, scope bytea",
)

# If the mirror has pointed a cancel at a later revision meanwhile, nothing matches and it goes round again.
_RECORD_RETIREMENTS = Query(
    """
    UPDATE deliveries
    SET retire_at = v.next_at, attempt_open = false,
        state = CASE WHEN v.landed THEN 'sent' ELSE state END,
        reason = CASE WHEN v.landed THEN NULL ELSE reason END
    FROM {rows}
    WHERE deliveries.pk = v.pk AND deliveries.holder_id + 0 = v.holder_id AND state = v.was
      AND deliveries.revision = v.revision
    RETURNING deliveries.pk, deliveries.holder_id, deliveries.id, deliveries.has_pin
    """,
    rows="pk bigint, holder_id bigint, was text, revision bigint, next_at bigint, landed boolean",
)

_NOTE_DELETES = Query(
    """
    UPDATE entries SET revision = v.revision, status = 'deleted', reason = NULL, doubted = false,
        deleted_at = {now}
    FROM {rows}
    WHERE entries.holder_id = v.holder_id AND entries.key = v.entry_key AND entries.revision < v.revision
    """,
    rows="holder_id bigint, entry_key text, revision bigint",
)


def _prune(stage: int, changes: str) -> Query:
    """Pruning skips what is locked, so it never holds up a delivery, and any number of workers may run it."""
    return Query(
        f"""
        WITH old AS MATERIALIZED (
            SELECT pk FROM deliveries
            WHERE finished_at IS NOT NULL AND pruned < 2 AND pruned = {stage} AND finished_at <= {{now}} - :age
              AND (retire_at IS NULL OR finished_at <= {{now}} - :age - {_LONGEST_REPRIEVE})
              AND (coalesce(reason, '') <> '{UNPIN_TIME_PASSED}' OR limits_from <= {{now}} - :age)
              AND {CLOCKS_AGREE}
            ORDER BY finished_at LIMIT :limit /*pg FOR UPDATE SKIP LOCKED */
        )
        UPDATE deliveries SET pruned = {stage + 1} {changes} WHERE pk IN (SELECT pk FROM old) RETURNING pk
        """
    )


_ERASE_BODIES = _prune(0, ", plan = NULL, body = NULL, scope = NULL")
_FORGET_ATTEMPTS = _prune(1, "")
_ERASE_SUPERSEDED = Query(
    "UPDATE superseded_events SET body = NULL WHERE delivery_pk IN (SELECT v.pk FROM {rows})",
    rows="pk bigint",
)
_FORGET_WAITS = Query("DELETE FROM waits WHERE delivery_pk IN (SELECT v.pk FROM {rows})", rows="pk bigint")
_EXPIRE_DRAFT_COPIES = Query(
    f"""
    WITH old AS MATERIALIZED (
        SELECT pk FROM draft_copies WHERE expires_at <= {{now}} AND {CLOCKS_AGREE}
        ORDER BY expires_at LIMIT :limit /*pg FOR UPDATE SKIP LOCKED */
    )
    DELETE FROM draft_copies WHERE pk IN (SELECT pk FROM old) RETURNING pk
    """
)
# A delivery or series may still ask whether its entry was deleted. Later, the delivery's row prevents a second send.
_FORGET_TOMBSTONES = Query(
    f"""
    WITH old AS MATERIALIZED (
        SELECT holder_id, key FROM entries AS e
        WHERE deleted_at <= {{now}} - :age AND {CLOCKS_AGREE} AND NOT EXISTS (
            SELECT 1 FROM deliveries AS d
            WHERE d.entry_key = e.key AND d.holder_id + 0 = e.holder_id AND (d.pruned < 2 OR d.retire_at IS NOT NULL)
        ) AND NOT EXISTS (
            SELECT 1 FROM series AS s JOIN occurrences AS o ON o.series_id = s.id
            WHERE s.holder_id = e.holder_id AND o.entry_key = e.key)
        ORDER BY deleted_at LIMIT :limit /*pg FOR UPDATE SKIP LOCKED */
    )
    DELETE FROM entries WHERE (holder_id, key) IN (SELECT holder_id, key FROM old) RETURNING holder_id
    """
)
_FORGET_GAPS = Query(
    f"""
    WITH old AS MATERIALIZED (
        SELECT holder_id, began_at FROM sync_gaps WHERE ended_at <= {{now}} - :age AND {CLOCKS_AGREE}
        ORDER BY ended_at LIMIT :limit /*pg FOR UPDATE SKIP LOCKED */
    )
    DELETE FROM sync_gaps WHERE (holder_id, began_at) IN (SELECT holder_id, began_at FROM old) RETURNING holder_id
    """
)


class SqlUpkeepStore(Part, UpkeepStore):
    def due_for_scope_check(self, limits: Sequence[tuple[Claim, int]]) -> list[list[Delivery]]:
        due = self._due(_DUE_FOR_SCOPE_CHECK, {claim: n for claim, n in limits if not claim.holder.is_paused})
        return [due.get(claim, []) for claim, _ in limits]

    def record_scopes(self, rescopes: Sequence[tuple[Claim, Rescope]]) -> list[None]:
        with self.database.transaction(durable=False) as tx:
            held = fence(tx, (claim for claim, _ in rescopes))
            fenced, rows = [], []
            for holder, found in ((held[claim], r) for claim, r in rescopes if claim in held):
                key = self.keyring.key_of(holder)
                fenced.append((holder, r := unless_joined_since(tx, key, holder.id, found)))
                sealed = seal_scope(key, r.delivery.lane, r.check)
                rows.append((r.delivery.pk, holder.id, r.delivery.revision, sealed, r.reason, r.next_at))
            recorded = {row.pk for row in tx.run(_RECORD_SCOPES, rows)}
            notices = [(holder, r.notice) for holder, r in fenced if r.notice and r.delivery.pk in recorded]
            notify(tx, self.keyring, notices)
        return [None] * len(rescopes)

    def latest_scope(self, holder_id: int, strand_id: str) -> ScopeCheck | None:
        with self._reading(holder_id) as (tx, key):
            rows = tx.run(_LATEST_IN_LANE, holder_id=holder_id, lane=key.label(strand_id))
        checks = (check for row in rows if (check := to_delivery(row, key).scope) and check.heads)
        return max(checks, key=lambda check: check.heads, default=None)

    def overrule_scopes(
        self, holder_id: int, strand_id: str, news: ScopeCheck, learnt_at: int, claim: Claim | None
    ) -> None:
        with self.database.transaction() as tx:
            if (holder := lock_or_fence(tx, holder_id, claim)) is None:
                return
            key, replaced = self.keyring.key_of(holder), []
            lane, strand = key.label(strand_id), news.strand
            # The answers of later deliveries will be too old by then in any case.
            until = learnt_at + SCOPE_LIFETIME_WHEN_SHORT
            for row in tx.run(_SOON_TO_BE_SENT, holder_id=holder_id, until=until):
                check = to_delivery(row, key).scope
                if check is None or check.strand.scope.realm_id != strand.scope.realm_id:
                    continue
                is_overruled = check.is_overruled_by(learnt_at, strand.plaintext_until) or (
                    strand.encrypted and not check.strand.encrypted and check.strand.scope == strand.scope
                )
                if row.lane == lane and check.checked_at < news.checked_at:
                    replaced.append((row.pk, seal_scope(key, lane, news)))
                elif is_overruled and not check.is_outdated:
                    replaced.append((row.pk, seal_scope(key, row.lane, replace(check, checked_at=0))))
            tx.run(_REPLACE_SCOPES, replaced, holder_id=holder_id)

    def due_for_retirement(self, limits: Sequence[tuple[Claim, int]]) -> list[list[Delivery]]:
        """A pause by hand stops no retirement: else the holder's apps could send a cancelled plan."""
        due = self._due(_DUE_FOR_RETIREMENT, {claim: n for claim, n in limits if not claim.holder.is_refused})
        return [due.get(claim, []) for claim, _ in limits]

    def record_retirements(self, retirements: Sequence[tuple[Claim, Retirement]]) -> list[Settled]:
        with self.database.transaction() as tx:
            held = fence(tx, (claim for claim, _ in retirements))
            fenced = [(claim.holder.id, r, r.delivery) for claim, r in retirements if claim in held]
            recorded = tx.run(
                _RECORD_RETIREMENTS,
                [(d.pk, owner, d.state.value, d.revision, r.next_at, r.landed) for owner, r, d in fenced],
            )
            realign_pins(tx, self.keyring, recorded)
            tx.run(
                _NOTE_DELETES, [(owner, d.entry_key, d.revision + 1) for owner, r, d in fenced if r.deleted]
            )
            # A delivery that was abandoned in mid-attempt, and whose worker never came back.
            orphans = [
                (d.pk, owner, d.attempt_count, Result.UNKNOWN.value, "worker_lost")
                for owner, _, d in fenced
                if d.attempt_open
            ]
            applied = {row.pk for row in recorded}
            ended = {row.delivery_pk for row in tx.run(END_ATTEMPTS, orphans)}
        return [
            Settled(claim in held and r.delivery.pk in applied, claim in held and r.delivery.pk in ended)
            for claim, r in retirements
        ]

    def add_up_counts(self) -> None:
        add_up_counts(self.database)

    def prune(self, keep_bodies: int, keep_attempts: int, limit: int) -> Pruned:
        with self.database.transaction(durable=False) as tx:
            erased = tx.run(_ERASE_BODIES, age=keep_bodies, limit=limit)
            forgotten = tx.run(_FORGET_ATTEMPTS, age=keep_attempts, limit=limit)
            tx.run(_ERASE_SUPERSEDED, [(row.pk,) for row in erased])
            tx.run(DELETE_SUPERSEDED, [(row.pk,) for row in forgotten])
            tx.run(_FORGET_WAITS, [(row.pk,) for row in forgotten])
            deleted = tx.run(DELETE_ATTEMPTS, [(row.pk,) for row in forgotten])
            copies = len(tx.run(_EXPIRE_DRAFT_COPIES, limit=limit))
            tombstones = tx.run(
                _FORGET_TOMBSTONES, age=max(keep_bodies, keep_attempts, _SHORTEST_TOMBSTONE_LIFE), limit=limit
            )
            gaps = tx.run(_FORGET_GAPS, age=max(keep_attempts, _SHORTEST_GAP_LIFE), limit=limit)
        has_more = limit in (len(erased), len(forgotten), copies, len(tombstones), len(gaps))
        return Pruned(len(erased), len(deleted), has_more, copies)

    def _due(self, query: EachRow, limits: Mapping[Claim, int]) -> dict[Claim, list[Delivery]]:
        with self.database.look_up() as tx:
            held = standing(tx, limits)
            rows = tx.run_for_each(query, [(claim.holder.id, limits[claim]) for claim in held])
        due = defaultdict(list)
        keys = {holder.id: self.keyring.key_of(holder) for holder in held.values()}
        for row in rows:
            due[row.holder_id].append(to_delivery(row, keys[row.holder_id]))
        return {claim: due[claim.holder.id] for claim in held}
