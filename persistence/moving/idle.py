"""Making sure that nothing is at work in a database, and keeping it so."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import func, select, text

from dispatch.errors import Conflict, RowLocked
from persistence.db.database import Database, Transaction
from persistence.tables import duties, fleet, metadata

# Ticks come each second, and one may be lost.
_QUIET_MS = 3000
_LOCK_WAIT = "5s"
_STOP_IT = "stop every process that uses it"


def require_idle(database: Database) -> None:
    """A recent tick may be the last of a worker that has just stopped, so this waits to see if another follows."""
    with database.transaction(writes=False) as tx:
        ticked_at, now = tx.connection.scalar(select(fleet.c.last_tick_at)), tx.now
    if ticked_at is not None and (age := now - ticked_at) < _QUIET_MS:
        deadline = time.monotonic() + (_QUIET_MS - max(age, 0)) / 1000
        while time.monotonic() < deadline:
            time.sleep(0.1)
            if database.read(select(fleet.c.last_tick_at))[0].last_tick_at != ticked_at:
                raise _in_use(database, "a worker is running", _STOP_IT)


@contextmanager
def sole_use(database: Database) -> Iterator[Transaction]:
    """A transaction beside which nobody writes, and nobody holds a claim."""
    try:
        with database.transaction(slow=True) as tx:
            if tx.is_postgresql:
                names = ", ".join(f'"{table.name}"' for table in metadata.sorted_tables)
                tx.execute(text(f"SET LOCAL lock_timeout = '{_LOCK_WAIT}'"))
                tx.execute(text(f"LOCK TABLE {names} IN EXCLUSIVE MODE"))
            if (left := (tx.connection.scalar(select(func.max(duties.c.leased_until))) or 0) - tx.now) > 0:
                remedy = f"{_STOP_IT}; the claim of one that was killed ends in {math.ceil(left / 1000)} s"
                raise _in_use(database, "work is claimed", remedy)
            yield tx
    except RowLocked:
        raise _in_use(database, "a transaction is open", _STOP_IT) from None


def _in_use(database: Database, sign: str, remedy: str) -> Conflict:
    return Conflict(f"The database at {database.name} is in use ({sign})", remedy, code="database_in_use")
