"""The arguments of each call, checked once for both forms. Members are named as the HTTP API names them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import UTC, date, datetime, timedelta
from types import UnionType
from typing import Any, get_args, overload

from dispatch import errors
from sendlater._delivery import Kind, State

MILLISECOND = timedelta(milliseconds=1)

When = datetime | timedelta | str
Day = date | timedelta | str


@dataclass(frozen=True, repr=False)
class Request:
    def __post_init__(self) -> None:
        """A program that no type checker has seen may pass anything."""
        for member in fields(self):
            if isinstance(member.type, type | UnionType):
                check_types(member.type, **{member.name: getattr(self, member.name)})


@dataclass(frozen=True, repr=False)
class Message(Request):
    text: str
    strand: str | None
    to: str | None
    markdown: bool
    reply_to: str | None
    realm: str | None
    max_late: timedelta | None
    mentions: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Reminder(Request):
    target: str
    note: str | None


@dataclass(frozen=True, repr=False)
class Change(Request):
    text: str | None
    at: When | None
    shift: timedelta | None
    strand: str | None
    mentions: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Which(Request):
    state: str | None
    kind: str | None
    since: str | None
    until: str | None
    reason: str | None
    strand: str | None
    overdue: bool
    oldest_first: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value, choices in (("state", self.state, State), ("kind", self.kind, Kind)):
            if value not in (None, *get_args(choices)):
                remedy = f"give one of {', '.join(get_args(choices))}"
                raise errors.BadInput(f"{errors.argument(name)} is not a {name}", remedy)


@dataclass(frozen=True, repr=False)
class Span(Request):
    since: str | None
    until: str | None
    search: str | None
    strand: str | None


@dataclass(frozen=True, repr=False)
class Rhythm(Request):
    at: str
    repeat: str
    tz: str | None
    until: str | None
    count: int | None
    skip_holidays: str | None


@dataclass(frozen=True, repr=False)
class SeriesChange(Request):
    text: str | None
    strand: str | None
    mentions: tuple[str, ...]
    at: str | None
    repeat: str | None
    tz: str | None
    until: str | None
    count: int | None
    skip_holidays: str | None


@dataclass(frozen=True, repr=False)
class Days(Request):
    at: tuple[str, ...]
    since: str | None
    through: str | None

    def __bool__(self) -> bool:
        return bool(self.at) or self.since is not None or self.through is not None


MEMBERS = frozenset({"from", *(member.name for kind in Request.__subclasses__() for member in fields(kind))})


def check_types(expected: type | UnionType, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, expected):
            wanted = getattr(expected, "__name__", expected)
            raise errors.BadInput(f"{name} is of type {type(value).__name__}; give {wanted}.")


def people(mentions: object) -> tuple[str, ...]:
    if (
        isinstance(mentions, str)
        or not isinstance(mentions, Sequence)
        or not all(isinstance(m, str) for m in mentions)
    ):
        raise errors.BadInput("mentions is not a list of strings; give one, such as ['ann'].")
    return tuple(mentions)


def checked_time(at: Any, name: str = "at") -> When:
    if not isinstance(at, When):
        raise errors.BadInput(
            f"{name} is a {type(at).__name__}; give an aware datetime, a timedelta or a str."
        )
    if isinstance(at, datetime) and at.utcoffset() is None:
        raise errors.BadInput(f"{name} has no time zone; give the datetime a tzinfo.")
    return at


@overload
def in_words(when: Day, name: str) -> str: ...
@overload
def in_words(when: Day | None, name: str) -> str | None: ...
def in_words(when: Day | None, name: str) -> str | None:
    """As a command would take it. A delay stays one, so that the fleet's clock counts and not this machine's."""
    if when is None:
        return None
    if isinstance(when, date) and not isinstance(when, datetime):
        return when.isoformat()
    match checked := checked_time(when, name):
        case timedelta():
            delay = checked // MILLISECOND
            return f"in {delay}ms" if delay >= 0 else f"{-delay}ms ago"
        case datetime():
            # RFC 3339 has no offsets with seconds.
            is_odd = (checked.utcoffset() or timedelta()) % timedelta(minutes=1)
            return (checked.astimezone(UTC) if is_odd else checked).isoformat(timespec="milliseconds")
    return checked


def named_days(at: Day | Sequence[Day], since: Day | None, through: Day | None) -> Days:
    each = at if isinstance(at, Sequence) and not isinstance(at, str) else [at]
    days = tuple(in_words(day, "at") for day in each if day is not None)
    return Days(days, in_words(since, "since"), in_words(through, "through"))


def rhythm(
    at: When, repeat: str, tz: str | None, until: Day | None, count: int | None, skip_holidays: str | None
) -> Rhythm:
    """A series that begins at a time in a named zone keeps that zone's clock."""
    if tz is None and isinstance(at, datetime):
        tz = getattr(at.tzinfo, "key", None)
    return Rhythm(in_words(at, "at"), repeat, tz, in_words(until, "until"), count, skip_holidays)
