"""The titles of a holder's Realms and Strands, sealed as one value."""

from contextlib import suppress
from typing import Any

import orjson

from dispatch.model.directory import Directory, NamedRealm, NamedStrand, Peer
from dispatch.ports.directory import DirectoryStore
from persistence.db.queries import Query
from persistence.store.shared.part import Part

_PURPOSE = "directory"
_READ = Query("SELECT value FROM directories WHERE holder_id = :holder_id")
_SAVE = Query(
    """
    INSERT INTO directories (holder_id, value) VALUES (:holder_id, :value)
    ON CONFLICT (holder_id) DO UPDATE SET value = excluded.value
    """
)


class SqlDirectoryStore(Part, DirectoryStore):
    def directory(self, holder_id: int) -> Directory:
        with self._reading(holder_id) as (tx, key):
            rows = tx.run(_READ, holder_id=holder_id)
        # What another release stored in another shape is read from the Station again, like what is damaged.
        with suppress(ValueError, TypeError, LookupError):
            stored = orjson.loads(key.open(rows[0].value, _PURPOSE) or b"")
            realms = {realm["id"]: _to_realm(realm) for realm in stored["realms"]}
            return Directory(realms, stored["listed_at"], stored["unfound"])
        return Directory()

    def save_directory(self, holder_id: int, directory: Directory) -> None:
        realms = list(directory.realms.values())
        value = orjson.dumps(
            {"realms": realms, "listed_at": directory.listed_at, "unfound": directory.unfound}
        )
        with self._locking(holder_id) as (tx, key):
            tx.run(_SAVE, holder_id=holder_id, value=key.seal(value, _PURPOSE))


def _to_realm(stored: dict[str, Any]) -> NamedRealm:
    stored["strands"] = tuple(NamedStrand(**strand) for strand in stored["strands"])
    stored["peer"] = stored["peer"] and Peer(**stored["peer"])
    return NamedRealm(**stored)
