"""Arkret's canonical JSON: RFC 8785, narrowed to safe integers, NFC text and bounded depth."""

import json
import unicodedata
from collections.abc import Iterable
from typing import Any, NoReturn

import orjson
import rfc8785

from dispatch.protocol.errors import ProtocolError

JsonObject = dict[str, Any]

MAX_DEPTH = 64
MAX_SAFE_INTEGER = 2**53 - 1


def encode(value: object) -> bytes:
    # rfc8785 alone would rewrite 1.0 as 1 and let non-NFC text through.
    if _check(value, 1):
        # Without floats, the far quicker orjson differs only in how it orders keys beyond U+FFFF.
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    return rfc8785.dumps(value)  # type: ignore[arg-type]


def decode(data: bytes) -> Any:
    """Parse JSON whose values obey Arkret's rules, however it is spaced or ordered."""
    try:
        value = _STRICT_DECODER.decode(data.decode("utf-8"))
    except RecursionError:
        _too_deep()
    except ProtocolError:
        raise
    except ValueError:
        raise ProtocolError("the data is not UTF-8 JSON", "json_invalid") from None
    _check(value, 1)
    return value


def decode_canonical(data: bytes) -> Any:
    """Parse JSON that must already be in canonical form, byte for byte."""
    value = decode(data)
    if encode(value) != data:
        raise ProtocolError("the JSON is not in canonical form")
    return value


def closed_object(
    value: object, what: str, required: frozenset[str], optional: frozenset[str] = frozenset()
) -> JsonObject:
    """Return `value` if it is an object with every required member and no unknown one."""
    if not isinstance(value, dict):
        raise ProtocolError(f"{what} is not a JSON object")
    if missing := required - value.keys():
        raise ProtocolError(f"{what} lacks {', '.join(sorted(missing))}")
    if value.keys() - required - optional:
        raise ProtocolError(f"{what} has a member that its schema does not allow")
    return value


def _check(value: object, depth: int) -> bool:
    """Answers whether every key is a plain ASCII string."""
    has_plain_keys = True
    members: Iterable[object]
    if isinstance(value, dict):
        members = value.values()
        for key in value:
            if not isinstance(key, str):
                raise ProtocolError("an object key is not a string")
            if type(key) is not str or not key.isascii():
                _check_text(key)
                has_plain_keys = False
    elif isinstance(value, list):
        members = value
    else:
        _check_scalar(value)
        return True
    if depth > MAX_DEPTH:
        _too_deep()
    for member in members:
        # Nearly every member is an ASCII string, which is not worth a call.
        if not (type(member) is str and member.isascii()) and not _check(member, depth + 1):
            has_plain_keys = False
    return has_plain_keys


def _check_scalar(value: object) -> None:
    if isinstance(value, str):
        _check_text(value)
    elif isinstance(value, int):
        if abs(value) > MAX_SAFE_INTEGER:
            raise ProtocolError("an integer is larger than 2^53 - 1")
    elif value is not None:
        raise ProtocolError(f"canonical JSON has no {type(value).__name__} values")


def _check_text(text: str) -> None:
    if text.isascii():
        return
    if "\ufeff" in text:
        raise ProtocolError("text contains U+FEFF")
    try:
        text.encode("utf-8")
    except UnicodeEncodeError:
        raise ProtocolError("text contains an unpaired surrogate") from None
    if not unicodedata.is_normalized("NFC", text):
        raise ProtocolError("text is not in Unicode NFC form")


def _too_deep() -> NoReturn:
    raise ProtocolError(f"JSON is nested more than {MAX_DEPTH} deep", "structure_depth_exceeded") from None


def _refuse_number(_literal: str) -> NoReturn:
    raise ProtocolError("a number is not a plain integer")


def _integer(literal: str) -> int:
    if literal == "-0":
        _refuse_number(literal)
    if len(literal) > len(str(-MAX_SAFE_INTEGER)):
        raise ProtocolError("an integer is larger than 2^53 - 1")
    return int(literal)


def _object(pairs: list[tuple[str, Any]]) -> JsonObject:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise ProtocolError("an object repeats a key")
    return members


_STRICT_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=_refuse_number, parse_constant=_refuse_number, parse_int=_integer
)
