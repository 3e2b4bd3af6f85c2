"""KeyPackages and Welcomes, which are what it takes to get into a group."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from dispatch.log import log
from dispatch.model.groups import (
    LEFT_IN_QUEUE_FOR,
    MOST_UNOPENED_WELCOMES,
    PackageState,
    StoredPackage,
    Welcome,
)
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.db.sealing import Key
from persistence.store.shared.packages import seal_package, to_package

_WELCOME = TypeAdapter(Welcome)
# One that is over is kept only so that its redelivery costs nothing.
_MOST_REMEMBERED_WELCOMES = 256

_LIVE_PACKAGES = Query("SELECT * FROM key_packages WHERE holder_id = :holder_id AND state <> 'retired'")
_THESE_PACKAGES = "holder_id = :holder_id AND ref IN (SELECT v.ref FROM {rows})"
_FIND_PACKAGES = Query(f"SELECT * FROM key_packages WHERE {_THESE_PACKAGES}", rows="ref text")
_DELETE_PACKAGES = Query(f"DELETE FROM key_packages WHERE {_THESE_PACKAGES}", rows="ref text")
_ADD_PACKAGES = Query(
    """
    INSERT INTO key_packages (holder_id, ref, state, expires_at, value)
    SELECT :holder_id, v.ref, 'new', v.expires_at, v.value FROM {rows} WHERE true ON CONFLICT DO NOTHING
    """,
    rows="ref text, expires_at bigint, value bytea",
)
_MOVE_PACKAGES = Query(
    """
    UPDATE key_packages SET state = v.state FROM {rows}
    WHERE key_packages.holder_id = v.holder_id AND key_packages.ref = v.ref AND key_packages.state <> 'retired'
    """,
    rows="holder_id bigint, ref text, state text",
)

_KNOWN_WELCOMES = Query(
    "SELECT label, due_at, received_at FROM welcomes WHERE holder_id = :holder_id ORDER BY received_at DESC, label"
)
_ADD_WELCOMES = Query(
    """
    INSERT INTO welcomes (holder_id, label, received_at, due_at, value)
    SELECT :holder_id, v.label, {now}, {now}, v.value FROM {rows}
    """,
    rows="label text, value bytea",
)
_DUE_WELCOMES = Query(
    """
    SELECT * FROM welcomes WHERE holder_id = :holder_id AND (due_at <= {now} OR due_at > :horizon)
    ORDER BY due_at, label LIMIT :limit
    """
)
_UPDATE_WELCOME = Query(
    "UPDATE welcomes SET due_at = :due_at, value = :value WHERE holder_id = :holder_id AND label = :label"
)
_DELETE_WELCOMES = Query(
    "DELETE FROM welcomes WHERE holder_id = :holder_id AND label IN (SELECT v.label FROM {rows})",
    rows="label text",
)


def live_packages(tx: Transaction, key: Key, holder_id: int) -> list[StoredPackage]:
    """One that is damaged is left for retention to delete."""
    return [found for row in tx.run(_LIVE_PACKAGES, holder_id=holder_id) if (found := to_package(row, key))]


def find_package(tx: Transaction, key: Key, holder_id: int, refs: Collection[str]) -> StoredPackage | None:
    found = (
        to_package(row, key) for row in tx.run(_FIND_PACKAGES, [(r,) for r in refs], holder_id=holder_id)
    )
    return next((package for package in found if package and package.secret), None)


def write_packages(tx: Transaction, key: Key, holder_id: int, packages: Sequence[StoredPackage]) -> None:
    new = [(p.ref, p.expires_at, seal_package(key, p)) for p in packages if p.state is PackageState.NEW]
    tx.run(_ADD_PACKAGES, new, holder_id=holder_id)
    moved = [(holder_id, p.ref, p.state.value) for p in packages if p.state is not PackageState.NEW]
    tx.run(_MOVE_PACKAGES, moved)


def delete_packages(tx: Transaction, holder_id: int, refs: Collection[str]) -> None:
    tx.run(_DELETE_PACKAGES, [(ref,) for ref in refs], holder_id=holder_id)


def add_welcomes(tx: Transaction, key: Key, holder_id: int, welcomes: Sequence[Welcome]) -> bool:
    known = tx.run(_KNOWN_WELCOMES, holder_id=holder_id)
    over = [(row.label,) for row in known if row.due_at is None]
    places = max(0, MOST_UNOPENED_WELCOMES - (len(known) - len(over)))
    new = {key.label(welcome.id): welcome for welcome in welcomes}
    stored = [row for row in known if new.pop(row.label, None)]
    added = [(label, _seal_welcome(key, welcome)) for label, welcome in list(new.items())[:places]]
    tx.run(_ADD_WELCOMES, added, holder_id=holder_id)
    tx.run(_DELETE_WELCOMES, over[_MOST_REMEMBERED_WELCOMES:], holder_id=holder_id)
    return not new and all(
        row.due_at is None or tx.now - row.received_at > LEFT_IN_QUEUE_FOR for row in stored
    )


def due_welcomes(tx: Transaction, key: Key, holder_id: int, horizon: int, limit: int) -> list[Welcome]:
    rows = tx.run(_DUE_WELCOMES, holder_id=holder_id, horizon=horizon, limit=limit)
    opened = {row.label: _to_welcome(row, key) for row in rows}
    if damaged := [(label,) for label, welcome in opened.items() if welcome is None]:
        log.error("welcome_damaged", holder_id=holder_id)
        tx.run(_DELETE_WELCOMES, damaged, holder_id=holder_id)
    return [welcome for welcome in opened.values() if welcome]


def update_welcome(tx: Transaction, key: Key, holder_id: int, welcome: Welcome) -> None:
    label, value = key.label(welcome.id), _seal_welcome(key, welcome)
    tx.run(_UPDATE_WELCOME, holder_id=holder_id, label=label, due_at=welcome.due_at, value=value)


def _seal_welcome(key: Key, welcome: Welcome) -> bytes:
    return key.seal(_WELCOME.dump_json(welcome), f"welcome {key.label(welcome.id)}")


def _to_welcome(row: Any, key: Key) -> Welcome | None:
    with suppress(ValueError):
        welcome = _WELCOME.validate_json(key.open(row.value, f"welcome {row.label}") or b"")
        return replace(welcome, received_at=row.received_at, due_at=row.due_at)
    return None
