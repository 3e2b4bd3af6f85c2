import pytest

from tests.persistence.desk import Desk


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
