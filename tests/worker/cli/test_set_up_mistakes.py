"""What an operator gets wrong first is named, not reported as unexpected."""

import uuid

import psycopg
import pytest
from sqlalchemy import make_url

from tests.support.commands import refuse, succeed


def test_a_role_that_does_not_own_the_database_is_told_so(rig, postgres_url, monkeypatch):
    role = f"guest_{uuid.uuid4().hex}"
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {role} LOGIN")
    monkeypatch.setenv("SENDLATER_DATABASE_URL", str(make_url(postgres_url).set(username=role)))

    refuse(rig, 2, "connect as the database's owner", "migrate")
    assert "owner" in rig.cli("doctor", "--json").json["items"][-1]["mend"]


def test_an_unknown_option_in_the_database_url_is_named(rig, postgres_url, monkeypatch):
    monkeypatch.setenv("SENDLATER_DATABASE_URL", f"{postgres_url}?ssl=true")

    refuse(rig, 2, '"ssl"', "migrate")


@pytest.mark.parametrize("option", ["foo=1", "socket_timeout=soon"])
def test_an_unknown_option_in_the_broker_url_is_refused(rig, redis_server, monkeypatch, option):
    monkeypatch.setenv("SENDLATER_BROKER_URL", f"{redis_server.url}?{option}")

    assert "not valid" in rig.cli("doctor", "--json").json["items"][0]["found"]


def test_a_database_without_an_encoding_works(rig, postgres, monkeypatch):
    name = f"ascii_{uuid.uuid4().hex}"
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
    monkeypatch.setenv("SENDLATER_DATABASE_URL", postgres.url(name))

    succeed(rig, "migrate")
    assert succeed(rig, "list")["items"] == []
