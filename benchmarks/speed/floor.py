"""The burst with no scheduler: a bare loop that does only what every message needs, in large batches.

It opens the plan, confirms it by a list, signs, seals, commits, submits, checks the answer, commits again,
counts and logs. It knows what is due and when, and has no claims, fences, order, rate limit, scopes,
deadlines or retries. Its table has no index but its key. A scheduler in Python can hardly be faster.

python -m benchmarks.speed.floor SHARE START    runs one worker process
"""

import asyncio
import gc
import os
import secrets
import sys
import time
from collections.abc import Iterator, Sequence

import asyncpg
import orjson
import uvloop
from yarl import URL

from benchmarks.speed import world
from benchmarks.speed.job import keep_state
from benchmarks.speed.ours import Timing
from benchmarks.speed.peers import time_workers
from benchmarks.speed.stage import PROCESSES, Receiver, Stage, now
from dispatch.log import log
from dispatch.model.deliveries import Kind, State
from dispatch.model.holders import Holder
from dispatch.model.outcomes import Result
from dispatch.protocol.commits import check_commit
from dispatch.protocol.events import Scope, SignedEvent, sign_event
from dispatch.protocol.plans import PLAN_PREFIX, Plan
from dispatch.station.account_data import ENTRIES_PATH
from dispatch.station.connections import Connections, send
from persistence.db.sealing import Key
from worker.fleet.metrics import PrometheusMetrics
from worker.logs import configure_logs

_TABLES = """
    CREATE TABLE plans (
        holder int, id text, plan bytea, event_id text, body bytea, state text, PRIMARY KEY (holder, id));
    CREATE TABLE attempts (id text NOT NULL, result text NOT NULL, at timestamptz NOT NULL DEFAULT clock_timestamp());
"""
_LOAD = "SELECT holder, id, plan FROM plans WHERE holder = ANY($1)"
_FREEZE = """
    UPDATE plans SET state = 'frozen', event_id = v.event_id, body = v.body
    FROM unnest($1::int[], $2::text[], $3::text[], $4::bytea[]) AS v (holder, id, event_id, body)
    WHERE plans.holder = v.holder AND plans.id = v.id
"""
_SETTLE = """
    WITH sent AS (
        UPDATE plans SET state = 'sent' FROM unnest($1::int[], $2::text[]) AS v (holder, id)
        WHERE plans.holder = v.holder AND plans.id = v.id RETURNING plans.id)
    INSERT INTO attempts (id, result) SELECT id, 'committed' FROM sent
"""
_KEY = Key(world.digest("floor"))
_HOLDERS_PER_BATCH = 5
# With twenty messages a holder, that is as many in flight as PgQueuer is given.
_BATCHES_AT_ONCE = 4


def run(stage: Stage, messages: Sequence[world.Message], latency: int) -> Timing:
    receiver = Receiver(stage.fleet)
    stage.sql.execute(_TABLES)
    start = now() + 10_000 + len(messages) // 2
    receiver.load(messages, start, latency)
    with stage.sql.cursor().copy("COPY plans (holder, id, plan) FROM STDIN") as copy:
        for message in messages:
            plan = message.plan(start)
            copy.write_row((message.holder, plan.id, _KEY.seal(orjson.dumps(plan.as_json()), plan.id)))
    commands = [("benchmarks.speed.floor", share, start) for share in range(PROCESSES)]
    return time_workers(stage, receiver, commands, messages, start)


class _Sender:
    def __init__(self, url: str, sql: asyncpg.Pool, holders: dict[int, Holder], start: int) -> None:
        self._url = url
        self._sql = sql
        self._holders = holders
        self._scopes = {number: Scope(world.realm_id(number)) for number in holders}
        self._start = start
        self._connections = Connections(60, ())
        self._metrics = PrometheusMetrics(None)

    async def work(self, batches: Iterator[list[int]]) -> None:
        for batch in batches:
            rows = await self._sql.fetch(_LOAD, batch)
            confirmed = set().union(*await asyncio.gather(*map(self._list_keys, batch)))
            assert all(PLAN_PREFIX + row["id"] in confirmed for row in rows)
            numbers, ids, _ = zip(*rows, strict=True)
            events = [self._author(*row) for row in rows]
            bodies = [_KEY.seal(event.body, event.event_id) for event in events]
            await self._sql.execute(_FREEZE, numbers, ids, [event.event_id for event in events], bodies)
            await asyncio.gather(*map(self._submit, numbers, ids, events))
            await self._sql.execute(_SETTLE, numbers, ids)

    async def _list_keys(self, number: int) -> set[str]:
        listed = await self._request(number, "GET", ENTRIES_PATH)
        return {entry["account_data_key"] for entry in listed["account_data_entries"]}

    def _author(self, number: int, plan_id: str, sealed: bytes) -> SignedEvent:
        holder = self._holders[number]
        plan = Plan.parse(orjson.loads(_KEY.open(sealed, plan_id)), PLAN_PREFIX + plan_id)
        return sign_event(plan.as_event(holder.account, self._scopes[number]), holder.signer)

    async def _submit(self, number: int, plan_id: str, event: SignedEvent) -> None:
        began = time.perf_counter()
        answer = await self._request(number, "POST", "/_arkret/self/events", b'{"event":' + event.body + b"}")
        check_commit(answer["commit"], event.event_id, event.envelope["scope_ref"])
        self._metrics.attempt(Kind.SEND, Result.COMMITTED, time.perf_counter() - began)
        self._metrics.finished(Kind.SEND, State.SENT)
        self._metrics.lateness(Kind.SEND, (now() - self._start) / 1000)
        log.info("attempt", holder=number, id=plan_id, number=1, result=Result.COMMITTED, state=State.SENT)

    async def _request(self, number: int, method: str, path: str, body: bytes | None = None) -> dict:
        holder, url = self._holders[number], URL(self._url + path, encoded=True)
        grant = holder.bundle.grant.session_grant
        proof = holder.dpop_key.proof(method, self._url + path, grant, now(), secrets.token_urlsafe(16))
        connection = await self._connections.borrow(url, None)
        response = send(connection, method, url, {"Authorization": f"DPoP {grant}", "DPoP": proof}, body)
        pieces = []
        while piece := await response.read():
            pieces.append(piece)
        self._connections.give_back(connection, url, None)
        self._metrics.station_request(method, str(response.status))
        return orjson.loads(b"".join(pieces))


async def _work(share: int, start: int) -> None:
    url = os.environ["SENDLATER_BENCH_RECEIVER"]
    sql = await asyncpg.create_pool(
        os.environ["SENDLATER_DATABASE_URL"],
        min_size=_BATCHES_AT_ONCE,
        reset=keep_state,
        # The planner might otherwise read the whole table for each batch.
        server_settings={"enable_hashjoin": "off", "enable_mergejoin": "off"},
    )
    rows = await sql.fetch("SELECT DISTINCT holder FROM plans WHERE holder % $1 = $2", PROCESSES, share)
    numbers = [row["holder"] for row in rows]
    sender = _Sender(url, sql, {number: world.holder(number, url) for number in numbers}, start)
    batches = (numbers[at : at + _HOLDERS_PER_BATCH] for at in range(0, len(numbers), _HOLDERS_PER_BATCH))
    gc.freeze()
    await asyncio.sleep((start + 1 - now()) / 1000)
    await asyncio.gather(*(sender.work(batches) for _ in range(_BATCHES_AT_ONCE)))
    # The benchmark reads a process's time after the burst, and then ends it.
    await asyncio.Event().wait()


if __name__ == "__main__":
    configure_logs("json", "info")
    gc.set_threshold(20_000, 20, 20)
    uvloop.run(_work(*map(int, sys.argv[1:])))
