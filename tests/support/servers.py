"""Real PostgreSQL and Redis servers that live in a temporary folder, on a free loopback port."""

import atexit
import os
import pwd
import re
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn, Self
from urllib.parse import urlsplit

import psycopg
import pytest
from psycopg import sql

from tests.support.waiting import wait_until

HOST = "127.0.0.1"

_PORT_ATTEMPTS = 5
_STOP_SECONDS = 20
_POSTGRES_PROGRAMS = ("initdb", "postgres", "pg_dump")
# Debian, Red Hat and Homebrew keep the server's programs off PATH.
_POSTGRES_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
)
_FAKETIME_LIBRARIES = (
    "usr/lib/*/faketime/libfaketime.so.1",
    "usr/lib*/faketime/libfaketime.so.1",
    "usr/local/lib/faketime/libfaketime.so.1",
)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


class _Server(ABC):
    """A child process in the tests' own process group, so that Ctrl-C reaches it too."""

    _name: str
    _stop_signal: signal.Signals
    _crash_signal: signal.Signals

    def __init__(self) -> None:
        self.port = 0
        self._process: subprocess.Popen[bytes] | None = None
        self._owner: pwd.struct_passwd | None = None

    def __enter__(self) -> Self:
        self.folder = _temporary_folder(f"sendlater-{self._name.lower()}-", self._owner)
        atexit.register(self._close)
        try:
            self._prepare()
            self._start_on_a_free_port()
        except BaseException:
            self._close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def start(self) -> None:
        """Start again after `stop`, on the same port. Does nothing if the server is running."""
        if self._process is None or self._process.poll() is not None:
            # An outgoing connection may have borrowed the port for a moment.
            wait_until(self._launch, what=f"{self._name} to get port {self.port} back")

    def stop(self, immediate: bool = False) -> None:
        """`immediate` skips the orderly shutdown, as a crash does."""
        if self._process is None:
            return
        self._process.send_signal(self._crash_signal if immediate else self._stop_signal)
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._process = None

    def log(self) -> str:
        """What the server has printed since it last started."""
        return (self.folder / "log").read_text(errors="replace")

    @abstractmethod
    def _prepare(self) -> None: ...

    @abstractmethod
    def _command(self) -> list[str]: ...

    @abstractmethod
    def _is_ready(self, pid: int) -> bool:
        """Judged from the server's own files: whatever answers on the port may be somebody else."""

    def _start_on_a_free_port(self) -> None:
        for _ in range(_PORT_ATTEMPTS):
            self.port = free_port()
            if self._launch():
                return
        raise RuntimeError(f"{self._name} found {_PORT_ATTEMPTS} ports in a row taken")

    def _launch(self) -> bool:
        """False if the port is taken."""
        with (self.folder / "log").open("wb") as log:
            process = self._process = subprocess.Popen(
                self._command(), stdout=log, stderr=subprocess.STDOUT, **self._child_options()
            )
        wait_until(
            lambda: process.poll() is not None or self._is_ready(process.pid), 60, f"{self._name} to start"
        )
        if process.poll() is None:
            return True
        if re.search("Address (already )?in use", self.log()):
            return False
        raise RuntimeError(f"{self._name} did not start:\n{self.log()}")

    def _child_options(self) -> dict[str, Any]:
        # PG* variables describe the developer's own server. The C locale keeps the log in English.
        env = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        options = {"cwd": self.folder, "env": {**env, "LC_ALL": "C"}, "stdin": subprocess.DEVNULL}
        if self._owner is None:
            return options
        return {**options, "user": self._owner.pw_uid, "group": self._owner.pw_gid, "extra_groups": []}

    def _close(self) -> None:
        self.stop(immediate=True)
        shutil.rmtree(self.folder, ignore_errors=True)
        atexit.unregister(self._close)


class Postgres(_Server):
    """`settings` are laid over the defaults: pass `{"fsync": "on"}` to measure durable writes."""

    _name = "PostgreSQL"
    # SIGTERM would wait for every client to leave.
    _stop_signal = signal.SIGINT
    _crash_signal = signal.SIGQUIT

    def __init__(self, settings: Mapping[str, object] | None = None) -> None:
        super().__init__()
        self._programs = _find_postgres()
        self._settings = {"fsync": "off", **(settings or {})}
        if os.geteuid() == 0:
            self._owner = _unprivileged_user()

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://postgres@{HOST}:{self.port}/{database}"

    def create_database(self, template: str | None = None) -> str:
        """Return the URL of a new database. `template` is the URL or name of one that nobody has open."""
        name = f"test_{uuid.uuid4().hex}"
        self._execute("CREATE DATABASE {} TEMPLATE {}", name, _database_name(template or "template0"))
        return self.url(name)

    def drop_database(self, url: str) -> None:
        self._execute("DROP DATABASE IF EXISTS {} WITH (FORCE)", _database_name(url))

    def dump(self, url: str, *options: str) -> str:
        """Schema and rows as SQL. Note that `bytea` values appear in hex."""
        return self._run("pg_dump", *options, "--dbname", self.url(_database_name(url)))

    def back_up(self, url: str) -> float:
        """Keep one backup, made as the manual says. Returns a time from which on it has no write."""
        with psycopg.connect(self.url(_database_name(url))) as connection:
            (snapshot,) = connection.execute("SELECT pg_export_snapshot()").fetchone()
            taken_at = time.time()
            self.dump(url, "--format=custom", "--file=backup.dump", f"--snapshot={snapshot}")
        return taken_at

    def restore(self, url: str) -> None:
        self.drop_database(url)
        self._run("pg_restore", "--create", "--exit-on-error", "--dbname", self.url(), "backup.dump")

    def _execute(self, statement: str, *names: str) -> None:
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(sql.SQL(statement).format(*map(sql.Identifier, names)))

    def _run(self, program: str, *arguments: str) -> str:
        done = subprocess.run(
            [self._programs / program, *arguments],
            capture_output=True,
            encoding="utf-8",
            timeout=120,
            **self._child_options(),
        )
        if done.returncode:
            raise RuntimeError(f"{program} failed:\n{done.stderr}")
        return str(done.stdout)

    def _prepare(self) -> None:
        self._run(
            "initdb", "--pgdata=data", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-sync"
        )

    def _command(self) -> list[str]:
        where = {"listen_addresses": HOST, "port": self.port, "unix_socket_directories": ""}
        settings = [f"--{name}={value}" for name, value in {**self._settings, **where}.items()]
        return [str(self._programs / "postgres"), "-D", str(self.folder / "data"), *settings]

    def _is_ready(self, pid: int) -> bool:
        try:
            words = (self.folder / "data" / "postmaster.pid").read_text().split()
        except FileNotFoundError:
            return False
        return words[:1] == [str(pid)] and words[-1] == "ready"


class SteppingPostgres(Postgres):
    """A PostgreSQL whose clock can be set wrong, and right again, while it runs."""

    def __init__(self, settings: Mapping[str, object] | None = None) -> None:
        super().__init__(settings)
        self._library = next(
            (found for pattern in _FAKETIME_LIBRARIES for found in Path("/").glob(pattern)), None
        ) or _missing("libfaketime", "`apt install libfaketime` (these tests need Linux)")

    def set_clock(self, seconds_ahead: float) -> None:
        """Takes effect at once, in open connections too. Negative is slow, and 0 is right."""
        # Replaced in one step, since the server reads the file whenever it asks for the time.
        draft = self.folder / "clock.new"
        draft.write_text(f"{seconds_ahead:+f}\n")
        draft.chmod(0o644)
        draft.replace(self.folder / "clock")

    def _prepare(self) -> None:
        super()._prepare()
        self.set_clock(0)

    def _command(self) -> list[str]:
        return [
            "env",
            f"LD_PRELOAD={self._library}",
            f"FAKETIME_TIMESTAMP_FILE={self.folder / 'clock'}",
            "FAKETIME_NO_CACHE=1",
            # As on a real machine, where a step moves only the wall clock.
            "FAKETIME_DONT_FAKE_MONOTONIC=1",
            "NO_FAKE_STAT=1",
            *super()._command(),
        ]


class Redis(_Server):
    """Keeps nothing on disk, so a restart loses every key.

    `lines` go into its configuration. With a `certificate`, whose file holds the key too, it speaks only TLS.
    """

    _name = "Redis"
    _stop_signal = signal.SIGTERM
    _crash_signal = signal.SIGKILL

    def __init__(self, *lines: str, certificate: Path | None = None) -> None:
        super().__init__()
        self._lines = [f"bind {HOST}", 'save ""', "appendonly no", *lines]
        self._port_option = "--tls-port" if certificate else "--port"
        if certificate:
            self._lines += ["port 0", f'tls-cert-file "{certificate}"', f'tls-key-file "{certificate}"']
        self._program = (
            shutil.which("redis-server")
            or shutil.which("valkey-server")
            or _missing("Redis", "`apt install redis-server` or `brew install redis`")
        )

    @property
    def url(self) -> str:
        return f"redis://{HOST}:{self.port}/0"

    def _prepare(self) -> None:
        (self.folder / "redis.conf").write_text("\n".join(self._lines) + "\n")

    def _command(self) -> list[str]:
        return [self._program, str(self.folder / "redis.conf"), self._port_option, str(self.port)]

    def _is_ready(self, pid: int) -> bool:
        return "Ready to accept connections" in self.log()


def _missing(server: str, install: str) -> NoReturn:
    message = f"{server} is not installed; get it with {install}"
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(message, pytrace=False)
    pytest.skip(message)


def _find_postgres() -> Path:
    """One folder for all three programs, since pg_dump refuses a server newer than itself."""
    for folder in _postgres_folders():
        if all(os.access(folder / program, os.X_OK) for program in _POSTGRES_PROGRAMS):
            return folder
    _missing("PostgreSQL", "`apt install postgresql` or `brew install postgresql`")


def _postgres_folders() -> Iterator[Path]:
    if initdb := shutil.which("initdb"):
        yield Path(initdb).resolve().parent
        yield Path(initdb).parent
    if pg_config := shutil.which("pg_config"):
        answer = subprocess.run([pg_config, "--bindir"], capture_output=True, text=True)
        if answer.returncode == 0:
            yield Path(answer.stdout.strip())
    for pattern in _POSTGRES_FOLDERS:
        yield from sorted(Path("/").glob(pattern), key=_version, reverse=True)


def _version(folder: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", str(folder))]


def _unprivileged_user() -> pwd.struct_passwd:
    """PostgreSQL refuses to run as root."""
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


def _temporary_folder(prefix: str, owner: pwd.struct_passwd | None) -> Path:
    base = Path(tempfile.gettempdir()).resolve()
    if owner is None:
        return Path(tempfile.mkdtemp(prefix=prefix, dir=base))
    # Root's TMPDIR may be closed to everybody else.
    reachable = all(step.stat().st_mode & stat.S_IXOTH for step in (base, *base.parents))
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=base if reachable else "/tmp"))
    os.chown(folder, owner.pw_uid, owner.pw_gid)
    return folder


def _database_name(url_or_name: str) -> str:
    return urlsplit(url_or_name).path.lstrip("/")
