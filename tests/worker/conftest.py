import socket

import pytest

from tests.support.processes import Fleet


@pytest.fixture
def closed_port():
    """Bound but not listening, so that nobody else can answer on it."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.fixture
def pg_rig(make_rig, postgres_url):
    return make_rig(postgres_url)


@pytest.fixture
def fleet(tmp_path, pg_rig, redis_server):
    """Processes on the database of `pg_rig`, and on Redis."""
    with Fleet(tmp_path / "fleet", pg_rig.env, broker_url=redis_server.url) as processes:
        yield processes


@pytest.fixture
def solo(tmp_path):
    """Processes with no settings but a data folder of their own."""
    with Fleet(tmp_path / "solo", {}) as processes:
        yield processes
