"""One table's rows and its counter, read and written alike in both kinds of database."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sqlalchemy import Table, func, select, text

from persistence.db.database import Transaction

# One row may hold a large group, so few are fetched at a time, and a batch is bounded in bytes as well.
_ROWS_PER_FETCH = 64
_ROWS_PER_BATCH = 1000
_BYTES_PER_BATCH = 4 * 2**20

Batch = list[tuple[Any, ...]]


class Tally(NamedTuple):
    rows: int = 0
    # The sum of the rows' hashes, which needs no order that both databases would agree on.
    digest: int = 0

    def adding(self, batch: Batch) -> "Tally":
        hashes = (int.from_bytes(hashlib.sha256(ascii(row).encode()).digest()) for row in batch)
        return Tally(self.rows + len(batch), sum(hashes, self.digest) % 2**256)


def read_batches(tx: Transaction, table: Table) -> Iterator[Batch]:
    batch: Batch = []
    size = 0
    with tx.execute(select(table).execution_options(yield_per=_ROWS_PER_FETCH)) as result:
        for row in result:
            batch.append(tuple(row))
            size += sum(len(value) for value in row if isinstance(value, bytes | str))
            if len(batch) == _ROWS_PER_BATCH or size >= _BYTES_PER_BATCH:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def write_batch(tx: Transaction, table: Table, batch: Batch) -> None:
    names = table.columns.keys()
    tx.execute(table.insert(), [dict(zip(names, row, strict=True)) for row in batch])


def tally(batches: Iterable[Batch]) -> Tally:
    total = Tally()
    for batch in batches:
        total = total.adding(batch)
    return total


def last_number(tx: Transaction, table: Table) -> int:
    """Returns the highest key that the table has ever given out, even if that row is gone, or else zero."""
    if (column := table.autoincrement_column) is None:
        return 0
    counter = (
        "SELECT pg_sequence_last_value(CAST(pg_get_serial_sequence(:table, :column) AS regclass))"
        if tx.is_postgresql
        else "SELECT seq FROM sqlite_sequence WHERE name = :table"
    )
    counted = tx.connection.scalar(text(counter), {"table": table.name, "column": column.name})
    return max(counted or 0, tx.connection.scalar(select(func.max(column))) or 0)


def set_last_number(tx: Transaction, table: Table, number: int) -> None:
    if not number or (column := table.autoincrement_column) is None:
        return
    values = {"table": table.name, "column": column.name, "number": number}
    if tx.is_postgresql:
        tx.execute(text("SELECT setval(pg_get_serial_sequence(:table, :column), :number)"), values)
    else:
        tx.execute(text("DELETE FROM sqlite_sequence WHERE name = :table"), values)
        tx.execute(text("INSERT INTO sqlite_sequence (name, seq) VALUES (:table, :number)"), values)
