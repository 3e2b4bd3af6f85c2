"""The backup of each group's root. Its row shares the group's label, and goes with the group."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter

from dispatch.model.claims import Claim
from dispatch.model.encryption import GroupKeys, RootBackup
from dispatch.model.groups import Membership
from dispatch.ports.backups import BackupStore
from dispatch.protocol.events import Scope
from persistence.db.queries import Query
from persistence.db.sealing import Key
from persistence.store.shared.groups import BYTES_AS_TEXT, GROUP_COLUMNS, group_label, membership_of
from persistence.store.shared.locks import fence, holder_row
from persistence.store.shared.part import Part
from persistence.store.shared.sql import TICKING_SINCE

_BACKUP = TypeAdapter(tuple[RootBackup], config=BYTES_AS_TEXT)

_HOLDERS = Query(
    f"""
    SELECT h.id, h.master_key_id, h.data_key,
        greatest(h.added_at, h.device_added_at, (SELECT {TICKING_SINCE} FROM fleet)) AS unbroken_since
    FROM {{rows}} JOIN holders AS h ON h.id = v.holder_id
    """,
    rows="holder_id bigint",
)

_GROUPS = Query(
    f"""
    SELECT g.holder_id, {GROUP_COLUMNS},
        (SELECT value FROM root_backups AS b WHERE b.holder_id = g.holder_id AND b.label = g.label) AS value
    FROM {{rows}} CROSS JOIN mls_groups AS g WHERE g.holder_id = v.owner AND g.label = v.wanted
    """,
    rows="owner bigint, wanted text",
)

_READ = Query("SELECT label, value FROM root_backups WHERE holder_id = :holder_id AND label = :label")
_LATEST = Query(
    "SELECT label, value FROM root_backups WHERE holder_id = :holder_id ORDER BY made_at DESC LIMIT 1"
)

_SAVE = Query(
    """
    INSERT INTO root_backups (holder_id, label, made_at, value)
    SELECT holder_id, label, {now}, :value FROM mls_groups
    WHERE holder_id = :holder_id AND label = :label AND state IS NOT NULL
    ON CONFLICT (holder_id, label) DO UPDATE
    SET value = excluded.value, made_at = CASE WHEN :is_new THEN excluded.made_at ELSE root_backups.made_at END
    RETURNING label
    """
)


class SqlBackupStore(Part, BackupStore):
    def group_keys(self, wanted: Sequence[tuple[int, Scope]]) -> list[GroupKeys]:
        ids = {each for each, _ in wanted}
        with self.database.look_up() as tx:
            holders = {row.id: row for row in tx.run(_HOLDERS, [(each,) for each in ids])}
            # For a holder who has been removed, `holder_row` raises the error that says so.
            keys = {each: self.keyring.key_of(holders.get(each) or holder_row(tx, each)) for each in ids}
            # In a burst each of a scope's messages asks at once, and the rows are opened once for them all.
            labels = {(each, scope): (each, group_label(keys[each], scope)) for each, scope in set(wanted)}
            rows = {(row.holder_id, row.label): row for row in tx.run(_GROUPS, list(labels.values()))}
        found = {}
        for (holder_id, scope), label in labels.items():
            row, key = rows.get(label), keys[holder_id]
            membership = membership_of(row, key, scope) if row else Membership(scope)
            unbroken_since = holders[holder_id].unbroken_since
            found[holder_id, scope] = GroupKeys(membership, _to_backup(row, key), unbroken_since)
        return [found[each] for each in wanted]

    def latest_backup(self, holder_id: int) -> RootBackup | None:
        with self._reading(holder_id) as (tx, key):
            return _to_backup(next(iter(tx.run(_LATEST, holder_id=holder_id)), None), key)

    def save_backup(
        self, claim: Claim, scope: Scope, backup: RootBackup, replaced: RootBackup | None
    ) -> RootBackup | None:
        with self.database.transaction() as tx:
            if (holder := fence(tx, [claim]).get(claim)) is None:
                return None
            key = self.keyring.key_of(holder)
            label = group_label(key, scope)
            stored = _to_backup(next(iter(tx.run(_READ, holder_id=holder.id, label=label)), None), key)
            if stored is not None and stored != replaced:
                return stored
            value = key.seal(_BACKUP.dump_json((backup,)), f"root backup {label}")
            is_new = stored is None or stored.backup_id != backup.backup_id
            saved = tx.run(_SAVE, holder_id=holder.id, label=label, value=value, is_new=is_new)
        return backup if saved else None


def _to_backup(row: Any, key: Key) -> RootBackup | None:
    """A damaged one is taken for none, and the root is backed up again."""
    with suppress(ValueError):
        if row and row.value:
            return _BACKUP.validate_json(key.open(row.value, f"root backup {row.label}") or b"")[0]
    return None
