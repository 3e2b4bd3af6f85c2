from dataclasses import replace

from dispatch.model.claims import Duty
from dispatch.model.deliveries import Finish, Kind, State
from dispatch.model.holders import Coverage
from dispatch.ports.mirror import OwnPlan, SyncReport
from dispatch.ports.upkeep import Retirement
from dispatch.when.durations import HOUR
from tests.persistence.desk import UNAVAILABLE
from tests.support.values import SCOPE_CHECK, content_id, deleted, unreadable, written


def cancelled(desk, holder):
    delivery = desk.schedule(holder, due_at=desk.future)
    return desk.store.finish_unsent(holder.id, delivery.pk, State.CANCELLED)


def test_an_edit_moves_the_same_delivery_and_wakes_its_holder(desk, store, alice, claim):
    first = desk.schedule(alice, due_at=desk.future)
    desk.release(claim)
    edit = written(revision=2, due_at=desk.past, text="Changed")

    store.mirror(alice.id, [edit])

    edited = desk.again(first)
    assert (edited.revision, edited.stored_plan, edited.plan) == (2, edit.plaintext, edit.value)
    assert edited.due_at == edited.wake_at == edited.limits_from == desk.past
    assert [claim.due_at for claim in desk.claims()] == [desk.past]


def test_a_lower_or_equal_revision_never_replaces_a_higher_one(desk, store, alice):
    store.mirror(alice.id, [written(revision=n, due_at=desk.future + n) for n in (4, 5, 3)])
    assert desk.delivery(alice).due_at == desk.future + 5
    before = desk.everything()

    for revision in (4, 5):
        for old in (
            written(revision=revision, due_at=desk.past),
            deleted(revision=revision),
            unreadable(revision=revision),
        ):
            store.mirror(alice.id, [old])
            assert desk.everything() == before


def test_a_tombstone_cancels_and_only_a_higher_revision_revives(desk, store, alice):
    desk.schedule(alice, due_at=desk.future)
    store.mirror(alice.id, [deleted(revision=2), deleted(2, revision=2)])

    gone = desk.schedule(alice, due_at=desk.future)
    assert (gone.state, gone.reason) == (State.CANCELLED, "plan_deleted")
    assert desk.schedule(alice, 2) is None
    assert store.known_entries(alice.id) == {}
    revived = desk.schedule(alice, revision=3)
    assert (revived.state, revived.reason, revived.finished_at) == (State.SCHEDULED, None, None)


def test_a_plan_deleted_after_its_due_time_is_left_to_the_pipeline(desk, store, alice):
    delivery = desk.schedule(alice)

    store.mirror(alice.id, [deleted(revision=2)])

    assert desk.again(delivery).state is State.SCHEDULED


def test_a_tombstone_cancels_only_what_the_stations_clock_does_not_call_due_either(desk, store, alice):
    true_now = desk.now + 24 * HOUR
    due, later = (desk.schedule(alice, n, due_at=at) for n, at in ((1, true_now), (2, true_now + HOUR)))

    store.mirror(alice.id, [replace(deleted(n, revision=2), seen_at=true_now) for n in (1, 2)])

    assert (desk.again(due).state, desk.again(later).state) == (State.SCHEDULED, State.CANCELLED)


def test_an_unreadable_revision_fails_the_delivery_until_it_opens(desk, store, alice):
    delivery = desk.schedule(alice)
    store.mirror(alice.id, [unreadable(revision=2), unreadable(2, revision=1)])

    assert (desk.again(delivery).state, desk.again(delivery).reason) == (State.FAILED, "secret_stale")
    assert desk.delivery(alice, 2) is None
    assert desk.schedule(alice, revision=2).state is State.SCHEDULED


def test_a_higher_revision_reopens_only_what_was_never_frozen_or_sent(desk, store, alice, claim):
    refused = desk.frozen(claim, 1)
    desk.settle(claim, refused, Finish(State.FAILED, "policy_denied"), UNAVAILABLE)
    desk.sent(claim, 2)
    desk.settle(claim, desk.schedule(alice, 3), Finish(State.SENT, event_id=content_id("event", "sibling")))
    desk.frozen(claim, 4)
    expired = desk.schedule(alice, 5)
    desk.settle(claim, expired, Finish(State.EXPIRED, "too_late"))
    desk.set(expired, failures=3, takeovers=2, crashes=2)
    closed = [desk.delivery(alice, number) for number in range(1, 5)]

    store.mirror(alice.id, [written(number, revision=2, due_at=desk.future) for number in range(1, 6)])

    assert [desk.again(delivery) for delivery in closed] == closed
    fresh = desk.again(expired)
    assert (fresh.state, fresh.failures, fresh.takeovers, fresh.crashes) == (State.SCHEDULED, 0, 0, 0)


def test_a_pending_cancel_moves_on_to_an_edit_that_was_made_before_it(desk, store, alice):
    cancel = cancelled(desk, alice)
    retiring = desk.claim(alice, Duty.RETIRE)

    desk.schedule(alice, revision=2, written_at=desk.past)
    [overtaken] = store.record_retirements([(retiring, Retirement(delivery=cancel, next_at=None))])

    assert not overtaken.verdict_applied
    assert [(due.state, due.revision) for due in store.due_for_retirement([(retiring, 9)])[0]] == [
        (State.CANCELLED, 2)
    ]


def test_a_pending_cancel_gives_way_to_an_edit_that_was_made_after_it(desk, store, alice):
    cancelled(desk, alice)

    assert desk.schedule(alice, revision=2, written_at=desk.future).state is State.SCHEDULED
    assert store.due_for_retirement([(desk.claim(alice, Duty.RETIRE), 9)])[0] == []


def test_a_pending_cancel_has_nothing_left_to_do_once_the_plan_is_deleted(desk, store, alice):
    cancel = cancelled(desk, alice)

    store.mirror(alice.id, [deleted(revision=2)])

    assert desk.again(cancel).reason == "cancelled_by_command"
    assert store.due_for_retirement([(desk.claim(alice, Duty.RETIRE), 9)])[0] == []


def test_a_cancel_outlasts_an_earlier_edit_that_opens_only_later(desk, store, alice):
    cancelled(desk, alice)
    store.mirror(alice.id, [unreadable(revision=2)])

    assert desk.schedule(alice, revision=2, written_at=desk.past).state is State.CANCELLED
    assert [due.revision for due in store.due_for_retirement([(desk.claim(alice, Duty.RETIRE), 9)])[0]] == [2]


def test_what_finishes_outside_the_pipeline_is_counted_by_exactly_one_tick(desk, store, alice, claim):
    desk.sent(claim, 2)
    delivery = desk.schedule(alice, due_at=desk.future)
    store.mirror(alice.id, [deleted(revision=2)])

    def counted():
        return [state for kind, state in store.tick({}).finished if kind is Kind.SEND]

    assert counted() == [State.CANCELLED]
    store.finish_unsent(alice.id, delivery.pk, State.CANCELLED)
    assert counted() == []


def test_a_command_leaves_its_scope_and_late_limit_with_the_plan(desk, store, alice):
    store.mirror(alice.id, [written(due_at=desk.future)], own=OwnPlan(scope=SCOPE_CHECK, max_late=HOUR))

    edited = desk.schedule(alice, revision=2, text="Changed")

    assert (edited.scope, edited.max_late) == (SCOPE_CHECK, HOUR)


def test_twins_are_looked_for_in_the_same_strand_at_the_same_time(desk, store, alice):
    twin = desk.schedule(alice, 1)
    desk.schedule(alice, 2, due_at=desk.past + 1)
    desk.schedule(alice, 3, strand="random")
    desk.schedule(desk.add("bob"), 4)

    assert store.scheduled_alongside(alice.id, content_id("strand", "general"), desk.past) == [twin]


def test_a_partial_sync_is_never_a_success(store, alice):
    assert store.checkpoint(alice.id, SyncReport(1000, None, "timeout")).last_success_at is None
    whole = store.checkpoint(alice.id, SyncReport(2000, 7))
    partial = store.checkpoint(alice.id, SyncReport(3000, None, "timeout"))

    assert (whole.coverage, whole.last_success_at, whole.reason) == (Coverage.COMPLETE, 2000, None)
    assert (partial.coverage, partial.reason, partial.entry_count) == (Coverage.PARTIAL, "timeout", 7)
    assert (partial.last_attempt_at, partial.last_success_at) == (3000, 2000)
    assert store.holder(alice.id).checkpoint == partial


def test_a_slow_sync_does_not_set_the_last_success_back(store, alice):
    store.checkpoint(alice.id, SyncReport(2000, 0))

    assert store.checkpoint(alice.id, SyncReport(1000, 0)).last_success_at == 2000


def test_coverage_is_unverified_while_one_of_the_holders_own_entries_will_not_open(desk, store, alice):
    store.mirror(desk.add("bob").id, [unreadable(revision=1)])
    store.mirror(alice.id, [unreadable(1, revision=1), unreadable(2, revision=1)])

    doubtful = store.checkpoint(alice.id, SyncReport(1000, 2))
    store.mirror(alice.id, [written(1, due_at=desk.future), deleted(2, revision=2)])
    cleared = store.checkpoint(alice.id, SyncReport(2000, 1))

    assert (doubtful.coverage, doubtful.unreadable_count) == (Coverage.UNVERIFIED, 2)
    assert doubtful.last_success_at == 1000
    assert (cleared.coverage, cleared.unreadable_count) == (Coverage.COMPLETE, 0)
