import pytest

from sandbox import WebhookReceiver


@pytest.fixture
def receiver():
    with WebhookReceiver() as started:
        yield started
