"""The replies that faults give in the Station's place."""

import contextlib
import json
import math
import secrets
from typing import Any

from sandbox import faults
from sandbox.routes.push import rejection
from sandbox.state.commits import Stream
from sandbox.state.station import Station
from sandbox.wire.calls import Call, Reply, refuse, reply
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import content_id


def peek(body: bytes) -> Any:
    """Parse a body that nothing has checked yet; None if it is not JSON."""
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(body)
    return None


def text_at(value: Any, *path: str) -> str | None:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None


def forge(station: Station, fault: faults.Fault | None, operation: str, call: Call) -> Reply | None:
    match fault:
        case faults.Problem(status, code, wait, extras):
            header = wait if wait is None or isinstance(wait, str) else str(math.ceil(wait))
            return refuse(Refusal(status, code, retry_after=header, **extras))
        case faults.Rejected(reason_code) if operation == "push":
            asked = peek(call.body)["notification"]
            outcomes = [device | rejection(reason_code) for device in asked["devices"]]
            return reply({"push_target_id": asked["push_target_id"], "outcomes": outcomes})
        case faults.Rejected(reason_code):
            return reply({"status": "rejected", "reason_code": reason_code}, answer="rejected")
        case faults.RetryableUnavailable(reason_code):
            outcome = "retryable_unavailable"
            return reply({"status": outcome, "reason_code": reason_code}, answer=outcome)
        case faults.RawReply(status, body, content_type, headers):
            raw = body.encode() if isinstance(body, str) else body
            return Reply(status, raw, "raw", content_type, headers or {})
        case faults.WrongCommit():
            return _wrong_commit(station, call)
    return None


def _wrong_commit(station: Station, call: Call) -> Reply:
    """The commit is for the right stream where there is one, so only `event_ref` gives it away."""
    other = content_id("event", secrets.token_bytes(16))
    strand = station.ledger.strands.get(text_at(peek(call.body), "event", "payload", "strand_id") or "")
    stream = (
        strand.stream if strand else Stream({"kind": "realm", "realm_id": content_id("realm", b"")}, other)
    )
    commit = station.authority.next_commit(stream, other)
    return reply({"status": "committed", "commit": commit}, answer="wrong_commit")
