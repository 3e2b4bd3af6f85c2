"""The three ways to keep running: everything in one process, or a fleet's worker, or its beat."""

import atexit
import os
import signal
import socket
import sys
from functools import partial
from importlib import import_module
from typing import Any, NoReturn, Protocol

from celery.apps.worker import Worker
from celery.beat import EmbeddedService
from prometheus_client import CollectorRegistry

from dispatch.errors import refusing
from dispatch.log import log
from worker.fleet.broker import broker_probe, check_broker, require_broker
from worker.fleet.endpoint import Endpoint
from worker.fleet.health import stuck_after_seconds, why_not_ready
from worker.fleet.node import Node
from worker.fleet.tasks import app, ignore_celery_variables, start_fleet_node, start_node
from worker.fleet.ticks import TickScheduler, tick_sent
from worker.settings import Settings, parse_address

_QUIET = {"quiet": True, "without_gossip": True, "without_heartbeat": True, "without_mingle": True}


class _Worker(Worker):
    def install_platform_tweaks(self, worker: Any) -> None:
        """Celery's own signal handlers print to standard output, and take Ctrl-C for a failure."""


class Companion(Protocol):
    """Something that runs for as long as the worker does."""

    def start(self) -> None: ...

    def begin_to_stop(self) -> None: ...


def run_alone(settings: Settings, companion: Companion | None = None) -> NoReturn:
    ignore_celery_variables()
    node = start_node(settings)
    if companion:
        companion.start()
    # Beat runs on a thread, since `worker --beat` forks and an in-memory broker does not cross a fork.
    beat: Any = EmbeddedService(app, thread=True, scheduler_cls=TickScheduler)
    beat.start()
    _work(node, companion, pool="solo")


def run_worker(settings: Settings, processes: int, max_tasks_per_process: int | None) -> NoReturn:
    ignore_celery_variables()
    node = start_fleet_node(settings)
    _work(node, pool="prefork", concurrency=processes, max_tasks_per_child=max_tasks_per_process)


def run_beat(settings: Settings, health_addr: str | None = None) -> None:
    ignore_celery_variables()
    with refusing(ValueError, "--health-addr is not valid", "write HOST:PORT, such as 127.0.0.1:9465"):
        address = None if health_addr is None else parse_address(health_addr)
    broker = require_broker(settings)
    check_broker(broker)
    checks = {
        "/healthz": partial(tick_sent.why_stuck, stuck_after_seconds(settings)),
        "/readyz": partial(why_not_ready, broker_probe(broker)),
    }
    endpoint = Endpoint(address, CollectorRegistry(), checks, "--health-addr") if address else None
    log.info("beat_started", health=f"{endpoint.url}/healthz" if endpoint else None)
    app.Beat(quiet=True).run()


def _work(node: Node, companion: Companion | None = None, **options: Any) -> NoReturn:
    _stop_on_signals(node, companion)
    worker = _Worker(app=app, hostname=f"sendlater-{os.getpid()}@{socket.gethostname()}", **_QUIET, **options)
    worker.start()
    log.info("worker_stopped")
    # A normal exit joins every thread, and one of them may be waiting on a silent database.
    atexit._run_exitfuncs()
    sys.stderr.flush()
    os._exit(worker.exitcode or 0)


def _stop_on_signals(node: Node, companion: Companion | None) -> None:
    state: Any = import_module("celery.worker.state")

    def stop(*_: object) -> None:
        state.should_stop = os.EX_OK
        node.begin_to_stop()
        if companion:
            companion.begin_to_stop()
        # A second Ctrl-C does not wait.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
