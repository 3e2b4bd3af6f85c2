from contextlib import ExitStack
from datetime import timedelta

import pytest

import sendlater


@pytest.fixture(params=["local", "remote"])
def arguments(request, rig, make_web):
    """What makes a holder's scheduler in each form. Only the first call can give the server settings."""
    servers = []

    def of(holder="alice", **settings):
        if request.param == "local":
            return {"holder": holder}
        servers[:] = servers or [make_web(rig, **settings)]
        return {"url": servers[0].url, "token": servers[0].token(holder)}

    return of


@pytest.fixture
def connect(alice, arguments):
    with ExitStack() as stack:
        yield lambda *holder, **settings: stack.enter_context(
            sendlater.Scheduler(**arguments(*holder, **settings))
        )


@pytest.fixture
def scheduler(connect):
    return connect()


@pytest.fixture
def send(scheduler, alice):
    return lambda text="Hello", **options: scheduler.send(
        text, **{"strand": alice.strand_id, "at": timedelta(hours=1)} | options
    )
