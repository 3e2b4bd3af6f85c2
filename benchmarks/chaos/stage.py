"""The servers, Stations and processes of one campaign, all on loopback and all gone afterwards."""

import json
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import psycopg

from benchmarks.chaos.evidence import Row, now
from benchmarks.chaos.gauge import Gauge
from benchmarks.chaos.scaling import LEASE_SECONDS, REQUEST_TIMEOUT_SECONDS, WINDOW_SECONDS, scaled_constants
from benchmarks.chaos.script import STATIONS, TIGHT_STATIONS
from persistence import schema
from sandbox import Sandbox
from tests.support.blocking import BlockingClient
from tests.support.processes import Fleet, Process
from tests.support.servers import Postgres, Redis
from worker.settings import Settings
from worker.storage import connect, new_master_key

_SETTINGS = {
    "lease": f"{LEASE_SECONDS}s",
    "request_timeout": f"{REQUEST_TIMEOUT_SECONDS}s",
    "retry_base": "50ms",
    "sync_interval": "10s",
}
_LATENCY_SECONDS = 0.1
_ROOMY_TIMES_TIGHT = 6
_HIDING_STATION = TIGHT_STATIONS[1]
# In seconds. Each is far longer than a run, so a stored time shows under which step it was written.
CLOCK_STEPS = (7200, 172_800, -7200)

# A commit that does not ask for durability stays in memory for as long as PostgreSQL allows.
_POSTGRES = {"fsync": "on", "synchronous_commit": "off", "wal_writer_delay": "10s"}
_WORKERS = 2
_PROCESSES_PER_WORKER = 2
_BEATS = 2

# The product does not keep this, and the order's exception for late discoveries needs it.
_NOTE_DISCOVERIES = """
    ALTER TABLE deliveries
    ADD discovered_at bigint NOT NULL DEFAULT floor(extract(epoch FROM clock_timestamp()) * 1000)
"""
# The product's queries then find this clock first. With libfaketime, which allocates memory in PostgreSQL's signal
# handlers, the campaign's many timeouts now and then crash the server.
ADD_A_CLOCK_TO_STEP = """
    CREATE SCHEMA stepped;
    CREATE TABLE stepped.clock AS SELECT 0 AS seconds_ahead;
    CREATE FUNCTION stepped.statement_timestamp() RETURNS timestamptz STABLE LANGUAGE plpgsql AS $$ BEGIN
        RETURN pg_catalog.statement_timestamp() + make_interval(secs => (SELECT seconds_ahead FROM stepped.clock));
    END $$;
    ALTER ROLE CURRENT_USER SET search_path = public, stepped, pg_catalog
"""
_ROWS = """
    SELECT id, state, reason, discovered_at, frozen_at, digest,
        ARRAY(SELECT started_at FROM attempts WHERE delivery_pk = pk),
        ARRAY(SELECT s.digest FROM superseded_events AS s WHERE s.delivery_pk = pk)
    FROM deliveries WHERE kind = 'send'
"""


class Post:
    """A place in the fleet, refilled as a supervisor would when its process is gone."""

    def __init__(self, start: Callable[[], Process]) -> None:
        self._start = start
        self.process = start()
        # Held by the fault that is at work on it.
        self.lock = threading.Lock()
        self.killed: set[Process] = set()
        self.maimed: set[Process] = set()
        self.deaths = 0

    @property
    def has_started(self) -> bool:
        return any(f'"{role}_started"' in self.process.err for role in ("worker", "beat"))

    def refill(self) -> None:
        if not self.process.is_running:
            # One that starts while a server is down is meant to exit.
            is_expected = self.process in self.killed or not self.has_started
            # So is one that loses a process of its pool before Celery has seen it come up.
            is_expected |= (
                self.process in self.maimed and "Could not start worker processes" in self.process.err
            )
            self.deaths += not is_expected
            self.process.kill()
            self.process = self._start()


class Stage:
    def __init__(self, stack: ExitStack, folder: Path, tight_limit: int, broken: str | None) -> None:
        # The caller's own settings could name a real database or webhook.
        ours = {name: value for name, value in os.environ.items() if not name.startswith("SENDLATER_")}
        stack.enter_context(mock.patch.dict(os.environ, ours, clear=True))
        stack.enter_context(scaled_constants())
        self.gauge = stack.enter_context(Gauge())
        self.postgres = stack.enter_context(Postgres(_POSTGRES))
        stack.callback(lambda: (folder / "postgres.log").write_text(self.postgres.log()))
        self.redis = stack.enter_context(Redis())
        self.limits = [
            tight_limit * (1 if n in TIGHT_STATIONS else _ROOMY_TIMES_TIGHT) for n in range(STATIONS)
        ]
        self.stations = [
            stack.enter_context(
                Sandbox(rate_window=WINDOW_SECONDS, advertise_limit=False)
                if n == _HIDING_STATION
                else Sandbox(rate_window=WINDOW_SECONDS, rate_limit=limit)
            )
            for n, limit in enumerate(self.limits)
        ]
        for number, station in enumerate(self.stations):
            stack.callback(_log_requests, station, folder / f"station-{number}.log")
        self._url = self.postgres.create_database()
        chosen: dict[str, Any] = {
            **_SETTINGS,
            "home": folder,
            "database_url": self._url,
            "broker_url": self.redis.url,
            "master_key": new_master_key(),
        }
        settings = Settings(**chosen)
        with closing(connect(settings, pooled=False)) as database:
            schema.migrate(database)
        self.query(_NOTE_DISCOVERIES)
        self.query(ADD_A_CLOCK_TO_STEP)
        self.client = BlockingClient(settings, warn=lambda _: None)
        stack.callback(self.client.close)

        # The deliveries as they were just before the restore.
        self.forgotten: dict[str, Row] = {}
        self.restored_at: int | None = None
        self._supervising = threading.Lock()
        self._fleet = fleet = Fleet(folder, {}, **chosen)
        stack.callback(self.stop_fleet)
        launcher = "benchmarks.chaos.launcher", broken or ""
        worker = partial(fleet.python, "-m", *launcher, "worker", "--concurrency", _PROCESSES_PER_WORKER)
        self.workers = [Post(worker) for _ in range(_WORKERS)]
        self.posts = [*self.workers, *(Post(fleet.beat) for _ in range(_BEATS))]

    def harden_stations(self) -> None:
        """Left until the holders are enrolled, which is done one by one and not tried again after a 429."""
        for station, limit in zip(self.stations, self.limits, strict=True):
            station.set_rate_limit(limit)
            station.set_latency(_LATENCY_SECONDS)

    def set_clock(self, seconds_ahead: int) -> None:
        self.query(f"SET synchronous_commit = on; UPDATE stepped.clock SET seconds_ahead = {seconds_ahead}")

    def supervise(self) -> None:
        with self._supervising:
            for post in self.posts:
                post.refill()

    def back_up(self) -> float:
        return self.postgres.back_up(self._url)

    def restore(self) -> None:
        """Every process is killed, and is replaced once the backup is in place."""
        with self._supervising:
            for post in self.posts:
                post.killed.add(post.process)
                post.process.kill()
            self.forgotten = self.rows()
            self.postgres.restore(self._url)
            self.restored_at = now()

    def stop_fleet(self) -> None:
        for process in self._fleet.processes:
            process.kill()

    def connect(self) -> psycopg.Connection[Any]:
        return psycopg.connect(
            self._url, autocommit=True, connect_timeout=10, options="-c statement_timeout=30s"
        )

    def query(self, statement: str) -> list[Any]:
        with self.connect() as connection:
            cursor = connection.execute(statement.encode())
            return cursor.fetchall() if cursor.description else []

    def rows(self) -> dict[str, Row]:
        """One that was sent and retired between the backup and the restore may be known only from before it."""
        rows = {
            plan_id: Row(
                state,
                reason,
                _unstepped(found),
                frozen and _unstepped(frozen),
                digest,
                [*map(_unstepped, attempts)],
                superseded,
            )
            for plan_id, state, reason, found, frozen, digest, attempts, superseded in self.query(_ROWS)
        }
        for plan_id, forgotten in self.forgotten.items():
            rows[plan_id] = rows[plan_id].after(forgotten) if plan_id in rows else forgotten
        return rows

    def complaints(self) -> Counter[str]:
        """How often the fleet logged each warning and error."""
        counts: Counter[str] = Counter()
        for process in self._fleet.processes:
            for line in process.err.splitlines():
                # A kill may cut a line short.
                if line.startswith("{") and line.endswith("}") and '"level": "info"' not in line:
                    counts[json.loads(line)["event"]] += 1
        return counts


def _unstepped(stored: int) -> int:
    return min((stored - step * 1000 for step in (0, *CLOCK_STEPS)), key=lambda at: abs(at - now()))


@contextmanager
def open_stage(folder: Path, tight_limit: int, broken: str | None) -> Iterator[Stage]:
    with ExitStack() as stack:
        yield Stage(stack, folder, tight_limit, broken)


def _log_requests(station: Sandbox, path: Path) -> None:
    """A wait for allowance can be explained only by what the Station saw meanwhile."""
    path.write_text("".join(f"{json.dumps(asdict(request))}\n" for request in station.requests))
