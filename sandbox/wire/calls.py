"""A request as a handler sees it, and the reply that it gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from multidict import MultiMapping

from sandbox.wire.encoding import loose, parse_canonical
from sandbox.wire.problems import Refusal


@dataclass(frozen=True)
class Call:
    method: str
    raw_path: str
    target: str  # the path and the query, as they were sent
    argument: str  # the route's variable segment, decoded
    query: Mapping[str, str]
    headers: MultiMapping[str]
    body: bytes
    received_at: float
    connected: Callable[[], bool]

    @cached_property
    def json(self) -> Any:
        return parse_canonical(self.body)

    @property
    def token(self) -> str | None:
        scheme, _, token = self.headers.get("Authorization", "").partition(" ")
        return token if scheme == "DPoP" and token else None


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    answer: str = "ok"  # the one word that the log keeps
    content_type: str = "application/json"
    headers: Mapping[str, str] = field(default_factory=dict)


def reply(value: Any, status: int = 200, answer: str = "ok") -> Reply:
    return Reply(status, loose(value), answer)


def refuse(refusal: Refusal) -> Reply:
    headers = {} if refusal.retry_after is None else {"Retry-After": refusal.retry_after}
    return Reply(refusal.status, loose(refusal.document()), refusal.code, "application/problem+json", headers)
