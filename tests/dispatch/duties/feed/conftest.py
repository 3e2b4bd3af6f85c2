import pytest


@pytest.fixture
def box(make_box):
    """A Station with a change feed, whose idle polls outlast any test."""
    return make_box(poll_seconds=300)


@pytest.fixture
def rig(make_rig, sqlite_url):
    return make_rig(sqlite_url, request_timeout="5m")
