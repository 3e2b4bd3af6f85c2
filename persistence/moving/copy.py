"""Copying every table to an empty database.

The source is marked before the target commits, so there is no moment at which both could be run. An
interruption before the mark changes nothing, and one after it is mended by repeating the copy.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import Table, exc, func, inspect, literal, select, table

from dispatch.errors import BadInput, Conflict, SendlaterError
from persistence import schema
from persistence.db.database import Database, Transaction
from persistence.db.moved import Mark, finish_mark, moved_away, read_mark, remove_mark, set_mark
from persistence.moving.idle import require_idle, sole_use
from persistence.moving.tables import Tally, last_number, read_batches, set_last_number, tally, write_batch
from persistence.tables import fleet, metadata

# The target's triggers fill the others as its rows arrive.
_COPIED = [each for each in metadata.sorted_tables if not each.info.get("derived")]

# Given the number of rows, it yields a function that is told how many have been copied.
Progress = Callable[[int], AbstractContextManager[Callable[[int], None]]]


def copy_database(source: Database, target: Database, progress: Progress) -> dict[str, Tally]:
    """Returns what each table holds, which has been found equal on both sides."""
    if _place(source) == _place(target):
        raise BadInput(f"The database at {source.name} cannot be copied to itself", "name another")
    with source.transaction(writes=False) as tx:
        mark = _own_mark(tx, source, target)
    if mark is None:
        # As for any command, an older SQLite file is migrated on the way.
        if source.is_postgresql or schema.stored_revision(source) is None:
            schema.require_current(source)
        schema.migrate(source)
    require_idle(source)
    with target.transaction(writes=False) as tx:
        is_empty = _is_empty(tx)
    if is_empty:
        schema.migrate(target)
        require_idle(target)
        tallies = _fill(source, target, progress)
    elif mark is None or (tallies := _tallies(source)) != _tallies(target):
        raise _not_empty(target)
    with source.transaction() as tx:
        finish_mark(tx.connection)
    return tallies


def unmark(database: Database) -> Mark | None:
    """Returns the mark that it removed."""
    with database.transaction() as tx:
        if mark := read_mark(tx.connection):
            remove_mark(tx.connection)
    return mark


def _place(database: Database) -> str:
    """A relative path would name another file from another folder."""
    return database.name if database.is_postgresql else str(Path(database.name).resolve())


def _own_mark(tx: Transaction, source: Database, target: Database) -> Mark | None:
    """Only the mark of an interrupted copy to the same target lets a copy go on."""
    if (mark := read_mark(tx.connection)) not in (None, Mark(_place(target), finished=False)):
        raise moved_away(source.name, mark)
    return mark


def _is_empty(tx: Transaction) -> bool:
    """True if it has no tables, or only those that a migration leaves."""
    names = set(inspect(tx.connection).get_table_names()) - {schema.VERSION_TABLE, fleet.name}
    return names <= metadata.tables.keys() and not any(
        tx.connection.scalar(select(literal(1)).select_from(table(name)).limit(1)) for name in names
    )


def _not_empty(target: Database) -> Conflict:
    return Conflict(
        f"The database at {target.name} is not empty", "name a new one", code="database_not_empty"
    )


def _tallies(database: Database) -> dict[str, Tally]:
    with database.transaction(writes=False, slow=True) as tx:
        present = inspect(tx.connection).get_table_names()
        return {each.name: tally(read_batches(tx, each)) for each in _COPIED if each.name in present}


def _fill(source: Database, target: Database, progress: Progress) -> dict[str, Tally]:
    with sole_use(target) as writing:
        if not _is_empty(writing):
            raise _not_empty(target)
        writing.execute(fleet.delete())
        with sole_use(source) as reading:
            mark = _own_mark(reading, source, target)
            tallies = _copy_tables(reading, writing, target, progress)
            # Otherwise the source's transaction, which is the inner one, would claim the target's errors.
            with target.explaining_errors():
                _verify(writing, tallies, target)
            if mark is None:
                set_mark(reading.connection, _place(target), list(tallies))
    return tallies


def _copy_tables(
    reading: Transaction, writing: Transaction, target: Database, progress: Progress
) -> dict[str, Tally]:
    tallies = dict.fromkeys((each.name for each in _COPIED), Tally())
    counts = (select(func.count()).select_from(each) for each in _COPIED)
    with progress(sum(reading.execute(count).scalar_one() for count in counts)) as advance_to:
        for each in _COPIED:
            for batch in read_batches(reading, each):
                with _writing_to(target, each):
                    write_batch(writing, each, batch)
                tallies[each.name] = tallies[each.name].adding(batch)
                advance_to(sum(copied.rows for copied in tallies.values()))
            number = last_number(reading, each)
            with _writing_to(target, each):
                set_last_number(writing, each, number)
    return tallies


@contextmanager
def _writing_to(target: Database, each: Table) -> Iterator[None]:
    try:
        with target.explaining_errors():
            yield
    except exc.StatementError as error:
        # SQLite holds values that PostgreSQL does not. The driver's own words may quote them.
        raise _not_copied(f"refused a row of {each.name} ({type(error.orig).__name__})", target) from None


def _verify(writing: Transaction, tallies: dict[str, Tally], target: Database) -> None:
    """It follows the last write, so that it also finds what a trigger has added to another table."""
    for each in _COPIED:
        if tally(read_batches(writing, each)) != tallies[each.name]:
            raise _not_copied(f"did not keep the rows of {each.name} as they were written", target)


def _not_copied(what: str, target: Database) -> SendlaterError:
    return SendlaterError(
        f"The database at {target.name} {what}, so nothing was copied",
        "look for a damaged value in that table, and check that the target is in UTF8 and has no triggers of your own",
    )
