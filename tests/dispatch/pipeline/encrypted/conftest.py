import pytest


@pytest.fixture
def box(make_box):
    """Waits are fifty times shorter here than in use, so the limit is raised to match."""
    station = make_box(feed=False, rate_limit=15_000)
    yield station
    assert station.unreadable == []
