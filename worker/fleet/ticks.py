"""Sending ticks, so that every fleet on one Redis database gets each of them.

Beat knows no database, and so no fleet. Workers therefore keep the name of their fleet's queue in a set, and
beat ticks every queue in it. While the set is empty, it ticks the queue that all workers share.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from celery import Celery
from celery.beat import ScheduleEntry, Scheduler

from dispatch.log import log
from worker.fleet.broker import QUEUE
from worker.fleet.health import LastSeen

FLEETS = f"{QUEUE}.fleets"
_LONGEST_QUEUE = 20
_UNREAD_QUEUE_SECONDS = 3600

tick_sent = LastSeen("No tick has been sent")


def fleet_queue(fingerprint: str) -> str:
    return f"{QUEUE}.{fingerprint}"


class Publisher:
    """Connects on first use, and anew after any failure: a demoted primary keeps its connections open."""

    def __init__(self, app: Celery) -> None:
        self._app: Any = app
        self._producer: Any = None

    @contextmanager
    def producer(self) -> Iterator[Any]:
        if self._producer is None:
            self._producer = self._app.amqp.Producer(self._app.connection_for_write(), auto_declare=False)
        try:
            yield self._producer
        except Exception:
            failed, self._producer = self._producer, None
            with suppress(Exception):
                failed.connection.collect()
            raise


class TickScheduler(Scheduler):
    """Keeps no state, so any number may run. A tick that cannot be sent is dropped, since ticks are all alike."""

    def apply_entry(self, entry: ScheduleEntry, producer: Any = None) -> None:
        try:
            with self._publisher.producer() as own:
                # The in-memory broker of `run` has no client.
                client = getattr(own.channel, "client", None)
                for queue in [name.decode() for name in (client.smembers(FLEETS) if client else ())] or [
                    QUEUE
                ]:
                    self.app.send_task(
                        str(entry.task), queue=queue, producer=own, retry=False, ignore_result=True
                    )
                    if client and client.llen(queue) > _LONGEST_QUEUE:
                        _leave_unread(client, queue)
        except Exception as error:
            log.warning("tick_not_sent", why=type(error).__name__)
        else:
            tick_sent.note()

    @property
    def producer(self) -> Any:
        """Celery's own producer would block on an absent broker, outside `apply_entry`."""

    @cached_property
    def _publisher(self) -> Publisher:
        return Publisher(self.app)


def _leave_unread(client: Any, queue: str) -> None:
    """Only the newest ticks are kept. A fleet that was merely busy signs up again as soon as it reads one."""
    client.ltrim(queue, 0, _LONGEST_QUEUE - 1)
    client.expire(queue, _UNREAD_QUEUE_SECONDS)
    client.srem(FLEETS, queue)
