"""PostgreSQL ends connections that lie idle in the pool, as it does in a restart or a failover."""

from contextlib import ExitStack
from datetime import timedelta

import psycopg
import pytest
from sqlalchemy import event, text

import sendlater
from dispatch.errors import StoreUnavailable
from persistence.db.database import Database
from persistence.db.queries import Query
from persistence.views.report import open_reading
from tests.support.waiting import wait_until

OURS = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'sendlater'"


@pytest.fixture
def drop_connections(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as admin:

        def drop():
            assert admin.execute(f"SELECT pg_terminate_backend(pid) {OURS}").fetchall()
            wait_until(lambda: not admin.execute(f"SELECT 1 {OURS}").fetchall())

        yield drop


@pytest.fixture
def database(postgres_url):
    database = Database(postgres_url)
    with ExitStack() as several:
        for _ in range(3):
            several.enter_context(database.transaction())
    yield database
    database.close()


def test_the_next_send_works(make_rig, postgres_url, box, drop_connections):
    alice = make_rig(postgres_url).enrol(box)
    with sendlater.Scheduler() as scheduler:
        scheduler.send("Before", strand=alice.strand_id, at=timedelta(hours=1))
        drop_connections()
        scheduler.send("After", strand=alice.strand_id, at=timedelta(hours=2))

    assert len(alice.entries) == 2


def test_a_snapshot_is_still_one_on_its_new_connection(database, drop_connections):
    drop_connections()

    with open_reading(database) as snapshot:
        assert snapshot._tx.execute(text("SHOW transaction_isolation")).scalar() == "repeatable read"


def test_a_transaction_that_was_under_way_fails(database, drop_connections):
    with pytest.raises(StoreUnavailable), database.transaction():
        drop_connections()


def test_a_query_on_a_dropped_connection_fails_and_the_next_gets_another(database, drop_connections):
    def interrupted():
        with database.transaction() as tx:
            drop_connections()
            tx.run(Query("SELECT 1"))

    with pytest.raises(StoreUnavailable):
        interrupted()

    assert database.read(Query("SELECT 1")) == [(1,)]


def test_a_live_connection_is_not_pinged(database, monkeypatch):
    sent = []
    monkeypatch.setattr(database.engine.dialect, "do_ping", sent.append)
    event.listen(database.engine, "before_cursor_execute", lambda *call: sent.append(call[2]))

    with database.transaction():
        pass

    [opening] = sent
    assert "synchronous_commit" in opening
