"""The client-side deadline on PostgreSQL connections."""

import subprocess
import sys

import pytest
from sqlalchemy import event

from dispatch.errors import StoreUnavailable
from persistence.db.database import Database
from tests.support.processes import PATIENCE

# The server's own statement timeout would end it too, but with other words.
FOR_EVER = "SELECT pg_sleep(60)"
IN_A_FORK = f"""
import os, sys
from persistence.db.database import Database

database = Database(sys.argv[1], pooled=False)
with database.transaction():
    pass
if os.fork():
    os.wait()
else:
    database.deadlines.seconds = 0.2
    with database.transaction() as tx:
        tx.connection.exec_driver_sql("{FOR_EVER}")
"""


@pytest.fixture
def proxy(postgres_url, proxy_to):
    return proxy_to(postgres_url)


@pytest.fixture
def database(proxy):
    database = Database(proxy.url)
    yield database
    database.close()


def backend_of(database, **options):
    with database.transaction(**options) as tx:
        return tx.connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()


def test_a_commit_that_gets_no_answer_fails_and_the_next_transaction_works(database, proxy):
    before = backend_of(database)
    database.deadlines.seconds = 1

    with pytest.raises(StoreUnavailable, match="no answer within 1 s"), database.transaction():
        proxy.go_silent()

    proxy.speak_to_new_connections()
    assert backend_of(database, slow=True) != before


def test_a_pooled_connection_that_gets_no_answer_is_not_given_a_second_deadline(database, proxy):
    backend_of(database)
    database.deadlines.seconds = 0.2
    connecting = []
    event.listen(database.engine, "do_connect", lambda *_: connecting.append(True))
    proxy.go_silent()

    with pytest.raises(StoreUnavailable, match="no answer"):
        backend_of(database)

    assert not connecting


def test_silence_right_after_the_login_meets_the_deadline_too(database, proxy):
    database.deadlines.seconds = 0.2
    event.listen(database.engine, "connect", lambda *_: proxy.go_silent(), insert=True)

    with pytest.raises(StoreUnavailable, match="no answer"):
        backend_of(database)


def test_slow_transactions_and_idle_connections_have_no_deadline(database):
    backend_of(database)
    database.deadlines.seconds = 1

    with database.transaction(slow=True) as tx:
        idle = backend_of(database)
        tx.connection.exec_driver_sql("SELECT pg_sleep(2)")

        assert backend_of(database) == idle


def test_a_forked_process_keeps_deadlines_of_its_own(postgres_url):
    ran = subprocess.run(
        [sys.executable, "-c", IN_A_FORK, postgres_url], capture_output=True, text=True, timeout=PATIENCE
    )

    assert "no answer within 0.2 s" in ran.stderr
