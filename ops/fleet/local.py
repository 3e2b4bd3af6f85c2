"""Runs the demo profile's commands, with its environment, on loopback. Nothing outlives it."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Self

import psycopg
from psycopg import sql

from ops.fleet.compose import CHECKOUT, Service, demo_services
from ops.fleet.prometheus import Prometheus, write_config
from tests.support.servers import HOST, Postgres, Redis, free_port

_PATIENCE_SECONDS = 120
_POLL_SECONDS = 0.2
# The ports that the containers listen on.
_POSTGRES, _REDIS, _SANDBOX, _METRICS, _BEAT, _WEB = "5432", "6379", "8800", "9464", "9465", "8480"
_PLACE = re.compile(r"\b(?:postgres|redis|sandbox)(?=:\d)|0\.0\.0\.0|(?<=[:=])\d{4}\b|/bundles\b")
_COMPLETED, _HEALTHY = "service_completed_successfully", "service_healthy"


class FleetError(Exception):
    pass


@dataclass
class Replica:
    """Stands for one container: a process group, with a log."""

    name: str
    service: Service
    folder: Path
    # Where it serves HTTP, if it does.
    address: str
    _process: subprocess.Popen[bytes] | None = field(default=None, init=False)

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    @property
    def log(self) -> Path:
        return self.folder / f"{self.name}.log"

    def start(self) -> None:
        with self.log.open("ab") as log:
            self._process = self._spawn(self.service.command, log.fileno())

    def stop(self) -> None:
        """As a crash does, since nothing here is worth an orderly end."""
        if self._process is not None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._process = None

    def is_healthy(self) -> bool:
        check = self.service.health_check
        return not check or self._spawn(check, subprocess.DEVNULL).wait() == 0

    def wait_until_done(self) -> None:
        """For a job that runs once."""
        self.wait_for(lambda: self._process is None or self._process.poll() == 0)
        self._process = None

    def wait_for(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            has_ended = self._process is None or self._process.poll() is not None
            if condition():
                return
            if has_ended or time.monotonic() > deadline:
                raise FleetError(f"{self.name} did not come up:\n{self.log.read_text()[-2000:]}")
            time.sleep(_POLL_SECONDS)

    def _spawn(self, command: list[str], output: int) -> subprocess.Popen[bytes]:
        # Like a container, it sees none of the caller's settings or proxies.
        environment = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(CHECKOUT),
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder),
            **self.service.environment,
        }
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


class LocalFleet:
    """`speed` divides Prometheus's windows and intervals."""

    def __init__(self, workers: int = 2, speed: int = 1, prometheus_port: int = 0) -> None:
        self._workers, self._speed, self._prometheus_port = workers, speed, prometheus_port
        self._services = demo_services()
        self._stack = ExitStack()
        self._ports: set[int] = set()
        self.replicas: dict[str, list[Replica]] = {}

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self._stack.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _start(self) -> None:
        if not shutil.which("prometheus"):
            raise FleetError("Prometheus is not installed; get it with `apt install prometheus`.")
        self.folder = Path(tempfile.mkdtemp(prefix="sendlater-fleet-"))
        self._stack.callback(shutil.rmtree, self.folder, ignore_errors=True)
        self.postgres = self._stack.enter_context(Postgres({"fsync": "on"}))
        self.redis = self._stack.enter_context(Redis())
        self._create_database()
        self._plan_replicas()
        prometheus = self._start_prometheus()
        ours = {name: self._services[name].depends_on for name in self.replicas}
        for name in TopologicalSorter(ours).static_order():
            for needed, condition in ours.get(name, {}).items():
                self._wait(needed, condition)
            for replica in self.replicas.get(name, []):
                self._launch(replica)
        self._wait("add-holders", _COMPLETED)
        for name in ("beat", "worker", "web"):
            self._wait(name, _HEALTHY)
        prometheus.wait_for(lambda: "Server is ready" in prometheus.log.read_text())

    def _create_database(self) -> None:
        given = self._services["postgres"].environment
        user, database = sql.Identifier(given["POSTGRES_USER"]), sql.Identifier(given["POSTGRES_DB"])
        with psycopg.connect(self.postgres.url(), autocommit=True) as connection:
            connection.execute(sql.SQL("CREATE USER {}").format(user))
            connection.execute(sql.SQL("CREATE DATABASE {} OWNER {}").format(database, user))

    def _plan_replicas(self) -> None:
        shared = {
            **dict.fromkeys(("postgres", "redis", "sandbox", "0.0.0.0"), HOST),
            _POSTGRES: str(self.postgres.port),
            _REDIS: str(self.redis.port),
            _SANDBOX: self._new_port(),
            "/bundles": str(self.folder / "bundles"),
        }
        for name, service in self._services.items():
            if service.is_ours:
                names = [f"{name}-{n + 1}" for n in range(self._workers)] if name == "worker" else [name]
                self.replicas[name] = []
                for replica in names:
                    port = shared[_SANDBOX] if name == "sandbox" else self._new_port()
                    moved = _moved(service, {**shared, _METRICS: port, _BEAT: port, _WEB: port})
                    self.replicas[name].append(Replica(replica, moved, self.folder, f"{HOST}:{port}"))

    def _start_prometheus(self) -> Replica:
        address, home = f"{HOST}:{self._prometheus_port or self._new_port()}", self.folder / "prometheus"
        targets = {name: [each.address for each in replicas] for name, replicas in self.replicas.items()}
        config = write_config(home, targets, self._speed)
        command = [
            "prometheus",
            f"--config.file={config}",
            f"--storage.tsdb.path={home / 'data'}",
            f"--web.listen-address={address}",
        ]
        replica = Replica("prometheus", Service(False, command, {}, [], {}), self.folder, address)
        self._launch(replica)
        self.prometheus = Prometheus(f"http://{address}")
        return replica

    def _launch(self, replica: Replica) -> None:
        self._stack.callback(replica.stop)
        replica.start()

    def _wait(self, name: str, condition: str) -> None:
        for replica in self.replicas.get(name, []):
            if condition == _COMPLETED:
                replica.wait_until_done()
            elif condition == _HEALTHY:
                replica.wait_for(replica.is_healthy)

    def _new_port(self) -> str:
        """Ports are chosen before any is bound, so the system may offer one twice."""
        while (port := free_port()) in self._ports:
            pass
        self._ports.add(port)
        return str(port)


def _moved(service: Service, places: dict[str, str]) -> Service:
    """The containers' hosts, ports and folders become this machine's."""

    def move(word: str) -> str:
        return _PLACE.sub(lambda match: places.get(match[0], match[0]), word)

    return replace(
        service,
        command=[move(word) for word in service.command],
        environment={name: move(value) for name, value in service.environment.items()},
        health_check=[move(word) for word in service.health_check],
    )
