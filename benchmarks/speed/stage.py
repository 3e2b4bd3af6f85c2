"""What one timed run stands on: a fresh database, its processes, and receivers that are checked afterwards."""

import base64
import hashlib
import http.client
import io
import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import astuple, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import psycopg
import redis
import rfc8785
from nacl.signing import VerifyKey

from benchmarks.speed import world
from benchmarks.speed.groups import decrypt
from benchmarks.speed.usage import processor_seconds
from tests.support.processes import Fleet
from tests.support.servers import Postgres, Redis, free_port
from tests.support.waiting import wait_until

# One for each core of the machine that the figures are from, for every contender alike.
PROCESSES = 2
LONGEST_RUN = 900


def now() -> int:
    return int(time.time() * 1000)


class Receiver:
    def __init__(self, fleet: Fleet) -> None:
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        fleet.python("-m", "benchmarks.speed.receiver", self._port)
        wait_until(self._is_up, 60, "the receiver")

    def load(self, messages: Sequence[world.Message], start: int, latency: int) -> None:
        self.ask("/load", {"messages": list(map(astuple, messages)), "start": start, "latency": latency})

    def ask(self, path: str, body: object = None):
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=LONGEST_RUN)
        try:
            connection.request("POST", path, json.dumps(body))
            return json.load(connection.getresponse())
        finally:
            connection.close()

    def verify(self, messages: Sequence[world.Message], start: int) -> dict[world.Message, float]:
        """Each arrived once, unchanged and well signed. Answers how late each was, in milliseconds."""
        expected = {message.strand_id: message for message in messages}
        lateness = {}
        for arrived_at, submit in self.ask("/submits"):
            event = json.loads(submit)["event"]
            message = expected.pop(event["payload"]["strand_id"])
            holder = world.holder(message.holder, self.url)
            text = decrypt(event, holder) if holder.recovery_key else event["payload"]["content"]["body"]
            assert text == message.text
            _check_id_and_signature(event, holder.signer.key.public_key)
            lateness[message] = arrived_at * 1000 - start - message.offset
        assert not expected, f"{len(expected)} messages never arrived"
        assert min(lateness.values()) >= 0, "a message arrived early"
        return lateness

    def _is_up(self) -> bool:
        try:
            return bool(self.ask("/state"))
        except ConnectionError:
            return False


@dataclass(frozen=True)
class Stage:
    database_url: str
    broker_url: str
    fleet: Fleet
    sql: psycopg.Connection

    def one(self, query: str):
        return self.sql.execute(query).fetchone()[0]

    def database_seconds(self) -> float:
        """The processor time that the whole PostgreSQL server has used."""
        return processor_seconds(psutil.Process(self.sql.info.backend_pid).ppid())

    def wait_for(self, probe: Callable[[], object], what: str, deadline: int | None = None) -> None:
        """Looks seldom, since it shares the cores with what is measured. Times come from the records."""
        deadline = deadline or now() + LONGEST_RUN * 1000
        while not probe():
            if dead := [process for process in self.fleet.processes if not process.is_running]:
                raise RuntimeError(f"a process died while waiting for {what}:\n{dead[0].err[-2000:]}")
            if now() > deadline:
                raise RuntimeError(f"gave up waiting for {what}")
            time.sleep(0.5)


@contextmanager
def fresh_stage(postgres: Postgres, broker: Redis) -> Iterator[Stage]:
    url = postgres.create_database()
    with stage_on(url, broker) as stage:
        yield stage
    # A run that fails takes the server with it, and Ctrl-C may have stopped it already.
    postgres.drop_database(url)


@contextmanager
def stage_on(url: str, broker: Redis) -> Iterator[Stage]:
    with redis.Redis.from_url(broker.url) as client:
        client.flushall()
    with (
        TemporaryDirectory(prefix="sendlater-bench-") as folder,
        redirect_stdout(io.StringIO()),
        Fleet(Path(folder), {}, database_url=url, broker_url=broker.url, lease="15s") as fleet,
        psycopg.connect(url, autocommit=True) as sql,
    ):
        yield Stage(url, broker.url, fleet, sql)


def sleep_until(instant: int) -> None:
    time.sleep(max(0, instant - now()) / 1000)


def _check_id_and_signature(event: dict, public_key: bytes) -> None:
    """With rfc8785 and libsodium, not with the code that made them."""
    event_id, proof = event.pop("event_id"), event.pop("producer_proof")
    digest = hashlib.sha256(rfc8785.dumps(event))
    assert event_id == "ak:event:" + base64.urlsafe_b64encode(b"\x01" + digest.digest()).decode()
    binding = {
        "actor_id": event["actor_id"],
        "context": "ak.event_proof.v1",
        "created_at": proof["created_at"],
        "event_digest": f"sha256:{digest.hexdigest()}",
        "verification_method": proof["verification_method"],
    }
    header, _, signature = proof["jws"].split(".")
    signed = header.encode() + b"." + base64.urlsafe_b64encode(rfc8785.dumps(binding)).rstrip(b"=")
    VerifyKey(public_key).verify(signed, base64.urlsafe_b64decode(signature + "=="))
