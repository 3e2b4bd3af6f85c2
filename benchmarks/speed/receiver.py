"""A Station that is cheap while the clock runs: it checks nothing, and keeps every submit for afterwards.

python -m benchmarks.speed.receiver PORT
"""

import asyncio
import hashlib
import json
import sys
import time
from collections import defaultdict
from urllib.parse import unquote

import uvloop

from benchmarks.speed import world
from dispatch.protocol.account_data import encrypt_value
from dispatch.protocol.content import CIPHER_SUITE
from dispatch.protocol.ids import token_id

_POLL_SECONDS = 30
_EVENTS_PER_FRAME = 100
_ACCOUNT_DATA = "/_arkret/self/account_data"
_STAMP = "2027-01-01T00:00:00.000Z"


def _compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), sort_keys=True).encode()


class Station:
    def __init__(self, url: str) -> None:
        self.url = url
        self.latency = 0.0
        self.hangs = False
        self.entries: dict[int, dict[str, bytes]] = defaultdict(dict)
        self.snapshots: dict[int, bytes] = {}
        self.submits: list[tuple[float, bytes]] = []
        self.requests: dict[str, int] = defaultdict(int)
        self.last_deleted_at = 0.0

    def control(self, path: str, body: bytes) -> object:
        if path == "/load":
            order = json.loads(body)
            self._load([world.Message(*fields) for fields in order["messages"]], order["start"])
            self.latency = order["latency"] / 1000
        elif path == "/hang":
            self.hangs = True
        elif path == "/submits":
            return [(at, submit.decode()) for at, submit in self.submits]
        plans = sum(map(len, self.entries.values()))
        return {"plans": plans, "requests": self.requests, "last deleted at": self.last_deleted_at}

    def answer(self, method: str, target: str, holder: int, body: bytes) -> tuple[int, bytes, float]:
        """The status, the body, and how long to wait before sending them."""
        path, _, query = target.partition("?")
        if path.startswith(_ACCOUNT_DATA + "/"):
            self.requests[method.lower()] += 1
            return *self._entry(method, holder, unquote(path[len(_ACCOUNT_DATA) + 1 :])), self.latency
        name = path.rpartition("/")[2]
        self.requests[name] += 1
        if name == "events":
            self.submits.append((time.time(), body))
            return 200, _commit(body), self.latency
        if name == "account_data":
            return (
                200,
                b'{"account_data_entries":[%s]}' % b",".join(self.entries[holder].values()),
                self.latency,
            )
        if name == "head":
            return 200, self.snapshots[holder], self.latency
        if name == "scan":
            return 200, b'{"committed_events":[],"truncated":false}', self.latency
        if name == "subscribe":
            return 200, *self._feed(holder, query)
        if name == "describe":
            return 200, self._description(), self.latency
        if name == "device_messages":
            return 200, b'{"deliveries":[]}', self.latency
        if name == "upload":
            return 200, b'{"accepted":%d}' % body.count(b'"keypackage_ref"'), self.latency
        # What is left is a Strand's creating Event, read to find its Realm.
        del self.requests[name]
        self.requests["read_event"] += 1
        return 200, _commit_of(name, world.realm_id(holder)), self.latency

    def _load(self, messages: list[world.Message], start: int) -> None:
        strands = defaultdict(list)
        for message in messages:
            holder, plan = world.holder(message.holder, self.url), message.plan(start)
            content = encrypt_value(plan.as_json(), holder.secrets[0], holder.account, plan.key)
            entry = {"account_data_key": plan.key, "content": content, "revision": 1, "updated_at": _STAMP}
            self.entries[message.holder][plan.key] = _compact(entry)
            strands[message.holder].append(plan.strand_id)
        for number, strand_ids in strands.items():
            self.snapshots[number] = _snapshot(number, strand_ids)

    def _entry(self, method: str, holder: int, key: str) -> tuple[int, bytes]:
        entries = self.entries[holder]
        if method == "DELETE":
            entries.pop(key, None)
            self.last_deleted_at = time.time()
            return 200, b'{"account_data_key":"%s","revision":2}' % key.encode()
        if key in entries:
            return 200, entries[key]
        gone = {
            "account_data_key": key,
            "current_revision": 2,
            "type": "https://arkret.org/problems/not_found",
        }
        return 404, _compact(gone)

    def _feed(self, holder: int, query: str) -> tuple[bytes, float]:
        """A baseline, and after it idle polls: the only later writes are the worker's own deletes."""
        if "after=done" in query:
            return b'{"kind":"catchup_complete","cursor":"done"}\n', _POLL_SECONDS
        first = int(query.removeprefix("after=").partition("&")[0]) if query.startswith("after=") else 0
        entries, last = list(self.entries[holder].values()), first + _EVENTS_PER_FRAME
        writes = (
            {
                "encrypted_payload": entry["content"],
                "expected_server_revision": 0,
                "key": entry["account_data_key"],
            }
            for entry in map(json.loads, entries[first:last])
        )
        is_complete = last >= len(entries)
        frame = {
            "kind": "delta",
            "cursor": "done" if is_complete else str(last),
            "account_data": {
                "events": [{"kind": "ak.account_data.set", "payload": write} for write in writes]
            },
            "baseline": {"completed_channels": ["account_data_events"] if is_complete else []},
        }
        return _compact(frame) + b"\n" + _compact({"kind": "catchup_complete", "cursor": frame["cursor"]}), 0

    def _description(self) -> bytes:
        identity = world.identity(self.url)
        authority = {"gate_account_base_url": identity.gate_url, "origin": self.url}
        return _compact(
            {
                "auth_metadata": {
                    "account_authority": authority,
                    "methods": [{"method": identity.login_methods}],
                },
                "protocol_version": "1.0",
                "service_id": identity.service_id,
                "service_kind": "station",
                "transport_bindings": [{"base_url": self.url, "kind": "http_json"}],
                "trust_domain": identity.trust_domain,
            }
        )


def _snapshot(holder: int, strand_ids: list[str]) -> bytes:
    realm_id = world.realm_id(holder)
    stream = {"kind": "realm", "realm_id": realm_id}
    reader = {
        "data_classes": ["message_content"],
        "service_id": world.STATION_ID,
        "visibility": "private_plaintext",
    }
    setting = {"selector": {"kind": "realm_plaintext_visible_services"}, "value": {"services": [reader]}}
    if holder >= world.FIRST_ENCRYPTED:
        group = {"cipher_suite": CIPHER_SUITE, "epoch": str(world.EPOCH)}
        setting = {"selector": {"kind": "mls_group", "scope_ref": stream}, "value": group}
    strand = {"state": "active", "tracks": {"discussion": {}}}
    rows = [{"selector": {"kind": "strand", "strand_id": i}, "value": strand} for i in strand_ids]
    return _compact(
        {
            "current_state_entries": [setting, *rows],
            "realm_id": realm_id,
            "signature": {"verification_method": "did:webvh:bench:bench.example#notary-key"},
            "visible_stream_heads": [{"stream_position": 0, "stream_ref": stream}],
        }
    )


def _commit(submit: bytes) -> bytes:
    event_at, realm_at = submit.index(b'"event_id":"') + 12, submit.rindex(b'"realm_id":"') + 12
    return _commit_of(submit[event_at : event_at + 53].decode(), submit[realm_at : realm_at + 53].decode())


def _commit_of(event_id: str, realm_id: str) -> bytes:
    """Full size and with sound digests, so that the client's checks cost what they would."""
    members = (
        f'"committed_at":"{_STAMP}","event_ref":"{event_id}","governance_generation":0,"previous_commit_ref":null,'
        f'"realm_id":"{realm_id}","stream_position":0,"stream_ref":{{"kind":"realm","realm_id":"{realm_id}"}}'
    )
    authority = f'"authority_ref":"{event_id}"'
    commit_id = token_id("realm_commit", hashlib.sha256(f"{{{authority},{members}}}".encode()).digest())
    unsigned = f'{authority},"commit_id":"{commit_id}",{members}'
    signed_digest = hashlib.sha256(f"{{{unsigned}}}".encode()).hexdigest()
    signature = f'"context":"ak.realm_commit_signature.v1","sig":"{"A" * 86}","signed_digest":"sha256:{signed_digest}"'
    return f'{{"status":"committed","commit":{{{unsigned},"signature":{{{signature}}}}}}}'.encode()


class _Connection(asyncio.Protocol):
    def __init__(self, station: Station) -> None:
        self._station = station
        self._buffer = bytearray()

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        if (end := self._buffer.find(b"\r\n\r\n")) < 0:
            return
        head = self._buffer[:end].decode()
        length = int(_header(head, "Content-Length: ") or 0)
        if len(self._buffer) < end + 4 + length:
            return
        body = bytes(self._buffer[end + 4 :])
        self._buffer.clear()
        method, target, _ = head.split(" ", 2)
        if not target.startswith("/_arkret/"):
            self._send(200, _compact(self._station.control(target, body)))
        elif not self._station.hangs:
            status, reply, wait = self._station.answer(
                method, target, int(_header(head, "Authorization: DPoP ") or 0), body
            )
            if wait:
                asyncio.get_running_loop().call_later(wait, self._send, status, reply)
            else:
                self._send(status, reply)

    def _send(self, status: int, body: bytes) -> None:
        if not self._transport.is_closing():
            head = b"HTTP/1.1 %d -\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % (
                status,
                len(body),
            )
            self._transport.write(head + body)


def _header(head: str, prefix: str) -> str:
    return head.partition(prefix)[2].partition("\r")[0]


async def _serve(port: int) -> None:
    station = Station(f"http://127.0.0.1:{port}")
    server = await asyncio.get_running_loop().create_server(
        lambda: _Connection(station), "127.0.0.1", port, backlog=4096
    )
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1])))
