"""Opaque cursors. Each carries its own position under a MAC, so the Station stores none of them."""

import hmac
import json

from sandbox.state.accounts import Grant
from sandbox.wire.encoding import b64, loose, unb64
from sandbox.wire.problems import Refusal

_PREFIX = "ak:cursor:"
_TAG_BYTES = 16


class Cursors:
    """The cursors of one account and device, for one `use`."""

    def __init__(self, key: bytes, grant: Grant, use: str) -> None:
        self._key = key
        self._feed = grant.account.feed
        self._binding = loose([grant.device.method, use])

    def issue(self, *numbers: int) -> str:
        body = loose([self._feed.generation, *numbers])
        return _PREFIX + b64(self._tag(body) + body)

    def read(self, cursor: object) -> list[int]:
        if not isinstance(cursor, str) or not cursor.startswith(_PREFIX):
            raise Refusal(400, "param_invalid", "not a cursor", reason_code="invalid_cursor")
        raw = unb64(cursor.removeprefix(_PREFIX)) or b""
        tag, body = raw[:_TAG_BYTES], raw[_TAG_BYTES:]
        if not hmac.compare_digest(tag, self._tag(body)):
            raise Refusal(400, "cursor_integrity_invalid", "not a cursor of this device and filter")
        contents: list[int] = json.loads(body)
        generation, *numbers = contents
        if generation != self._feed.generation:
            raise Refusal(410, "cursor_expired")
        return numbers

    def _tag(self, body: bytes) -> bytes:
        return hmac.digest(self._key, self._binding + body, "sha256")[:_TAG_BYTES]
