import uuid

import psycopg
import pytest

from dispatch.errors import BadInput
from persistence.db.database import Database
from persistence.db.urls import parse_url
from tests.support.commands import refuse, succeed
from tests.support.doctor import examine
from tests.support.servers import HOST, Postgres


@pytest.mark.parametrize(
    ("written", "user", "password"),
    [
        ("me:head@tail", "me", "head@tail"),
        ("me:head%40tail", "me", "head@tail"),
        ("me:a@b@c:5", "me", "a@b@c:5"),
        ("me:a/b#c?d", "me", "a/b#c?d"),
        ("me:a@b?c=d", "me", "a@b?c=d"),
        ("me@server:pw", "me@server", "pw"),
        ("me", "me", None),
    ],
)
@pytest.mark.parametrize("query", ["", "?sslrootcert=/run/unit@1/ca.pem"])
def test_a_password_runs_to_the_at_sign_before_the_host(written, user, password, query):
    url = parse_url(f"postgres://{written}@db.invalid:6432/name{query}")

    assert (url.username, url.password, url.host, url.port, url.database) == (
        user,
        password,
        "db.invalid",
        6432,
        "name",
    )
    assert url.query == ({"sslrootcert": "/run/unit@1/ca.pem"} if query else {})


@pytest.mark.parametrize(
    "rest", ["me:x@hush/hush@db.invalid/name", "me:hush/name", "db.invalid/hush@hush", "me@[hush/x"]
)
def test_an_ambiguous_url_is_refused_without_quoting_it(rest):
    with pytest.raises(BadInput, match="%40") as refusal:
        parse_url(f"postgresql://{rest}")

    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize(
    ("rest", "name"),
    [
        ("/name", "localhost:5432/name"),
        ("me@one:1,[::1]:2,three/name", "one:1,[::1]:2,three:5432/name"),
        ("me@/name?host=one:1&host=two:2", "one:1,two:2/name"),
        ("/name?host=one,two&port=7", "one:7,two:7/name"),
        ("/name?host=/run/postgresql", "/run/postgresql:5432/name"),
        ("me@%2Frun%2Fpostgresql/name", "/run/postgresql:5432/name"),
        ("me@one:1/name?password=a@hush", "one:1/name"),
    ],
)
def test_the_name_has_every_server_and_no_password(rest, name, monkeypatch):
    for variable in ("PGHOST", "PGPORT"):
        monkeypatch.delenv(variable, raising=False)

    assert Database(f"postgresql://{rest}").name == name


def test_a_password_with_an_at_sign_is_never_printed(rig, box, monkeypatch):
    box.go_down()
    monkeypatch.setenv("SENDLATER_DATABASE_URL", f"postgresql://me:head@hush@{HOST}:{box.port}/name")

    assert "hush" not in refuse(rig, 1, f"{HOST}:{box.port}/name", "list").err + rig.cli("doctor").out


@pytest.mark.parametrize(
    "form", ["postgres@{0},{1},{2}/{name}", "postgres@/{name}?host={0}&host={1}&host={2}"]
)
def test_of_several_servers_the_one_that_takes_writes_is_used(rig, box, postgres, standby, monkeypatch, form):
    name = f"several_{uuid.uuid4().hex}"
    for server in (postgres, standby):
        with psycopg.connect(
            server.url(), autocommit=True, options="-c default_transaction_read_only=off"
        ) as admin:
            admin.execute(f"CREATE DATABASE {name}")
    box.go_down()
    servers = [f"{HOST}:{each.port}" for each in (box, standby, postgres)]
    monkeypatch.setenv("SENDLATER_DATABASE_URL", "postgresql://" + form.format(*servers, name=name))

    succeed(rig, "migrate")

    assert succeed(rig, "list")["items"] == []
    assert ",".join(servers) in examine(rig)["database"]["found"]


@pytest.fixture(scope="module")
def standby():
    with Postgres({"default_transaction_read_only": "on"}) as server:
        yield server
