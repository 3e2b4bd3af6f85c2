"""What each part of the store is made with."""

from collections.abc import Iterator
from contextlib import contextmanager

from persistence.db.database import Database, Transaction
from persistence.db.sealing import Key, Keyring
from persistence.store.shared.locks import holder_row, lock_holder


class Part:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self.database = database
        self.keyring = keyring

    @contextmanager
    def _locking(self, holder_id: int) -> Iterator[tuple[Transaction, Key]]:
        """Begins a transaction that has the holder's lock, and opens the holder's data key."""
        with self.database.transaction() as tx:
            yield tx, self.keyring.key_of(lock_holder(tx, holder_id))

    @contextmanager
    def _reading(self, holder_id: int) -> Iterator[tuple[Transaction, Key]]:
        with self.database.look_up() as tx:
            yield tx, self.keyring.key_of(holder_row(tx, holder_id))
