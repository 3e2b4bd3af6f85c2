"""Deleting all that is stored about a holder."""

import time

from sqlalchemy import ColumnElement, Table, delete, exists, insert, select, update

from persistence.db.database import Database, Transaction
from persistence.db.queries import Query
from persistence.db.sealing import Keyring
from persistence.store.holders.saving import update_holder
from persistence.store.shared.counts import add_up_counts
from persistence.store.shared.events import lock_event_log
from persistence.store.shared.locks import lock_fleet, lock_holder
from persistence.store.shared.sql import DELETE_ATTEMPTS, DELETE_SUPERSEDED
from persistence.tables import (
    attempts,
    console_sessions,
    deliveries,
    duties,
    holders,
    metadata,
    removals,
    stations,
    subscriptions,
    superseded_events,
    tokens,
)

_OWNED = (
    "deliveries",
    "events",
    "entries",
    "occurrences",
    "series",
    "draft_copies",
    "directories",
    "tokens",
    "audit",
    "sync_gaps",
    "root_backups",
    "mls_groups",
    "key_packages",
    "welcomes",
)
_DELIVERIES_PER_COMMIT = 2000
# A process that waits for SQLite's write lock looks for it this often.
_SQLITE_POLL_SECONDS = 0.1


_FINISHED_AFTER = Query(
    """
    SELECT pk, id FROM deliveries
    WHERE holder_id = :holder_id AND id > :after AND finished_at IS NOT NULL AND retire_at IS NULL
    ORDER BY id LIMIT :limit
    """
)
_DELETE_DELIVERIES = Query("DELETE FROM deliveries WHERE pk IN (SELECT v.pk FROM {rows})", rows="pk bigint")
_DELETE_EVENTS = Query(
    "DELETE FROM events WHERE pk IN (SELECT pk FROM events WHERE holder_id = :holder_id LIMIT :limit) RETURNING pk"
)


def purge_holder(database: Database, keyring: Keyring, holder_id: int) -> dict[str, int]:
    counts: dict[str, int] = {}

    def purge(tx: Transaction, table: Table, *which: ColumnElement[bool]) -> None:
        counts[table.name] = counts.get(table.name, 0) + tx.execute(delete(table).where(*which)).rowcount

    # The claims go first and alone, so that no worker's batch waits on the long purge.
    with database.transaction() as tx:
        lock_holder(tx, holder_id)
        update_holder(tx, holder_id, pause_reason="being_removed")
        purge(tx, duties, duties.c.holder_id == holder_id)
        # The purge may be long or cut short, and no token may read or write meanwhile.
        live = update(tokens).where(tokens.c.holder_id == holder_id, tokens.c.revoked_at.is_(None))
        tx.execute(live.values(revoked_at=tx.now))
    with database.transaction() as tx:
        lock_event_log(tx)
        purge(tx, subscriptions, subscriptions.c.holder_id == holder_id)
    counts |= _delete_history(database, holder_id) | {"events": _delete_events(database, holder_id)}
    with database.transaction(slow=True) as tx:
        station_id = lock_holder(tx, holder_id).station_id
        its_deliveries = select(deliveries.c.pk).where(deliveries.c.holder_id == holder_id)
        for table in (attempts, superseded_events):
            purge(tx, table, table.c.delivery_pk.in_(its_deliveries))
        its_tokens = select(tokens.c.id).where(tokens.c.holder_id == holder_id)
        # Tokens are locked before their sessions, as a sign-in does.
        tx.execute(its_tokens.with_for_update())
        purge(tx, console_sessions, console_sessions.c.token_id.in_(its_tokens))
        for table in (metadata.tables[name] for name in _OWNED):
            purge(tx, table, table.c.holder_id == holder_id)
        purge(tx, holders, holders.c.id == holder_id)
        tx.execute(insert(removals).values(at=tx.now, deliveries=counts["deliveries"]))
    with database.transaction() as tx:
        lock_fleet(tx, keyring)
        purge(tx, stations, stations.c.id == station_id, ~exists().where(holders.c.station_id == station_id))
    add_up_counts(database)
    return counts


def _delete_events(database: Database, holder_id: int) -> int:
    total = 0
    while True:
        with database.transaction() as tx:
            lock_event_log(tx)
            deleted = len(tx.run(_DELETE_EVENTS, holder_id=holder_id, limit=_DELIVERIES_PER_COMMIT))
        total += deleted
        if deleted < _DELIVERIES_PER_COMMIT:
            return total
        if not database.is_postgresql:
            time.sleep(_SQLITE_POLL_SECONDS)


def _delete_history(database: Database, holder_id: int) -> dict[str, int]:
    """Deletes in steps, since SQLite has one writer for all holders. Unfinished work goes last and at once."""
    counts, after = {"attempts": 0, "superseded_events": 0, "deliveries": 0}, ""
    while True:
        with database.transaction() as tx:
            lock_holder(tx, holder_id)
            rows = tx.run(_FINISHED_AFTER, holder_id=holder_id, after=after, limit=_DELIVERIES_PER_COMMIT)
            if len(rows) < _DELIVERIES_PER_COMMIT:
                return counts
            pks, after = [(row.pk,) for row in rows], rows[-1].id
            counts["attempts"] += len(tx.run(DELETE_ATTEMPTS, pks))
            counts["superseded_events"] += len(tx.run(DELETE_SUPERSEDED, pks))
            counts["deliveries"] += len(pks)
            tx.run(_DELETE_DELIVERIES, pks)
        if not database.is_postgresql:
            time.sleep(_SQLITE_POLL_SECONDS)
