"""Tables of forms: each row is one way to write something, and the function that says what it means."""

import re
from collections.abc import Callable
from functools import cached_property, partial
from typing import Generic, TypeVar

Context = TypeVar("Context")
Meaning = TypeVar("Meaning")

Match = re.Match[str]
# Takes a sentence about a reading that is doubtful.
Warn = Callable[[str], None]


def ignore(_warning: str) -> None:
    pass


class Misread(Exception):
    """Words that have a known form and yet no meaning. Whoever knows the whole input puts it before `cause`."""

    def __init__(self, cause: str, remedy: str) -> None:
        self.cause = cause
        self.remedy = remedy


class Forms(Generic[Context, Meaning]):
    def __init__(self, *rows: tuple[str, Callable[[Match, Context], Meaning]]) -> None:
        self._rows = rows

    @cached_property
    def _compiled(self) -> list[tuple[re.Pattern[str], Callable[[Match, Context], Meaning]]]:
        """On first use, since most commands read no time."""
        return [(re.compile(pattern, re.ASCII), read) for pattern, read in self._rows]

    def find(self, words: str) -> Callable[[Context], Meaning] | None:
        """The first form that all of `words` fit. Its meaning is asked for later, since that may be refused."""
        for pattern, read in self._compiled:
            if match := pattern.fullmatch(words):
                return partial(read, match)
        return None
