"""How a command's requests are made. An import paces them, and any other command does not."""

from collections.abc import Awaitable, Callable
from typing import Protocol, TypeVar

from dispatch.model.outcomes import Setback

T = TypeVar("T")


class Ask(Protocol):
    def __call__(self, request: Callable[[], Awaitable[T | Setback]], /) -> Awaitable[T | Setback]: ...


def at_once(request: Callable[[], Awaitable[T | Setback]], /) -> Awaitable[T | Setback]:
    return request()
