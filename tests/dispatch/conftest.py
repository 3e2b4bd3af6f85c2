from concurrent.futures import ThreadPoolExecutor

import pytest

from persistence import schema
from persistence.db.database import Database
from tests.support.servers import SteppingPostgres


@pytest.fixture(scope="module")
def _stepping_server():
    with SteppingPostgres() as server:
        template = server.create_database()
        schema.migrate(Database(template, pooled=False))
        yield server, template


@pytest.fixture
def set_clock(_stepping_server):
    """Sets the clock of `stepping_rig`'s database so many seconds ahead."""
    server, _ = _stepping_server
    yield server.set_clock
    server.set_clock(0)


@pytest.fixture
def stepping_rig(_stepping_server, set_clock, make_rig):
    server, template = _stepping_server
    return make_rig(server.create_database(template), sync_interval="200ms")


@pytest.fixture
def background():
    """For a command that has to be under way while the test does something else."""
    with ThreadPoolExecutor(1) as executor:
        yield executor
