"""How far each holder has been read: the checkpoint, and the place in the feed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import func, update

from dispatch.model.claims import Claim, Duty
from dispatch.model.entries import MOST_ENTRIES, TOO_MANY_ENTRIES, EntryStatus, Sighting
from dispatch.model.holders import Checkpoint, Coverage, FeedPosition
from dispatch.model.mirror import KnownEntry
from dispatch.ports.mirror import SyncReport, Vacancy
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.store.mirror.sightings import MirrorStore
from persistence.store.shared.rows import to_checkpoint
from persistence.tables import holders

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

_CURSOR = Query("SELECT feed_cursor FROM holders WHERE id = :holder_id")

_DOUBTED = Query("SELECT key FROM entries WHERE holder_id = :holder_id AND doubted")


class SyncStore(MirrorStore):
    def known_entries(self, holder_id: int) -> dict[str, KnownEntry]:
        with self.database.transaction(writes=False) as tx:
            rows = tx.run(_PRESENT_ENTRIES, holder_id=holder_id)
        return {row.key: KnownEntry(row.revision, EntryStatus(row.status)) for row in rows}

    def vacancy(self, holder_id: int, keys: Sequence[str]) -> Vacancy:
        with self.database.transaction(writes=False) as tx:
            taken = tx.run(_COUNT_PRESENT, holder_id=holder_id)[0].present
            rows = tx.run(_STATUSES, [(key,) for key in keys], holder_id=holder_id)
        present = {row.key for row in rows if row.status != EntryStatus.DELETED}
        return Vacancy(max(0, MOST_ENTRIES - taken), present)

    def checkpoint(self, holder_id: int, report: SyncReport, claim: Claim | None = None) -> Checkpoint:
        with self.database.transaction(durable=False) as tx:
            if self._lock_or_fence(tx, holder_id, claim) is None:
                return Checkpoint(coverage=Coverage.PARTIAL, reason="claim_lost")
            counts = tx.run(_COUNT_ENTRIES, holder_id=holder_id)[0]
            if counts.present >= MOST_ENTRIES and not report.trouble:
                report = replace(report, trouble=TOO_MANY_ENTRIES)
            whole = Coverage.UNVERIFIED if counts.unreadable else Coverage.COMPLETE
            listed, is_complete = report.entry_count, not (report.trouble or counts.unreadable)
            if is_complete:
                tx.run(
                    _RECORD_GAP, holder_id=holder_id, as_of=report.as_of, longest_pause=report.longest_pause
                )
            row = _update(
                tx,
                holder_id,
                last_attempt_at=func.greatest(holders.c.last_attempt_at, report.as_of),
                last_success_at=func.greatest(
                    holders.c.last_success_at, None if report.trouble else report.as_of
                ),
                last_complete_at=func.greatest(
                    holders.c.last_complete_at, report.as_of if is_complete else None
                ),
                followed_at=report.as_of if report.by_feed else holders.c.followed_at,
                coverage=(Coverage.PARTIAL if report.trouble else whole).value,
                coverage_reason=report.trouble,
                entry_count=func.greatest(holders.c.entry_count, counts.present)
                if listed is None
                else listed,
                unreadable_count=counts.unreadable,
            )
        return to_checkpoint(row)

    def follow(self, claim: Claim, sightings: Sequence[Sighting], position: FeedPosition) -> bool:
        # A cursor that a crash undoes is only read from again.
        with self.database.transaction(durable=bool(sightings)) as tx:
            if (holder := self._fence(tx, [claim]).get(claim)) is None:
                return False
            if tx.run(_CURSOR, holder_id=holder.id)[0].feed_cursor is None:
                if claim.holder.feed.cursor is not None:
                    # The bundle was added again during the poll, and that asks for a new baseline.
                    return False
                tx.run(_DOUBT_ALL, holder_id=holder.id)
            self._mirror(tx, holder, sightings)
            _update(tx, holder.id, feed_cursor=position.cursor, feed_has_baseline=not position.in_baseline)
        return True

    def doubted_keys(self, holder_id: int) -> list[str]:
        with self.database.transaction(writes=False) as tx:
            return [row.key for row in tx.run(_DOUBTED, holder_id=holder_id)]

    def leave_feed(self, claim: Claim, forget_cursor: bool) -> None:
        forgotten = {"feed_cursor": None, "feed_has_baseline": False} if forget_cursor else {}
        with self.database.transaction(durable=False) as tx:
            if self._fence(tx, [claim]):
                _update(tx, claim.holder.id, followed_at=None, **forgotten)
                if claim.holder.followed_at is not None and not forget_cursor:
                    self._wake_duties(tx, [(claim.holder.id, Duty.SYNC, tx.now)])


def _update(tx: Transaction, holder_id: int, **values: Any) -> Any:
    changed = update(holders).where(holders.c.id == holder_id).values(**values)
    return tx.connection.execute(changed.returning(holders)).one()
