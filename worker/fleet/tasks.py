"""The Celery app. Beat sends one task a second; it carries no data, and wakes a process's engine."""

import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from celery import Celery, signals
from celery.exceptions import SecurityWarning
from kombu.exceptions import OperationalError

from dispatch.errors import BadInput, SendlaterError
from worker.exits import exit_status
from worker.fleet.broker import QUEUE, SOCKET_OPTIONS, TickScheduler, check_broker, require_broker
from worker.fleet.consumer import Consumer, polled
from worker.fleet.node import Node
from worker.logs import configure_logs
from worker.settings import Settings, load_settings
from worker.storage import connect

TICK_SECONDS = 1.0
# A process with a backlog wakes two more, and so on, this many times over.
_ROUNDS_OF_RECRUITING = 3
_STAY_BUSY_SECONDS = 0.05
# Socket timeouts do not cover the consumer's poll. A poll that is this many seconds overdue is given up.
_POLL_OVERDUE = 2

app = Celery("sendlater")
app.add_defaults(
    lambda: {
        "beat_schedule": {"tick": {"task": "sendlater.dispatch", "schedule": TICK_SECONDS}},
        "beat_scheduler": TickScheduler,
        "beat_max_loop_interval": TICK_SECONDS,
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
        "broker_transport_options": {
            **SOCKET_OPTIONS,
            "max_retries": 0,
            "health_check_interval": _POLL_OVERDUE,
        },
        # With no broker URL, Celery would look for RabbitMQ on this machine.
        "broker_url": _settings().broker_url or "memory://",
        "task_default_queue": QUEUE,
        "task_ignore_result": True,
        "task_publish_retry": False,
        "worker_cancel_long_running_tasks_on_connection_loss": False,
        "worker_consumer": Consumer,
        "worker_enable_remote_control": False,
        "worker_prefetch_multiplier": 1,
        "worker_proc_alive_timeout": 30,
        "worker_redirect_stdouts": False,
    }
)

_node: Node | None = None


def start_node(settings: Settings, broker_url: str | None = None) -> Node:
    global _node
    # Celery warns against running pickled tasks as root, but this app accepts only JSON.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    _node = Node(settings, broker_url)
    return _node


def start_fleet_node(settings: Settings) -> Node:
    broker_url = require_broker(settings)
    if settings.database_url is None or not connect(settings, pooled=False).is_postgresql:
        raise BadInput("A fleet needs PostgreSQL", "set SENDLATER_DATABASE_URL, or use 'sendlater run'")
    check_broker(broker_url)
    return start_node(settings, broker_url)


@app.task(name="sendlater.dispatch")
def dispatch(rounds: int = _ROUNDS_OF_RECRUITING) -> None:
    assert _node is not None
    if _node.host().tick() and rounds > 0 and app.conf.broker_url.startswith("redis"):
        with suppress(OperationalError):
            for _ in range(2):
                dispatch.delay(rounds - 1)
        # Celery hands tasks to idle processes, so this one stays busy until others have taken the two ticks.
        time.sleep(_STAY_BUSY_SECONDS)


@signals.setup_logging.connect
def _use_our_logs(**_: Any) -> None:
    settings = _settings()
    configure_logs(settings.log_format, settings.log_level)


@signals.worker_init.connect
def _start_under_the_celery_command(**_: Any) -> None:
    if _node is None:
        with _exiting_on_error():
            _use_our_logs()
            start_fleet_node(_settings())


@signals.beat_init.connect
def _check_under_the_celery_command(**_: Any) -> None:
    if _node is None:
        with _exiting_on_error():
            require_broker(_settings())


@signals.worker_process_init.connect
def _start_engine(**_: Any) -> None:
    if _node is not None:
        _node.host()


@signals.task_received.connect
def _note_progress(**_: Any) -> None:
    polled.note()


@signals.worker_shutting_down.connect
def _begin_to_stop_under_the_celery_command(**_: Any) -> None:
    if _node is not None:
        _node.begin_to_stop()


@signals.worker_process_shutdown.connect
@signals.worker_shutdown.connect
def _stop(**_: Any) -> None:
    if _node is not None:
        _node.stop()


def _settings() -> Settings:
    with _exiting_on_error():
        return _node.settings if _node else load_settings()


@contextmanager
def _exiting_on_error() -> Iterator[None]:
    """Celery logs an exception in a signal handler and carries on, but it lets SystemExit through."""
    try:
        yield
    except SendlaterError as error:
        print(error, file=sys.stderr)
        raise SystemExit(exit_status(error)) from None
