"""Looking after stored data: retention, removing a holder, rotating the master key, and the audit."""

import time
from contextlib import suppress

from sqlalchemy import delete, exists, func, insert, select, update

from dispatch.errors import BadInput, DamagedHolder
from dispatch.model.pinned_message import UNPIN_TIME_PASSED
from dispatch.ports.upkeep import Pruned
from persistence.db.queries import Query
from persistence.store.clock import CLOCKS_AGREE
from persistence.store.drafts import EXPIRE_DRAFT_COPIES
from persistence.store.holders import HolderStore
from persistence.tables import (
    attempts,
    audit,
    deliveries,
    draft_copies,
    duties,
    entries,
    fleet,
    holders,
    occurrences,
    removals,
    series,
    stations,
    sync_gaps,
)

_HOLDERS_PER_COMMIT = 100
_DELIVERIES_PER_COMMIT = 2000
# A process that waits for SQLite's write lock looks for it this often.
_SQLITE_POLL_SECONDS = 0.1


def _prune(stage: int, changes: str) -> Query:
    """Skips what is locked, so it never holds up a delivery, and any number of workers may run it."""
    return Query(
        f"""
        WITH old AS MATERIALIZED (
            SELECT pk FROM deliveries
            WHERE finished_at IS NOT NULL AND pruned < 2 AND pruned = {stage} AND finished_at <= {{now}} - :age
              AND retire_at IS NULL AND (coalesce(reason, '') <> '{UNPIN_TIME_PASSED}' OR limits_from <= {{now}} - :age)
              AND {CLOCKS_AGREE}
            ORDER BY finished_at LIMIT :limit /*pg FOR UPDATE SKIP LOCKED */
        )
        UPDATE deliveries SET pruned = {stage + 1} {changes} WHERE pk IN (SELECT pk FROM old) RETURNING pk
        """
    )


_ERASE_BODIES = _prune(0, ", plan = NULL, body = NULL, scope = NULL")
_FORGET_ATTEMPTS = _prune(1, "")
_DELETE_ATTEMPTS = Query(
    "DELETE FROM attempts WHERE delivery_pk IN (SELECT v.pk FROM {rows}) RETURNING number", rows="pk bigint"
)

_FINISHED_AFTER = Query(
    """
    SELECT pk, id FROM deliveries
    WHERE holder_id = :holder_id AND id > :after AND finished_at IS NOT NULL AND retire_at IS NULL
    ORDER BY id LIMIT :limit
    """
)
_DELETE_DELIVERIES = Query("DELETE FROM deliveries WHERE pk IN (SELECT v.pk FROM {rows})", rows="pk bigint")


class CareStore(HolderStore):
    def prune(self, keep_bodies: int, keep_attempts: int, limit: int) -> Pruned:
        with self.database.transaction(durable=False) as tx:
            erased = tx.run(_ERASE_BODIES, age=keep_bodies, limit=limit)
            forgotten = tx.run(_FORGET_ATTEMPTS, age=keep_attempts, limit=limit)
            deleted = tx.run(_DELETE_ATTEMPTS, [(row.pk,) for row in forgotten])
            copies = len(tx.run(EXPIRE_DRAFT_COPIES, limit=limit))
        return Pruned(len(erased), len(deleted), limit in (len(erased), len(forgotten), copies), copies)

    def remove_holder(self, holder_id: int) -> dict[str, int]:
        """Answers how many rows each table lost."""
        # The claims go first and alone, so that no worker's batch waits on the long purge.
        with self.database.transaction() as tx:
            self._lock(tx, holder_id)
            self._update(tx, holder_id, pause_reason="being_removed")
            counts = {
                "duties": tx.connection.execute(
                    delete(duties).where(duties.c.holder_id == holder_id)
                ).rowcount
            }
        counts |= self._delete_history(holder_id)
        with self.database.transaction(slow=True) as tx:
            run, station_id = tx.connection.execute, self._lock(tx, holder_id).station_id
            its_deliveries = select(deliveries.c.pk).where(deliveries.c.holder_id == holder_id)
            counts["attempts"] += run(
                delete(attempts).where(attempts.c.delivery_pk.in_(its_deliveries))
            ).rowcount
            for table in (deliveries, entries, occurrences, series, draft_copies, audit, sync_gaps):
                deleted = run(delete(table).where(table.c.holder_id == holder_id)).rowcount
                counts[table.name] = counts.get(table.name, 0) + deleted
            counts["holders"] = run(delete(holders).where(holders.c.id == holder_id)).rowcount
            run(insert(removals).values(at=tx.now, deliveries=counts["deliveries"]))
        with self.database.transaction() as tx:
            self._lock_fleet(tx)
            unused = ~exists().where(holders.c.station_id == station_id)
            counts["stations"] = tx.connection.execute(
                delete(stations).where(stations.c.id == station_id, unused)
            ).rowcount
        return counts

    def _delete_history(self, holder_id: int) -> dict[str, int]:
        """In steps, since SQLite has one writer for all holders. What is still to be done goes last and at once."""
        counts, after = {"attempts": 0, "deliveries": 0}, ""
        while True:
            with self.database.transaction() as tx:
                self._lock(tx, holder_id)
                rows = tx.run(_FINISHED_AFTER, holder_id=holder_id, after=after, limit=_DELIVERIES_PER_COMMIT)
                if len(rows) < _DELIVERIES_PER_COMMIT:
                    return counts
                pks, after = [(row.pk,) for row in rows], rows[-1].id
                counts["attempts"] += len(tx.run(_DELETE_ATTEMPTS, pks))
                counts["deliveries"] += len(pks)
                tx.run(_DELETE_DELIVERIES, pks)
            if not self.database.is_postgresql:
                time.sleep(_SQLITE_POLL_SECONDS)

    def rotate_master_key(self) -> int:
        """Wrap every data key with the newest master key, and answer how many needed it. Safe to repeat."""
        newest, rewrapped = self.keyring.newest_id, 0
        with self.database.transaction() as tx:
            self._lock_fleet(tx)
            if not all(
                map(self.keyring.has, tx.connection.scalars(select(holders.c.master_key_id).distinct()))
            ):
                raise BadInput(
                    "Some holders are sealed with a key that is not given",
                    "list the old keys after the new one",
                )
            tx.connection.execute(update(fleet).values(master_key_id=newest))
        stale = (
            select(holders.c.id, holders.c.master_key_id, holders.c.data_key)
            .where(holders.c.master_key_id != newest)
            .order_by(holders.c.id)
        )
        while True:
            with self.database.transaction() as tx:
                # A locked holder is waited for last and alone, with no other holder's lock in hand.
                unlocked = stale.limit(_HOLDERS_PER_COMMIT).with_for_update(key_share=True, skip_locked=True)
                locked = stale.limit(1).with_for_update(key_share=True)
                rows = tx.connection.execute(unlocked).all() or tx.connection.execute(locked).all()
                for row in rows:
                    wrapped = row.data_key
                    # A damaged data key opens under no master key, and must not keep the old one in use.
                    with suppress(DamagedHolder):
                        wrapped = self.keyring.wrap(newest, self.keyring.unwrap(row.master_key_id, wrapped))
                    tx.connection.execute(
                        update(holders)
                        .where(holders.c.id == row.id)
                        .values(master_key_id=newest, data_key=wrapped)
                    )
            if not rows:
                return rewrapped
            rewrapped += len(rows)

    def holders_by_master_key(self) -> dict[str, int]:
        with self.database.transaction(writes=False) as tx:
            rows = tx.connection.execute(
                select(holders.c.master_key_id, func.count()).group_by(holders.c.master_key_id)
            )
            return {row[0]: row[1] for row in rows}

    def begin_audit(self, holder_id: int, actor: str, command: str, delivery_id: str | None) -> int:
        """Written before the command acts, so that killing the command cannot hide what it did."""
        with self.database.transaction() as tx:
            self._lock(tx, holder_id)
            entry = insert(audit).values(
                holder_id=holder_id, at=tx.now, actor=actor, command=command, delivery_id=delivery_id
            )
            return int(tx.connection.execute(entry.returning(audit.c.pk)).scalar_one())

    def confirm_audit(self, holder_id: int, pk: int, delivery_id: str | None) -> None:
        with self.database.transaction() as tx:
            entry = update(audit).where(audit.c.pk == pk, audit.c.holder_id == holder_id)
            tx.connection.execute(
                entry.values(confirmed=True, delivery_id=func.coalesce(audit.c.delivery_id, delivery_id))
            )

    def withdraw_audit(self, holder_id: int, pk: int) -> None:
        """For a command that is known to have changed nothing."""
        with self.database.transaction() as tx:
            tx.connection.execute(delete(audit).where(audit.c.pk == pk, audit.c.holder_id == holder_id))
