"""`serve`, and the server inside `run`, as real processes."""

import os
import signal
import socket

import pytest
import requests

from tests.support.processes import PATIENCE, Fleet
from tests.support.waiting import wait_until
from tests.support.web import Api

pytestmark = pytest.mark.system


@pytest.fixture
def processes(tmp_path, rig):
    with Fleet(tmp_path / "fleet", rig.env) as fleet:
        yield fleet


def test_run_serves_and_sends_replaces_a_dead_server_and_leaves_nothing_behind(processes, rig, alice):
    run = processes.run(http_addr="127.0.0.1:0")
    with Api(run.wait_for_event("http_started")["url"], rig.client.create_token("alice")[1]) as api:
        api.headers["Connection"] = "close"
        rig.wait_for(api.schedule(strand=alice.strand_id, realm=alice.realm_id, at="now")["id"], "sent")

        [server] = set(run.survivors()) - {run.pid}
        os.kill(server, signal.SIGKILL)
        run.wait_for_event("http_restarted")
        assert api.succeed("GET", "/v1/me")["holder"] == "alice"

        assert run.stop() == 0
        assert (run.survivors(), len(run.events("http_stopped"))) == ([], 1)
        with pytest.raises(requests.ConnectionError):
            api.get("/healthz")


def test_the_server_ends_when_run_is_killed(processes):
    run = processes.run(http_addr="127.0.0.1:0")
    run.wait_for_event("http_started")

    run.signal(signal.SIGKILL)

    wait_until(lambda: not run.survivors(), PATIENCE, "the server to end")


def test_run_serves_nothing_unless_it_is_asked_to(processes):
    run = processes.run()

    assert run.get("/readyz")[0] == 200
    assert run.survivors() == [run.pid]


@pytest.mark.parametrize("command", ["run", "serve"])
def test_an_address_that_is_taken_is_named(command, processes):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        refused = processes.sendlater(command, http_addr=address)

        assert refused.wait() == 1
    assert f"HTTP cannot be served on {address}" in refused.err
