"""The three ways to keep running: everything in one process, or a fleet's worker, or its beat."""

import os
import socket
import sys
from typing import Any, NoReturn

import structlog
from celery.beat import EmbeddedService

from worker.app import app, start_fleet_node, start_node
from worker.broker import check_broker, require_broker
from worker.settings import Settings

log = structlog.get_logger()

_QUIET = {"quiet": True, "without_gossip": True, "without_heartbeat": True, "without_mingle": True}


def run_alone(settings: Settings) -> NoReturn:
    app.conf.update(broker_url="memory://", broker_transport_options={"polling_interval": 0.1})
    start_node(settings)
    # On a thread: `worker --beat` forks, and an in-memory broker does not cross a fork.
    beat: Any = EmbeddedService(app, thread=True)
    beat.start()
    _work(pool="solo")


def run_worker(settings: Settings, processes: int, max_tasks_per_process: int | None) -> NoReturn:
    start_fleet_node(settings)
    _work(pool="prefork", concurrency=processes, max_tasks_per_child=max_tasks_per_process)


def run_beat(settings: Settings) -> None:
    check_broker(require_broker(settings))
    log.info("beat_started")
    app.Beat(quiet=True).run()


def _work(**options: Any) -> NoReturn:
    worker = app.Worker(hostname=f"sendlater-{os.getpid()}@{socket.gethostname()}", **_QUIET, **options)
    worker.start()
    log.info("worker_stopped")
    sys.stderr.flush()
    # A thread that waits on a silent database would keep the interpreter from exiting.
    os._exit(worker.exitcode or 0)
