"""What the database itself refuses, whoever asks."""

import pytest
from sqlalchemy.exc import IntegrityError

from dispatch.model.deliveries import Finish, State
from tests.persistence.desk import UNAVAILABLE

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

    assert [name for name, rows in desk.everything(but=["fleet", "stations"]).items() if rows] == []
