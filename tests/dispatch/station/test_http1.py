"""Replies as servers spell them, byte for byte, and what becomes of the connection afterwards."""

import asyncio
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field

import pytest
from yarl import URL

from dispatch.model.outcomes import Result, Setback
from dispatch.station import connections

LOST = Setback(Result.UNKNOWN, "connection_lost")
OK = b"HTTP/1.1 200 OK\r\n"
HELLO = OK + b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


@dataclass
class Server:
    url: URL = None
    # The heads of the requests, for each connection.
    heads: list = field(default_factory=list)
    writers: list = field(default_factory=list)
    hung_up: asyncio.Event = field(default_factory=asyncio.Event)


@pytest.fixture
async def answering():
    async with AsyncExitStack() as stack:

        async def start(reply, closes=False, in_pieces=False):
            server = Server()

            async def handle(reader, writer):
                server.heads.append(heads := [])
                server.writers.append(writer)
                stack.callback(writer.close)
                with suppress(asyncio.IncompleteReadError, ConnectionError):
                    while not (closes and heads):
                        heads.append(await reader.readuntil(b"\r\n\r\n"))
                        for piece in [bytes([each]) for each in reply] if in_pieces else [reply]:
                            writer.write(piece)
                            await asyncio.sleep(0)
                writer.close()
                server.hung_up.set()

            listening = await asyncio.start_server(handle, "127.0.0.1", 0)
            stack.callback(listening.close)
            server.url = URL(f"http://127.0.0.1:{listening.sockets[0].getsockname()[1]}/")
            return server

        yield start


@pytest.mark.parametrize("in_pieces", [False, True])
@pytest.mark.parametrize(
    ("reply", "closes", "connection_count"),
    [
        (HELLO, False, 1),
        (OK + b"content-length: 005 \r\n\r\nhello", False, 1),
        (CHUNKED + b"2;x=y\r\nhe\r\n3\r\nllo\r\n0\r\nRetry-After: 9\r\n\r\n", False, 1),
        (b"HTTP/1.1 103 Early Hints\r\nRetry-After: 9\r\n\r\n" + HELLO, False, 1),
        (OK + b"Connection: close\r\nContent-Length: 5\r\n\r\nhello", False, 2),
        (b"HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\nhello", False, 2),
        (OK + b"\r\nhello", True, 2),
    ],
)
async def test_every_framing_gives_the_body_and_a_connection_is_kept_only_if_it_may_be(
    answering, make_transport, reply, closes, connection_count, in_pieces
):
    server, transport = await answering(reply, closes, in_pieces), make_transport()

    for _ in range(2):
        got = await transport.request("GET", server.url, {})
        assert (got.status, got.body, got.headers.get("Retry-After")) == (200, b"hello", None)

    assert len(server.heads) == connection_count


@pytest.mark.parametrize(
    ("reply", "closes"),
    [
        (b"", True),
        (OK, True),
        (HELLO[:-1], True),
        (CHUNKED + b"5\r\nhello\r\n", True),
        (b"SSH-2.0-OpenSSH\r\n", False),
        (OK + b"Content-Length: 5\r\nContent-Length: 6\r\n\r\nhello!", False),
        (OK + b"Content-Length: -1\r\n\r\n", False),
        (b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n", False),
        (OK + b"A: b\r\n" * 200, False),
        (b"HTTP/1.1 100 Continue\r\n\r\n" * 200, False),
        (OK + b"A: " + b"b" * 70_000, False),
        (CHUNKED + b"0\r\nA: " + b"b" * 70_000, False),
    ],
    ids=lambda value: repr(value)[:60],
)
async def test_a_reply_that_is_cut_short_garbled_or_endless_leaves_the_outcome_open(
    answering, make_transport, reply, closes
):
    server = await answering(reply, closes)

    assert await make_transport().request("DELETE", server.url, {}) == LOST
    assert sum(map(len, server.heads)) == 1


async def test_a_reply_that_nobody_asked_for_is_never_taken_for_the_next(answering, make_transport):
    unasked, transport = OK + b"Content-Length: 5\r\n\r\nwrong", make_transport()
    eager, late = await answering(HELLO + unasked), await answering(HELLO)

    for server in (eager, late):
        assert (await transport.request("GET", server.url, {})).body == b"hello"
    late.writers[0].write(unasked)

    for server in (eager, late):
        await server.hung_up.wait()
        assert (await transport.request("GET", server.url, {})).body == b"hello"


async def test_a_connection_whose_reply_was_not_read_to_its_end_is_closed(answering, make_transport):
    server = await answering(HELLO[:-1])

    assert (await make_transport().request("GET", server.url, {}, cap=None)).status == 200

    await server.hung_up.wait()


async def test_a_request_does_not_leave_after_a_stall_that_outlasts_its_deadline(answering, make_transport):
    server, transport = await answering(HELLO), make_transport(timeout=30_000)
    await transport.request("GET", server.url, {})

    # The stall comes after the request is made, and before it is written.
    asyncio.get_running_loop().call_soon(time.sleep, 0.1)
    answer = await transport.request("POST", server.url, {}, extra_time=50 - 30_000)

    await server.hung_up.wait()
    assert answer == Setback(Result.UNKNOWN, "timeout")
    assert [head.split()[0] for head in server.heads[0]] == [b"GET"]


async def test_an_unused_connection_is_closed(answering, make_transport, monkeypatch):
    monkeypatch.setattr(connections, "_IDLE_SECONDS", 0.01)
    server = await answering(HELLO)

    await make_transport().request("GET", server.url, {})

    await server.hung_up.wait()


async def test_a_request_names_its_host_length_and_login(answering, make_transport):
    server = await answering(HELLO)
    url = server.url.with_user("me").with_password("p@ss").with_path("/a b").with_query(c="d")

    await make_transport().request("POST", url, {"Accept": "application/json"})

    assert server.heads[0][0].decode().split("\r\n") == [
        "POST /a%20b?c=d HTTP/1.1",
        f"Host: 127.0.0.1:{url.port}",
        "Accept: application/json",
        "Accept-Encoding: identity",
        "User-Agent: sendlater",
        "Authorization: Basic bWU6cEBzcw==",
        "Content-Length: 0",
        "",
        "",
    ]


@pytest.mark.parametrize("value", ["a\r\nB: c", "a\nb", "a\rb"])
async def test_a_header_cannot_start_another(answering, make_transport, value):
    server = await answering(HELLO)

    with pytest.raises(ValueError, match="line break"):
        await make_transport().request("GET", server.url, {"A": value})

    await server.hung_up.wait()
    assert server.heads == [[]]
