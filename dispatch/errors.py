"""Errors meant for a person: a code for programs, a cause, and a remedy.

A message names an argument or a command through `argument` and `command`, and each front door spells those
in its own terms with `word`: the command line as `--reply-to`, the Python API as `reply_to=`.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

E = TypeVar("E", bound="SendlaterError")

# Control characters, which never appear as they are in what a message quotes.
_ARGUMENT = re.compile("\x02(\\w+)\x03")
_COMMAND = re.compile("\x01([^\x01\x04]+)\x04")


def argument(name: str) -> str:
    return f"\x02{name}\x03"


def command(words: str, *switches: str) -> str:
    return f"\x01{' '.join([words, *map(argument, switches)])}\x04"


class Wording(NamedTuple):
    """How one front door spells the name of an argument, and a command whose arguments are already spelt."""

    argument: Callable[[str], str]
    command: Callable[[str], str]


COMMAND_LINE = Wording(lambda name: f"--{name.replace('_', '-')}", lambda words: f"'sendlater {words}'")


def word(message: str, wording: Wording = COMMAND_LINE) -> str:
    """A command's own switches are always spelt as it is typed, since only the command line can run it."""
    message = _COMMAND.sub(lambda found: wording.command(word(found[1])), message)
    return _ARGUMENT.sub(lambda found: wording.argument(found[1]), message)


class SendlaterError(Exception):
    code = "failed"
    # Whether the cause may pass by itself, with nothing mended by anybody.
    is_transient = False

    def __init__(
        self,
        cause: str,
        remedy: str = "",
        *,
        code: str | None = None,
        delivery_id: str | None = None,
        retry_after: int | None = None,
        is_transient: bool = False,
    ) -> None:
        super().__init__(cause, remedy)
        self.cause = cause.removesuffix(".")
        self.remedy = remedy.removesuffix(".")
        self.code = code or self.code
        # Of the plan or delivery that a write with an unknown outcome was about.
        self.delivery_id = delivery_id
        # Set if a rate limit was the cause: how long to wait.
        self.retry_after = retry_after
        self.is_transient = self.is_transient or is_transient or retry_after is not None

    def __str__(self) -> str:
        """For logs, which operators read."""
        return word(self.message)

    @property
    def message(self) -> str:
        return f"{self.cause}; {self.remedy}." if self.remedy else f"{self.cause}."

    def as_kind(self, kind: type[E]) -> E:
        """It keeps its code, unless that kind has one of its own."""
        code = self.code if kind.code == SendlaterError.code else kind.code
        return kind(
            self.cause, self.remedy, code=code, delivery_id=self.delivery_id, is_transient=self.is_transient
        )

    def extend_remedy(self, sentence: str) -> None:
        self.remedy = f"{self.remedy}. {sentence}".removeprefix(". ").removesuffix(".")


class BadInput(SendlaterError):
    code = "bad_input"


class NotFound(BadInput):
    code = "not_found"


class Conflict(SendlaterError):
    """Too late, or someone else changed it first."""

    code = "conflict"


class Contended(Conflict):
    """Someone else is changing it just now."""

    is_transient = True


class Unauthenticated(SendlaterError):
    code = "unauthenticated"


class Forbidden(SendlaterError):
    code = "forbidden"


class RateLimited(SendlaterError):
    code = "rate_limited"


class WriteUnknown(SendlaterError):
    """The write may or may not have taken effect."""

    code = "outcome_unknown"
    is_transient = True


class StoreUnavailable(SendlaterError):
    """The database did not answer. Whether the last write took effect is unknown."""

    code = "database_unavailable"
    is_transient = True


class RowLocked(StoreUnavailable):
    """Another transaction holds a row that this one needs. Nothing was written, so the call may be repeated."""

    def __init__(self, holder_ids: Iterable[int] = ()) -> None:
        super().__init__("Another transaction holds a lock in the database", "try again in a moment")
        # Empty if it is not known whose row that is.
        self.holder_ids = frozenset(holder_ids)


class BrokenSeal(SendlaterError):
    """Stored bytes were damaged, or sealed under another key."""

    code = "damaged"


class DamagedHolder(BrokenSeal):
    """The master key is at hand, and yet what is stored of the holder does not open or is not valid."""

    def __init__(self, cause: str, remedy: str, pause_reason: str) -> None:
        super().__init__(cause, remedy)
        self.pause_reason = pause_reason


@contextmanager
def refusing(
    caught: type[Exception], cause: str, remedy: str, kind: type[SendlaterError] = BadInput
) -> Iterator[None]:
    """Only the system's own reason is added to the cause, since any other error may quote a secret."""
    try:
        yield
    except caught as error:
        raise kind(f"{cause} ({error.strerror})" if isinstance(error, OSError) else cause, remedy) from None
