"""The three pin Events: their payloads, and the assertion that a committed one makes."""

from dataclasses import dataclass, field
from enum import StrEnum

from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.commits import check_commit
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope, derive_event_id
from dispatch.protocol.ids import check_token_id
from dispatch.protocol.ranks import check_rank

HOME_KINDS = ("strand", "circle", "realm")
TARGET_KINDS = ("message", "strand", "space", "morph", "relation")


class PinAction(StrEnum):
    ADD = "add"
    REMOVE = "remove"
    REORDER = "reorder"

    @property
    def event_kind(self) -> str:
        return f"ak.pin.{self}"


@dataclass(frozen=True, slots=True)
class Assertion:
    event_id: str
    stream: Scope
    position: int
    action: PinAction
    target_ref: str
    rank: str | None = None
    expected_rank: str | None = None
    # Encrypted for the scope's MLS group, so it can be carried along but never read.
    note: JsonObject | None = field(default=None, repr=False)


def kind_of(typed_id: str) -> str:
    return typed_id.removeprefix("ak:").partition(":")[0]


def check_id_among(value: str, kinds: tuple[str, ...]) -> str:
    if (kind := kind_of(value)) not in kinds:
        prefixes = [f"ak:{kind}:" for kind in kinds]
        raise ProtocolError(f"it must begin with {', '.join(prefixes[:-1])} or {prefixes[-1]}")
    return check_token_id(value, kind)


def pin_scope(home: str) -> JsonObject:
    return {"id": home, "kind": kind_of(home)}


def pin_payload(home: str, target_ref: str, rank: str | None, expected_rank: str | None) -> JsonObject:
    ranks = {"expected_rank": expected_rank, "rank": rank}
    given = {name: check_rank(value) for name, value in ranks.items() if value is not None}
    return {"pin_scope": pin_scope(home), "target_ref": target_ref, **given}


def read_assertion(view: JsonObject, home: str, stream: Scope) -> Assertion | None:
    """None if this committed Event is not about the home's pins."""
    event = view.get("event")
    if not isinstance(event, dict):
        raise ProtocolError("the Event is withheld")
    # An add and a reorder can have the very same payload, so only the signed kind tells them apart.
    action = next((action for action in PinAction if action.event_kind == event.get("kind")), None)
    if action is None:
        return None
    payload = event.get("payload")
    if not (isinstance(payload, dict) and isinstance(payload.get("target_ref"), str)):
        raise ProtocolError("the pin has no target")
    if payload.get("pin_scope") != pin_scope(home):
        return None
    commit = check_commit(view.get("commit"), derive_event_id(event), stream.as_json())
    is_conditional = action is not PinAction.ADD and "expected_rank" in payload
    return Assertion(
        event_id=commit["event_ref"],
        stream=stream,
        position=commit["stream_position"],
        action=action,
        target_ref=payload["target_ref"],
        rank=None if action is PinAction.REMOVE else check_rank(payload.get("rank")),
        expected_rank=check_rank(payload["expected_rank"]) if is_conditional else None,
        note=payload.get("note") if action is PinAction.ADD else None,
    )
