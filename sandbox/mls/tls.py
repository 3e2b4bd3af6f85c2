"""The presentation language of TLS, with the variable-length vectors of MLS."""

from collections.abc import Iterable, Mapping

Extensions = Mapping[int, bytes]


def vector(body: bytes) -> bytes:
    size = len(body)
    if size < 1 << 6:
        return size.to_bytes(1) + body
    if size < 1 << 14:
        return (size | 1 << 14).to_bytes(2) + body
    return (size | 2 << 30).to_bytes(4) + body


def optional(value: bytes | None) -> bytes:
    return b"\x00" if value is None else b"\x01" + value


def numbers(values: Iterable[int], width: int = 2) -> bytes:
    return vector(b"".join(value.to_bytes(width) for value in values))


def extensions(values: Extensions) -> bytes:
    return vector(b"".join(kind.to_bytes(2) + vector(data) for kind, data in values.items()))


class Reader:
    """Raises ValueError for bytes that are cut short or not in their shortest form."""

    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        self.position = 0

    @property
    def at_end(self) -> bool:
        return self.position == len(self.raw)

    def take(self, count: int) -> bytes:
        start, self.position = self.position, self.position + count
        if self.position > len(self.raw):
            raise ValueError("the bytes end too soon")
        return self.raw[start : self.position]

    def number(self, width: int) -> int:
        return int.from_bytes(self.take(width))

    def vector(self) -> bytes:
        start, first = self.position, self.number(1)
        body = self.take(int.from_bytes(bytes([first & 0x3F]) + self.take((1 << (first >> 6)) - 1)))
        if vector(body) != self.raw[start : self.position]:
            raise ValueError("a length is not in its shortest form")
        return body

    def numbers(self, width: int = 2) -> list[int]:
        inner = Reader(self.vector())
        return [inner.number(width) for _ in range(0, len(inner.raw), width)]

    def extensions(self) -> Extensions:
        inner, found = Reader(self.vector()), {}
        while not inner.at_end:
            if (kind := inner.number(2)) in found:
                raise ValueError("an extension is there twice")
            found[kind] = inner.vector()
        return found
