import pytest


@pytest.fixture
def alice(rig, box):
    return rig.enrol(box)
