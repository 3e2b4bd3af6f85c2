import pytest

from tests.model.machine import LONG, SETTINGS
from tests.model.world import stepped_world


@pytest.fixture(params=["sqlite", "postgres"] if LONG else ["sqlite"])
def world(request, make_rig):
    with stepped_world(make_rig(request.getfixturevalue(f"{request.param}_url"), **SETTINGS)) as stepped:
        yield stepped
