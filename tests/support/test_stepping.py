import time

import psycopg
import pytest

from tests.support.servers import SteppingPostgres


def test_the_clock_steps_both_ways_in_an_open_connection():
    with SteppingPostgres() as server, psycopg.connect(server.url(), autocommit=True) as connection:
        for seconds in (7200, -172_800, 0):
            server.set_clock(seconds)
            [now] = connection.execute("SELECT date_part('epoch', statement_timestamp())").fetchone()

            assert now - time.time() == pytest.approx(seconds, abs=60)
