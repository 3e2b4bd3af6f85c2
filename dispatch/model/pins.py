"""What a pin delivery is to do. Arkret has no entry for a scheduled pin, so only the database holds it."""

import hashlib
import json
import secrets
from dataclasses import asdict, dataclass, field
from typing import Self

from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.pins import PinAction
from dispatch.protocol.ranks import rank_between
from dispatch.protocol.roster import Roster

NEIGHBOUR_NOT_PINNED = "neighbour_not_pinned"


@dataclass(frozen=True, slots=True, kw_only=True)
class PinPlan:
    action: PinAction
    # The Strand, Circle or Realm whose roster it changes.
    home: str = field(repr=False)
    realm_id: str | None = field(default=None, repr=False)
    # None until the message that it goes with has been sent.
    target_ref: str | None = field(default=None, repr=False)
    # The id of the send that it goes with.
    send_id: str | None = None
    expected_rank: str | None = None
    # At most one of these four. With none, a new pin is ranked by its time.
    rank: str | None = None
    first: bool = False
    before: str | None = field(default=None, repr=False)
    after: str | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, stored: JsonObject) -> Self:
        members: JsonObject = stored | {"action": PinAction(stored["action"])}
        return cls(**members)

    def encode(self) -> bytes:
        return json.dumps({name: value for name, value in asdict(self).items() if value}).encode()

    def new_id(self) -> str:
        if self.send_id is not None:
            return attached_id(self.send_id, self.action)
        return f"pin:{self.action}:{secrets.token_hex(12)}"

    @property
    def subject(self) -> str:
        """A home's pins share a lane. One that awaits its message stays out of it, and so holds up none."""
        return pin_subject(self.home if self.target_ref else str(self.send_id))

    @property
    def is_relative(self) -> bool:
        return bool(self.first or self.before or self.after)

    def fixed_rank(self, rank_by_time: str) -> str | None:
        return None if self.action is PinAction.REMOVE else self.rank or rank_by_time

    def rank_in(self, roster: Roster, rank_by_time: str) -> str:
        others = [pin for pin in roster.pins if pin.target_ref != self.target_ref]
        targets, place = [pin.target_ref for pin in others], 0
        if neighbour := self.before or self.after:
            if neighbour not in targets:
                raise ProtocolError("the neighbour is not pinned", NEIGHBOUR_NOT_PINNED)
            place = targets.index(neighbour) + bool(self.after)
        lower, upper = ["", *(pin.rank for pin in others), ""][place : place + 2]
        # At the end of a roster the rank by time is the better one, since later pins then still come after it.
        return rank_by_time if not upper and rank_by_time > lower else rank_between(lower, upper)


def pin_subject(home: str) -> str:
    return f"pin {home}"


def attached_id(send_id: str, action: PinAction) -> str:
    """A pin's id follows from its message's, so that either finds the other."""
    return f"pin:{action}:" + hashlib.sha256(f"{send_id} {action}".encode()).hexdigest()[:24]


def action_of(delivery_id: str) -> PinAction:
    return PinAction(delivery_id.split(":")[1])
