"""How the database itself is set up. These reads need no master key."""

import hashlib

from sqlalchemy import select, text

from persistence.db.database import Database
from persistence.tables import fleet


def server_setting(database: Database, name: str) -> str:
    """Returns one of PostgreSQL's parameters, or one of SQLite's pragmas."""
    return str(database.read(text(f"{'SHOW' if database.is_postgresql else 'PRAGMA'} {name}"))[0][0])


def fingerprint(database: Database) -> str:
    """Tells a PostgreSQL database from every other, even from a copy of it. It changes when the server restarts."""
    [row] = database.read(
        text("SELECT extract(epoch FROM pg_postmaster_start_time()), current_database(), current_schema()")
    )
    return hashlib.sha256(repr(tuple(row)).encode()).hexdigest()[:16]


def is_sealed(database: Database) -> bool:
    return any(row.master_key_id for row in database.read(select(fleet.c.master_key_id)))
