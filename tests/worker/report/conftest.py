import pytest

from tests.worker.report.history import History


@pytest.fixture
def history(rig):
    return History(rig.store.database)


@pytest.fixture
def any_history(any_rig):
    return History(any_rig.store.database)
