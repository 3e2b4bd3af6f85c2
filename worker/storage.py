"""From settings to an open database and store, with everything checked before work begins."""

import fcntl
import os
from functools import partial
from pathlib import Path

from dispatch.errors import BadInput, refusing
from dispatch.protocol.encoding import b64u
from persistence import schema
from persistence.db.database import Database
from persistence.db.sealing import KEY_BYTES, Keyring
from persistence.db.urls import sqlite_url
from persistence.store.sql_store import SqlStore
from persistence.views.setup import is_sealed
from worker.local.files import read_text_file, write_private_file
from worker.settings import Settings, load_settings, parse_master_keys


def new_master_key() -> str:
    return b64u(os.urandom(KEY_BYTES))


def has_database(settings: Settings) -> bool:
    """False until a first command has made the default one."""
    return settings.database_url is not None or _default_file(settings).exists()


def connect(settings: Settings, pooled: bool = True) -> Database:
    if settings.database_url is not None:
        return Database(settings.database_url, pooled)
    with refusing(OSError, f"{str(settings.home)!r} cannot be made a folder", "set SENDLATER_HOME"):
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return Database(sqlite_url(_default_file(settings)), pooled)


def open_database(settings: Settings, pooled: bool = True) -> Database:
    """SQLite is migrated on the way. A fleet's schema changes only when its operator says so."""
    database = connect(settings, pooled)
    if database.is_postgresql:
        schema.require_current(database)
    else:
        schema.migrate(database)
    return database


def open_store(settings: Settings, pooled: bool = True) -> SqlStore:
    database = open_database(settings, pooled)
    keys = settings.master_key or _own_master_key(settings, database)
    store = SqlStore(database, Keyring(keys, partial(_reread_keys, settings)))
    store.check_master_key()
    return store


def master_keys(settings: Settings) -> tuple[bytes, ...]:
    """Returns the newest key first, and last those that rotating `master.key` has retired."""
    open_store(settings).database.close()
    return settings.master_key or _read_key_file(key_file(settings)) + _retired_keys(settings)


def rotate_master_key(settings: Settings, actor: str) -> int:
    """Returns how many holders were moved to the newest key."""
    store = open_store(settings)
    row = store.begin_admin_audit(None, actor, "keys rotate", None, None)
    rewrapped = store.rotate_master_key() if settings.master_key else _rotate_key_file(settings)
    store.confirm_audit(None, row, None)
    return rewrapped


def _rotate_key_file(settings: Settings) -> int:
    # The file holds the old keys too for as long as any row may need them, so an interruption loses nothing.
    path, newest = key_file(settings), new_master_key()
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        write_private_file(path, ",".join([newest, *map(b64u, _read_key_file(path))]).encode() + b"\n")
        rewrapped = open_store(settings).rotate_master_key()
        # Backups made before now open with these alone.
        retired = dict.fromkeys(_read_key_file(path)[1:] + _retired_keys(settings))
        write_private_file(retired_keys_file(settings), ",".join(map(b64u, retired)).encode() + b"\n")
        write_private_file(path, f"{newest}\n".encode())
    return rewrapped


def _retired_keys(settings: Settings) -> tuple[bytes, ...]:
    return _read_key_file(path) if (path := retired_keys_file(settings)).exists() else ()


def retired_keys_file(settings: Settings) -> Path:
    return settings.home / "master.key.old"


def _default_file(settings: Settings) -> Path:
    return settings.home / "sendlater.db"


def key_file(settings: Settings) -> Path:
    return settings.home / "master.key"


def _reread_keys(settings: Settings) -> tuple[bytes, ...]:
    try:
        return load_settings().master_key if settings.master_key else _read_key_file(key_file(settings))
    except BadInput:
        return ()


def _own_master_key(settings: Settings, database: Database) -> tuple[bytes, ...]:
    if database.is_postgresql:
        raise BadInput("PostgreSQL needs SENDLATER_MASTER_KEY", "make one with 'sendlater keys generate'")
    path = key_file(settings)
    # The database is asked first: another first command writes the file before it seals the database.
    was_sealed = is_sealed(database)
    if not path.exists():
        if was_sealed:
            raise BadInput(
                f"The database is sealed, but {path} is missing", "restore it or set SENDLATER_MASTER_KEY"
            )
        write_private_file(path, f"{new_master_key()}\n".encode(), replace=False)
    return _read_key_file(path)


def _read_key_file(path: Path) -> tuple[bytes, ...]:
    with refusing(ValueError, f"{path} does not hold a master key", "restore it or set SENDLATER_MASTER_KEY"):
        return parse_master_keys(read_text_file(path, 4096, "The master key"))
