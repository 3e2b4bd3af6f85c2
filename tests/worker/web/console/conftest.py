import pytest


@pytest.fixture
def hers(web, alice):
    """Alice's session."""
    return web.sign_in(web.token("alice"))
