"""Holds the Stations' logs to the guarantees. It shares no code with the product."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from benchmarks.chaos.evidence import Effect, Evidence, Intent, Row
from benchmarks.chaos.waiting import Wait, waits_by_strand
from sandbox import Message, Submit

# Milliseconds of waiting without a reason. One message's turn may take a tick, and its two requests.
_TURN = 1500
# What a Strand's backlog may take beyond its turns.
_STALL = 2000


class Violation(StrEnum):
    LOST = "lost"
    DOUBLED = "doubled"
    UNREADABLE = "unreadable"
    EARLY = "early"
    OUT_OF_ORDER = "out-of-order"
    SENT_AFTER_CANCEL = "sent-after-cancel"
    BYTES_CHANGED = "bytes-changed"
    SUBMITTED_BEFORE_FROZEN = "submitted-before-frozen"
    STALLED = "stalled"
    NEIGHBOUR_LATE = "neighbour-late"


# For each violation, a sentence about each plan that suffered it.
Findings = dict[Violation, list[str]]


@dataclass(slots=True)
class _Case:
    intent: Intent
    row: Row | None
    submits: list[Submit] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    # A plan has one Event for each epoch, or for none. A restored database may make that one anew.
    bodies: dict[tuple[int | None, bool], set[bytes]] = field(default_factory=lambda: defaultdict(set))

    def send_at(self, text: str | None) -> int:
        edited = self.intent.edited
        return (edited if edited and edited.text == text else self.intent.original).send_at


def check(evidence: Evidence) -> Findings:
    cases = [_Case(intent, evidence.rows.get(intent.plan_id)) for intent in evidence.intents]
    by_text: dict[str | None, _Case] = {
        version.text: case
        for case in cases
        for version in (case.intent.original, case.intent.edited)
        if version
    }
    findings: Findings = {violation: [] for violation in Violation}
    strays = set()
    for submit in sorted(evidence.submits, key=lambda submit: submit.received_at):
        if case := by_text.get(submit.text):
            case.submits.append(submit)
            is_restored = _ms(submit.received_at) > (evidence.restored_at or 0)
            case.bodies[evidence.epochs.get(submit.event_id), is_restored].add(submit.body)
        else:
            strays.add(submit.text)
    findings[Violation.BYTES_CHANGED] += [f"no plan has the submitted text {text!r}" for text in strays]
    findings[Violation.UNREADABLE] += [f"{found.id}: {found.why}" for found in evidence.unreadable]

    strands = defaultdict(list)
    for message in evidence.messages:
        if case := by_text.get(message.text):
            case.messages.append(message)
            if message.device_id not in evidence.other_devices:
                strands[message.strand_id].append((case, message))
    for commits in strands.values():
        findings[Violation.OUT_OF_ORDER] += _out_of_order(commits)

    for case in cases:
        for violation, rule in _RULES.items():
            if why := rule(case):
                findings[violation].append(f"{case.intent.plan_id}: {why}")

    for waits in waits_by_strand(evidence):
        findings[Violation.STALLED] += _stalled(waits)
        findings[Violation.NEIGHBOUR_LATE] += [
            f"{wait.plan_id}: it waited {wait.idle_as_neighbour} ms during a fault that was aimed at others"
            for wait in waits
            if wait.idle_as_neighbour > _TURN
        ]
    return findings


def _lost(case: _Case) -> str | None:
    if case.row is None:
        # A plan that was deleted before the fleet saw it leaves no delivery.
        return None if case.messages or case.intent.may_be_cancelled() else "the fleet never saw it"
    state = case.row.state
    if case.messages:
        is_right = state == "sent" or (state == "unknown" and case.intent.may_be_cancelled())
    else:
        is_right = state in ("cancelled", "unknown") and case.intent.may_be_cancelled()
    has = "has" if case.messages else "lacks"
    after = f"; its change was: {case.intent.action}" if case.intent.action else ""
    return (
        None if is_right else f"the Station {has} the message, and it is {state} ({case.row.reason}){after}"
    )


def _doubled(case: _Case) -> str | None:
    return f"it made {len(case.messages)} messages" if len(case.messages) > 1 else None


def _early(case: _Case) -> str | None:
    lead = max((case.send_at(submit.text) - _ms(submit.received_at) for submit in case.submits), default=0)
    return f"submitted {lead} ms before its time" if lead > 0 else None


def _sent_after_cancel(case: _Case) -> str | None:
    intent = case.intent
    if intent.action is None or intent.effect is not Effect.HONOURED:
        return None
    if intent.action.cancels and case.submits:
        return f"submitted despite a {intent.action}"
    if intent.action.edits and any(submit.text == intent.original.text for submit in case.submits):
        return f"its old text was submitted despite an {intent.action}"
    return None


def _bytes_changed(case: _Case) -> str | None:
    if not case.submits:
        return None
    if (most := max(map(len, case.bodies.values()))) > 1:
        return f"submitted with {most} different bodies"
    if len({submit.text for submit in case.submits}) > 1:
        return "a successor has another text than was first frozen"
    if case.intent.effect is Effect.REFUSED and case.submits[0].text != case.intent.original.text:
        return "submitted with the text of an edit that was refused"
    events = (submit.body.removeprefix(b'{"event":').removesuffix(b"}") for submit in case.submits)
    digests = {f"sha256:{hashlib.sha256(event).hexdigest()}" for event in events}
    if (row := case.row) and row.frozen_at is not None and digests - {row.digest, *row.earlier_digests}:
        return "the submitted bytes are not the frozen ones"
    return None


def _submitted_before_frozen(case: _Case) -> str | None:
    """A freeze that a crash undid shows too: it is made again, and so is dated after the first submit."""
    if not case.submits:
        return None
    if case.row is None or case.row.frozen_at is None:
        return "submitted and never frozen"
    arrivals = [_ms(submit.received_at) for submit in case.submits]
    if (lead := case.row.frozen_at - arrivals[0]) > 0:
        return f"submitted {lead} ms before the freeze"
    attempts = sorted(case.row.attempts_started_at)
    if len(attempts) < len(arrivals) or any(map(int.__gt__, attempts, arrivals)):
        return "a submit arrived before its attempt was on record"
    return None


def _out_of_order(commits: list[tuple[_Case, Message]]) -> Iterator[str]:
    earlier: list[tuple[tuple[int, str], _Case]] = []
    for case, message in commits:
        turn = case.send_at(message.text), case.intent.plan_id
        ahead = (other for other_turn, other in earlier if other_turn > turn)
        if overtaker := next((other for other in ahead if not _may_overtake(other, case)), None):
            yield f"{case.intent.plan_id}: overtaken by {overtaker.intent.plan_id}"
        earlier.append((turn, case))


def _may_overtake(overtaker: _Case, case: _Case) -> bool:
    """The stated exceptions: it was discovered late, or it ended `unknown`."""
    if case.row is None or overtaker.row is None or overtaker.row.frozen_at is None:
        return False
    # Deleting a frozen plan ends it `unknown`, and a later read-back leaves no trace of that.
    was_deleted_in_flight = case.intent.may_be_cancelled() and case.intent.effect is Effect.OPEN
    return (
        case.row.discovered_at >= overtaker.row.frozen_at
        or case.row.state == "unknown"
        or was_deleted_in_flight
    )


def _stalled(waits: Sequence[Wait]) -> Iterator[str]:
    """Added up over a backlog, so that a trickle counts as well as a halt."""
    wasted = 0
    for wait in waits:
        beyond_its_turn = max(0, wait.idle - _TURN)
        wasted = beyond_its_turn + (wasted if wait.was_queued else 0)
        if beyond_its_turn and wasted > _STALL:
            yield f"{wait.plan_id}: its Strand stood still for {wasted} ms with allowance to spare"


def _ms(seconds: float) -> int:
    return int(seconds * 1000)


_RULES = {
    Violation.LOST: _lost,
    Violation.DOUBLED: _doubled,
    Violation.EARLY: _early,
    Violation.SENT_AFTER_CANCEL: _sent_after_cancel,
    Violation.BYTES_CHANGED: _bytes_changed,
    Violation.SUBMITTED_BEFORE_FROZEN: _submitted_before_frozen,
}
