"""Redis carries ticks and nothing else, so losing it loses nothing."""

from functools import partial
from typing import Any

import redis
from celery.beat import ScheduleEntry, Scheduler

from dispatch.errors import BadInput, SendlaterError
from dispatch.log import log
from worker.fleet.health import LastSeen, Probe
from worker.settings import Settings

QUEUE = "sendlater"
SOCKET_OPTIONS: dict[str, Any] = {"socket_connect_timeout": 3, "socket_timeout": 3, "socket_keepalive": True}
_LONGEST_QUEUE = 20

tick_sent = LastSeen("No tick has been sent")


def require_broker(settings: Settings) -> str:
    if settings.broker_url is None:
        raise BadInput("A fleet needs SENDLATER_BROKER_URL", "set it to redis://HOST, or use 'sendlater run'")
    return settings.broker_url


def check_broker(url: str) -> None:
    try:
        with redis.Redis.from_url(url, retry=None, **SOCKET_OPTIONS) as client:
            client.ping()
    except (TypeError, ValueError):
        raise BadInput("SENDLATER_BROKER_URL is not valid", "write redis://HOST:PORT/0") from None
    except (redis.RedisError, OSError) as error:
        cause = str(error).rstrip(".").replace(". ", ": ")
        raise SendlaterError(
            f"Redis is not available ({cause})", "check it and SENDLATER_BROKER_URL"
        ) from None


def broker_probe(url: str) -> Probe[object]:
    return Probe("Redis", partial(check_broker, url))


class TickScheduler(Scheduler):
    """Keeps no state, so any number may run. A tick that cannot be sent is dropped, since ticks are all alike."""

    def apply_entry(self, entry: ScheduleEntry, producer: Any = None) -> None:
        try:
            with self.app.producer_pool.acquire(block=True) as publisher:
                self.app.send_task(str(entry.task), producer=publisher, retry=False, ignore_result=True)
                # While no worker runs, only the newest ticks are kept.
                if client := getattr(publisher.channel, "client", None):
                    client.ltrim(QUEUE, 0, _LONGEST_QUEUE - 1)
        except Exception as error:
            log.warning("tick_not_sent", why=type(error).__name__)
        else:
            tick_sent.note()

    @property
    def producer(self) -> Any:
        """Celery's own producer would block on an absent broker, outside `apply_entry`."""
