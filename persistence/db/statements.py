"""Running a `Query` on the driver itself. SQLAlchemy would spend longer on a short statement than the database does."""

from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

from sqlalchemy import Connection, exc


def fetch(connection: Connection, sql: str, parameters: Mapping[str, Any]) -> Sequence[Any]:
    """Returns named tuples, and raises the errors that SQLAlchemy would."""
    pooled, dialect = connection.connection, connection.dialect
    driver: Any = pooled.dbapi_connection
    try:
        cursor = driver.execute(sql, parameters)
        names = _postgresql_columns(cursor) if dialect.name == "postgresql" else _sqlite_columns(cursor)
        return list(map(_row_maker(names), cursor.fetchall())) if names else ()
    except dialect.loaded_dbapi.Error as error:
        if is_dropped := dialect.is_disconnect(error, pooled, None):
            connection.invalidate(error)
        raise exc.DBAPIError.instance(
            sql, None, error, dialect.loaded_dbapi.Error, connection_invalidated=is_dropped, dialect=dialect
        ) from error


def _postgresql_columns(cursor: Any) -> tuple[bytes, ...]:
    """`description` would also work out each column's type."""
    return tuple(map(cursor.pgresult.fname, range(cursor.pgresult.nfields)))


def _sqlite_columns(cursor: Any) -> tuple[bytes, ...]:
    return tuple(column[0].encode() for column in cursor.description or ())


@cache
def _row_maker(names: tuple[bytes, ...]) -> Callable[[Sequence[Any]], Any]:
    return partial(tuple.__new__, namedtuple("Row", map(bytes.decode, names), rename=True))
