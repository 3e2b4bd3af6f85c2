import pytest

from dispatch.model.deliveries import Kind, State
from dispatch.model.entries import EntryStatus
from dispatch.model.mirror import End, KnownDelivery, KnownEntry, Retarget, Schedule, is_news, reconcile
from tests.support.values import content_id, deleted, plan_id, unreadable, written

NOW = 1_800_000_000_000
ID = plan_id(1)
EDIT = written(revision=5, due_at=NOW + 500, written_at=NOW)
SEEN = {EntryStatus.LIVE: EDIT, EntryStatus.DELETED: deleted(revision=5)}
SEEN[EntryStatus.UNREADABLE] = unreadable(revision=5)


def known(state=State.SCHEDULED, **fields):
    usual = {"due_at": NOW + 1, "was_frozen": False, "awaits_retirement": False}
    return KnownDelivery(
        id=ID, state=state, **{"finished_at": NOW - 1 if state.is_final else None, **usual, **fields}
    )


def pending_cancel(at):
    return known(State.CANCELLED, finished_at=at, awaits_retirement=True)


def changes(sighting, *deliveries):
    """What happens to the plan's own delivery."""
    return [change for change in reconcile(sighting, deliveries, NOW) if getattr(change, "id", None) == ID]


@pytest.mark.parametrize("was", EntryStatus)
def test_news_is_a_higher_revision_or_the_same_one_opening_at_last(was):
    for status, sighting in SEEN.items():
        opens_at_last = (was, status) == (EntryStatus.UNREADABLE, EntryStatus.LIVE)
        news = [is_news(sighting, KnownEntry(revision=revision, status=was)) for revision in (4, 5, 6)]

        assert news == [True, opens_at_last, False]


def test_a_key_that_was_never_written_is_no_news():
    assert not is_news(deleted(revision=0), None)
    assert is_news(deleted(revision=1), None)


def test_a_new_plan_is_scheduled_in_its_strands_lane():
    [new] = changes(EDIT)

    assert (new.kind, new.entry_key, new.revision, new.due_at) == (Kind.SEND, EDIT.key, 5, NOW + 500)
    assert (new.subject, new.plan) == (content_id("strand", "general"), EDIT.plaintext)
    assert "Good morning" not in repr(new)


@pytest.mark.parametrize("state", [State.SCHEDULED, State.FAILED, State.EXPIRED, State.CANCELLED])
def test_an_edit_schedules_what_was_never_frozen(state):
    assert changes(EDIT, known(state)) == changes(EDIT)


@pytest.mark.parametrize("status", EntryStatus)
def test_nothing_touches_what_was_frozen_or_sent(status):
    for state in (State.FROZEN, State.SENT, State.FAILED, State.UNKNOWN, State.CANCELLED):
        assert changes(SEEN[status], known(state, was_frozen=True, awaits_retirement=True)) == []
    assert changes(SEEN[status], known(State.SENT, awaits_retirement=True)) == []


def test_a_delete_cancels_only_well_before_the_due_time():
    gone = deleted(revision=5)

    assert changes(gone, known(due_at=NOW + 5001)) == [
        End(id=ID, state=State.CANCELLED, reason="plan_deleted")
    ]
    assert changes(gone, known(due_at=NOW)) == []
    assert changes(gone, known(State.EXPIRED)) == []


@pytest.mark.parametrize("due_at", [NOW - 1, NOW + 1])
def test_an_unreadable_revision_stops_the_old_text(due_at):
    ended = End(id=ID, state=State.FAILED, reason="secret_stale")

    assert changes(unreadable(revision=5), known(due_at=due_at)) == [ended]


def test_an_entry_with_no_plan_in_it_schedules_nothing():
    assert changes(unreadable(revision=5)) == changes(deleted(revision=5)) == []


def test_of_a_pending_cancel_and_an_edit_the_later_wins_and_a_tie_goes_to_the_cancel():
    assert changes(EDIT, pending_cancel(at=NOW + 1)) == [Retarget(id=ID, revision=5)]
    assert changes(EDIT, pending_cancel(at=NOW)) == [Retarget(id=ID, revision=5)]
    assert [type(change) for change in changes(EDIT, pending_cancel(at=NOW - 1))] == [Schedule]


@pytest.mark.parametrize("status", [EntryStatus.DELETED, EntryStatus.UNREADABLE])
def test_a_pending_cancel_deletes_nothing_that_is_gone_or_will_not_open(status):
    assert changes(SEEN[status], pending_cancel(at=NOW)) == [Retarget(id=ID, revision=None)]
