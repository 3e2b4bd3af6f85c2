"""What one holder or Station can do to a worker. Everything here stays on loopback."""

import json
import multiprocessing
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from multiprocessing.connection import Connection
from typing import Any
from unittest.mock import patch

from sandbox import Sandbox, faults

FULL_REPLY = 16 * 1024 * 1024
NDJSON = "application/x-ndjson"


def _joined(items: Iterable[bytes], separator: bytes, size: int) -> bytes:
    """As many as fit, with a little left for what surrounds them."""
    body = bytearray()
    for item in items:
        if len(body) + len(item) > size - 200:
            break
        body += item + separator
    return bytes(body.removesuffix(separator))


def poll_of_tiny_frames(size: int = FULL_REPLY) -> faults.RawReply:
    frame = b'{"kind":"checkpoint","cursor":"c"}\n'
    return faults.RawReply(200, frame * (size // len(frame)), NDJSON)


def poll_of_entries(size: int = FULL_REPLY, tombstones: bool = False) -> faults.RawReply:
    """One frame of reminders that will not open, or that are deleted."""
    event = b'{"kind":"ak.account_data.set","payload":{"key":"ak.reminders.v1:%d","expected_server_revision":0%s}}'
    events = _joined((event % (n, b',"tombstone":true' * tombstones) for n in count()), b",", size)
    frame = b'{"kind":"delta","cursor":"c","account_data":{"events":[%s]}}\n' % events
    return faults.RawReply(200, frame, NDJSON)


def list_of_entries(size: int = FULL_REPLY) -> faults.RawReply:
    """The last key has an unpaired surrogate, which the quickest parser refuses."""
    entries = _joined(
        (b'{"account_data_key":"ak.reminders.v1:%d","revision":1}' % n for n in count()), b",", size
    )
    last = json.dumps({"account_data_key": "\ud800", "revision": 1}).encode()
    return faults.RawReply(200, b'{"account_data_entries":[%s,%s]}' % (entries, last))


@contextmanager
def flooding_station(
    reply: Callable[[], faults.RawReply], operation: str, holders: int
) -> Iterator[list[dict[str, Any]]]:
    """Gives its holders' bundles. It has a process of its own, so that its memory is not the worker's."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    station = context.Process(target=_flood, args=(theirs, reply, operation, holders), daemon=True)
    station.start()
    theirs.close()
    try:
        yield ours.recv()
        ours.send("stop")
        if not ours.recv():
            raise RuntimeError("The Station was never asked for its reply.")
    finally:
        station.kill()
        station.join()


def _flood(pipe: Connection, reply: Callable[[], faults.RawReply], operation: str, holders: int) -> None:
    with Sandbox(feed=operation == "subscribe") as station:
        flood = station.inject(reply(), operation, times=None)
        pipe.send([station.add_holder(f"flooded{n}").bundle for n in range(holders)])
        pipe.recv()
        pipe.send(flood.hits)


@contextmanager
def hanging_look_ups(ports: Iterable[int]) -> Iterator[set[int]]:
    """Looking up `localhost` for these ports hangs, and then fails. Gives the ports that were asked for.

    No other name is used, so that no query leaves the machine even if a resolver goes round this one.
    """
    hanging, asked, released = set(ports), set[int](), threading.Event()
    real = socket.getaddrinfo

    def look_up(host: Any, port: Any, *arguments: Any, **options: Any) -> Any:
        if host != "localhost" or port not in hanging:
            return real(host, port, *arguments, **options)
        asked.add(port)
        released.wait(120)
        raise socket.gaierror(socket.EAI_AGAIN, "no answer")

    with patch("socket.getaddrinfo", look_up):
        try:
            yield asked
        finally:
            released.set()


@contextmanager
def silent_server() -> Iterator[socket.socket]:
    """It takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as server:
        yield server


def hanging_apprise_urls(server: socket.socket, number: int = 12, read_seconds: int = 4) -> tuple[str, ...]:
    """Four seconds is how long Apprise waits unless an address says otherwise."""
    return tuple(f"json://127.0.0.1:{server.getsockname()[1]}/{n}?rto={read_seconds}" for n in range(number))
