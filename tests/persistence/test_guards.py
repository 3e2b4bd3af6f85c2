"""What the database itself refuses, whoever asks."""

import pytest
from sqlalchemy.exc import IntegrityError

from dispatch.model.deliveries import Finish, Frozen, State, Wait
from dispatch.ports.pipeline import Freeze
from tests.persistence.desk import TIMEOUT, UNAVAILABLE

TRIGGER = "what is frozen or sent cannot be changed"


def change(desk, delivery, assignments):
    desk.run(f"UPDATE deliveries SET {assignments} WHERE pk = {delivery.pk}")


def assert_refused(desk, delivery, assignments, by=TRIGGER):
    with pytest.raises(IntegrityError, match=by):
        change(desk, delivery, assignments)


def failed(desk, claim, number, **plan):
    delivery = desk.frozen(claim, number, **plan)
    desk.settle(claim, delivery, Finish(State.FAILED, "retries_exhausted"), UNAVAILABLE)
    return delivery


def test_nothing_about_a_freeze_can_be_changed_in_any_later_state(desk, claim):
    bob = desk.add("bob")
    changes = [
        *(f"{name} = {value}" for name in ("event_id", "message_id", "digest") for value in ("'x'", "NULL")),
        "body = plan",
        "frozen_at = frozen_at + 1",
        "frozen_at = NULL",
        "revision = revision + 1",
        "id = 'another'",
        f"holder_id = {bob.id}",
        "state = 'scheduled', finished_at = NULL",
    ]

    for delivery in (desk.sent(claim, 1), failed(desk, claim, 2), desk.frozen(claim, 3)):
        for assignments in changes:
            assert_refused(desk, delivery, assignments)


def test_the_body_is_erased_only_once_finished_and_never_comes_back(desk, claim):
    delivery = desk.frozen(claim)

    assert_refused(desk, delivery, "body = NULL")
    assert_refused(desk, delivery, "body = NULL, state = 'failed', finished_at = 1")
    change(desk, delivery, "state = 'failed', finished_at = 1")
    assert_refused(desk, delivery, "body = NULL, state = 'frozen', finished_at = NULL")
    change(desk, delivery, "body = NULL")
    assert_refused(desk, delivery, "body = plan")
    assert_refused(desk, delivery, "state = 'frozen', finished_at = NULL", by="frozen_has_bytes")
    assert desk.again(delivery).frozen.event_id == delivery.frozen.event_id


def test_a_failed_delivery_may_go_back_to_its_frozen_bytes(desk, claim):
    delivery = failed(desk, claim, 1)

    change(desk, delivery, "state = 'frozen', finished_at = NULL")

    assert (desk.again(delivery).state, desk.again(delivery).frozen) == (State.FROZEN, delivery.frozen)


def test_sent_never_reopens_whoever_sent_it(desk, alice, claim):
    ours, siblings = desk.sent(claim, 1), desk.schedule(alice, 2)
    desk.settle(claim, siblings, Finish(State.SENT, event_id=ours.frozen.event_id))

    for delivery in (ours, siblings):
        for state in set(State) - {State.SENT}:
            assert_refused(
                desk, delivery, f"state = '{state}', finished_at = {1 if state.is_final else 'NULL'}"
            )


def test_a_row_cannot_contradict_its_state(desk, alice, claim):
    landed, scheduled = desk.frozen(claim, 1), desk.schedule(alice, 2)
    change(desk, landed, "may_have_landed = true")

    assert_refused(desk, scheduled, "finished_at = 1", by="final_means_finished")
    assert_refused(desk, scheduled, "state = 'expired'", by="final_means_finished")
    assert_refused(desk, scheduled, "state = 'frozen', frozen_at = 1", by="frozen_has_bytes")
    assert_refused(desk, scheduled, "state = 'frozen', body = plan", by="frozen_has_bytes")
    for state in ("failed", "cancelled", "expired"):
        assert_refused(desk, landed, f"state = '{state}', finished_at = 1", by="unknown_is_not_failed")
    assert_refused(desk, scheduled, f"id = '{landed.id}'", by="(?i)unique")


def test_deleting_a_holder_leaves_none_of_its_rows(desk, claim):
    desk.sent(claim)

    desk.run("DELETE FROM holders")
    desk.store.add_up_counts()

    # Events have no foreign key, so removing a holder deletes them by itself.
    assert [name for name, rows in desk.everything(but=["events", "fleet", "stations"]).items() if rows] == []


def superseded(desk, claim, number=1):
    delivery = desk.frozen(claim, number)
    desk.settle(claim, delivery, Wait(until=desk.past, reason="epoch_mismatch", supersedes=True), TIMEOUT)
    return desk.again(delivery)


def test_an_event_is_closed_only_once_it_is_on_record_and_the_record_stays(desk, claim):
    live = desk.retrying(claim, 1)
    assert_refused(desk, live, "superseded = true")
    desk.settle(claim, live, Finish(State.FAILED, "retries_exhausted"))

    closed = superseded(desk, claim, 2)

    [record] = desk.run("SELECT event_id, digest, body FROM superseded_events")
    assert tuple(record) == (closed.frozen.event_id, closed.frozen.digest, desk.row(closed).body)
    for assignments in (
        "event_id = 'x'",
        "digest = 'x'",
        "reason = 'x'",
        "body = (SELECT plan FROM deliveries LIMIT 1)",
    ):
        with pytest.raises(IntegrityError, match=TRIGGER):
            desk.run(f"UPDATE superseded_events SET {assignments}")


def test_a_closed_event_is_never_tried_again_and_gives_way_only_to_another(desk, claim):
    closed = superseded(desk, claim)

    assert desk.store.open_attempts([(claim, closed)]) == [False]
    for assignments in (
        "attempt_open = true",
        "superseded = false",
        "superseded = false, event_id = NULL",
        "event_id = 'x'",
        "state = 'sent', finished_at = 1",
        "plan = body",
        "plan = NULL",
        "superseded = false, event_id = 'x', revision = revision + 1",
    ):
        assert_refused(desk, closed, assignments)


def test_a_closed_event_has_one_successor_however_many_workers_make_one(desk, claim):
    closed = superseded(desk, claim)
    first, second = (
        Freeze(claim, closed, Frozen(b"bytes", "digest", name, name), 0) for name in ("one", "two")
    )

    assert [desk.store.freeze([freeze]) for freeze in (first, second)] == [[True], [False]]

    live = desk.again(closed)
    assert (live.frozen, live.attempt_count, live.limits_from) == (first.frozen, 2, closed.limits_from)
    assert_refused(desk, live, "event_id = 'two'")


def test_a_worker_that_lost_its_claim_closes_no_event(desk, claim):
    delivery = desk.frozen(claim)
    desk.take_over(claim)

    desk.settle(claim, delivery, Wait(until=desk.past, reason="epoch_mismatch", supersedes=True), TIMEOUT)

    assert (desk.again(delivery).superseded, desk.run("SELECT 1 FROM superseded_events")) == (False, [])
