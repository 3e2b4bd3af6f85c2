import pytest

from tests.model.series.days import SETTINGS, Calendar
from tests.model.world import stepped_world


@pytest.fixture
def world(make_rig, sqlite_url):
    with stepped_world(make_rig(sqlite_url, **SETTINGS)) as stepped:
        yield stepped


@pytest.fixture
def any_world(make_rig, any_url):
    with stepped_world(make_rig(any_url, **SETTINGS)) as stepped:
        yield stepped


@pytest.fixture
def calendar(world):
    with Calendar(world) as opened:
        yield opened
