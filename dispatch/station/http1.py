"""One HTTP/1.1 connection, which carries one request at a time. llhttp does the parsing.

A general client spends four times as long on a request, on what sendlater must not do anyway: redirects,
cookies, decompression and repeats.
"""

import asyncio
import time
from collections.abc import Mapping
from math import inf
from typing import cast

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser
from multidict import CIMultiDict

_MOST_HEADERS = 128
# The most that a server may send in one stretch without any of it being body.
_LONGEST_HEAD = 64 * 1024
# With this much of a body unread, the socket is left alone until the reader catches up.
_MOST_UNREAD = 128 * 1024


class BrokenReply(ConnectionError):
    pass


class Response:
    """It fills as the bytes arrive. The methods that begin with `on_` are the parser's."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self.status = 0
        self.headers: CIMultiDict[str] = CIMultiDict()
        self.is_complete = False
        self.keeps_alive = False
        self._transport = transport
        # The parser refers back to this object, so it is dropped at the end.
        self._parser: HttpResponseParser | None = HttpResponseParser(self)
        self._header_count = 0
        self._bytes_without_body = 0
        self._unread = bytearray()
        self._is_paused = False
        self._news: asyncio.Future[None] | None = None

    @property
    def length(self) -> int | None:
        """The parser lets through only one number of 64 bits, but with any number of zeros before it."""
        return int(self.headers["Content-Length"][-20:]) if "Content-Length" in self.headers else None

    async def await_head(self) -> None:
        while not self.status:
            await self._more()

    async def read(self) -> bytes:
        """Returns the next piece of the body, which is empty once there is no more."""
        while not (self._unread or self.is_complete):
            await self._more()
        piece, self._unread = bytes(self._unread), bytearray()
        self._resume()
        return piece

    def feed(self, data: bytes) -> None:
        self._bytes_without_body += len(data)
        try:
            if self._parser is None:
                raise BrokenReply
            self._parser.feed_data(data)
            if self._bytes_without_body > _LONGEST_HEAD:
                raise BrokenReply
        except (BrokenReply, HttpParserError, HttpParserUpgrade):
            self._parser, self.keeps_alive = None, False
            self._transport.abort()
        if self.is_complete:
            self._parser = None
            self._resume()
        elif len(self._unread) > _MOST_UNREAD and self._parser and not self._is_paused:
            self._is_paused = True
            self._transport.pause_reading()
        self._tell()

    def end(self, was_orderly: bool) -> None:
        """A body with neither a length nor chunks ends where the server closes the connection."""
        is_framed = "Content-Length" in self.headers or "Transfer-Encoding" in self.headers
        if was_orderly and self._parser and self.status and not is_framed:
            self.is_complete = True
        self._parser, self.keeps_alive = None, False
        self._tell()

    def on_message_begin(self) -> None:
        self._header_count += 1
        if self.is_complete or self._header_count > _MOST_HEADERS:
            raise BrokenReply

    def on_header(self, name: bytes, value: bytes) -> None:
        self._header_count += 1
        if self._header_count > _MOST_HEADERS:
            raise BrokenReply
        # What comes after the status is known is a trailer.
        if not self.status:
            self.headers.add(name.decode("latin-1"), value.strip().decode("latin-1"))

    def on_headers_complete(self) -> None:
        assert self._parser
        if (status := self._parser.get_status_code()) < 200:
            self.headers.clear()
        else:
            self.status, self.keeps_alive = status, self._parser.should_keep_alive()

    def on_body(self, piece: bytes) -> None:
        self._unread += piece
        self._bytes_without_body = 0

    def on_message_complete(self) -> None:
        self.is_complete = bool(self.status)

    def _more(self) -> asyncio.Future[None]:
        if self._parser is None:
            raise BrokenReply
        self._news = asyncio.get_running_loop().create_future()
        return self._news

    def _resume(self) -> None:
        if self._is_paused and not self._transport.is_closing():
            self._is_paused = False
            self._transport.resume_reading()

    def _tell(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)


class Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self) -> None:
        # The IP address at the other end, unless that is a proxy.
        self.peer: str | None = None
        # A proxy that passes plain HTTP on wants the origin before each path, and its login with each request.
        self.prefix = ""
        self.extra_headers: Mapping[str, str] = {}
        self.idle_since = 0.0
        self._response: Response | None = None

    def send(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes = b"", not_after: float = inf
    ) -> Response:
        """Nothing is written once the monotonic clock has passed `not_after`, even if the process has stalled."""
        lines = [f"{method} {target} HTTP/1.1", *[f"{name}: {value}" for name, value in headers.items()]]
        if "\r" in (text := "".join(lines)) or "\n" in text:
            raise ValueError("a request's address or header holds a line break")
        if self.transport.is_closing():
            raise BrokenReply
        self._response = Response(self.transport)
        request = ("\r\n".join(lines) + "\r\n\r\n").encode() + body
        # The requests of one turn of the loop leave together. A write between every two signatures would let
        # the kernel's work push the interpreter's out of the processor's caches.
        asyncio.get_running_loop().call_soon(self._write, request, not_after)
        return self._response

    def finish(self) -> bool:
        """End the exchange, and return whether the connection can carry another. If not, it is closed."""
        response = self.forget_response()
        is_clean = response is not None and response.is_complete and response.keeps_alive
        # A server may answer before it has read all of a request.
        if is_clean and not (self.transport.is_closing() or self.transport.get_write_buffer_size()):
            return True
        self.transport.abort()
        if response:
            response.end(was_orderly=False)
        return False

    def forget_response(self) -> Response | None:
        response, self._response = self._response, None
        return response

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self._response:
            self._response.feed(data)
        else:
            # Nobody asked for this, and the next request would take it for its answer.
            self.transport.abort()

    def connection_lost(self, error: Exception | None) -> None:
        if self._response:
            self._response.end(was_orderly=error is None)

    def _write(self, request: bytes, not_after: float) -> None:
        if time.monotonic() <= not_after and not self.transport.is_closing():
            self.transport.write(request)
