import tempfile

import pytest

from tests.simulation.morning import Morning
from tests.simulation.virtual_time import VirtualTime
from tests.support.blocking import BlockingClient
from worker.settings import load_settings
from worker.storage import new_master_key


@pytest.fixture
def simulate(monkeypatch, sqlite_url):
    """Plays `story(morning)` on a virtual clock with default settings, and returns the morning."""
    monkeypatch.setenv("SENDLATER_DATABASE_URL", sqlite_url)
    monkeypatch.setenv("SENDLATER_MASTER_KEY", new_master_key())
    client = BlockingClient(load_settings(), print)

    def run(load, story):
        async def play():
            async with Morning(load, client, socket_path) as morning:
                await story(morning)
            return morning

        with pytest.MonkeyPatch.context() as patch:
            clock = VirtualTime(patch, socket_path)
            clock.govern(client.store.database)
            return clock.run(play())

    # The path of a socket must be shorter than pytest's own folders may be.
    with tempfile.TemporaryDirectory() as folder:
        socket_path = f"{folder}/station"
        yield run
    client.close()
