"""Redis carries ticks and nothing else, so losing it loses nothing."""

from functools import partial

import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from dispatch.errors import BadInput, SendlaterError
from worker.fleet.broker_url import Broker, parse_broker_url
from worker.fleet.health import Probe
from worker.settings import Settings

# Every worker listens here as well as on its own fleet's queue. Every other key begins with this name.
QUEUE = "sendlater"

_CHECK_KEY = f"{QUEUE}.check"
_CLUSTER_ERRORS = (exceptions.ClusterCrossSlotError, exceptions.ClusterDownError, exceptions.AskError)


def require_broker(settings: Settings) -> Broker:
    if settings.broker_url is None:
        raise BadInput("A fleet needs SENDLATER_BROKER_URL", "set it to redis://HOST, or use 'sendlater run'")
    return parse_broker_url(settings.broker_url)


def check_broker(broker: Broker) -> None:
    """Tries what ticks need of the server, since a replica or a node of a cluster answers a ping too."""
    try:
        with redis.Redis(
            broker.host,
            broker.port,
            broker.db,
            username=broker.username,
            password=broker.password,
            ssl=bool(broker.tls_options),
            retry=Retry(NoBackoff(), 0),
            **broker.socket_options,
            **broker.tls_options,
        ) as client:
            # A worker waits on several keys at once, and a cluster keeps these two apart.
            client.exists(QUEUE, _CHECK_KEY)
            client.set(_CHECK_KEY, "", px=1)
    except (redis.RedisError, OSError, UnicodeError) as error:
        raise _explained(error) from None


def broker_probe(broker: Broker) -> Probe[object]:
    return Probe("Redis", partial(check_broker, broker))


def _explained(error: Exception) -> SendlaterError:
    cause = str(error).rstrip(".").replace(". ", ": ")
    if isinstance(error, _CLUSTER_ERRORS) or "cluster mode" in cause:
        return BadInput(
            "Redis is in cluster mode, which Celery cannot use", "set SENDLATER_BROKER_URL to a single server"
        )
    if isinstance(error, exceptions.ReadOnlyError):
        return SendlaterError("Redis is a read-only replica", "point SENDLATER_BROKER_URL at the primary")
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        why = cause.partition("verify failed: ")[2].partition(" (_ssl")[0].rstrip(".")
        return SendlaterError(
            f"The TLS certificate of Redis cannot be verified ({why})",
            "use the host name that it was issued for, and for an authority of your own "
            "add ?ssl_ca_certs=FILE to SENDLATER_BROKER_URL",
        )
    return SendlaterError(f"Redis is not available ({cause})", "check it and SENDLATER_BROKER_URL")
