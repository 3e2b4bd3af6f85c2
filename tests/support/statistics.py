"""What PostgreSQL says that it read, which does not drift as a time does."""

from contextlib import contextmanager

from sqlalchemy import event


@contextmanager
def counting_rows(desk, query):
    """A connection's counts may include those of its earlier transactions, so each is a difference."""
    counts = []

    def read(connection):
        return connection.connection.dbapi_connection.execute(query).fetchone()[0]

    event.listen(desk.database.engine, "begin", lambda connection: counts.append(-read(connection)))
    event.listen(desk.database.engine, "commit", lambda connection: counts.append(read(connection)))
    yield lambda: sum(counts)
