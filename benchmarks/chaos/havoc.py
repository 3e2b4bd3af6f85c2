"""The faults. Each answers whether it hit: whether there was anything for it to hurt."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from itertools import chain, cycle, islice
from random import Random

import psycopg
import redis

from benchmarks.chaos.evidence import Blow, now
from benchmarks.chaos.scaling import LEASE_SECONDS, REQUEST_TIMEOUT_SECONDS
from benchmarks.chaos.script import LULL, STATIONS
from benchmarks.chaos.stage import CLOCK_STEPS, Post, Stage
from benchmarks.neighbours import troubles
from dispatch.errors import StoreUnavailable
from sandbox import Sandbox, faults


class Kind(StrEnum):
    KILL = "worker killed (SIGKILL)"
    STOP = "worker stopped (SIGSTOP)"
    REDIS_FLUSH = "Redis flushed"
    REDIS_RESTART = "Redis killed and restarted"
    POSTGRES_CRASH = "PostgreSQL stopped immediately"
    CLOCK_STEP = "database's clock stepped"
    LOCKED_ROW = "holder's row locked"
    DROPPED_REPLY = "replies dropped"
    THROTTLE = "429"
    UNAVAILABLE = "503"
    HANG = "Station hanging"
    OVERSIZED = "oversized replies"
    RESTORE = "database restored from a backup"


# A restore has an act of its own.
STORM_KINDS = tuple(kind for kind in Kind if kind is not Kind.RESTORE)


# Those that stall the whole fleet come less often, or it would never be at work when the next one lands.
_MORE_OFTEN = (Kind.DROPPED_REPLY, Kind.DROPPED_REPLY, Kind.THROTTLE, Kind.UNAVAILABLE, Kind.HANG)
# Dealt on top of the number asked for, since a fault that finds nothing to hurt is not counted.
_SPARE_SHARE = 0.3
# The last faults still need submits to meet.
_SHARE_OF_SPAN = 0.8
_PATIENCE_SECONDS = 40
_LULL_KINDS = (Kind.LOCKED_ROW, Kind.OVERSIZED, *[Kind.LOCKED_ROW] * 2, Kind.HANG, *[Kind.LOCKED_ROW] * 3)
# By the gauge, so that on a busy machine too a neighbour who is held up all along counts as late.
_LINGER_SECONDS = 4
_LONGEST_LINGER_SECONDS = 20
_CONNECTIONS = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'sendlater'"
# One that is not claimed would only be passed over. Holders with one token share a process, and so its batches.
_LOCK_A_CLAIMED_HOLDER = """
    SELECT name FROM holders AS h JOIN duties AS u ON u.holder_id = h.id
    WHERE u.duty = 'send' AND u.token IS NOT NULL
    ORDER BY (SELECT count(*) FROM duties WHERE token = u.token) DESC, md5(name || %s)
    LIMIT 1 FOR UPDATE OF h SKIP LOCKED
"""


@dataclass(frozen=True, slots=True)
class Fault:
    kind: Kind
    at: int
    # Decides its details, such as how long it lasts.
    seed: int
    # Its target, if it is of a kind that is aimed at a Station.
    station: int


def deal_faults(seed: int, count: int, span: int, kinds: Sequence[Kind]) -> list[Fault]:
    random = Random(f"faults {seed}")
    deck = list(chain(kinds, (kind for kind in _MORE_OFTEN if kind in kinds)))
    dealt = list(islice(cycle(deck), count + (count and 1 + int(count * _SPARE_SHARE))))
    random.shuffle(dealt)
    step = span * _SHARE_OF_SPAN / max(1, len(dealt))
    return [
        Fault(kind, int((turn + random.random()) * step), random.getrandbits(32), random.randrange(STATIONS))
        for turn, kind in enumerate(dealt)
    ]


def deal_lull_faults(seed: int, holders: int) -> list[Fault]:
    """All that are aimed at a Station go to the last one, which leaves the others without an excuse."""
    random, step = Random(f"lull faults {seed}"), LULL // (len(_LULL_KINDS) + 2)
    return [
        Fault(
            kind,
            int((turn + 1 + random.random() / 2) * step),
            random.getrandbits(32),
            min(holders, STATIONS) - 1,
        )
        for turn, kind in enumerate(_LULL_KINDS)
    ]


def deal_restore_faults(seed: int, span: int) -> list[Fault]:
    """The backup is made in the thick of sending, and of retries."""
    retries = deal_faults(seed, STATIONS, span // 2, (Kind.DROPPED_REPLY,))
    return [*retries, Fault(Kind.RESTORE, span // 4, seed, station=0)]


class Havoc:
    """`strike` lasts as long as its fault, and is called from many threads. `calm` ends every fault."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._calm = threading.Event()
        self._redis_lock = threading.Lock()
        self._postgres_lock = threading.Lock()
        self._clock_lock = threading.Lock()
        self._clock_steps = cycle(CLOCK_STEPS)

    def strike(self, fault: Fault) -> Blow | None:
        at_the_fleet: dict[Kind, Callable[[Random], bool]] = {
            Kind.KILL: self._kill,
            Kind.STOP: self._stop,
            Kind.REDIS_FLUSH: partial(self._hurt_redis, restart=False),
            Kind.REDIS_RESTART: partial(self._hurt_redis, restart=True),
            Kind.POSTGRES_CRASH: self._crash_postgres,
            Kind.CLOCK_STEP: self._step_clock,
            Kind.RESTORE: self._restore,
        }
        at_a_station: dict[Kind, Callable[[Sandbox, Random], bool]] = {
            Kind.DROPPED_REPLY: partial(self._spoil, faults.DropReply()),
            Kind.THROTTLE: partial(self._spoil, faults.Problem(429, "rate_limited", retry_after=1)),
            Kind.UNAVAILABLE: partial(self._spoil, faults.Problem(503, "service_unavailable")),
            Kind.HANG: self._hang,
            Kind.OVERSIZED: self._flood,
        }
        began_at, random = now(), Random(fault.seed)
        if fault.kind is Kind.LOCKED_ROW:
            holder = self._lock_a_holder(random)
            return Blow(began_at, now(), holder=holder) if holder else None
        if fault.kind in at_a_station:
            has_hit = at_a_station[fault.kind](self._stage.stations[fault.station], random)
            return Blow(began_at, now(), station=fault.station) if has_hit else None
        return Blow(began_at, now()) if at_the_fleet[fault.kind](random) else None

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
            self._calm.wait(LEASE_SECONDS * random.uniform(0.8, 1.5))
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

    def _step_clock(self, random: Random) -> bool:
        """It hits only if the product reads the wrong time."""
        store = self._stage.client.store
        with self._clock_lock:
            step = next(self._clock_steps)
            with self._postgres_lock:
                self._stage.set_clock(step)
                has_hit = self._wait_for(lambda: abs(store.now() - now()) > abs(step) * 1000 / 2)
            # Longer than a tick, so that a worker reads it.
            self._calm.wait(random.uniform(1.5, 4))
            with self._postgres_lock:
                self._stage.set_clock(0)
        return has_hit

    def _restore(self, _random: Random) -> bool:
        """It hits only if the database forgets an encrypted message whose plan could be sent again."""
        stage = self._stage
        # At the other Stations, the restored database finds plans gone that it takes for unsent.
        keeping = stage.stations[::2]
        refusals = [
            station.inject(faults.Problem(503, "service_unavailable"), "delete", times=None)
            for station in keeping
        ]
        # A large database takes so long to dump that the last message may leave meanwhile.
        backed_up_at = stage.back_up()

        def has_sent_since() -> bool:
            submits = (submit for station in keeping for submit in station.submits)
            return any(
                submit.received_at > backed_up_at and submit.outcome == "committed" and submit.text is None
                for submit in submits
            )

        self._linger()
        has_hit = self._wait_for(has_sent_since)
        stage.restore()
        for refusal in refusals:
            refusal.clear()
        self._wait_for(
            lambda: all(post.process not in post.killed and post.has_started for post in stage.posts)
        )
        return has_hit

    def _lock_a_holder(self, random: Random) -> str | None:
        locked: list[str] = []

        def hold_a_lock() -> bool:
            # PostgreSQL may be stopped under it, which only ends the lock early.
            with (
                suppress(psycopg.OperationalError),
                self._stage.connect() as connection,
                connection.transaction(),
            ):
                if row := connection.execute(_LOCK_A_CLAIMED_HOLDER, [str(random.random())]).fetchone():
                    locked.append(row[0])
                    self._linger()
            return bool(locked)

        return locked[0] if self._wait_for(hold_a_lock) else None

    def _flood(self, station: Sandbox, random: Random) -> bool:
        """Polls as large as the fleet will read, and answers to submits that are larger than that."""
        too_large = faults.RawReply(200, b" " * troubles.FULL_REPLY, after_work=random.random() < 0.5)
        poll = random.choice(
            (troubles.poll_of_tiny_frames, partial(troubles.poll_of_entries, tombstones=True))
        )
        injections = [
            station.inject(poll(), "subscribe", times=random.randint(1, 2)),
            station.inject(too_large, "submit", times=random.randint(1, 2)),
        ]
        if self._wait_for(lambda: any(injection.hits for injection in injections)):
            self._linger()
        for injection in injections:
            injection.clear()
        return any(injection.hits for injection in injections)

    def _spoil(self, fault: faults.Fault, station: Sandbox, random: Random) -> bool:
        """Some submits, and some requests of any kind: confirms, feeds and the commands' writes."""
        injections = [
            station.inject(fault, operation, times=random.randint(1, 8)) for operation in ("submit", "*")
        ]
        self._wait_for(lambda: all(injection.spent for injection in injections))
        for injection in injections:
            injection.clear()
        return any(injection.hits for injection in injections)

    def _hang(self, station: Sandbox, random: Random) -> bool:
        gate = faults.Gate(after_work=random.random() < 0.5)
        injection = station.inject(gate, random.choice(("submit", "*")), times=None)
        if self._wait_for(gate.reached.is_set):
            self._calm.wait(REQUEST_TIMEOUT_SECONDS * random.uniform(0.6, 2))
        injection.clear()
        gate.open()
        return injection.hits > 0

    def _linger(self) -> None:
        gauge = self._stage.gauge
        until = gauge.seconds + _LINGER_SECONDS
        self._wait_for(lambda: gauge.seconds >= until, _LONGEST_LINGER_SECONDS)

    def _wait_for(self, condition: Callable[[], object], seconds: float = _PATIENCE_SECONDS) -> bool:
        deadline = time.monotonic() + seconds
        while not self._calm.is_set() and time.monotonic() < deadline:
            # A pooled connection may date from before a crash.
            with suppress(StoreUnavailable):
                if condition():
                    return True
            self._calm.wait(0.1)
        return False
