"""Celery's consumer, made to show its progress, to reconnect promptly and to ask for its fleet's ticks."""

import time
from importlib import import_module
from queue import Empty
from typing import Any

from celery.worker import consumer

from dispatch.errors import SendlaterError
from dispatch.log import log
from worker.fleet.broker import check_broker
from worker.fleet.health import LastSeen
from worker.fleet.ticks import FLEETS

_RECONNECT_SECONDS = 1.0
_SIGN_UP_SECONDS = 0.5

polled = LastSeen("The consumer has not heard from the broker")


class Consumer(consumer.Consumer):
    """The app's `sendlater_broker` and `sendlater_queue` are set for a fleet, and not for `run`."""

    task_consumer: Any
    _signed_up_at = 0.0

    def ensure_connected(self, conn: Any) -> Any:
        """Tries every second. Celery's own pauses grow to 30 s, and it takes a replica for a working broker."""
        while broker := self.app.conf.get("sendlater_broker"):
            try:
                check_broker(broker)
                break
            except SendlaterError as error:
                log.warning("broker_unavailable", why=str(error))
            time.sleep(_RECONNECT_SECONDS)
            import_module("celery.worker.state").maybe_shutdown()
        self.first_connection_attempt = False
        conn.connect()
        return conn

    def register_with_event_loop(self, hub: Any) -> None:
        """Counts an empty poll as progress, so that a worker that gets no tick is still healthy."""
        super().register_with_event_loop(hub)
        channel = self.task_consumer.channel
        read_answer = channel.handlers["BRPOP"]

        def read_and_note() -> None:
            # Again and again, since Redis may have been flushed.
            if time.monotonic() - self._signed_up_at > _SIGN_UP_SECONDS:
                self._sign_up(channel)
            try:
                read_answer()
            except Empty:
                polled.note()
                raise

        channel.handlers["BRPOP"] = read_and_note
        self._sign_up(channel)

    def _sign_up(self, channel: Any) -> None:
        self._signed_up_at = time.monotonic()
        with channel.conn_or_acquire() as client:
            client.sadd(FLEETS, self.app.conf.sendlater_queue)
