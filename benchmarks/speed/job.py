"""What a peer does for one message, with sendlater's own protocol code: the same work, a job at a time.

It is spared the scope look-up, sealing, fencing, metrics and retiring.
"""

import http.client
import json
import os
import secrets
import threading
import time
from functools import cache
from urllib.parse import quote, urlsplit

import aiohttp
import asyncpg
import psycopg
from yarl import URL

from benchmarks.speed import world
from dispatch.protocol import canonical
from dispatch.protocol.account_data import decrypt_value
from dispatch.protocol.commits import check_commit
from dispatch.protocol.events import Scope, SignedEvent, sign_event
from dispatch.protocol.plans import Plan

TABLES = """
    CREATE TABLE frozen (key text PRIMARY KEY, event_id text NOT NULL, message_id text NOT NULL, body bytea NOT NULL);
    CREATE TABLE attempts (key text NOT NULL, result text NOT NULL, at timestamptz NOT NULL DEFAULT clock_timestamp());
"""
_FREEZE = "INSERT INTO frozen VALUES (%s, %s, %s, %s)"
_RECORD = "INSERT INTO attempts (key, result) VALUES (%s, %s)"
_SUBMIT = "/_arkret/self/events"

_thread = threading.local()


@cache
def _setting(name: str) -> str:
    return os.environ[f"SENDLATER_{name}"]


class _Job:
    def __init__(self, number: int, key: str) -> None:
        self.url = _setting("BENCH_RECEIVER")
        self.key = key
        self.entry_path = f"/_arkret/self/account_data/{quote(key, safe='')}"
        self._holder = world.holder(number, self.url)
        self._scope = Scope(world.realm_id(number))

    def headers(self, method: str, path: str) -> dict[str, str]:
        grant = self._holder.bundle.grant.session_grant
        proof = self._holder.dpop_key.proof(
            method, self.url + path, grant, int(time.time() * 1000), secrets.token_urlsafe(16)
        )
        return {"Authorization": f"DPoP {grant}", "DPoP": proof}

    def author(self, entry: bytes) -> SignedEvent:
        holder = self._holder
        plaintext = decrypt_value(json.loads(entry)["content"], holder.secrets, holder.account, self.key)
        plan = Plan.parse(canonical.decode(plaintext), self.key)
        return sign_event(plan.as_event(holder.account, self._scope), holder.signer)

    def result(self, event: SignedEvent, reply: bytes) -> str:
        answer = json.loads(reply)
        check_commit(answer["commit"], event.event_id, self._scope.as_json())
        return answer["status"]


def send_blocking(number: int, key: str) -> None:
    job = _Job(number, key)
    if not hasattr(_thread, "sql"):
        _thread.sql = psycopg.connect(_setting("DATABASE_URL"), autocommit=True)
        _thread.http = http.client.HTTPConnection(urlsplit(job.url).netloc, timeout=60)

    def request(method: str, path: str, body: bytes | None = None) -> bytes:
        _thread.http.request(method, path, body, job.headers(method, path))
        return _thread.http.getresponse().read()

    event = job.author(request("GET", job.entry_path))
    _thread.sql.execute(_FREEZE, (key, event.event_id, event.message_id, event.body))
    reply = request("POST", _SUBMIT, b'{"event":' + event.body + b"}")
    _thread.sql.execute(_RECORD, (key, job.result(event, reply)))


class AsyncSender:
    @classmethod
    async def open(cls) -> "AsyncSender":
        sender = cls()
        sender._sql = await asyncpg.create_pool(
            _setting("DATABASE_URL"), min_size=16, max_size=16, reset=keep_state
        )
        sender._http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        return sender

    async def send(self, number: int, key: str) -> None:
        job = _Job(number, key)
        event = job.author(await self._request(job, "GET", job.entry_path))
        await self._sql.execute(
            _FREEZE % ("$1", "$2", "$3", "$4"), key, event.event_id, event.message_id, event.body
        )
        reply = await self._request(job, "POST", _SUBMIT, b'{"event":' + event.body + b"}")
        await self._sql.execute(_RECORD % ("$1", "$2"), key, job.result(event, reply))

    async def _request(self, job: _Job, method: str, path: str, body: bytes | None = None) -> bytes:
        url = URL(job.url + path, encoded=True)
        async with self._http.request(method, url, data=body, headers=job.headers(method, path)) as reply:
            return await reply.read()


async def keep_state(_connection: asyncpg.Connection) -> None:
    """Spares the pool's reset query after each statement."""
