"""Folding one home's assertions into its roster. The result depends on their set, not on their order."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.events import Scope
from dispatch.protocol.pins import Assertion, PinAction

NOT_PINNED = "pin_target_not_pinned"
RANK_DIFFERS = "failed_precondition"


@dataclass(frozen=True, slots=True)
class Pin:
    target_ref: str
    rank: str
    # The assertion that gave it this rank.
    event_id: str
    note: JsonObject | None = field(repr=False)


@dataclass(frozen=True, slots=True)
class Roster:
    pins: list[Pin]
    # The heads of each target whose latest assertions have no order between them. It is not among the pins.
    conflicts: dict[str, list[Assertion]]
    # The assertions that changed nothing, by Event id, each with its reason.
    refused: dict[str, str]


def fold(assertions: Iterable[Assertion]) -> Roster:
    """Within a stream, position gives the order. Across streams there is none, so each has its own head."""
    distinct = {assertion.event_id: assertion for assertion in assertions}
    heads: dict[str, dict[Scope, Assertion]] = defaultdict(dict)
    pinned: dict[tuple[str, Scope], Pin] = {}
    refused = {}
    for assertion in sorted(distinct.values(), key=lambda each: (each.position, each.event_id)):
        entry = (assertion.target_ref, assertion.stream)
        if reason := _refusal(assertion, pinned.get(entry)):
            refused[assertion.event_id] = reason
            continue
        heads[assertion.target_ref][assertion.stream] = assertion
        if assertion.rank is None:
            pinned.pop(entry, None)
        elif assertion.action is PinAction.ADD:
            pinned[entry] = Pin(assertion.target_ref, assertion.rank, assertion.event_id, assertion.note)
        else:
            pinned[entry] = replace(pinned[entry], rank=assertion.rank, event_id=assertion.event_id)
    conflicts = {
        target_ref: sorted(by_stream.values(), key=lambda head: head.event_id)
        for target_ref, by_stream in sorted(heads.items())
        if len(by_stream) > 1
    }
    pins = (pin for pin in pinned.values() if pin.target_ref not in conflicts)
    return Roster(sorted(pins, key=lambda pin: (pin.rank, pin.target_ref)), conflicts, refused)


def _refusal(assertion: Assertion, current: Pin | None) -> str | None:
    if assertion.action is PinAction.REORDER and current is None:
        return NOT_PINNED
    if assertion.expected_rank is not None and (current is None or current.rank != assertion.expected_rank):
        return RANK_DIFFERS
    return None
