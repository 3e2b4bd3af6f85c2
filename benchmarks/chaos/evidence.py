"""What the checker is given. Instants are Unix milliseconds, all from this machine's one clock."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from benchmarks.chaos.script import Action
from sandbox import Message, Submit, Unreadable


def now() -> int:
    return time.time_ns() // 1_000_000


class Effect(StrEnum):
    """What the person who made a change may count on."""

    HONOURED = "honoured"
    REFUSED = "refused"
    # The command could not tell, or the other device acted after the due time.
    OPEN = "either way"


@dataclass(frozen=True, slots=True)
class Version:
    """No two versions in a campaign have the same text, so a text names its plan."""

    text: str
    send_at: int


@dataclass(frozen=True, slots=True)
class Intent:
    """What a holder asked for, noted outside the product."""

    plan_id: str
    holder: str
    strand_id: str
    original: Version
    action: Action | None = None
    effect: Effect | None = None
    edited: Version | None = None

    def may_be_cancelled(self) -> bool:
        return self.action is not None and self.action.cancels and self.effect is not Effect.REFUSED


@dataclass(frozen=True, slots=True)
class Row:
    """A delivery as the database has it once the fleet has drained, with its clock's steps taken out."""

    state: str
    reason: str | None
    discovered_at: int
    frozen_at: int | None
    digest: str | None
    attempts_started_at: Sequence[int]
    # Of its Events that were superseded, or that a restore made the database forget.
    earlier_digests: Sequence[str] = ()

    def after(self, forgotten: "Row") -> "Row":
        """With what the database had on record just before it was restored."""
        freezes = [at for at in (forgotten.frozen_at, self.frozen_at) if at is not None]
        new_attempts = [at for at in self.attempts_started_at if at not in forgotten.attempts_started_at]
        digests = (*self.earlier_digests, *forgotten.earlier_digests, forgotten.digest)
        return replace(
            self,
            frozen_at=min(freezes, default=None),
            attempts_started_at=[*forgotten.attempts_started_at, *new_attempts],
            earlier_digests=[digest for digest in digests if digest],
        )


@dataclass(frozen=True, slots=True)
class Traffic:
    """One Station's rate limit, and when the requests that count against it arrived, in order."""

    holders: frozenset[str]
    limit: int
    window: int
    arrivals: Sequence[int]
    # Those that were answered 429.
    refusals: Sequence[int]


@dataclass(frozen=True, slots=True)
class Blow:
    """A fault that hit. It was aimed at one Station, at one holder, or else at the whole fleet."""

    began_at: int
    ended_at: int
    station: int | None = None
    holder: str | None = None

    def may_hurt(self, station: int, holder: str) -> bool:
        return self.station in (None, station) and self.holder in (None, holder)


@dataclass(frozen=True, slots=True)
class Moment:
    at: int
    # The time since the moment before, less what an overloaded machine took away.
    worth: int


@dataclass(frozen=True, slots=True)
class Evidence:
    intents: Sequence[Intent]
    # By plan id.
    rows: Mapping[str, Row]
    # Only the fleet's: the other devices do not go through HTTP. An encrypted one has the text that a member reads.
    submits: Sequence[Submit]
    # Each Strand's are in the order of their commits.
    messages: Sequence[Message]
    other_devices: frozenset[str]
    # By Station.
    traffic: Sequence[Traffic]
    blows: Sequence[Blow]
    moments: Sequence[Moment]
    # By the id of each encrypted Event that was submitted.
    epochs: Mapping[str | None, int] = field(default_factory=dict)
    unreadable: Sequence[Unreadable] = ()
    restored_at: int | None = None
