"""The other job queues, each with a job per message, enqueued ahead and set up as its manual advises for I/O.

python -m benchmarks.speed.peers NAME    runs one worker process
"""

import json
import os
import sys
from collections.abc import Sequence
from datetime import timedelta

import asyncpg
import celery
import pgqueuer
import procrastinate
import uvloop

from benchmarks.speed import job, world
from benchmarks.speed.ours import Timing
from benchmarks.speed.stage import PROCESSES, Receiver, Stage, now, sleep_until
from benchmarks.speed.usage import processor_seconds
from dispatch.protocol.timestamps import to_datetime

# (holder, entry key, due time)
Jobs = Sequence[tuple[int, str, int]]


class Celery:
    """Threads, ETA tasks held in the worker, no results, no gossip."""

    enqueue_ms = 1.5

    def __init__(self, database_url: str, broker_url: str) -> None:
        self._app = celery.Celery(broker=broker_url)
        self._app.conf.update(
            task_ignore_result=True, worker_prefetch_multiplier=16, worker_enable_remote_control=False
        )
        self._task = self._app.task(name="send")(job.send_blocking)

    def enqueue(self, jobs: Jobs) -> None:
        with self._app.producer_or_acquire() as producer:
            for number, key, due_at in jobs:
                self._task.apply_async((number, key), eta=to_datetime(due_at), producer=producer)
        self._app.close()

    def work(self) -> None:
        quiet = {"without_gossip": True, "without_heartbeat": True, "without_mingle": True, "quiet": True}
        self._app.Worker(pool="threads", concurrency=48, hostname=f"w{os.getpid()}", **quiet).start()


class PgQueuer:
    """asyncpg and uvloop, with large batches."""

    enqueue_ms = 0.2

    def __init__(self, database_url: str, broker_url: str) -> None:
        self._url = database_url

    def enqueue(self, jobs: Jobs) -> None:
        async def run() -> None:
            connection = await asyncpg.connect(self._url)
            queries = pgqueuer.Queries.from_asyncpg_connection(connection)
            await queries.install()
            await queries.optimize_autovacuum()
            payloads = [json.dumps([number, key]).encode() for number, key, _ in jobs]
            # It takes delays, not times. They count from the start of the transaction.
            async with connection.transaction():
                began = await connection.fetchval("SELECT now()")
                delays = [to_datetime(due_at) - began for _, _, due_at in jobs]
                await queries.enqueue(["send"] * len(jobs), payloads, [0] * len(jobs), delays)
            await connection.close()

        uvloop.run(run())

    def work(self) -> None:
        async def run() -> None:
            sender = await job.AsyncSender.open()
            manager = pgqueuer.QueueManager(
                pgqueuer.Queries.from_asyncpg_connection(await asyncpg.connect(self._url))
            )

            @manager.entrypoint("send")
            async def send(queued: pgqueuer.Job) -> None:
                await sender.send(*json.loads(queued.payload))

            await manager.run(
                dequeue_timeout=timedelta(seconds=0.1), batch_size=100, max_concurrent_tasks=400
            )

        uvloop.run(run())


class Procrastinate:
    """Async tasks on uvloop, high concurrency, short polling, finished jobs deleted."""

    enqueue_ms = 1.5

    def __init__(self, database_url: str, broker_url: str) -> None:
        connector = procrastinate.PsycopgConnector(conninfo=database_url, min_size=10, max_size=10)
        self._app = procrastinate.App(connector=connector)

        async def send(number: int, key: str) -> None:
            await self._sender.send(number, key)

        self._task = self._app.task(name="send")(send)

    def enqueue(self, jobs: Jobs) -> None:
        async def run() -> None:
            async with self._app.open_async():
                await self._app.schema_manager.apply_schema_async()
                for due_at in sorted({due_at for _, _, due_at in jobs}):
                    batch = ({"number": number, "key": key} for number, key, at in jobs if at == due_at)
                    await self._task.configure(schedule_at=to_datetime(due_at)).batch_defer_async(*batch)

        uvloop.run(run())

    def work(self) -> None:
        async def run() -> None:
            self._sender = await job.AsyncSender.open()
            async with self._app.open_async():
                await self._app.run_worker_async(
                    concurrency=100, fetch_job_polling_interval=0.1, delete_jobs="successful"
                )

        uvloop.run(run())


PEERS = {peer.__name__: peer for peer in (Celery, PgQueuer, Procrastinate)}


def run(stage: Stage, name: str, messages: Sequence[world.Message], latency: int) -> Timing:
    receiver, peer = Receiver(stage.fleet), PEERS[name](stage.database_url, stage.broker_url)
    stage.sql.execute(job.TABLES)
    start = now() + 6000 + int(len(messages) * (0.25 + peer.enqueue_ms))
    receiver.load(messages, start, latency)
    peer.enqueue([(message.holder, message.plan(start).key, start + message.offset) for message in messages])
    return time_workers(stage, receiver, [("benchmarks.speed.peers", name)] * PROCESSES, messages, start)


def time_workers(
    stage: Stage,
    receiver: Receiver,
    commands: Sequence[Sequence[object]],
    messages: Sequence[world.Message],
    start: int,
) -> Timing:
    """Each command is a module and its arguments. The workers add a row to `attempts` for each message."""
    stage.sql.execute("ANALYZE")
    workers = [stage.fleet.python("-m", *command, bench_receiver=receiver.url) for command in commands]
    if now() > start - 4000:
        raise RuntimeError("the workers were not set up in time to start fairly")

    sleep_until(start)
    used, in_database = sum(processor_seconds(worker.pid) for worker in workers), stage.database_seconds()
    stage.wait_for(
        lambda: receiver.ask("/state")["requests"].get("events", 0) >= len(messages), "the submits"
    )
    stage.wait_for(
        lambda: stage.one("SELECT count(*) FROM attempts") == len(messages), "the attempts' records"
    )
    used = sum(processor_seconds(worker.pid) for worker in workers) - used
    in_database = stage.database_seconds() - in_database
    settled = stage.one("SELECT max(at) FROM attempts") - to_datetime(start)
    return Timing(
        settled.total_seconds(),
        receiver.verify(messages, start),
        processor_seconds=used,
        database_seconds=in_database,
    )


if __name__ == "__main__":
    PEERS[sys.argv[1]](os.environ["SENDLATER_DATABASE_URL"], os.environ["SENDLATER_BROKER_URL"]).work()
