"""One Celery worker: what its main process sets up, and what each process that takes tasks adds."""

import os
import shutil
import signal
import stat
import tempfile
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from billiard.process import active_children, current_process

from dispatch.log import log
from persistence.store.sql_store import SqlStore
from persistence.views.lists import SqlViews
from worker.fleet.broker import broker_probe
from worker.fleet.broker_url import Broker
from worker.fleet.consumer import polled
from worker.fleet.endpoint import Check, Endpoint
from worker.fleet.health import Probe, Pulses, stuck_after_seconds, why_not_ready
from worker.fleet.host import EngineHost
from worker.fleet.metrics import scrape_registry, shared_metrics
from worker.fleet.tuning import allow_many_connections, tune_for_an_engine
from worker.settings import Settings
from worker.storage import open_store

_MAIN_SLOT = "main"
# A stop is forced after the engines have had their time, and before Docker kills the node at ten seconds.
_LONGEST_EXIT = 8.5


class Node:
    def __init__(self, settings: Settings, broker: Broker | None) -> None:
        """Raises if the node cannot work, since Celery would swallow the same error later."""
        self.settings = settings
        self.broker = broker
        # This store has no pool, since every process forked later would inherit its connections.
        self._store = self._open_store(pooled=False)
        self._folder = Path(tempfile.mkdtemp(prefix="sendlater-metrics-"))
        self._main_pid = os.getpid()
        self._host: EngineHost | None = None
        self._starting = threading.Lock()
        self._pulses = Pulses()
        database: Probe[object] = Probe("The database", self._store.check_master_key)
        redis = broker_probe(broker) if broker else None
        try:
            # This writes zeros for the first scrape, which may come before any process has started counting.
            shared_metrics(self._folder, _MAIN_SLOT)
            registry = scrape_registry(self._folder, SqlViews(self._store.database), redis)
            checks: dict[str, Check] = {
                "/healthz": self._why_stuck,
                "/readyz": partial(why_not_ready, *filter(None, (database, redis))),
            }
            self._endpoint = Endpoint(settings.metrics_addr, registry, checks)
        except BaseException:
            shutil.rmtree(self._folder)
            raise
        allow_many_connections()
        log.info(
            "worker_started", metrics=f"{self._endpoint.url}/metrics", database=self._store.database.name
        )

    def host(self) -> EngineHost:
        """Returns this process's engine, which starts on first use so that no fork inherits one."""
        with self._starting:
            if self._host is None:
                if os.getpid() != self._main_pid:
                    _drop_inherited_sockets()
                tune_for_an_engine()
                slot = getattr(current_process(), "index", None)
                metrics = shared_metrics(self._folder, _MAIN_SLOT if slot is None else str(slot))
                pulse = self._pulses.of(slot or 0)
                self._host = EngineHost(self._open_store, metrics, self.settings.policy, pulse)
            return self._host

    def begin_to_stop(self) -> None:
        """Tells every engine to finish, and makes sure that the node exits even if something hangs."""
        if os.getpid() == self._main_pid and not self._pulses.is_stopping:
            self._pulses.ask_to_stop()
            timer = threading.Timer(_LONGEST_EXIT, self._exit_by_force)
            timer.daemon = True
            timer.start()

    def stop(self) -> None:
        """Finishes or releases this process's work."""
        if self._host is not None:
            self._host.stop()
            self._host = None
        if os.getpid() == self._main_pid:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _exit_by_force(self) -> None:
        try:
            for pid in filter(None, (child.pid for child in active_children())):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            shutil.rmtree(self._folder, ignore_errors=True)
            log.warning("stop_forced", why="Something did not answer; any lease still held will run out.")
        finally:
            os._exit(os.EX_OK)

    def _open_store(self, pooled: bool = True) -> SqlStore:
        store = open_store(self.settings, pooled)
        store.database.deadlines.seconds = stuck_after_seconds(self.settings)
        return store

    def _why_stuck(self) -> str | None:
        limit = stuck_after_seconds(self.settings)
        return self._pulses.why_stuck(limit) or polled.why_stuck(limit)


def _drop_inherited_sockets() -> None:
    """A forked process's copy of a socket would keep it open after the main process has closed it.

    Each copy is replaced rather than closed, since the object that owns its number may yet close it.
    """
    with Path(os.devnull).open() as nothing:
        for number in [int(path.name) for path in Path("/dev/fd").iterdir()]:
            with suppress(OSError):
                # Under systemd the standard streams are sockets.
                if number > 2 and stat.S_ISSOCK(os.fstat(number).st_mode):
                    os.dup2(nothing.fileno(), number, inheritable=False)
