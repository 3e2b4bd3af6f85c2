import pytest


@pytest.fixture
def api(web, alice):
    """A client with alice's token."""
    return web.client(web.token("alice"))


@pytest.fixture
def operator(web):
    return web.client(web.token(None))
