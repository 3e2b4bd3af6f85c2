"""Creating and upgrading the schema, and refusing one that this program does not know."""

from pathlib import Path

from sqlalchemy import inspect, text

from dispatch.errors import BadInput, command
from persistence.db.database import Database, Transaction
from persistence.db.moved import moved_away, read_mark

_MIGRATIONS = Path(__file__).with_name("migrations")
# Revisions are numbered, so that telling older from newer needs no Alembic, which is slow to import.
CURRENT_REVISION = max(path.name[:4] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))
VERSION_TABLE = "sendlater_version"
_MIGRATION_LOCK = 0x73656E646C617465


def stored_revision(database: Database) -> str | None:
    with database.transaction(writes=False) as tx:
        return _known_revision(tx, database)


def require_current(database: Database) -> None:
    if (revision := stored_revision(database)) != CURRENT_REVISION:
        state = "has no sendlater schema" if revision is None else "has an older schema"
        raise BadInput(f"The database at {database.name} {state}", f"run {command('migrate')}")


def migrate(database: Database) -> str | None:
    """All or nothing, and safe to run from several places at once. Returns the revision that it found."""
    if stored_revision(database) == CURRENT_REVISION:
        return CURRENT_REVISION
    from alembic import command
    from alembic.config import Config

    with database.transaction(slow=True) as tx:
        if tx.is_postgresql:
            tx.connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _MIGRATION_LOCK})
        found = _known_revision(tx, database)
        config = Config(attributes={"connection": tx.connection, "version_table": VERSION_TABLE})
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, CURRENT_REVISION)
    return found


def _known_revision(tx: Transaction, database: Database) -> str | None:
    if not inspect(tx.connection).has_table(VERSION_TABLE):
        return None
    if mark := read_mark(tx.connection):
        raise moved_away(database.name, mark)
    revision: str | None = tx.connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if revision is not None and revision > CURRENT_REVISION:
        raise BadInput(
            f"The database at {database.name} was written by a newer sendlater and is left as it is",
            "upgrade this program",
        )
    return revision
