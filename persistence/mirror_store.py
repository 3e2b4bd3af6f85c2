"""The mirror of each holder's entries, and the deliveries that come from them."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import func, update

from dispatch.claims import Claim, Duty
from dispatch.deliveries import State
from dispatch.entries import EntryStatus, Sighting
from dispatch.holders import Checkpoint, Coverage
from dispatch.mirror import Change, End, KnownDelivery, KnownEntry, Retarget, Schedule, is_news, reconcile
from dispatch.ports import OwnPlan
from dispatch.protocol.plans import Plan
from persistence.base import StoreBase
from persistence.database import Transaction
from persistence.queries import Query
from persistence.rows import seal_plan, seal_scope, to_checkpoint
from persistence.sealing import Key
from persistence.tables import holders

_PRESENT_ENTRIES = Query(
    "SELECT key, revision, status FROM entries WHERE holder_id = :holder_id AND status <> 'deleted'"
)

_COUNT_UNREADABLE = Query(
    """
    SELECT count(*) AS entries FROM entries
    WHERE holder_id = :holder_id AND status <> 'deleted' AND status = 'unreadable'
    """
)

_ENTRIES = Query(
    """
    SELECT e.key, e.revision, e.status
    FROM {rows} CROSS JOIN entries AS e WHERE e.holder_id = :holder_id AND e.key = v.entry_key
    """,
    rows="entry_key text",
)

_DELIVERIES = Query(
    """
    SELECT d.entry_key, d.id, d.state, d.lane, d.due_at, d.finished_at, d.frozen_at, d.retire_at
    FROM {rows} CROSS JOIN deliveries AS d WHERE d.entry_key = v.entry_key AND d.holder_id + 0 = :holder_id
    """,
    rows="entry_key text",
)

# `WHERE true` is how SQLite tells an upsert from a join.
_SAVE_ENTRIES = Query(
    """
    INSERT INTO entries (holder_id, key, revision, status)
    SELECT :holder_id, v.entry_key, v.revision, v.status FROM {rows} WHERE true
    ON CONFLICT (holder_id, key) DO UPDATE SET revision = excluded.revision, status = excluded.status
    """,
    rows="entry_key text, revision bigint, status text",
)

_SCHEDULE = Query(
    """
    INSERT INTO deliveries (
        holder_id, id, kind, duty, state, lane, due_at, wake_at, limits_from, entry_key, revision, plan, scope_due_at)
    SELECT :holder_id, v.id, v.kind, v.duty, 'scheduled', v.lane, v.due_at, v.due_at, v.due_at, v.entry_key,
        v.revision, v.plan, CASE WHEN v.kind = 'send' THEN {now} END
    FROM {rows} WHERE true
    ON CONFLICT (holder_id, id) DO UPDATE
    SET state = 'scheduled', reason = NULL, finished_at = NULL, retire_at = NULL, uncounted = false,
        lane = excluded.lane, due_at = excluded.due_at, wake_at = excluded.due_at, limits_from = excluded.due_at,
        revision = excluded.revision, plan = excluded.plan, scope_due_at = excluded.scope_due_at,
        failures = 0, takeovers = 0, crashes = 0, alone = false
    """,
    rows="id text, kind text, duty text, lane text, due_at bigint, entry_key text, revision bigint, plan bytea",
)

_END = Query(
    """
    UPDATE deliveries
    SET state = v.state, reason = v.reason, finished_at = {now}, scope_due_at = NULL, uncounted = true
    FROM {rows} WHERE holder_id = :holder_id AND deliveries.id = v.id
    """,
    rows="id text, state text, reason text",
)

_RETARGET = Query(
    """
    UPDATE deliveries
    SET revision = coalesce(v.revision, deliveries.revision),
        retire_at = CASE WHEN v.revision IS NOT NULL THEN retire_at END
    FROM {rows} WHERE holder_id = :holder_id AND deliveries.id = v.id
    """,
    rows="id text, revision bigint",
)

_ANNOTATE = Query(
    """
    UPDATE deliveries SET scope = coalesce(:scope, scope), max_late = coalesce(:max_late, max_late)
    WHERE holder_id = :holder_id AND id = :id AND state = 'scheduled'
    """
)


class MirrorStore(StoreBase):
    def known_entries(self, holder_id: int) -> dict[str, KnownEntry]:
        with self.database.transaction(writes=False) as tx:
            rows = tx.run(_PRESENT_ENTRIES, holder_id=holder_id)
        return {row.key: KnownEntry(row.revision, EntryStatus(row.status)) for row in rows}

    def mirror(
        self,
        holder_id: int,
        sightings: Sequence[Sighting],
        claim: Claim | None = None,
        own: OwnPlan | None = None,
    ) -> bool:
        with self.database.transaction() as tx:
            if (holder := self._lock_or_fence(tx, holder_id, claim)) is None:
                return False
            key = self._key(holder)
            self._mirror(tx, holder_id, key, sightings)
            for sighting in sightings:
                if own and isinstance(plan := sighting.value, Plan):
                    scope = seal_scope(key, key.label(plan.strand_id), own.scope)
                    tx.run(_ANNOTATE, holder_id=holder_id, id=plan.id, scope=scope, max_late=own.max_late)
        return True

    def checkpoint(
        self,
        holder_id: int,
        began_at: int,
        entry_count: int | None,
        trouble: str | None,
        claim: Claim | None = None,
    ) -> Checkpoint:
        with self.database.transaction(durable=False) as tx:
            if self._lock_or_fence(tx, holder_id, claim) is None:
                return Checkpoint(coverage=Coverage.PARTIAL, reason="claim_lost")
            unreadable = tx.run(_COUNT_UNREADABLE, holder_id=holder_id)[0].entries
            whole = Coverage.UNVERIFIED if unreadable else Coverage.COMPLETE
            written = (
                update(holders)
                .where(holders.c.id == holder_id)
                .values(
                    last_attempt_at=began_at,
                    last_success_at=func.greatest(holders.c.last_success_at, None if trouble else began_at),
                    coverage=(Coverage.PARTIAL if trouble else whole).value,
                    coverage_reason=trouble,
                    entry_count=holders.c.entry_count if entry_count is None else entry_count,
                    unreadable_count=unreadable,
                )
            )
            return to_checkpoint(tx.connection.execute(written.returning(holders)).one())

    def _mirror(self, tx: Transaction, holder_id: int, key: Key, sightings: Sequence[Sighting]) -> None:
        latest = {sighting.key: sighting for sighting in sorted(sightings, key=lambda seen: seen.revision)}
        known = {
            row.key: KnownEntry(row.revision, EntryStatus(row.status))
            for row in tx.run(_ENTRIES, [(entry_key,) for entry_key in latest], holder_id=holder_id)
        }
        news = [sighting for sighting in latest.values() if is_news(sighting, known.get(sighting.key))]
        tx.run(
            _SAVE_ENTRIES,
            [(seen.key, seen.revision, seen.status.value) for seen in news],
            holder_id=holder_id,
        )

        affected = tx.run(
            _DELIVERIES, [(seen.key,) for seen in news if seen.key in known], holder_id=holder_id
        )
        deliveries = defaultdict(list)
        for row in affected:
            deliveries[row.entry_key].append(
                KnownDelivery(
                    row.id,
                    State(row.state),
                    row.due_at,
                    row.finished_at,
                    was_frozen=row.frozen_at is not None,
                    awaits_retirement=row.retire_at is not None,
                )
            )
        changes = [change for seen in news for change in reconcile(seen, deliveries[seen.key], tx.now)]
        self._apply(tx, holder_id, key, changes)
        self._wake_lanes(tx, holder_id, [row.lane for row in affected if row.state == State.SCHEDULED])

    def _apply(self, tx: Transaction, holder_id: int, key: Key, changes: Sequence[Change]) -> None:
        ends = [(end.id, end.state.value, end.reason) for end in changes if isinstance(end, End)]
        tx.run(_END, ends, holder_id=holder_id)
        retargets = [(change.id, change.revision) for change in changes if isinstance(change, Retarget)]
        tx.run(_RETARGET, retargets, holder_id=holder_id)
        schedules = [change for change in changes if isinstance(change, Schedule)]
        rows = [
            (
                new.id,
                new.kind.value,
                Duty.of(new.kind).value,
                key.label(new.subject),
                new.due_at,
                new.entry_key,
                new.revision,
                seal_plan(key, new.id, new.plan),
            )
            for new in schedules
        ]
        tx.run(_SCHEDULE, rows, holder_id=holder_id)
        wakes = [(holder_id, Duty.of(new.kind), new.due_at) for new in schedules]
        self._wake_duties(tx, [*wakes, (holder_id, Duty.SCOPES, tx.now)] if wakes else ())
