"""The wire encoding (section 2.1). Each value has one form, so whatever is read encodes to the same bytes again."""

import struct
from collections.abc import Callable, Iterable
from enum import IntEnum
from hashlib import sha256
from typing import TypeVar

from dispatch.mls.errors import MlsError, require
from dispatch.mls.limits import MAX_BYTES, MAX_LISTED

T = TypeVar("T")

VERSION = 1
SUITE = 1
_CUT_SHORT = "the input ends too soon"
_TOO_MANY = "a list has too many items"
_CHECKSUM_BYTES = 32


class WireFormat(IntEnum):
    PUBLIC_MESSAGE = 1
    WELCOME = 3
    GROUP_INFO = 4


class Reader:
    __slots__ = ("_data", "at")

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.at = 0

    def take(self, count: int) -> bytes:
        taken = self._data[self.at : self.at + count]
        if len(taken) != count:
            raise MlsError(_CUT_SHORT)
        self.at += count
        return taken

    def since(self, start: int) -> bytes:
        """The bytes that have been read since `at` was `start`."""
        return self._data[start : self.at]

    def u8(self) -> int:
        if self.at >= len(self._data):
            raise MlsError(_CUT_SHORT)
        self.at += 1
        return self._data[self.at - 1]

    def u16(self) -> int:
        return int.from_bytes(self.take(2))

    def u32(self) -> int:
        return int.from_bytes(self.take(4))

    def u64(self) -> int:
        return int.from_bytes(self.take(8))

    def length(self) -> int:
        """The top two bits say whether a length has one, two or four bytes."""
        first = self.u8()
        if first < 0x40:
            return first
        require(first < 0xC0, "a length has an invalid prefix")
        more, least = (1, 2**6) if first < 0x80 else (3, 2**14)
        length = (first & 0x3F) << 8 * more | int.from_bytes(self.take(more))
        require(length >= least, "a length is not in its shortest form")
        return length

    def vector(self) -> bytes:
        return self.take(self.length())

    def optional(self, read: Callable[["Reader"], T]) -> T | None:
        present = self.u8()
        require(present <= 1, "an optional value has an invalid flag")
        return read(self) if present else None

    def items(self, read: Callable[["Reader"], T], most: int) -> tuple[T, ...]:
        inner = Reader(self.vector())
        items: list[T] = []
        while inner.at < len(inner._data):
            require(len(items) < most, _TOO_MANY)
            items.append(read(inner))
        return tuple(items)

    def u16s(self) -> tuple[int, ...]:
        return self._numbers("H", 2, MAX_LISTED)

    def u32s(self, most: int) -> tuple[int, ...]:
        return self._numbers("I", 4, most)

    def _numbers(self, code: str, width: int, most: int) -> tuple[int, ...]:
        data = self.vector()
        count, rest = divmod(len(data), width)
        if rest or count > most:
            raise MlsError(_CUT_SHORT if rest else _TOO_MANY)
        return struct.unpack(f">{count}{code}", data)

    def version(self) -> None:
        require(self.u16() == VERSION, "the protocol version is not MLS 1.0")

    def suite(self) -> None:
        require(self.u16() == SUITE, "the cipher suite is not suite 1")

    def whole(self, read: Callable[["Reader"], T]) -> T:
        value = read(self)
        require(self.at == len(self._data), "bytes are left over")
        return value


def decode(data: bytes, read: Callable[[Reader], T]) -> T:
    require(len(data) <= MAX_BYTES, "the input is too large")
    return Reader(data).whole(read)


def decode_message(data: bytes, wire_format: WireFormat, read: Callable[[Reader], T]) -> T:
    """Reads the body of an MLSMessage (section 6)."""

    def read_body(reader: Reader) -> T:
        reader.version()
        require(reader.u16() == wire_format, "the message is of another kind")
        return read(reader)

    return decode(data, read_body)


def encode_stored(layout: int, body: bytes) -> bytes:
    """Our own framing for secrets at rest. The checksum shows damage; sealing them is the caller's job."""
    data = u8(layout) + body
    return data + sha256(data).digest()


def decode_stored(data: bytes, layout: int, read: Callable[[Reader], T]) -> T:
    reader = Reader(body := data[:-_CHECKSUM_BYTES])
    require(sha256(body).digest() == data[-_CHECKSUM_BYTES:], "the stored state is damaged")
    require(reader.u8() == layout, "the stored state is of another kind or version")
    return reader.whole(read)


def u8(value: int) -> bytes:
    return value.to_bytes(1)


def u16(value: int) -> bytes:
    return value.to_bytes(2)


def u32(value: int) -> bytes:
    return value.to_bytes(4)


def u64(value: int) -> bytes:
    return value.to_bytes(8)


def length_prefix(length: int) -> bytes:
    if length < 2**6:
        return length.to_bytes(1)
    return (0x4000 | length).to_bytes(2) if length < 2**14 else (0x8000_0000 | length).to_bytes(4)


def vector(data: bytes) -> bytes:
    return length_prefix(len(data)) + data


def items(encoded: Iterable[bytes]) -> bytes:
    return vector(b"".join(encoded))


def optional(encoded: bytes | None) -> bytes:
    return b"\0" if encoded is None else b"\1" + encoded
