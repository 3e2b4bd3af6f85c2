"""One Celery worker: what its main process sets up, and what each process that takes tasks adds."""

import os
import resource
import shutil
import tempfile
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

import structlog
from billiard.process import current_process

from dispatch.errors import SendlaterError
from persistence.views import Views
from worker.endpoint import Endpoint
from worker.host import EngineHost
from worker.metrics import scrape_registry, shared_metrics
from worker.settings import Settings
from worker.storage import open_store

log = structlog.get_logger()

_OPEN_FILES = 65_536
_MAIN_SLOT = "main"


class Node:
    def __init__(self, settings: Settings) -> None:
        """Raises if the node cannot work. It has to, since Celery would swallow the error later."""
        self.settings = settings
        # No pool: a connection kept here would be inherited by every process forked later.
        self._store = open_store(settings, pooled=False)
        self._folder = Path(tempfile.mkdtemp(prefix="sendlater-metrics-"))
        self._main_pid = os.getpid()
        self._host: EngineHost | None = None
        self._starting = threading.Lock()
        try:
            # Zeros for the first scrape, which may come before any process has started counting.
            shared_metrics(self._folder, _MAIN_SLOT)
            registry = scrape_registry(self._folder, Views(self._store.database))
            checks = {"/healthz": lambda: None, "/readyz": self._why_not_ready}
            self._endpoint = Endpoint(settings.metrics_addr, registry, checks)
        except BaseException:
            shutil.rmtree(self._folder)
            raise
        _allow_many_connections()
        log.info(
            "worker_started", metrics=f"{self._endpoint.url}/metrics", database=self._store.database.name
        )

    def host(self) -> EngineHost:
        """This process's engine, started on first use so that none is ever inherited through a fork."""
        with self._starting:
            if self._host is None:
                if os.getpid() != self._main_pid:
                    self._endpoint.socket.close()
                metrics = shared_metrics(self._folder, str(getattr(current_process(), "index", _MAIN_SLOT)))
                self._host = EngineHost(partial(open_store, self.settings), metrics, self.settings.policy)
            return self._host

    def stop(self) -> None:
        """Finish or release this process's work."""
        if self._host is not None:
            self._host.stop()
            self._host = None
        if os.getpid() == self._main_pid:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _why_not_ready(self) -> str | None:
        try:
            self._store.now()
        except SendlaterError as error:
            return str(error)
        return None


def _allow_many_connections() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
