"""Closed objects and identifiers."""

import re
from typing import Any

from sandbox.wire.encoding import Json, b64, sha256, unb64
from sandbox.wire.problems import violation

UUID7 = r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"
DID_CORE = r"ak:did_core:[a-z0-9]+:[^\s/?#]+"
DIGEST = r"sha256:[0-9a-f]{64}"
_SHA256_SUITE = b"\x01"


def require(condition: object, detail: str) -> None:
    if not condition:
        raise violation(detail)


def closed(value: Any, name: str, required: str, optional: str = "") -> Json:
    """Check that `value` has just these space-separated members, none of them null."""
    if not isinstance(value, dict):
        raise violation(f"{name} must be an object")
    needed = set(required.split())
    if missing := needed - value.keys():
        raise violation(f"{name} lacks {', '.join(sorted(missing))}")
    if unknown := value.keys() - needed - set(optional.split()):
        raise violation(f"{name} does not allow {', '.join(sorted(unknown))}")
    require(None not in value.values(), f"{name} has a null member")
    return value


def matches(pattern: str, value: object) -> bool:
    return isinstance(value, str) and re.fullmatch(pattern, value) is not None


def content_id(kind: str, preimage: bytes) -> str:
    return f"ak:{kind}:{b64(_SHA256_SUITE + sha256(preimage))}"


def retype(identifier: str, kind: str) -> str:
    return f"ak:{kind}:{identifier.rpartition(':')[2]}"


def check_request_id(value: object) -> None:
    require(matches(f"ak:request:{UUID7}", value), "request_id must be ak:request:<uuidv7>")


def check_id(value: object, kind: str) -> None:
    prefix = f"ak:{kind}:"
    token = unb64(value[len(prefix) :]) if isinstance(value, str) and value.startswith(prefix) else None
    require(token and len(token) == 33 and token[:1] == _SHA256_SUITE, f"not a valid {kind} id")
