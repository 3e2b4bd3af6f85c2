import pytest

from sandbox import WebhookReceiver


@pytest.fixture
def alice(rig, box):
    return rig.enrol(box)


@pytest.fixture
def receiver():
    with WebhookReceiver() as started:
        yield started
