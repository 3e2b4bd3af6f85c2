"""A KeyPackage's row."""

from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter

from dispatch.model.groups import PackageState, StoredPackage
from dispatch.protocol.canonical import JsonObject
from persistence.db.sealing import Key
from persistence.store.shared.groups import BYTES_AS_TEXT

_VALUE = TypeAdapter(tuple[int, JsonObject, bytes | None], config=BYTES_AS_TEXT)


def seal_package(key: Key, package: StoredPackage) -> bytes:
    value = _VALUE.dump_json((package.created_at, package.entry, package.secret))
    return key.seal(value, f"key package {package.ref}")


def to_package(row: Any, key: Key) -> StoredPackage | None:
    """Returns None for a row that is damaged."""
    with suppress(ValueError):
        created_at, entry, secret = _VALUE.validate_json(key.open(row.value, f"key package {row.ref}") or b"")
        return StoredPackage(row.ref, PackageState(row.state), created_at, row.expires_at, entry, secret)
    return None
