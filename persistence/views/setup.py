"""How the database itself is set up. These reads need no master key."""

import hashlib
import shutil
from contextlib import suppress
from pathlib import Path

from sqlalchemy import select, text

from dispatch.errors import BadInput
from persistence.db.database import Database
from persistence.db.disk import disk_full, is_full
from persistence.tables import fleet

# About a megabyte, in rows that are too short to be compressed.
_TRIAL_TABLE = "CREATE TEMPORARY TABLE trial AS SELECT repeat('x', 1000) FROM generate_series(1, 1000)"


def server_setting(database: Database, name: str) -> str:
    """Returns one of PostgreSQL's parameters, or one of SQLite's pragmas."""
    return str(database.read(text(f"{'SHOW' if database.is_postgresql else 'PRAGMA'} {name}"))[0][0])


def check_space(database: Database) -> int | None:
    """Raises if the database cannot grow. Returns the bytes that are free, which PostgreSQL does not tell."""
    if not database.is_postgresql:
        if is_full(folder := Path(database.name).parent):
            raise disk_full(database.name)
        return shutil.disk_usage(folder).free
    # The role may be forbidden temporary tables.
    with suppress(BadInput), database.transaction(durable=False) as tx:
        tx.execute(text(_TRIAL_TABLE))
        tx.execute(text("DROP TABLE trial"))
    return None


def fingerprint(database: Database) -> str:
    """Tells a PostgreSQL database from every other, even from a copy of it. It changes when the server restarts."""
    [row] = database.read(
        text("SELECT extract(epoch FROM pg_postmaster_start_time()), current_database(), current_schema()")
    )
    return hashlib.sha256(repr(tuple(row)).encode()).hexdigest()[:16]


def is_sealed(database: Database) -> bool:
    return any(row.master_key_id for row in database.read(select(fleet.c.master_key_id)))
