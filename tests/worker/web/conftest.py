import pytest


@pytest.fixture
def api(web, alice):
    """A client with alice's token. She has a Strand called General."""
    alice.add_strand(title="General")
    return web.client(web.token("alice"))


@pytest.fixture
def operator(web):
    return web.client(web.token(None))
