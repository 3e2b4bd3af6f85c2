"""What the API returns beside a `Delivery`, and how each is read from the commands' JSON. Times are in UTC."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, TypeVar

from sendlater._delivery import Delivery, Kind, State

SeriesState = Literal["active", "paused", "finished", "stopped"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Occurrence:
    """One time of a series. It has no id or state until the series has written it."""

    id: str | None
    due_at: datetime
    state: State | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Series:
    """A recurring message or reminder as it stood when it was asked for."""

    id: str
    kind: Kind
    holder: str
    state: SeriesState
    reason: str | None
    repeat: str
    """Its rule, as an RRULE."""
    tz: str
    until: datetime | None
    next: Occurrence | None


@dataclass(frozen=True, slots=True, kw_only=True)
class AgendaItem:
    """Something that is planned. A time that its series has not yet written has no id or state."""

    due_at: datetime
    kind: Kind
    id: str | None
    series: str | None
    state: State | None
    reason: str | None
    strand: str | None
    strand_title: str | None = field(repr=False)
    target_ref: str | None = field(repr=False)
    mentions: tuple[str, ...] = field(repr=False)
    text: str | None = field(repr=False)
    """Left out of the `repr`, with the other private members, so that a log does not come to hold it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Strand:
    """A conversation of the holder's."""

    id: str
    title: str | None
    name: str
    """What people call it, with its Realm."""
    realm_id: str
    realm_title: str | None
    sendable: bool
    reason: str | None
    """Why it cannot be sent to."""
    encrypted: bool | None
    direct: bool | None
    peer: str | None
    """The principal id of the other person in a direct conversation."""


Value = TypeVar("Value", Delivery, Occurrence, Series, AgendaItem, Strand)


def value_of(kind: type[Value], document: dict[str, Any]) -> Value:
    """Members that a later server has added are passed over."""
    members: dict[str, Any] = {each.name: _member(each.name, document[each.name]) for each in fields(kind)}
    return kind(**members)


def _member(name: str, value: Any) -> object:
    if value is None:
        return None
    if name in ("due_at", "finished_at", "until"):
        return datetime.fromisoformat(value)
    if name == "next":
        return value_of(Occurrence, value)
    if isinstance(value, list):
        return tuple(value)
    # A document that never was JSON still holds sendlater's own enums.
    return str(value) if isinstance(value, str) else value
