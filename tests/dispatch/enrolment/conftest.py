import pytest

from tests.support.laptop import Laptop, newcomer


@pytest.fixture
def alice(box):
    return newcomer(box)


@pytest.fixture
def laptop(tmp_path, alice):
    return Laptop(tmp_path / "laptop", alice)
