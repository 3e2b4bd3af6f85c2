"""What Arkret puts into a group: its id, and three extensions of private use."""

from typing import Any

from sandbox.mls import tls
from sandbox.wire.encoding import Json, sha256

BINDING = 0xF1C0
LEAF_CAPABILITIES = 0xF1C1
GROUP_CAPABILITIES = 0xF1C2
PRIVATE_EXTENSIONS = (BINDING, LEAF_CAPABILITIES, GROUP_CAPABILITIES)
CONTENT_CAPABILITY = "ak.content.v1"

_REQUIRED_CAPABILITIES = 3


def scope_id(scope: Json) -> str:
    return str(scope.get("circle_id", scope["realm_id"]))


def group_id(scope: Json) -> bytes:
    return sha256(b"ak.mls.group_id.v1\x00" + scope_id(scope).encode())


def encode_binding(binding: Json) -> bytes:
    """The three counters are strings in JSON, and integers here."""
    counters = ("previous_epoch", "next_epoch", "key_access_revision")
    return cbor(binding | {name: int(binding[name]) for name in counters})


def context_extensions(binding: Json) -> tls.Extensions:
    return {
        _REQUIRED_CAPABILITIES: tls.numbers(PRIVATE_EXTENSIONS) + tls.numbers([]) + tls.numbers([]),
        BINDING: encode_binding(binding),
        GROUP_CAPABILITIES: cbor([CONTENT_CAPABILITY]),
    }


def cbor(value: Any) -> bytes:
    """The deterministic encoding of RFC 8949, for null, counts, text, arrays and maps."""
    if value is None:
        return b"\xf6"
    if isinstance(value, int):
        return _head(0, value)
    if isinstance(value, str):
        return _head(3, len(value.encode())) + value.encode()
    if isinstance(value, list):
        return _head(4, len(value)) + b"".join(map(cbor, value))
    return _head(5, len(value)) + b"".join(sorted(cbor(key) + cbor(item) for key, item in value.items()))


def _head(major: int, number: int) -> bytes:
    if number < 24:
        return bytes([major << 5 | number])
    power = next(power for power in range(4) if number < 1 << (8 << power))
    return bytes([major << 5 | 24 + power]) + number.to_bytes(1 << power)
