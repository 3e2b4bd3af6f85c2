import shutil

import pytest

from persistence import schema
from persistence.database import Database
from tests.persistence.desk import Desk


@pytest.fixture(scope="session")
def _migrated_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "test.db"
    schema.migrate(Database(f"sqlite:///{path}", pooled=False))
    return path


@pytest.fixture
def sqlite_url(tmp_path, _migrated_file):
    """A copy, since migrating would take longer than most of these tests."""
    return f"sqlite:///{shutil.copy(_migrated_file, tmp_path)}"


@pytest.fixture
def make_desk():
    desks = []

    def make(url):
        desks.append(Desk(url))
        return desks[-1]

    yield make
    for made in desks:
        made.database.close()


@pytest.fixture
def desk(any_url, make_desk):
    return make_desk(any_url)


@pytest.fixture
def store(desk):
    return desk.store


@pytest.fixture
def alice(desk):
    return desk.add("alice")


@pytest.fixture
def claim(desk, alice):
    return desk.claim(alice)
