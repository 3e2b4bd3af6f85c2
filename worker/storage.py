"""From settings to an open database and store, with everything checked before work begins."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from dispatch.errors import BadInput
from dispatch.protocol.encoding import b64u
from persistence import schema
from persistence.db.database import Database, sqlite_url
from persistence.db.sealing import KEY_BYTES, Keyring
from persistence.store.sql_store import SqlStore
from persistence.views.setup import is_sealed
from worker.local.files import read_text_file, write_private_file
from worker.settings import Settings, load_settings, parse_master_keys


def new_master_key() -> str:
    return b64u(os.urandom(KEY_BYTES))


def connect(settings: Settings, pooled: bool = True) -> Database:
    if settings.database_url is not None:
        return Database(settings.database_url, pooled)
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(
            f"{str(settings.home)!r} cannot be made a folder ({error.strerror})", "set SENDLATER_HOME"
        ) from None
    return Database(sqlite_url(settings.home / "sendlater.db"), pooled)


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
    if settings.master_key:
        return settings.master_key
    retired = retired_keys_file(settings)
    return _read_key_file(_key_file(settings)) + (_read_key_file(retired) if retired.exists() else ())


def rotate_master_key(settings: Settings) -> int:
    """Returns how many holders were moved to the newest key."""
    store = open_store(settings)
    if settings.master_key:
        return store.rotate_master_key()
    # The file holds the old keys too for as long as any row may need them, so an interruption loses nothing.
    path, newest = _key_file(settings), new_master_key()
    with _exclusively(path.with_suffix(".lock")):
        write_private_file(path, ",".join([newest, *map(b64u, _read_key_file(path))]).encode() + b"\n")
        rewrapped = open_store(settings).rotate_master_key()
        # Backups made before now open with these alone.
        retired = _read_key_file(path)[1:] + (
            _read_key_file(old) if (old := retired_keys_file(settings)).exists() else ()
        )
        write_private_file(old, ",".join(map(b64u, dict.fromkeys(retired))).encode() + b"\n")
        write_private_file(path, f"{newest}\n".encode())
    return rewrapped


@contextmanager
def _exclusively(lock_path: Path) -> Iterator[None]:
    with lock_path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def retired_keys_file(settings: Settings) -> Path:
    return settings.home / "master.key.old"


def _key_file(settings: Settings) -> Path:
    return settings.home / "master.key"


def _reread_keys(settings: Settings) -> tuple[bytes, ...]:
    try:
        return load_settings().master_key if settings.master_key else _read_key_file(_key_file(settings))
    except BadInput:
        return ()


def _own_master_key(settings: Settings, database: Database) -> tuple[bytes, ...]:
    if database.is_postgresql:
        raise BadInput("PostgreSQL needs SENDLATER_MASTER_KEY", "make one with 'sendlater keys generate'")
    path = _key_file(settings)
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
    try:
        return parse_master_keys(read_text_file(path, 4096, "The master key"))
    except ValueError:
        raise BadInput(
            f"{path} does not hold a master key", "restore it or set SENDLATER_MASTER_KEY"
        ) from None
