"""Canonical JSON, base64url, digests and timestamps.

Written on the standard library alone: sharing an encoder with the worker would hide its mistakes.
"""

import base64
import hashlib
import json
import re
import unicodedata
from datetime import UTC, datetime
from typing import Any

from sandbox.wire.problems import Refusal, violation

Json = dict[str, Any]

MAX_DEPTH = 64
MAX_INTEGER = 2**53 - 1

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", re.ASCII)
_BANNED = re.compile("[\ud800-\udfff\ufeff]")
_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def canonical(value: Any) -> bytes:
    """RFC 8785 as Arkret narrows it. What it does not allow is refused, never rewritten."""
    return _compact(_ordered(value, 1)).encode()


def _ordered(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        if not value.isascii() and (_BANNED.search(value) or not unicodedata.is_normalized("NFC", value)):
            raise violation("a string is not NFC, or holds U+FEFF or a lone surrogate")
        return value
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise violation("nested too deeply", reason_code="structure_depth_exceeded")
        if isinstance(value, list):
            return [_ordered(item, depth + 1) for item in value]
        keys = sorted(value, key=lambda key: _ordered(key, depth).encode("utf-16-be"))
        return {key: _ordered(value[key], depth + 1) for key in keys}
    if value is None or (isinstance(value, int) and abs(value) <= MAX_INTEGER):
        return value
    raise violation("numbers must be integers in the safe range")


def parse_canonical(raw: bytes) -> Any:
    """Parse bytes that must equal their own re-serialisation, which also rules out repeated keys."""
    try:
        value = json.loads(raw.decode())
    except ValueError:
        raise Refusal(400, "json_invalid", "not JSON") from None
    except RecursionError:
        raise violation("nested too deeply", reason_code="structure_depth_exceeded") from None
    if canonical(value) != raw:
        raise violation("not canonical JSON")
    return value


def loose(value: Any) -> bytes:
    """Compact JSON with no checks, for bytes that nobody hashes."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode()


def b64(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()


def unb64(text: object) -> bytes | None:
    """Decode unpadded base64url, or give None for anything but the one right spelling."""
    if not isinstance(text, str):
        return None
    try:
        raw = base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))
    except ValueError:
        return None
    return raw if b64(raw) == text else None


def sha256(raw: bytes) -> bytes:
    return hashlib.sha256(raw).digest()


def digest(raw: bytes) -> str:
    return "sha256:" + sha256(raw).hex()


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_timestamp(text: object) -> float:
    if not isinstance(text, str) or not _TIMESTAMP.fullmatch(text):
        raise violation("a timestamp must read YYYY-MM-DDTHH:MM:SS.sssZ")
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        raise violation(f"{text} is not a real time") from None
