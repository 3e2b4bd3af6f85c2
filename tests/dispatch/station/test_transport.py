import asyncio
import gzip
from contextlib import AsyncExitStack

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from dispatch.model.addresses import is_private_in_transit
from dispatch.model.outcomes import Result, Setback
from dispatch.station.connections import tls_context
from dispatch.station.resolver import Resolver
from tests.support.certificates import Authority
from tests.support.network import made_up_names

CAP = 1000
TOO_LARGE = Setback(Result.UNKNOWN, "reply_too_large")


@pytest.fixture
async def serve():
    async with AsyncExitStack() as stack:

        async def start(handler):
            return (await stack.enter_async_context(RawTestServer(handler))).make_url("/")

        yield start


@pytest.fixture
def connections(monkeypatch):
    """The hosts that were about to be connected to. None is looked up or reached."""
    hosts = []

    async def look_up(_resolver, host, _port):
        hosts.append(host)
        raise TimeoutError

    monkeypatch.setattr(Resolver, "look_up", look_up)
    return hosts


def stalling(first=b"", length=None):
    """Sends this much of a reply and never ends it."""

    async def handle(request):
        response = web.StreamResponse()
        response.content_length = length
        await response.prepare(request)
        await response.write(first)
        await asyncio.Event().wait()

    return handle


async def test_the_deadline_covers_the_body_and_leaves_the_outcome_open(serve, make_transport):
    url, transport = await serve(stalling(b"{")), make_transport(timeout=60_000)

    # The connect limit stays long, so that only the deadline of the whole request can pass.
    reply = await transport.request("POST", url, {}, b"{}", extra_time=100 - 60_000)

    assert reply == Setback(Result.UNKNOWN, "timeout")


async def test_a_declared_length_over_the_cap_is_refused_unread(serve, make_transport):
    url = await serve(stalling(length=CAP + 1))

    assert await make_transport().request("GET", url, {}, cap=CAP) == TOO_LARGE


async def test_a_chunked_reply_is_dropped_as_soon_as_it_passes_the_cap(serve, make_transport):
    url = await serve(stalling(bytes(CAP + 1)))

    assert await make_transport().request("GET", url, {}, cap=CAP) == TOO_LARGE


async def test_a_reply_that_just_fits_is_read_and_never_inflated(serve, make_transport):
    packed = gzip.compress(bytes(100 * CAP))

    async def handle(_):
        return web.Response(body=packed, headers={"Content-Encoding": "gzip"})

    reply = await make_transport().request("GET", await serve(handle), {}, cap=len(packed))

    assert reply.body == packed


@pytest.mark.parametrize(
    ("signer", "name", "is_taken"),
    [("known", "station.test", True), ("known", "other.test", False), ("strange", "station.test", False)],
)
async def test_a_request_leaves_only_for_a_certificate_of_its_host_from_a_known_authority(
    signer, name, is_taken, make_transport, tmp_path, monkeypatch
):
    authorities, asked = {each: Authority(tmp_path / each) for each in ("known", "strange")}, []
    monkeypatch.setenv("SSL_CERT_FILE", str(authorities["known"].path))
    # The cached context has read that variable already.
    monkeypatch.setattr("dispatch.station.connections.tls_context", tls_context.__wrapped__)
    made_up_names(monkeypatch)["station.test"] = ["127.0.0.1"]

    async def handle(request):
        asked.append(request.path)
        return web.Response()

    server = RawTestServer(handle)
    await server.start_server(ssl=authorities[signer].server_context(name))
    reply = await make_transport().request("GET", URL(f"https://station.test:{server.port}/"), {})
    await server.close()

    assert (asked, reply == Setback(Result.RETRYABLE, "tls_failed")) == (["/"] * is_taken, not is_taken)


async def test_no_redirect_is_followed(serve, make_transport):
    seen = []

    async def handle(request):
        seen.append(request.path)
        headers = {"Location": "/elsewhere"}
        return web.Response(status=int(request.query.get("status", 200)), headers=headers)

    url, transport = await serve(handle), make_transport()
    for status in (301, 302, 303, 307, 308):
        assert (await transport.request("POST", url.with_query(status=status), {}, b"{}")).status == status

    assert seen == ["/"] * 5


async def test_a_refused_connection_proves_that_nothing_was_sent(box, make_transport):
    box.go_down()

    reply = await make_transport().request("POST", URL(box.url), {}, b"{}")

    assert reply == Setback(Result.RETRYABLE, "unreachable")


async def test_plain_http_beyond_this_machine_is_refused_before_connecting(make_transport, connections):
    reply = await make_transport().request("GET", URL("http://station.invalid/"), {})

    assert reply == Setback(Result.RETRYABLE, "http_not_allowed")
    assert connections == []


async def test_plain_http_is_tried_once_the_operator_allows_it(make_transport, connections):
    await make_transport(allow_http=True).request("GET", URL("http://station.invalid/"), {})

    assert connections == ["station.invalid"]


@pytest.mark.parametrize(
    ("url", "is_private"),
    [
        ("https://station.invalid", True),
        ("http://localhost:8000", True),
        ("http://127.0.0.1", True),
        ("http://[::1]", True),
        ("http://192.0.2.1", False),
        ("http://localhost.invalid", False),
        ("http://127.0.0.1.invalid", False),
        ("http://localhost@station.invalid", False),
    ],
)
def test_only_tls_and_loopback_are_private_in_transit(url, is_private):
    assert is_private_in_transit(URL(url)) is is_private
