"""Celery's consumer, made to show its progress and to reconnect promptly."""

from importlib import import_module
from queue import Empty
from typing import Any

from celery.worker import consumer

from dispatch.log import log
from worker.fleet.health import LastSeen

polled = LastSeen("The consumer has not heard from the broker")


class Consumer(consumer.Consumer):
    task_consumer: Any

    def ensure_connected(self, conn: Any) -> Any:
        """Reconnects every second. Celery's own pauses grow to 30 s, which would lengthen each long outage."""
        conn.ensure_connection(
            lambda error, _pause: log.warning("broker_unavailable", why=type(error).__name__),
            interval_start=1,
            interval_step=0,
            callback=import_module("celery.worker.state").maybe_shutdown,
        )
        self.first_connection_attempt = False
        return conn

    def register_with_event_loop(self, hub: Any) -> None:
        """Counts an empty poll as progress, so that a worker that gets no tick is still healthy."""
        super().register_with_event_loop(hub)
        handlers = self.task_consumer.channel.handlers
        read_answer = handlers["BRPOP"]

        def read_and_note() -> None:
            try:
                read_answer()
            except Empty:
                polled.note()
                raise

        handlers["BRPOP"] = read_and_note
