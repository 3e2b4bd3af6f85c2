"""The mark on a database whose contents have been copied elsewhere.

Its table stops a process from starting, and its triggers stop one that had the database open already.
"""

from typing import NamedTuple

from sqlalchemy import Boolean, Column, Connection, MetaData, Table, Text, inspect, select

from dispatch.errors import BadInput, command

WRITE_REFUSAL = "this database has been moved"
UNMARK = command("copy-database", "unmark")

_NAME = "sendlater_moved"
_WRITES = ("INSERT", "UPDATE", "DELETE")
# It is no part of the schema, so it is never copied.
_mark = Table(
    _NAME, MetaData(), Column("target", Text, nullable=False), Column("finished", Boolean, nullable=False)
)


class Mark(NamedTuple):
    target: str
    # Until then, the target holds either everything or nothing.
    finished: bool


def read_mark(connection: Connection) -> Mark | None:
    if not inspect(connection).has_table(_NAME):
        return None
    return Mark(*connection.execute(select(_mark)).one())


def set_mark(connection: Connection, target: str, tables: list[str]) -> None:
    _mark.create(connection)
    connection.execute(_mark.insert().values(target=target, finished=False))
    if connection.dialect.name == "postgresql":
        statements = [
            f"CREATE FUNCTION {_NAME}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            f"RAISE integrity_constraint_violation USING MESSAGE = '{WRITE_REFUSAL}'; END $$",
            *(
                f'CREATE TRIGGER {_NAME} BEFORE {" OR ".join(_WRITES)} ON "{table}" EXECUTE FUNCTION {_NAME}()'
                for table in tables
            ),
        ]
    else:
        statements = [
            f'CREATE TRIGGER {_NAME}_{table}_{write} BEFORE {write} ON "{table}" '
            f"BEGIN SELECT RAISE(ABORT, '{WRITE_REFUSAL}'); END"
            for table in tables
            for write in _WRITES
        ]
    for statement in statements:
        connection.exec_driver_sql(statement)


def finish_mark(connection: Connection) -> None:
    connection.execute(_mark.update().values(finished=True))


def remove_mark(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"DROP FUNCTION {_NAME} CASCADE")
    else:
        listing = f"SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB '{_NAME}_*'"
        for name in connection.exec_driver_sql(listing).scalars().all():
            connection.exec_driver_sql(f'DROP TRIGGER "{name}"')
    _mark.drop(connection)


def moved_away(database_name: str, mark: Mark | None = None) -> BadInput:
    if mark and not mark.finished:
        cause = f"The move of the database at {database_name} to {mark.target} was interrupted"
        remedy = f"repeat {command('copy-database')} with that target"
    else:
        cause = f"The database at {database_name} has been moved" + (f" to {mark.target}" if mark else "")
        remedy = "set SENDLATER_DATABASE_URL to the copy"
    return BadInput(
        cause, f"{remedy}, or, only if the copy will never be run, run {UNMARK}", code="database_moved"
    )
