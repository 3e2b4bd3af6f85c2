import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
import redis

from tests.support import servers
from tests.support.servers import HOST, Postgres, Redis


@pytest.fixture(scope="module")
def own_postgres():
    with Postgres({"work_mem": "7MB"}) as server:
        yield server


def query(url, statement):
    with psycopg.connect(url) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def test_postgres_lays_settings_over_its_defaults(own_postgres):
    assert query(own_postgres.url(), "SHOW work_mem") == [("7MB",)]
    assert query(own_postgres.url(), "SHOW fsync") == [("off",)]


def test_a_clone_starts_as_its_template_and_then_goes_its_own_way(own_postgres):
    template = own_postgres.create_database()
    query(template, "CREATE TABLE notes AS SELECT 'café' AS body")
    clone = own_postgres.create_database(template)
    query(clone, "INSERT INTO notes VALUES ('only in the clone')")

    assert "café\nonly in the clone" in own_postgres.dump(clone)
    assert "only in the clone" not in own_postgres.dump(template)


def test_a_database_is_dropped_even_while_in_use(own_postgres):
    url = own_postgres.create_database()
    with psycopg.connect(url, autocommit=True):
        own_postgres.drop_database(url)

    with pytest.raises(psycopg.OperationalError, match="does not exist"):
        psycopg.connect(url)


@pytest.mark.parametrize("immediate", [False, True])
def test_postgres_comes_back_at_the_same_url_with_its_rows(own_postgres, immediate):
    url = own_postgres.create_database()
    query(url, "CREATE TABLE notes AS SELECT 1")

    own_postgres.stop(immediate)
    own_postgres.start()

    assert query(url, "TABLE notes") == [(1,)]
    assert ("automatic recovery" in own_postgres.log()) == immediate


def test_redis_comes_back_at_the_same_url_empty():
    with Redis() as server:
        url = server.url
        with redis.Redis.from_url(url) as client:
            client.set("key", "value")

        server.stop()
        server.start()

        with redis.Redis.from_url(url) as client:
            assert client.dbsize() == 0
    assert not server.folder.exists()


@pytest.mark.parametrize("kind", [Postgres, Redis])
def test_another_port_is_tried_if_the_first_was_taken_meanwhile(kind, monkeypatch):
    with socket.create_server((HOST, 0)) as squatter:
        taken = squatter.getsockname()[1]
        offers, free_port = [taken], servers.free_port
        monkeypatch.setattr(servers, "free_port", lambda: offers.pop() if offers else free_port())

        with kind() as server:
            assert not offers
            assert server.port != taken


def test_a_server_that_cannot_start_says_why_and_leaves_nothing_behind():
    server = Postgres({"no_such_setting": 1})

    with pytest.raises(RuntimeError, match="no_such_setting"), server:
        pass

    assert not server.folder.exists()


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_server_that_was_never_closed_ends_with_the_test_process(interrupted, pytestconfig):
    Redis()  # Skips here, rather than in the child, if Redis is missing.
    script = (
        "import signal, sys\n"
        "from tests.support.servers import Redis\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "server = Redis().__enter__()\n"
        "print(server._process.pid, server.folder, flush=True)\n"
        "sys.stdin.read()\n"
    )
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=pytestconfig.rootpath, text=True, **pipes
    ) as child:
        pid, folder = child.stdout.readline().strip().split(maxsplit=1)
        if interrupted:
            child.send_signal(signal.SIGINT)
            child.wait(30)
        child.communicate(timeout=30)

    assert not Path(folder).exists()
    with pytest.raises(ProcessLookupError):
        os.getpgid(int(pid))


@pytest.mark.parametrize(("kind", "package"), [(Postgres, "postgresql"), (Redis, "redis-server")])
@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_a_missing_program_skips_except_in_ci(kind, package, ci, outcome, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CI", ci)
    monkeypatch.setattr(servers, "_POSTGRES_FOLDERS", ())

    # Both are caught, or a wrong skip would skip this test instead of failing it.
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match=f"install {package}") as raised:
        kind()

    assert raised.type is outcome
