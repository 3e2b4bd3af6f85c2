"""Parsing a reply so that neither its size nor its shape can hold up the event loop or fill the memory.

A parser written in C keeps the interpreter until it returns, even on another thread. A heavy reply is
therefore given to it one window at a time, and only what spans windows is put together in Python.
"""

import json
import re
from collections.abc import Generator, Iterator
from typing import Any

import orjson

from dispatch.protocol.canonical import MAX_DEPTH, JsonObject
from dispatch.station.slices import rest, walk

# The protocol allows 16 frames in a reply.
MOST_DOCUMENTS = 256
# A value takes up to about 100 bytes once parsed. A full list of real plans has under half as many.
_MOST_VALUES = 1_000_000
# Arkret's documents spend 20 bytes or more on a value.
_LEAST_BYTES_PER_VALUE = 8
_LIGHT_VALUES = 8192
_WINDOW = 256 * 1024

_SPACE = re.compile(r"[ \t\r\n]*")
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_decode = json.JSONDecoder().raw_decode

_Steps = Generator[None, None, Any]


class TooManyValues(Exception):
    pass


def is_light(body: bytes) -> bool:
    """Whether parsing it in one go takes no more than a millisecond or so."""
    return len(body) <= _LIGHT_VALUES or (
        len(body) <= _WINDOW and sum(map(body.count, b",[{")) <= _LIGHT_VALUES
    )


def lenient_object(data: bytes) -> JsonObject:
    """The object in data that is light or trusted, or an empty one if it holds anything else."""
    try:
        value = orjson.loads(data)
    except ValueError:
        # orjson refuses a whole list for one unpaired surrogate, which should cost only its own entry.
        try:
            value = json.loads(data)
        except (ValueError, RecursionError):
            return {}
    return value if isinstance(value, dict) else {}


def lenient_lines(data: bytes) -> list[JsonObject]:
    """Each line as `lenient_object` reads it, or none if there are too many."""
    lines = data.split(b"\n", MOST_DOCUMENTS)
    if len(lines) > MOST_DOCUMENTS and lines[-1]:
        return []
    return [lenient_object(line) for line in lines if line.strip()]


async def parse_heavy(body: bytes) -> list[JsonObject]:
    """The objects that follow one another in the body, or none if it holds anything else."""
    documents: list[JsonObject] = []
    await rest()
    try:
        async for _ in walk(_Parser(body).read_into(documents)):
            pass
    except (ValueError, RecursionError):
        return []
    return documents


class _Parser:
    """Its methods are generators that yield wherever the work may rest."""

    def __init__(self, body: bytes) -> None:
        self._text = body.decode("utf-8", "surrogatepass")
        self._at = 0
        self._window = ""
        self._window_at = -_WINDOW
        self._values_left = min(_MOST_VALUES, _WINDOW // 2 + len(body) // _LEAST_BYTES_PER_VALUE)

    def read_into(self, documents: list[JsonObject]) -> Iterator[None]:
        while self._peek():
            if self._peek() != "{" or len(documents) == MOST_DOCUMENTS:
                raise ValueError
            documents.append((yield from self._value(1)))

    def _value(self, depth: int) -> _Steps:
        yield
        opener = self._peek()
        if opener not in ("[", "{"):
            self._spend(1)
            value, self._at = _decode(self._text, self._at)
            return value
        if self._at - self._window_at > _WINDOW // 2:
            self._window, self._window_at = self._text[self._at : self._at + _WINDOW], self._at
        start = self._at - self._window_at
        try:
            value, end = _decode(self._window, start)
        except json.JSONDecodeError:
            # Either it ends beyond the window, or its members will show the mistake again.
            self._spend(_LIGHT_VALUES // 2)
            return (yield from self._members(opener, depth))
        self._spend(1 + _count_inner_values(self._window[start + 1 : end]))
        self._at = self._window_at + end
        return value

    def _members(self, opener: str, depth: int) -> _Steps:
        if depth > MAX_DEPTH:
            raise ValueError
        members: Any = [] if opener == "[" else {}
        closer = "]" if opener == "[" else "}"
        self._take(opener)
        while self._peek() != closer:
            if members:
                self._take(",")
            if opener == "[":
                members.append((yield from self._value(depth + 1)))
                continue
            if self._peek() != '"':
                raise ValueError
            name, self._at = _decode(self._text, self._at)
            self._take(":")
            members[name] = yield from self._value(depth + 1)
        self._take(closer)
        return members

    def _peek(self) -> str:
        if (mark := self._text[self._at : self._at + 1]).isspace():
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            return self._text[self._at : self._at + 1]
        return mark

    def _take(self, mark: str) -> None:
        if self._peek() != mark:
            raise ValueError
        self._at += 1

    def _spend(self, values: int) -> None:
        self._values_left -= values
        if self._values_left < 0:
            raise TooManyValues


def _count_inner_values(text: str) -> int:
    count = sum(map(text.count, ",[{"))
    # Setting strings aside is slow, and matters only where their punctuation would use up the allowance.
    return count if count * 16 < len(text) else sum(map(_STRING.sub("", text).count, ",[{"))
