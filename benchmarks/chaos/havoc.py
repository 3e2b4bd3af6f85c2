"""The faults. Each answers whether it hit: whether there was anything for it to hurt."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from itertools import chain, cycle, islice
from random import Random

import redis

from benchmarks.chaos.stage import LEASE_SECONDS, REQUEST_TIMEOUT_SECONDS, Post, Stage
from sandbox import faults


class Kind(StrEnum):
    KILL = "worker killed (SIGKILL)"
    STOP = "worker stopped (SIGSTOP)"
    REDIS_FLUSH = "Redis flushed"
    REDIS_RESTART = "Redis killed and restarted"
    POSTGRES_CRASH = "PostgreSQL stopped immediately"
    DROPPED_REPLY = "replies dropped"
    THROTTLE = "429"
    UNAVAILABLE = "503"
    HANG = "Station hanging"


# Those that stall the whole fleet come less often, or it would never be at work when the next one lands.
_MORE_OFTEN = (Kind.DROPPED_REPLY, Kind.DROPPED_REPLY, Kind.THROTTLE, Kind.UNAVAILABLE, Kind.HANG)
# Dealt on top of the number asked for, since a fault that finds nothing to hurt is not counted.
_SPARE_SHARE = 0.3
# The last faults still need submits to meet.
_SHARE_OF_SPAN = 0.8
_PATIENCE_SECONDS = 20
_CONNECTIONS = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'sendlater'"


@dataclass(frozen=True, slots=True)
class Fault:
    kind: Kind
    at: int
    # Decides its target and how long it lasts.
    seed: int


def deal_faults(seed: int, count: int, span: int, kinds: Sequence[Kind]) -> list[Fault]:
    random = Random(f"faults {seed}")
    deck = list(chain(kinds, (kind for kind in _MORE_OFTEN if kind in kinds)))
    dealt = list(islice(cycle(deck), count + (count and 1 + int(count * _SPARE_SHARE))))
    random.shuffle(dealt)
    step = span * _SHARE_OF_SPAN / max(1, len(dealt))
    return [
        Fault(kind, int((turn + random.random()) * step), random.getrandbits(32))
        for turn, kind in enumerate(dealt)
    ]


class Havoc:
    """`strike` lasts as long as its fault, and is called from many threads. `calm` ends every fault."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._calm = threading.Event()
        self._redis_lock = threading.Lock()
        self._postgres_lock = threading.Lock()

    def strike(self, fault: Fault) -> bool:
        strikes: dict[Kind, Callable[[Random], bool]] = {
            Kind.KILL: self._kill,
            Kind.STOP: self._stop,
            Kind.REDIS_FLUSH: partial(self._hurt_redis, restart=False),
            Kind.REDIS_RESTART: partial(self._hurt_redis, restart=True),
            Kind.POSTGRES_CRASH: self._crash_postgres,
            Kind.DROPPED_REPLY: self._drop_replies,
            Kind.THROTTLE: partial(self._spoil, faults.Problem(429, "rate_limited", retry_after=1)),
            Kind.UNAVAILABLE: partial(self._spoil, faults.Problem(503, "service_unavailable")),
            Kind.HANG: self._hang,
        }
        return strikes[fault.kind](Random(fault.seed))

    def calm(self) -> None:
        self._calm.set()

    def _kill(self, random: Random) -> bool:
        post = random.choice(self._stage.workers)
        with post.lock:
            if not (pool := self._pool_of(post)):
                return False
            if random.random() < 0.5:
                post.maimed.add(post.process)
                os.kill(random.choice(pool), signal.SIGKILL)
            else:
                post.killed.add(post.process)
                post.process.kill()
        return True

    def _stop(self, random: Random) -> bool:
        post = random.choice(self._stage.workers)
        with post.lock:
            if not self._pool_of(post):
                return False
            post.process.signal(signal.SIGSTOP, group=True)
            # Mostly past its lease, so that it wakes up with work that is no longer its own.
            self._calm.wait(LEASE_SECONDS * random.uniform(0.6, 2))
            post.process.signal(signal.SIGCONT, group=True)
        return True

    def _pool_of(self, post: Post) -> list[int]:
        """The processes that do a worker's work, once it has any."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self._calm.is_set() and time.monotonic() < deadline:
            process = post.process
            if process.is_running and (pool := [pid for pid in process.survivors() if pid != process.pid]):
                return pool
            self._calm.wait(0.25)
        return []

    def _hurt_redis(self, random: Random, restart: bool) -> bool:
        server = self._stage.redis
        with self._redis_lock:
            with redis.Redis.from_url(server.url, socket_timeout=10) as client:
                if not self._wait_for(lambda: len(client.client_list()) > 1 and client.dbsize()):
                    return False
                if not restart:
                    return bool(client.flushall())
            server.stop(immediate=True)
            self._calm.wait(random.uniform(0, 1))
            server.start()
        return True

    def _crash_postgres(self, random: Random) -> bool:
        with self._postgres_lock:
            if not self._wait_for(lambda: self._stage.query(_CONNECTIONS)):
                return False
            self._stage.postgres.stop(immediate=True)
            self._calm.wait(random.uniform(0, 1))
            self._stage.postgres.start()
        return True

    def _drop_replies(self, random: Random) -> bool:
        return self._spoil(faults.DropReply(), random)

    def _spoil(self, fault: faults.Fault, random: Random) -> bool:
        """Some submits, and some requests of any kind: confirms, feeds and the commands' writes."""
        station = random.choice(self._stage.stations)
        injections = [
            station.inject(fault, operation, times=random.randint(1, 8)) for operation in ("submit", "*")
        ]
        self._wait_for(lambda: all(injection.spent for injection in injections))
        for injection in injections:
            injection.clear()
        return any(injection.hits for injection in injections)

    def _hang(self, random: Random) -> bool:
        station, gate = random.choice(self._stage.stations), faults.Gate(after_work=random.random() < 0.5)
        injection = station.inject(gate, random.choice(("submit", "*")), times=None)
        if self._wait_for(gate.reached.is_set):
            self._calm.wait(REQUEST_TIMEOUT_SECONDS * random.uniform(0.6, 2))
        injection.clear()
        gate.open()
        return injection.hits > 0

    def _wait_for(self, condition: Callable[[], object]) -> bool:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self._calm.is_set() and time.monotonic() < deadline:
            if condition():
                return True
            self._calm.wait(0.1)
        return False
