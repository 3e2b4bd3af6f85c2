"""Checking and rotating the master key."""

from contextlib import suppress

from sqlalchemy import Table, func, select, union, update

from dispatch.errors import BadInput, DamagedHolder
from dispatch.ports.keys import KeyStore
from persistence.store.shared.locks import lock_fleet
from persistence.store.shared.part import Part
from persistence.tables import fleet, holders, subscriptions

_ROWS_PER_COMMIT = 100


class SqlKeyStore(Part, KeyStore):
    def check_master_key(self) -> None:
        recorded = self.database.read(select(fleet.c.master_key_id))[0].master_key_id
        if recorded is None:
            with self.database.transaction() as tx:
                recorded = lock_fleet(tx, self.keyring)
        if not self.keyring.has(recorded):
            raise BadInput(
                "The master key is not the one that this database is sealed with",
                "set SENDLATER_MASTER_KEY to the right one",
            )

    def rotate_master_key(self) -> int:
        with self.database.transaction() as tx:
            lock_fleet(tx, self.keyring)
            in_use = tx.connection.scalars(
                union(*(select(t.c.master_key_id) for t in (holders, subscriptions)))
            )
            if not all(map(self.keyring.has, in_use)):
                raise BadInput(
                    "Some holders or subscriptions are sealed with a key that is not given",
                    "list the old keys after the new one",
                )
            tx.execute(update(fleet).values(master_key_id=self.keyring.newest_id))
        self._rewrap(subscriptions)
        return self._rewrap(holders)

    def holders_by_master_key(self) -> dict[str, int]:
        counted = select(holders.c.master_key_id, func.count()).group_by(holders.c.master_key_id)
        return dict(self.database.read(counted))

    def _rewrap(self, table: Table) -> int:
        newest, rewrapped = self.keyring.newest_id, 0
        stale = (
            select(table.c.id, table.c.master_key_id, table.c.data_key)
            .where(table.c.master_key_id != newest)
            .order_by(table.c.id)
        )
        while True:
            with self.database.transaction() as tx:
                # A locked row is waited for last and alone, with no other row's lock in hand.
                unlocked = stale.limit(_ROWS_PER_COMMIT).with_for_update(key_share=True, skip_locked=True)
                locked = stale.limit(1).with_for_update(key_share=True)
                rows = tx.execute(unlocked).all() or tx.execute(locked).all()
                for row in rows:
                    wrapped = row.data_key
                    # A damaged data key opens under no master key, and must not keep the old one in use.
                    with suppress(DamagedHolder):
                        wrapped = self.keyring.wrap(newest, self.keyring.unwrap(row.master_key_id, wrapped))
                    this_row = update(table).where(table.c.id == row.id)
                    tx.execute(this_row.values(master_key_id=newest, data_key=wrapped))
            if not rows:
                return rewrapped
            rewrapped += len(rows)
