"""Whatever a reply's size or shape, reading it holds up neither the loop nor a delivery's own reads."""

import asyncio
import json
from contextlib import AsyncExitStack

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.neighbours import troubles
from dispatch.model.outcomes import Result, Setback
from dispatch.station import parsing
from dispatch.station import slices as pausing
from dispatch.station.answers import MALFORMED
from dispatch.station.feed import poll
from dispatch.station.room import in_hand
from dispatch.station.transport import MIB
from sandbox import faults

TOO_LARGE = Setback(Result.UNKNOWN, "reply_too_large")
TEXT = st.text(st.sampled_from(' a,"\\[]{}:\n\ud800\U0001f600'))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
)


@pytest.fixture
async def serve():
    """A server whose every reply has this body, with the status that the query asks for."""
    async with AsyncExitStack() as stack:

        async def start(body):
            async def handle(request):
                size = int(request.query.get("size", len(body)))
                return web.Response(body=body[:size], status=int(request.query.get("status", 200)))

            return (await stack.enter_async_context(RawTestServer(handle))).make_url("/")

        yield start


def in_small_windows(text):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parsing, "_WINDOW", 24)
        patch.setattr(parsing._Parser, "_spend", lambda *_: None)
        patch.setattr(pausing, "_SLICE_SECONDS", 0)
        return asyncio.run(parsing.parse_heavy(text.encode()))


@pytest.mark.system
@settings(max_examples=150, deadline=None)
@given(VALUES, st.sampled_from([None, 1]), st.integers(1, 200), st.sampled_from(["", *',:"]}x']))
def test_parsing_in_windows_agrees_with_parsing_whole_even_on_damaged_text(value, indent, place, damage):
    text = json.dumps({"value": value}, indent=indent)
    assert in_small_windows(f"{text}\n{text}\n") == [json.loads(text)] * 2

    place %= len(text) - 1
    damaged = text[:place] + damage + text[place + 1 :]
    try:
        expected = [json.loads(damaged)]
    except ValueError:
        expected = []
    assert in_small_windows(damaged) == expected


async def test_no_parser_is_given_a_heavy_reply_whole_and_others_run_meanwhile(
    serve, make_transport, monkeypatch
):
    url, turns, seen = await serve(troubles.list_of_entries(2 * MIB).body), [], set()
    decode = parsing._decode

    def watch(text, at):
        value, end = decode(text, at)
        assert end - at <= parsing._WINDOW
        seen.add(len(turns))
        return value, end

    async def take_turns():
        while True:
            turns.append(await asyncio.sleep(0.001))

    monkeypatch.setattr(parsing, "_decode", watch)
    other = asyncio.create_task(take_turns())
    reply = await make_transport().request("GET", url, {}, cap=2 * MIB)
    other.cancel()

    assert reply.json() == json.loads(reply.body)
    assert len(seen) > 2


@pytest.mark.parametrize("value", [b"[{},{},{},{},{},{}]", b"[[[[[[[[0]]]]]]]]"])
async def test_a_reply_that_would_swell_in_memory_is_too_large(serve, make_transport, value):
    url = await serve(b'{"items":[%s]}' % b",".join([value] * (MIB // len(value))))

    assert await make_transport().request("GET", url, {}) == TOO_LARGE


async def test_punctuation_in_messages_does_not_make_a_reply_too_large(serve, make_transport):
    document = {"messages": [{"text": '",[{' * 1000}] * 300}
    url = await serve(json.dumps(document).encode())

    assert (await make_transport().request("GET", url, {})).json() == document


async def test_of_a_long_error_page_only_the_status_is_kept(serve, make_transport):
    url = await serve(bytes(MIB))

    reply = await make_transport().request("GET", url.with_query(status=503), {})

    assert (reply.status, reply.body) == (503, b"")


async def test_a_large_reply_in_hand_holds_up_only_its_like_at_the_same_server(serve, make_transport):
    transport, url, elsewhere = make_transport(), await serve(bytes(5 * MIB)), await serve(bytes(5 * MIB))

    async with in_hand(transport.request("GET", url, {}, cap=8 * MIB)):
        second = asyncio.create_task(transport.request("GET", url, {}, cap=8 * MIB))
        others = [
            await transport.request("GET", url.with_query(size=100_000), {}, cap=8 * MIB),
            await transport.request("GET", url, {}, cap=9 * MIB),
            await transport.request("GET", elsewhere, {}, cap=8 * MIB),
        ]
        assert [reply.status for reply in others] == [200] * 3
        assert not second.done()

    assert len((await second).body) == 5 * MIB


@pytest.mark.parametrize("size", [20_000, MIB], ids=["light", "heavy"])
async def test_a_poll_of_far_more_frames_than_the_protocol_allows_is_malformed(box, session, size):
    box.inject(troubles.poll_of_tiny_frames(size), "subscribe")

    assert await poll(session, None) == MALFORMED


async def test_a_poll_of_as_many_large_frames_as_the_protocol_allows_is_read(box, session):
    box.inject(faults.RawReply(200, troubles.poll_of_entries(MIB // 16).body * 16), "subscribe")

    assert [len(frame.entries) > 500 for frame in await poll(session, None)] == [True] * 16
