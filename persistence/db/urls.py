"""Reading a database's URL, and naming the database without its password."""

import os
import re
from itertools import zip_longest
from pathlib import Path
from urllib.parse import unquote

from sqlalchemy import URL, exc, make_url

from dispatch.errors import BadInput

URL_SETTING = "SENDLATER_DATABASE_URL"

_POSTGRESQL = "postgresql+psycopg"
_SERVER = re.compile(r"(?:\[(?P<ipv6>[^]]+)\]|(?P<host>[^:\[\]]*))(?::(?P<port>[0-9]{0,5}))?")


def sqlite_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def parse_url(text: str | URL, given_as: str = URL_SETTING) -> URL:
    try:
        if isinstance(text, str) and (found := re.fullmatch(r"postgres(?:ql)?(?:\+\w+)?://(.*)", text)):
            return _postgresql_url(found[1])
        url = make_url(text)
        backend = url.drivername.partition("+")[0]
    except (exc.ArgumentError, ValueError):
        backend = None
    if backend == "postgresql" and isinstance(text, URL):
        return url.set(drivername=_POSTGRESQL)
    if backend == "sqlite" and url.database and url.database != ":memory:":
        return url.set(drivername="sqlite+pysqlite")
    raise BadInput(
        f"{given_as} is not usable",
        "write postgresql://USER:PASSWORD@HOST/NAME, with %40 for any other '@', or sqlite:///FILE",
    )


def servers_of(url: URL) -> list[str]:
    """Returns each PostgreSQL server that may be tried, as HOST:PORT."""
    hosts = _listed(url, "host") or _listed(url, "hostaddr") or [url.host or os.environ.get("PGHOST", "")]
    ports = _listed(url, "port") or [str(url.port or os.environ.get("PGPORT", ""))]
    servers = []
    for host, port in zip_longest(hosts, ports[: len(hosts)], fillvalue=ports[0]):
        # SQLAlchemy's own form is `host=HOST:PORT`, repeated.
        if host.count(":") != 1:
            host = f"[{host}]:{port or 5432}" if ":" in host else f"{host or 'localhost'}:{port or 5432}"
        servers.append(host)
    return servers


def _listed(url: URL, name: str) -> list[str]:
    return [item for value in url.normalized_query.get(name, ()) for item in value.split(",")]


def _postgresql_url(rest: str) -> URL:
    """SQLAlchemy and libpq end the password at its first '@', and so would show its tail as a host name."""
    rest, query = _split_off_query(rest)
    login, _, place = rest.rpartition("@")
    user, has_password, password = login.partition(":")
    if "/" in user + password.partition("@")[2]:
        raise ValueError("the last '@' may belong to the password or to the database's name")
    listed, _, database = place.partition("/")
    hosts, ports = zip(*map(_server, listed.split(",")), strict=True)
    url = URL.create(
        _POSTGRESQL,
        unquote(user) or None,
        unquote(password) if has_password else None,
        database=unquote(database) or None,
    )
    if len(hosts) == 1:
        url = url.set(host=hosts[0] or None, port=int(ports[0]) if ports[0] else None)
    else:
        url = url.set(query={"host": ",".join(hosts), "port": ",".join(port or "5432" for port in ports)})
    url = url.update_query_string(query)
    hosts_given, ports_given = _listed(url, "host"), _listed(url, "port")
    if len(ports_given) == 1 < len(hosts_given):
        # libpq applies one port to every host, but SQLAlchemy wants one for each.
        return url.update_query_dict({"port": ",".join(ports_given * len(hosts_given))})
    if len(hosts_given) > 1 and len(ports_given) not in (0, len(hosts_given)):
        raise ValueError("the ports do not match the hosts")
    return url


def _split_off_query(rest: str) -> tuple[str, str]:
    """A '?' that is followed by an '@' is part of the password, unless one of libpq's options follows it."""
    from psycopg.pq import Conninfo

    options = tuple(f"{option.keyword.decode()}=" for option in Conninfo.get_defaults())
    for mark in re.finditer(r"\?", rest):
        if "@" not in (query := rest[mark.end() :]) or query.startswith(options):
            return rest[: mark.start()], query
    return rest, ""


def _server(text: str) -> tuple[str, str]:
    if not (found := _SERVER.fullmatch(text)):
        raise ValueError("it is not HOST:PORT")
    return unquote(found["ipv6"] or found["host"]), found["port"] or ""
