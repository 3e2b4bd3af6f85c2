from contextlib import suppress
from dataclasses import replace

from sqlalchemy.exc import IntegrityError

from dispatch.model.claims import Duty
from dispatch.model.deliveries import Finish, State, Wait
from dispatch.model.outcomes import Accepted, Result
from dispatch.ports.pipeline import Settled
from dispatch.ports.upkeep import Rescope, Retirement
from dispatch.when.durations import HOUR
from tests.persistence.desk import MAX_LATE, TIMEOUT, UNAVAILABLE
from tests.support import values


def test_a_load_is_earliest_first_bounded_and_leaves_out_busy_lanes(desk, alice, claim):
    second = desk.schedule(alice, 1, strand="a")
    first = desk.schedule(alice, 2, strand="b", due_at=desk.past - 1)
    later = desk.schedule(alice, 3, strand="c", due_at=desk.future)
    desk.sent(claim, 4, strand="d")

    assert desk.load(claim) == [first.id, second.id]
    assert desk.load(claim, limit=1) == [first.id]
    assert desk.load(claim, ahead=HOUR, busy_lanes=[first.lane, second.lane]) == [later.id]


def test_a_refused_holder_still_loads_what_may_have_landed(desk, store, alice, claim):
    desk.schedule(alice, 1, strand="a")
    desk.retrying(claim, 2, strand="b")
    in_flight = desk.frozen(claim, 3, strand="c")
    store.pause(alice.id, "device_revoked")

    assert desk.load(claim) == [in_flight.id]


def test_each_retry_is_on_record_once_and_only_after_the_last_has_ended(desk, store, claim):
    first = desk.retrying(claim)

    assert store.open_attempts([(claim, first)]) == [True]
    second = desk.again(first)
    assert store.open_attempts([(claim, second)]) == [False]
    desk.settle(claim, second, Wait(until=desk.past, failed=True), UNAVAILABLE)
    assert store.open_attempts([(claim, first)]) == [False]
    assert desk.results(first) == [Result.RETRYABLE, Result.RETRYABLE]
    assert (desk.again(first).failures, desk.again(first).frozen) == (2, first.frozen)


def test_a_retry_waits_for_a_predecessor_that_was_discovered_late(desk, store, alice, claim):
    retrying = desk.retrying(claim, 2)
    desk.schedule(alice, 1)

    assert store.open_attempts([(claim, retrying)]) == [False]


def test_an_attempts_result_is_written_and_counted_once_even_within_a_batch(desk, store, claim):
    delivery = desk.frozen(claim)
    successor = desk.take_over(claim)

    settled = store.settle(
        [
            desk.settlement(successor, delivery, None, TIMEOUT),
            desk.settlement(claim, delivery, Finish(State.SENT), Accepted()),
        ]
    )

    assert [each.attempt_recorded for each in settled] == [True, False]
    assert desk.results(delivery) == [Result.UNKNOWN]
    closed = desk.again(delivery)
    assert (closed.state, closed.attempt_open, closed.may_have_landed) == (State.FROZEN, False, True)


def test_a_verdict_on_an_earlier_state_or_revision_is_not_applied(desk, alice, claim):
    edited = desk.schedule(alice, 1, strand="a")
    desk.schedule(alice, 1, strand="a", revision=2)
    frozen_since = desk.schedule(alice, 2, strand="b")
    desk.freeze(claim, frozen_since)
    sent = desk.sent(claim, 3, strand="c")
    before = desk.everything()

    for delivery, verdict in [
        (edited, Finish(State.EXPIRED, "too_late")),
        (edited, Wait(until=desk.future)),
        (frozen_since, Finish(State.CANCELLED, "plan_deleted")),
        (desk.again(frozen_since), Finish(State.FAILED, "with_its_attempt_still_open")),
        (sent, Wait(until=desk.future)),
    ]:
        assert not desk.settle(claim, delivery, verdict).verdict_applied, verdict
    assert desk.everything() == before


def test_a_wait_never_forgets_that_an_attempt_may_have_landed(desk, claim):
    delivery = desk.frozen(claim)
    desk.settle(claim, replace(delivery, may_have_landed=True), Wait(until=desk.past), TIMEOUT)

    assert desk.settle(claim, delivery, Wait(until=desk.past)).verdict_applied
    assert desk.again(delivery).may_have_landed


def test_a_finish_never_forgets_that_an_attempt_may_have_landed(desk, claim):
    delivery = desk.frozen(claim)
    desk.settle(claim, delivery, None, TIMEOUT)

    with suppress(IntegrityError):
        desk.settle(claim, delivery, Finish(State.FAILED, "policy_denied"))

    assert desk.again(delivery).state is not State.FAILED


def test_followers_sleep_with_their_predecessor_but_wake_in_time_to_expire(desk, alice, claim):
    head, follower, impatient = (desk.schedule(alice, number) for number in (1, 2, 3))
    other_lane = desk.schedule(alice, 4, strand="random")
    desk.set(impatient, max_late=2 * HOUR)
    until = desk.past + MAX_LATE // 2

    desk.settle(claim, head, Wait(until=until, failed=True))

    wakes = [desk.again(delivery).wake_at for delivery in (head, follower, impatient, other_lane)]
    assert wakes == [until, until, desk.past + 2 * HOUR + 1, desk.past]


def test_followers_wake_when_their_sleeping_predecessor_is_cancelled(desk, store, alice, claim):
    head, follower = desk.schedule(alice, 1), desk.schedule(alice, 2)
    desk.settle(claim, head, Wait(until=desk.future, failed=True))
    desk.release(claim)

    store.finish_unsent(alice.id, head.pk, State.CANCELLED)

    [claim] = desk.claims()
    assert desk.load(claim) == [follower.id]


def test_a_sent_plan_is_queued_for_retirement_and_a_failed_one_is_not(desk, store, alice, claim):
    assert desk.release(desk.claim(alice, Duty.RETIRE)) is None
    desk.settle(claim, desk.schedule(alice, 1), Finish(State.FAILED, "scope_encrypted"))
    sent = desk.sent(claim, 2)
    without_bytes = replace(sent, stored_plan=None, scope=None, frozen=replace(sent.frozen, body=b""))

    [retiring] = desk.claims(Duty.RETIRE)
    assert store.due_for_retirement([(retiring, 10)])[0] == [without_bytes]
    store.record_retirements([(retiring, Retirement(delivery=sent, next_at=None))])
    assert desk.release(retiring) is None


def test_a_read_back_turns_unknown_into_sent_once(desk, store, alice, claim):
    delivery = replace(desk.frozen(claim), may_have_landed=True)
    desk.settle(claim, delivery, Finish(State.UNKNOWN, "retries_exhausted"), TIMEOUT)
    retiring = desk.claim(alice, Duty.RETIRE)
    found = Retirement(delivery=desk.again(delivery), next_at=desk.now, landed=True)

    answers = [store.record_retirements([(retiring, found)])[0] for _ in range(2)]

    assert answers == [Settled(verdict_applied=once, attempt_recorded=False) for once in (True, False)]
    assert (desk.again(delivery).state, desk.again(delivery).reason) == (State.SENT, None)


def test_a_scope_is_kept_for_the_revision_and_strand_that_it_was_found_for(desk, store, alice):
    delivery = desk.schedule(alice, due_at=desk.future)
    scoping = desk.claim(alice, Duty.SCOPES)
    found = Rescope(delivery=delivery, check=values.SCOPE_CHECK, reason=None, next_at=desk.future)

    store.record_scopes([(scoping, found)])
    assert desk.again(delivery).scope == values.SCOPE_CHECK
    assert store.due_for_scope_check([(scoping, 10)])[0] == []

    moved = desk.schedule(alice, due_at=desk.future, revision=2, strand="random")
    store.record_scopes([(scoping, found)])
    assert moved.scope is None
    assert store.due_for_scope_check([(scoping, 10)])[0] == [moved]
