"""The checker on made-up evidence: each violation is counted, and each stated exception is not."""

import hashlib
from dataclasses import replace

import pytest

from benchmarks.chaos.checker import Violation, check
from benchmarks.chaos.evidence import Effect, Evidence, Intent, Row, Traffic, Version
from benchmarks.chaos.script import Action
from sandbox import Message, Submit, Unreadable

DUE = 10_000
EDITED = Version("a, edited", DUE + 500)


def intent(name="a", action=None, effect=None, due=DUE):
    return Intent(
        name,
        "alice",
        "general",
        Version(name, due),
        action,
        effect,
        EDITED if action and action.edits else None,
    )


def row(text="a", **changes):
    digest = "sha256:" + hashlib.sha256(text.encode()).hexdigest()
    return replace(Row("sent", None, 0, DUE, digest, [DUE]), **changes)


def submit(text="a", at=DUE + 1000, event=None):
    return Submit("alice", None, text, f'{{"event":{event or text}}}'.encode(), None, (at + 0.5) / 1000)


def message(text="a", strand="general", device="worker"):
    return Message("", "", strand, text, 0, 0, b"", device)


def counts(**changes):
    """Of one plan that was sent as it should be, but for `changes`."""
    traffic = [Traffic(frozenset({"alice"}), 100, 4000, [], [])]
    evidence = Evidence(
        [intent()], {"a": row()}, [submit()], [message()], frozenset({"app"}), traffic, [], []
    )
    return {
        violation: len(found) for violation, found in check(replace(evidence, **changes)).items() if found
    }


def sent(text):
    return {"rows": {"a": row(text)}, "submits": [submit(text)], "messages": [message(text)]}


def unsent(state):
    return {"rows": {"a": row(state=state, frozen_at=None)}, "submits": [], "messages": []}


def b_then_a(**changes):
    return {
        "intents": [intent("a"), intent("b")],
        "rows": {"a": row("a"), "b": row("b")},
        "submits": [submit("b"), submit("a")],
        "messages": [message("b"), message("a")],
    } | changes


def test_a_plan_sent_once_at_its_very_millisecond_is_clean():
    assert counts(submits=[submit(at=DUE)]) == {}


def test_a_retry_of_the_same_bytes_is_clean():
    assert counts(submits=[submit(), submit()], rows={"a": row(attempts_started_at=[DUE, DUE])}) == {}


@pytest.mark.parametrize(
    "state", ["scheduled", "frozen", "sent", "failed", "unknown", "cancelled", "expired"]
)
def test_a_plan_without_a_message_is_lost_whatever_the_database_says(state):
    assert counts(**unsent(state)) == {Violation.LOST: 1}


def test_a_plan_that_the_fleet_never_saw_is_lost():
    assert counts(rows={}, submits=[], messages=[]) == {Violation.LOST: 1}


@pytest.mark.parametrize("state", ["frozen", "failed", "cancelled"])
def test_a_message_that_the_database_does_not_own_up_to_is_lost(state):
    assert counts(rows={"a": row(state=state)}) == {Violation.LOST: 1}


@pytest.mark.parametrize(
    ("effect", "if_sent", "if_cancelled"),
    [
        (Effect.HONOURED, {Violation.SENT_AFTER_CANCEL: 1}, {}),
        (Effect.REFUSED, {}, {Violation.LOST: 1}),
        (Effect.OPEN, {}, {}),
    ],
)
def test_a_cancel_is_held_to_what_it_answered(effect, if_sent, if_cancelled):
    intents = [intent(action=Action.CANCEL, effect=effect)]
    assert counts(intents=intents) == if_sent
    assert counts(intents=intents, **unsent("cancelled")) == if_cancelled


@pytest.mark.parametrize(
    ("effect", "if_old", "if_new"),
    [
        (Effect.HONOURED, {Violation.SENT_AFTER_CANCEL: 1}, {}),
        (Effect.REFUSED, {}, {Violation.BYTES_CHANGED: 1}),
        (Effect.OPEN, {}, {}),
    ],
)
def test_an_edit_is_held_to_what_it_answered(effect, if_old, if_new):
    intents = [intent(action=Action.EDIT, effect=effect)]
    assert counts(intents=intents) == if_old
    assert counts(intents=intents, **sent(EDITED.text)) == if_new


def test_a_message_for_each_version_of_a_plan_is_doubled():
    intents = [intent(action=Action.APP_EDIT, effect=Effect.OPEN)]
    assert counts(intents=intents, messages=[message(), message(EDITED.text)]) == {Violation.DOUBLED: 1}


def test_one_millisecond_before_the_postponed_time_is_early():
    intents = [intent(action=Action.EDIT, effect=Effect.HONOURED)]
    too_soon = sent(EDITED.text) | {"submits": [submit(EDITED.text, at=EDITED.send_at - 1)]}
    assert counts(intents=intents, **too_soon) == {Violation.EARLY: 1}


def test_equal_times_are_ordered_by_id():
    assert counts(**b_then_a()) == {Violation.OUT_OF_ORDER: 1}


@pytest.mark.parametrize(
    "excuse",
    [
        {"intents": [intent("a"), intent("b", due=DUE - 1)]},
        {"messages": [message("b", strand="other"), message("a")]},
        {"messages": [message("b", device="app"), message("a")]},
        {"rows": {"a": row("a", discovered_at=DUE + 1), "b": row("b")}},
        {"intents": [intent("a", Action.APP_CANCEL, Effect.OPEN), intent("b")]},
    ],
    ids=["due sooner", "another Strand", "another device", "discovered late", "deleted in flight"],
)
def test_what_may_go_first_is_not_out_of_order(excuse):
    assert counts(**b_then_a(**excuse)) == {}


@pytest.mark.parametrize(
    "submits",
    [[submit(), submit(event="other")], [submit(event="other")], [submit(), submit("nobody's")]],
    ids=["between attempts", "since the freeze", "into another text"],
)
def test_changed_bytes_are_counted(submits):
    rows = {"a": row(attempts_started_at=[DUE, DUE])}
    assert counts(submits=submits, rows=rows) == {Violation.BYTES_CHANGED: 1}


@pytest.mark.parametrize(
    "stored",
    [
        {"frozen_at": None},
        {"frozen_at": DUE + 1001},
        {"attempts_started_at": []},
        {"attempts_started_at": [DUE + 1001]},
    ],
)
def test_a_submit_ahead_of_its_record_is_counted(stored):
    assert counts(rows={"a": row(**stored)}) == {Violation.SUBMITTED_BEFORE_FROZEN: 1}


def two_events(epochs, text="a", **changes):
    """The first was superseded by the second, unless `changes` say otherwise."""
    first = replace(submit(event="first"), event_id="first")
    second = replace(submit(text, at=DUE + 2000, event="a"), event_id="second")
    stored = row(attempts_started_at=[DUE, DUE], earlier_digests=[row("first").digest])
    epochs = dict(zip(("first", "second"), epochs, strict=True))
    return {"submits": [first, second], "rows": {"a": stored}, "epochs": epochs} | changes


def test_a_successor_for_a_later_epoch_is_clean():
    assert counts(**two_events((1, 2))) == {}


@pytest.mark.parametrize(
    ("restored_at", "found"),
    [(DUE + 1500, {}), *((at, {Violation.BYTES_CHANGED: 1}) for at in (None, DUE, DUE + 3000))],
)
def test_only_a_restore_between_them_excuses_two_events_for_one_epoch(restored_at, found):
    assert counts(**two_events((1, 1), restored_at=restored_at)) == found


@pytest.mark.parametrize(
    "changes",
    [
        {"rows": {"a": row(attempts_started_at=[DUE, DUE])}},
        {"text": EDITED.text, "intents": [intent(action=Action.APP_EDIT, effect=Effect.OPEN)]},
    ],
    ids=["the first is not on record", "another text"],
)
def test_a_successor_is_held_to_the_first_freeze(changes):
    assert counts(**two_events((1, 2), **changes)) == {Violation.BYTES_CHANGED: 1}


def test_a_message_that_no_member_can_read_is_unreadable_and_lost():
    found = counts(messages=[message(None)], unreadable=[Unreadable("alice", "event", "wrong key")])
    assert found == {Violation.UNREADABLE: 1, Violation.LOST: 1}


def test_a_freeze_that_a_restore_undid_still_counts_but_its_state_does_not():
    restored = row(frozen_at=None, digest=None, attempts_started_at=[])
    assert counts(rows={"a": restored.after(row())}) == {}
    assert counts(rows={"a": replace(restored, state="cancelled").after(row())}) == {Violation.LOST: 1}
