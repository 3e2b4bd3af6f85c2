import pytest


@pytest.fixture
def api(web, alice):
    """A client with alice's token. She has a Strand called General."""
    web.rig.client.strands(web.rig.client.holder("alice"), [alice.realm_id])
    return web.client(web.token("alice"))


@pytest.fixture
def operator(web):
    return web.client(web.token(None))
