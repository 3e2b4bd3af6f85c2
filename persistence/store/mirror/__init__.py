"""The mirror of each holder's entries, and how far it has been read: the checkpoint and the feed's cursor."""

from collections.abc import Sequence

from dispatch.model.claims import Claim, Duty
from dispatch.model.deliveries import Delivery
from dispatch.model.entries import MOST_ENTRIES, TOO_MANY_ENTRIES, EntryStatus, Sighting
from dispatch.model.holders import Checkpoint, Coverage, FeedPosition
from dispatch.model.mirror import PLAN_DELETED, RESCHEDULED, KnownEntry, reminder_subject
from dispatch.ports.mirror import MirrorStore, OwnPlan, SyncReport, Vacancy
from dispatch.protocol.plans import Plan
from dispatch.when.durations import SECOND
from persistence.db.queries import Query
from persistence.store.mirror.sightings import apply_sightings
from persistence.store.shared.locks import fence, holder_row, lock_or_fence
from persistence.store.shared.part import Part
from persistence.store.shared.rows import seal_scope, to_checkpoint
from persistence.store.shared.wakeups import wake_duties

# A new baseline makes a list needless, unless it does not come.
_TIME_FOR_A_BASELINE = 30 * SECOND

_PRESENT = "holder_id = :holder_id AND status <> 'deleted'"

_PRESENT_ENTRIES = Query(f"SELECT key, revision, status FROM entries WHERE {_PRESENT}")

_COUNT_ENTRIES = Query(
    f"""
    SELECT count(*) AS present, count(CASE WHEN status = 'unreadable' THEN 1 END) AS unreadable
    FROM entries WHERE {_PRESENT}
    """
)

_COUNT_PRESENT = Query(f"SELECT count(*) AS present FROM entries WHERE {_PRESENT}")

_STATUSES = Query(
    "SELECT key, status FROM {rows} CROSS JOIN entries WHERE holder_id = :holder_id AND key = v.entry_key",
    rows="entry_key text",
)

_DOUBT_ALL = Query(f"UPDATE entries SET doubted = true WHERE {_PRESENT} AND NOT doubted")

_RECORD_GAP = Query(
    """
    INSERT INTO sync_gaps (holder_id, began_at, ended_at)
    SELECT id, coalesce(last_complete_at, added_at), :as_of FROM holders
    WHERE id = :holder_id AND coalesce(last_complete_at, added_at) < :as_of
      AND (coverage <> 'complete' OR :as_of - coalesce(last_complete_at, added_at) > CAST(:longest_pause AS bigint))
    """
)

_CHECKPOINT = Query(
    """
    UPDATE holders
    SET last_attempt_at = greatest(last_attempt_at, :as_of), last_success_at = greatest(last_success_at, :success_at),
        last_complete_at = greatest(last_complete_at, :complete_at), followed_at = coalesce(:followed_at, followed_at),
        coverage = :coverage, coverage_reason = :trouble, unreadable_count = :unreadable,
        entry_count = coalesce(:listed, greatest(entry_count, :present))
    WHERE id = :holder_id
    RETURNING last_attempt_at, last_success_at, coverage, coverage_reason, entry_count, unreadable_count
    """
)

_MOVE_CURSOR = Query(
    "UPDATE holders SET feed_cursor = :cursor, feed_has_baseline = :has_baseline WHERE id = :holder_id"
)

_STOP_FOLLOWING = Query("UPDATE holders SET followed_at = NULL WHERE id = :holder_id")

_CURSOR = Query("SELECT feed_cursor FROM holders WHERE id = :holder_id")

_DOUBTED = Query("SELECT key FROM entries WHERE holder_id = :holder_id AND doubted")


_DATA_KEY = Query("SELECT master_key_id, data_key FROM holders WHERE id = :holder_id")

_SNOOZED_UNTIL = Query(
    """
    SELECT max(snoozed_until) AS until FROM entries
    WHERE lane = :lane AND holder_id + 0 = :holder_id AND snoozed_until > {now}
    """
)

_SINCE_FIRING = Query(
    """
    SELECT e.status, EXISTS (
        SELECT 1 FROM deliveries AS d
        WHERE d.entry_key = e.key AND d.holder_id + 0 = e.holder_id AND d.revision = e.revision AND d.id <> :id
    ) AS has_moved
    FROM entries AS e WHERE e.holder_id = :holder_id AND e.key = :entry_key AND e.revision > :revision
    """
)

_ANNOTATE = Query(
    """
    UPDATE deliveries SET scope = coalesce(:scope, scope), max_late = coalesce(:max_late, max_late)
    WHERE holder_id = :holder_id AND id = :id AND state = 'scheduled'
    """
)


class SqlMirrorStore(Part, MirrorStore):
    def mirror(
        self,
        holder_id: int,
        sightings: Sequence[Sighting],
        claim: Claim | None = None,
        own: OwnPlan | None = None,
    ) -> bool:
        with self.database.transaction() as tx:
            if (holder := lock_or_fence(tx, holder_id, claim)) is None:
                return False
            key = self.keyring.key_of(holder)
            apply_sightings(tx, self.keyring, holder, sightings)
            for sighting in sightings:
                if own and isinstance(plan := sighting.value, Plan):
                    scope = seal_scope(key, key.label(plan.strand_id), own.scope)
                    tx.run(_ANNOTATE, holder_id=holder_id, id=plan.id, scope=scope, max_late=own.max_late)
        return True

    def snoozed_until(self, holder_id: int, target_ref: str) -> int | None:
        with self.database.transaction(writes=False) as tx:
            if not (holders := tx.run(_DATA_KEY, holder_id=holder_id)):
                return None
            lane = self.keyring.key_of(holders[0]).label(reminder_subject(target_ref))
            until: int | None = tx.run(_SNOOZED_UNTIL, holder_id=holder_id, lane=lane)[0].until
        return until

    def why_obsolete(self, firing: Delivery) -> str | None:
        names = {name: getattr(firing, name) for name in ("holder_id", "id", "entry_key", "revision")}
        later = next(iter(self.database.read(_SINCE_FIRING, **names)), None)
        if later and later.status == EntryStatus.DELETED:
            return PLAN_DELETED
        return RESCHEDULED if later and later.has_moved else None

    def known_entries(self, holder_id: int) -> dict[str, KnownEntry]:
        rows = self.database.read(_PRESENT_ENTRIES, holder_id=holder_id)
        return {row.key: KnownEntry(row.revision, EntryStatus(row.status)) for row in rows}

    def vacancy(self, holder_id: int, keys: Sequence[str]) -> Vacancy:
        with self.database.transaction(writes=False) as tx:
            taken = tx.run(_COUNT_PRESENT, holder_id=holder_id)[0].present
            rows = tx.run(_STATUSES, [(key,) for key in keys], holder_id=holder_id)
        present = {row.key for row in rows if row.status != EntryStatus.DELETED}
        return Vacancy(max(0, MOST_ENTRIES - taken), present)

    def checkpoint(self, holder_id: int, report: SyncReport, claim: Claim | None = None) -> Checkpoint:
        with self.database.transaction(durable=False) as tx:
            if lock_or_fence(tx, holder_id, claim) is None:
                return Checkpoint(coverage=Coverage.PARTIAL, reason="claim_lost")
            counts = tx.run(_COUNT_ENTRIES, holder_id=holder_id)[0]
            trouble = report.trouble or (TOO_MANY_ENTRIES if counts.present >= MOST_ENTRIES else None)
            whole = Coverage.UNVERIFIED if counts.unreadable else Coverage.COMPLETE
            as_of = report.as_of
            if is_complete := not (trouble or counts.unreadable):
                tx.run(_RECORD_GAP, holder_id=holder_id, as_of=as_of, longest_pause=report.longest_pause)
            [row] = tx.run(
                _CHECKPOINT,
                holder_id=holder_id,
                as_of=as_of,
                success_at=None if trouble else as_of,
                complete_at=as_of if is_complete else None,
                followed_at=as_of if report.by_feed else None,
                coverage=(Coverage.PARTIAL if trouble else whole).value,
                trouble=trouble,
                listed=report.entry_count,
                present=counts.present,
                unreadable=counts.unreadable,
            )
        return to_checkpoint(row)

    def mirror_frame(self, claim: Claim, sightings: Sequence[Sighting], position: FeedPosition) -> bool:
        # A cursor that a crash undoes is only read from again.
        with self.database.transaction(durable=bool(sightings)) as tx:
            if (holder := fence(tx, [claim]).get(claim)) is None:
                return False
            if tx.run(_CURSOR, holder_id=holder.id)[0].feed_cursor is None:
                if claim.holder.feed.cursor is not None:
                    # The bundle was added again during the poll, and that asks for a new baseline.
                    return False
                tx.run(_DOUBT_ALL, holder_id=holder.id)
            apply_sightings(tx, self.keyring, holder, sightings)
            tx.run(
                _MOVE_CURSOR,
                holder_id=holder.id,
                cursor=position.cursor,
                has_baseline=not position.in_baseline,
            )
        return True

    def doubted_keys(self, holder_id: int) -> list[str]:
        return [row.key for row in self.database.read(_DOUBTED, holder_id=holder_id)]

    def leave_feed(self, claim: Claim, forget_cursor: bool) -> None:
        with self.database.transaction(durable=False) as tx:
            if fence(tx, [claim]):
                if holder_row(tx, claim.holder.id).followed_at is not None:
                    wake_duties(
                        tx, [(claim.holder.id, Duty.SYNC, tx.now + _TIME_FOR_A_BASELINE * forget_cursor)]
                    )
                tx.run(_STOP_FOLLOWING, holder_id=claim.holder.id)
                if forget_cursor:
                    tx.run(_MOVE_CURSOR, holder_id=claim.holder.id, cursor=None, has_baseline=False)
