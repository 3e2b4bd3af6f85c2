import psycopg
import pytest

from benchmarks.chaos.evidence import now
from benchmarks.chaos.stage import ADD_A_CLOCK_TO_STEP, CLOCK_STEPS
from persistence import schema
from persistence.db.database import Database
from tests.support.servers import Postgres


def test_the_store_reads_the_stepped_clock(make_rig):
    # A server of its own, since the clock is set up for a whole role.
    with (
        Postgres() as server,
        psycopg.connect(url := server.create_database(), autocommit=True) as connection,
    ):
        schema.migrate(Database(url, pooled=False))
        connection.execute(ADD_A_CLOCK_TO_STEP)
        store = make_rig(url).client.store
        for seconds in (*CLOCK_STEPS, 0):
            connection.execute(
                f"SET synchronous_commit = on; UPDATE stepped.clock SET seconds_ahead = {seconds}"
            )

            assert (store.now() - now()) / 1000 == pytest.approx(seconds, abs=60)
