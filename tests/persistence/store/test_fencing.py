"""A claim opens one holder's rows, and only while its lease stands."""

from contextlib import suppress
from dataclasses import dataclass

import pytest

from dispatch.errors import SendlaterError
from dispatch.model.deliveries import Delivery, Finish, State, Wait
from dispatch.model.holders import Coverage
from dispatch.model.outcomes import Accepted, Result
from dispatch.ports.mirror import SyncReport
from dispatch.ports.pipeline import Settled
from dispatch.ports.upkeep import Rescope, Retirement
from tests.persistence.desk import LEASE
from tests.support import values

NOTHING = Settled(verdict_applied=False, attempt_recorded=False)


@dataclass(frozen=True)
class Work:
    scheduled: Delivery
    in_flight: Delivery
    retrying: Delivery
    sent: Delivery


def work_of(desk, claim):
    return Work(
        scheduled=desk.schedule(claim.holder, 1, strand="a"),
        in_flight=desk.frozen(claim, 2, strand="b"),
        retrying=desk.retrying(claim, 3, strand="c"),
        sent=desk.sent(claim, 4, strand="d"),
    )


def writes(desk, claim, work):
    """Each way to change a given delivery under a claim. A true answer means that it was applied."""
    store = desk.store
    rescope = Rescope(delivery=work.scheduled, check=values.SCOPE_CHECK, reason=None, next_at=None)
    retirement = Retirement(delivery=work.sent, next_at=None)
    return {
        "record_scopes": lambda: store.record_scopes([(claim, rescope)])[0],
        "mark_alone": lambda: store.mark_alone(claim, work.scheduled),
        "postpone": lambda: desk.settle(claim, work.scheduled, Wait(until=desk.future)) != NOTHING,
        "freeze": lambda: desk.freeze(claim, work.scheduled),
        "open_attempts": lambda: store.open_attempts([(claim, work.retrying)])[0],
        "close_orphan": lambda: desk.settle(claim, work.in_flight, None) != NOTHING,
        "record_retirements": lambda: store.record_retirements([(claim, retirement)]) != [NOTHING],
    }


def holder_calls(desk, claim):
    store, holder_id = desk.store, claim.holder.id
    return {
        "load": lambda: desk.load(claim) is not None,
        "due_for_scope_check": lambda: store.due_for_scope_check([(claim, 10)])[0],
        "due_for_retirement": lambda: store.due_for_retirement([(claim, 10)])[0],
        "mirror": lambda: store.mirror(holder_id, [values.written(9, due_at=desk.future)], claim),
        "checkpoint": lambda: (
            store.checkpoint(holder_id, SyncReport(desk.now, 4), claim).coverage is Coverage.COMPLETE
        ),
        "renew": lambda: store.renew([claim], 2 * LEASE)[0],
        "release": lambda: desk.release(claim, desk.now),
    }


def test_a_live_claim_can_make_every_call_that_a_lost_one_is_refused(desk, claim):
    work = work_of(desk, claim)

    for name, call in holder_calls(desk, claim).items():
        assert call(), name
    for name, call in writes(desk, desk.claim(claim.holder), work).items():
        before = desk.everything()
        call()
        assert desk.everything() != before, name


@pytest.mark.parametrize("lose", ["expire", "take_over", "release"])
def test_a_lost_claim_reads_nothing_and_changes_nothing(desk, claim, lose):
    work = work_of(desk, claim)
    getattr(desk, lose)(claim)
    before = desk.everything()

    for name, call in (writes(desk, claim, work) | holder_calls(desk, claim)).items():
        assert not call(), name
        assert desk.everything() == before, name
    assert desk.settle(claim, work.scheduled, Finish(State.EXPIRED, "too_late")) == NOTHING
    assert desk.everything() == before


@pytest.mark.parametrize("lose", ["expire", "take_over"])
def test_a_lost_claim_may_write_its_attempts_result_once_and_nothing_else(desk, claim, lose):
    delivery = desk.frozen(claim)
    getattr(desk, lose)(claim)
    before = desk.everything(but=["attempts"])

    first = desk.settle(claim, delivery, Finish(State.SENT), Accepted())
    second = desk.settle(claim, delivery, Finish(State.SENT), Accepted(Result.DUPLICATE))

    assert (first, second) == (Settled(verdict_applied=False, attempt_recorded=True), NOTHING)
    assert desk.results(delivery) == [Result.COMMITTED]
    assert desk.everything(but=["attempts"]) == before


def test_a_lost_claim_gains_nothing_from_sharing_a_batch_with_its_successor(desk, store, alice, claim):
    delivery = desk.schedule(alice)
    both = [claim, desk.take_over(claim)]

    assert store.renew(both, LEASE) == [False, True]
    assert store.freeze([desk.freezing(each, delivery) for each in both]) == [False, True]
    delivery = desk.again(delivery)
    verdicts = [Finish(State.FAILED, "policy_denied"), Finish(State.SENT)]
    batch = [desk.settlement(c, delivery, v, Accepted()) for c, v in zip(both, verdicts, strict=True)]
    assert [settled.verdict_applied for settled in store.settle(batch)] == [False, True]
    assert desk.again(delivery).state is State.SENT


def test_one_holders_claim_cannot_touch_anothers_rows(desk, store, claim):
    bobs = work_of(desk, desk.claim(desk.add("bob")))
    before = desk.everything()

    for name, call in writes(desk, claim, bobs).items():
        call()
        assert desk.everything() == before, name
    assert desk.settle(claim, bobs.in_flight, Finish(State.SENT), Accepted()) == NOTHING
    assert store.record_retirements([(claim, Retirement(delivery=bobs.in_flight, next_at=None))]) == [NOTHING]
    assert desk.everything() == before
    assert (
        desk.load(claim)
        == store.due_for_scope_check([(claim, 9)])[0]
        == store.due_for_retirement([(claim, 9)])[0]
        == []
    )


def test_one_holders_claim_cannot_sync_another(desk, store, claim):
    bob = desk.add("bob")
    before = desk.everything()

    with suppress(AssertionError, ValueError):
        store.mirror(bob.id, [values.written(due_at=desk.future)], claim)
    with suppress(AssertionError, ValueError):
        store.checkpoint(bob.id, SyncReport(desk.now, 1), claim)

    assert desk.everything() == before


def test_a_command_for_one_holder_cannot_touch_anothers_delivery(desk, store, alice):
    bob = desk.add("bob")
    held, free = desk.schedule(bob, 1), desk.schedule(bob, 2)
    _, token = store.hold_delivery(bob.id, held.pk, LEASE)
    before = desk.everything()

    store.release_hold(alice.id, held.pk, token)
    with pytest.raises((LookupError, SendlaterError)):
        store.hold_delivery(alice.id, free.pk, LEASE)
    with pytest.raises((LookupError, SendlaterError)):
        store.finish_unsent(alice.id, free.pk, State.CANCELLED)

    assert desk.everything() == before


def test_two_holders_with_the_same_plan_id_do_not_meet(desk, store, alice):
    bob = desk.add("bob")
    hers, his = desk.schedule(alice, due_at=desk.future), desk.schedule(bob, due_at=desk.future)

    desk.schedule(alice, revision=2, text="Changed", due_at=desk.future)
    store.mirror(alice.id, [values.deleted(revision=3)])

    assert desk.again(hers).state is State.CANCELLED
    assert desk.again(his) == his
    assert [entry.revision for entry in store.known_entries(bob.id).values()] == [1]
