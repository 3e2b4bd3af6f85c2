"""A batch's columns as PostgreSQL arrays, in its binary form.

psycopg would spell a list out as text, element by element, which cost a burst more than its signatures.
"""

import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

_HEADER = struct.Struct("!iiiii").pack
_LENGTH = struct.Struct("!i").pack
_NULL = _LENGTH(-1)


def _fixed(code: str) -> Callable[[Any], bytes]:
    size, pack = struct.calcsize(f"!{code}"), struct.Struct(f"!i{code}").pack
    return lambda value: pack(size, value)


def _bytes(value: bytes) -> bytes:
    return _LENGTH(len(value)) + value


def _text(value: str) -> bytes:
    return _bytes(value.encode())


# Each type's oid, and how to spell one element.
_ELEMENTS: dict[str, tuple[int, Callable[[Any], bytes]]] = {
    "bigint": (20, _fixed("q")),
    "boolean": (16, _fixed("?")),
    "bytea": (17, _bytes),
    "int": (23, _fixed("i")),
    "text": (25, _text),
}


class Array(NamedTuple):
    element_type: str
    values: Sequence[Any]


@cache
def teach_psycopg() -> None:
    """Has to come before the first connection. A command on SQLite never loads psycopg."""
    import psycopg
    from psycopg.adapt import Dumper
    from psycopg.pq import Format

    class ArrayDumper(Dumper):
        """Names no type, so that the server takes the one that the query casts to."""

        format = Format.BINARY

        def dump(self, obj: Array) -> bytes:
            oid, element = _ELEMENTS[obj.element_type]
            elements = [_NULL if value is None else element(value) for value in obj.values]
            return _HEADER(1, None in obj.values, oid, len(elements), 1) + b"".join(elements)

    psycopg.adapters.register_dumper(Array, ArrayDumper)
