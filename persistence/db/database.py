"""Connections and transactions."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Executable, NullPool, create_engine, event, exc

from dispatch.errors import BadInput, RowLocked, StoreUnavailable, refusing
from dispatch.ports.calls import LockWait, lock_wait
from persistence.db.arrays import teach_psycopg
from persistence.db.deadlines import Deadlines
from persistence.db.disk import disk_full, is_full
from persistence.db.moved import WRITE_REFUSAL, moved_away
from persistence.db.queries import EachRow, Query, add_sqlite_functions, sqlite_rows
from persistence.db.statements import fetch
from persistence.db.urls import URL_SETTING, parse_url, servers_of

_OLDEST_SQLITE = (3, 36)
_LONGEST_GAP = 0.1
_OLDEST_POSTGRESQL = 12
# The connection that was used last has its statements prepared, so it is lent first.
_POOL = {"pool_size": 8, "pool_timeout": 10, "pool_use_lifo": True}
_DEADLOCK = "40P01"
_DISK_FULL = "53100"
_INSUFFICIENT_PRIVILEGE = "42501"
_LOCK_NOT_AVAILABLE = "55P03"
# Without any wait, a holder's own row is skipped. This timeout is for the other rows, which an UPDATE cannot skip.
_LOCK_TIMEOUTS = {LockWait.LONG: "", LockWait.BRIEF: "100ms", LockWait.NONE: "20ms"}

# Everything is local to the transaction, so it also holds behind a pooler. A stricter commit level than
# ours is kept. A stopped worker's open transaction is ended, or its locks would outlive its lease.
_BEGIN_POSTGRESQL = """
    SELECT concat(set_config('synchronous_commit', CASE
               WHEN NOT {durable} THEN 'off'
               WHEN current_setting('synchronous_commit') = 'remote_apply' THEN 'remote_apply'
               ELSE 'on' END, true),
           set_config('statement_timeout', '{timeout}', true),
           set_config('idle_in_transaction_session_timeout', '{idle}', true),
           set_config('jit', 'off', true) {plans} {locks})
"""
# A burst turns the statistics upside down within seconds. Writes always want index look-ups, row by row.
_INDEX_PLANS = ", set_config('plan_cache_mode', 'force_generic_plan', true)" + "".join(
    f", set_config('enable_{plan}', 'off', true)"
    for plan in ("bitmapscan", "hashjoin", "mergejoin", "seqscan")
)
# The planner takes a delivery's state and its due time to be unrelated. It therefore expects a quarter of a large
# table to be overdue, and would read all of it.
_NO_TABLE_SCANS = ", set_config('enable_seqscan', 'off', true)"
_POSTGRESQL_CONNECTION = {
    "application_name": "sendlater",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "keepalives_count": "2",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "20000",
}
_NOW = Query("SELECT {now} AS now")


class Transaction:
    def __init__(self, connection: Connection, is_postgresql: bool) -> None:
        self.connection = connection
        self.execute = connection.execute
        self.is_postgresql = is_postgresql

    def run(
        self, query: Query, rows: Sequence[Sequence[Any]] | None = None, **parameters: Any
    ) -> Sequence[Any]:
        if rows is not None:
            if not rows:
                return ()
            parameters |= query.postgresql_rows(rows) if self.is_postgresql else sqlite_rows(rows)
        return fetch(self.connection, query.for_psycopg if self.is_postgresql else query.sqlite, parameters)

    def run_for_each(self, query: EachRow, rows: Sequence[Sequence[Any]]) -> Sequence[Any]:
        if self.is_postgresql:
            return self.run(query.together, rows)
        return [found for row in rows for found in self.run(query.alone, **query.together.named(row))]

    @cached_property
    def now(self) -> int:
        """The database's clock when this transaction first asked."""
        return int(self.run(_NOW)[0].now)


class Database:
    def __init__(self, url: str | URL, pooled: bool = True, given_as: str = URL_SETTING) -> None:
        """`given_as` is the setting or option that errors tell a person to correct."""
        self.url = parse_url(url, given_as)
        self._given_as = given_as
        self.is_postgresql = self.url.get_backend_name() == "postgresql"
        pool: dict[str, Any] = _POOL if pooled else {"poolclass": NullPool}
        self.engine = (_postgresql_engine if self.is_postgresql else _sqlite_engine)(self.url, pool)
        self.deadlines = Deadlines()
        if self.is_postgresql:
            self.deadlines.watch(self.engine)
        # Set in a process that strangers can keep busy.
        self.leaves_gaps = False
        self._next_write_at = 0.0
        # SQLite has one writer and makes the others sleep and poll. A lock hands over at once.
        self._writing: AbstractContextManager[object] = (
            nullcontext() if self.is_postgresql else threading.Lock()
        )

    @property
    def name(self) -> str:
        """The name is safe to show, since it holds no password."""
        if not self.is_postgresql:
            return str(self.url.database)
        return f"{','.join(servers_of(self.url))}/{self.url.database or ''}"

    @contextmanager
    def transaction(
        self, *, durable: bool = True, writes: bool = True, slow: bool = False, plans: str = ""
    ) -> Iterator[Transaction]:
        """Commits on leaving. Unless `durable`, a crash of the database may undo it afterwards.

        `plans` restricts how PostgreSQL may plan a read.
        """
        if self.is_postgresql:
            opening = _postgresql_opening(durable, slow, _INDEX_PLANS if writes else plans, lock_wait())
        else:
            opening = "BEGIN IMMEDIATE" if writes else "BEGIN"
        turn = self._writing if writes else nullcontext()
        gap = self._gap() if writes and self.leaves_gaps and not self.is_postgresql else nullcontext()
        with self.explaining_errors(), turn, gap, self._begin(opening) as connection:
            if slow:
                self.deadlines.lift(connection)
            yield Transaction(connection, self.is_postgresql)
            connection.commit()

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except exc.TimeoutError:
            raise self._unavailable("every connection is busy") from None
        except exc.DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) in (_LOCK_NOT_AVAILABLE, _DEADLOCK):
                raise RowLocked from None
            if mistake := self._set_up_mistake(error):
                raise mistake from None
            if self._is_out_of_space(error):
                raise disk_full(self.name) from None
            is_damaged_file = type(error.orig) is sqlite3.DatabaseError
            if error.connection_invalidated or is_damaged_file or isinstance(error, exc.OperationalError):
                raise self._unavailable(self.deadlines.explain(str(error.orig))) from None
            raise

    def read(self, query: Query | Executable, **parameters: Any) -> Sequence[Any]:
        """Returns the rows of one statement, which takes no lock."""
        with self.transaction(writes=False) as tx:
            return tx.run(query, **parameters) if isinstance(query, Query) else tx.execute(query).all()

    def look_up(self) -> AbstractContextManager[Transaction]:
        """Begins a read of a few rows of one holder. It takes no lock, and waits for none."""
        return self.transaction(writes=False, plans=_INDEX_PLANS)

    def survey(self) -> AbstractContextManager[Transaction]:
        """Begins a read over all holders, which needs only a small part of their deliveries."""
        return self.transaction(writes=False, plans=_NO_TABLE_SCANS)

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _gap(self) -> Iterator[None]:
        """Another process only polls for SQLite's lock, and would never find it free between writes that queue."""
        time.sleep(max(0, self._next_write_at - time.monotonic()))
        began = time.monotonic()
        try:
            yield
        finally:
            ended = time.monotonic()
            self._next_write_at = ended + min(ended - began, _LONGEST_GAP)

    def _begin(self, opening: str, is_retry: bool = False) -> Connection:
        """The opening statement doubles as the check that the server has not dropped a pooled connection.

        SQLAlchemy discards all the older connections with a dropped one, so one more try is enough.
        """
        connection = self.engine.connect()
        try:
            connection.exec_driver_sql(opening)
        except BaseException as error:
            connection.close()
            was_dropped = isinstance(error, exc.DBAPIError) and error.connection_invalidated
            # A server that said nothing until the deadline would only use up a second one.
            if is_retry or not was_dropped or self.deadlines.has_cut():
                raise
            return self._begin(opening, is_retry=True)
        return connection

    def _set_up_mistake(self, error: exc.DBAPIError) -> BadInput | None:
        cause = str(error.orig).partition("\n")[0]
        if cause == WRITE_REFUSAL:
            return moved_away(self.name)
        if getattr(error.orig, "sqlstate", None) == _INSUFFICIENT_PRIVILEGE:
            return BadInput(
                f"The database at {self.name} refused this role ({cause})", "connect as the database's owner"
            )
        if isinstance(error, exc.ProgrammingError) and error.statement is None:
            return BadInput(f"{self._given_as} is not usable ({cause})", "correct what follows its '?'")
        return None

    def _is_out_of_space(self, error: exc.DBAPIError) -> bool:
        if self.is_postgresql:
            # A connection that is refused for it carries no code.
            return getattr(error.orig, "sqlstate", None) == _DISK_FULL or "No space left" in str(error.orig)
        code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
        # Where it cannot make its shared memory or its log, SQLite only says that the file did not open.
        may_be = code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
        return code == sqlite3.SQLITE_FULL or (may_be and is_full(Path(self.name).parent))

    def _unavailable(self, cause: str) -> StoreUnavailable:
        cause = " ".join(cause.partition("\n")[0].rpartition("failed: ")[2].split())
        return StoreUnavailable(
            f"The database at {self.name} is not available ({cause})", f"check it and {self._given_as}"
        )


@cache
def _postgresql_opening(durable: bool, slow: bool, plans: str, wait: LockWait) -> str:
    limits = {"timeout": "0", "idle": "0"} if slow else {"timeout": "15s", "idle": "5s"}
    timeout = _LOCK_TIMEOUTS[wait]
    locks = timeout and f", set_config('lock_timeout', '{timeout}', true)"
    return _BEGIN_POSTGRESQL.format(durable=durable, plans="" if slow else plans, locks=locks, **limits)


def _postgresql_engine(url: URL, pool: dict[str, Any]) -> Engine:
    teach_psycopg()
    defaults = {name: value for name, value in _POSTGRESQL_CONNECTION.items() if name not in url.query}
    if len(servers_of(url)) > 1 and "target_session_attrs" not in url.query:
        # Otherwise the first server to answer is taken, even if it is a standby.
        defaults["target_session_attrs"] = "read-write"
    engine = create_engine(
        url,
        connect_args={**defaults, "prepare_threshold": None},
        isolation_level="READ COMMITTED",
        hide_parameters=True,
        **pool,
    )

    @event.listens_for(engine, "connect", insert=True)
    def refuse_if_old(connection: Any, _record: object) -> None:
        if (major := connection.info.server_version // 10_000) < _OLDEST_POSTGRESQL:
            connection.close()
            raise BadInput(f"PostgreSQL {major} is too old", f"use {_OLDEST_POSTGRESQL} or later")

    @event.listens_for(engine, "connect")
    def prepare_unless_pooled(connection: Any, _record: object) -> None:
        """Behind a pooler, which gives a process id of its own, the next transaction runs in another backend."""
        if connection.execute("SELECT pg_backend_pid()").fetchone()[0] == connection.info.backend_pid:
            connection.prepare_threshold = 2
        connection.rollback()

    return engine


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    """SQLite's busy timeout does not cover this switch, which two first commands can race for."""
    deadline = time.monotonic() + 15
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _sqlite_engine(url: URL, pool: dict[str, Any]) -> Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise BadInput(
            f"SQLite {sqlite3.sqlite_version} is too old", "use a Python with 3.36 or later, or PostgreSQL"
        )
    cause = f"The database {url.database} cannot be created"
    with refusing(OSError, cause, "choose another place", StoreUnavailable), suppress(FileExistsError):
        Path(url.database or "").touch(mode=0o600, exist_ok=False)
    engine = create_engine(url, connect_args={"timeout": 15}, hide_parameters=True, **pool)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        # Transactions are begun by hand, so that a writer takes its lock before it reads.
        connection.isolation_level = None
        _switch_to_wal(connection)
        for pragma in ("synchronous = FULL", "fullfsync = ON", "foreign_keys = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}")
        add_sqlite_functions(connection)

    return engine
