"""Reminders and snoozes: private entries that wake their holder and never become shared Events."""

import re
from dataclasses import dataclass, field

from dispatch.protocol.account_data import target_segment
from dispatch.protocol.canonical import JsonObject, closed_object
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.hlc import Hlc
from dispatch.protocol.timestamps import format_timestamp, parse_timestamp

REMINDER_PREFIX = "ak.reminders.v1:"
SNOOZE_PREFIX = "ak.snooze.v1:"

_REMINDER = frozenset({"due_at", "kind", "target_ref", "updated_hlc"})
_SNOOZE = frozenset({"kind", "snooze_expires_at", "target_ref", "updated_hlc"})
# The kinds of object for which the reference SDK derives a key.
_TARGET = re.compile(r"ak:(circle|event|message|morph|realm|relation|space|strand|view):[A-Za-z0-9_-]{44}")


@dataclass(frozen=True, slots=True)
class Reminder:
    target_ref: str = field(repr=False)
    due_at: int
    note: str | None = field(repr=False)
    updated_hlc: Hlc

    @classmethod
    def parse(cls, value: object) -> "Reminder":
        members = targeted_members(value, "reminder", _REMINDER, frozenset({"note"}))
        if not isinstance(members.get("note", ""), str):
            raise ProtocolError("a reminder's note is not a string")
        due_at, hlc = parse_timestamp(members["due_at"]), Hlc.parse(members["updated_hlc"])
        return cls(members["target_ref"], due_at, members.get("note"), hlc)

    def as_json(self) -> JsonObject:
        return {
            "due_at": format_timestamp(self.due_at),
            "kind": "reminder",
            "target_ref": self.target_ref,
            "updated_hlc": str(self.updated_hlc),
            **({} if self.note is None else {"note": self.note}),
        }


@dataclass(frozen=True, slots=True)
class Snooze:
    target_ref: str = field(repr=False)
    expires_at: int
    updated_hlc: Hlc

    @classmethod
    def parse(cls, value: object) -> "Snooze":
        members = targeted_members(value, "snooze", _SNOOZE, frozenset())
        return cls(
            members["target_ref"],
            parse_timestamp(members["snooze_expires_at"]),
            Hlc.parse(members["updated_hlc"]),
        )

    def as_json(self) -> JsonObject:
        return {
            "kind": "snooze",
            "snooze_expires_at": format_timestamp(self.expires_at),
            "target_ref": self.target_ref,
            "updated_hlc": str(self.updated_hlc),
        }


def snooze_key(secret: bytes, target_ref: str) -> str:
    return SNOOZE_PREFIX + target_segment(secret, target_ref)


def is_target(target_ref: str) -> bool:
    return _TARGET.fullmatch(target_ref) is not None


def check_target(target_ref: str) -> str:
    """For targets that we write. What other clients wrote is only ever compared, so any string will do."""
    if not is_target(target_ref):
        raise ProtocolError(
            "a target is the id of a message, Strand, Realm or the like, such as ak:message:…"
        )
    return target_ref


def targeted_members(
    value: object, kind: str, required: frozenset[str], optional: frozenset[str]
) -> JsonObject:
    """The members of a private value that is about some target."""
    members = closed_object(value, f"the {kind}", required, optional)
    if members["kind"] != kind:
        raise ProtocolError(f"the value is not a {kind}")
    if not (isinstance(members["target_ref"], str) and members["target_ref"]):
        raise ProtocolError(f"the {kind} has no target")
    return members
