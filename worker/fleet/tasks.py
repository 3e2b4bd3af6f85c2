"""The Celery app. Beat sends one task a second; it carries no data, and wakes a process's engine."""

import os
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
from persistence.views.setup import fingerprint
from worker.exits import exit_status
from worker.fleet.broker import QUEUE, check_broker, require_broker
from worker.fleet.broker_url import Broker
from worker.fleet.consumer import Consumer, polled
from worker.fleet.node import Node
from worker.fleet.ticks import Publisher, TickScheduler, fleet_queue
from worker.logs import configure_logs
from worker.settings import Settings, load_settings
from worker.storage import connect

TICK_SECONDS = 1.0
# A process with a backlog wakes two more, and so on, this many times over.
_ROUNDS_OF_RECRUITING = 3
_STAY_BUSY_SECONDS = 0.05


def ignore_celery_variables() -> None:
    """`CELERY_…` variables outrank our settings, and on a shared machine they name another application's broker."""
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]


def _configuration() -> dict[str, Any]:
    ignore_celery_variables()
    return {
        **_broker_configuration(),
        "beat_schedule": {"tick": {"task": "sendlater.dispatch", "schedule": TICK_SECONDS}},
        "beat_scheduler": TickScheduler,
        "beat_max_loop_interval": TICK_SECONDS,
        # A primary that is demoted refuses commands, and keeps the connection.
        "broker_channel_error_retry": True,
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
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


def _broker_configuration() -> dict[str, Any]:
    if (_node and _node.broker is None) or _settings().broker_url is None:
        # With no broker URL, Celery would look for RabbitMQ on this machine.
        return {"broker_url": "memory://localhost/", "broker_transport_options": {"polling_interval": 0.1}}
    with _exiting_on_error():
        broker = require_broker(_settings())
    return {
        # Otherwise a tick is acknowledged in Redis. If that fails, it takes up one of the worker's places for good.
        "broker_transport_options": {**broker.socket_options, "max_retries": 0, "ack_emulation": False},
        "broker_url": broker.url,
        "broker_use_ssl": broker.tls_options,
    }


app = Celery("sendlater")
app.add_defaults(_configuration)

_node: Node | None = None
_publisher = Publisher(app)


def start_node(settings: Settings, broker: Broker | None = None) -> Node:
    global _node
    # Celery warns against running pickled tasks as root, but this app accepts only JSON.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    _node = Node(settings, broker)
    return _node


def start_fleet_node(settings: Settings) -> Node:
    broker = require_broker(settings)
    if settings.database_url is None or not (database := connect(settings, pooled=False)).is_postgresql:
        raise BadInput("A fleet needs PostgreSQL", "set SENDLATER_DATABASE_URL, or use 'sendlater run'")
    check_broker(broker)
    queue = fleet_queue(fingerprint(database))
    node = start_node(settings, broker)
    app.conf.update(sendlater_broker=broker, sendlater_queue=queue)
    return node


@app.task(name="sendlater.dispatch")
def dispatch(rounds: int = _ROUNDS_OF_RECRUITING) -> None:
    assert _node is not None
    if _node.host().tick() and rounds > 0 and _node.broker is not None:
        with suppress(OperationalError), _publisher.producer() as producer:
            for _ in range(2):
                dispatch.apply_async((rounds - 1,), queue=app.conf.sendlater_queue, producer=producer)
        # Celery hands tasks to idle processes, so this one stays busy until others have taken the two ticks.
        time.sleep(_STAY_BUSY_SECONDS)


@signals.setup_logging.connect
def _use_our_logs(**_: Any) -> None:
    settings = _settings()
    configure_logs(settings.log_format, settings.log_level)


@signals.worker_init.connect
def _start_and_join_the_fleet(**_: Any) -> None:
    """Under the `celery` command, nothing of ours has run before this."""
    if _node is None:
        with _exiting_on_error():
            _use_our_logs()
            start_fleet_node(_settings())
    if queue := app.conf.get("sendlater_queue"):
        app.amqp.queues.select_add(queue)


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
