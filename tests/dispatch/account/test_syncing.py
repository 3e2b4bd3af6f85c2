"""A list that is broken or out of date never makes a plan look cancelled."""

import time

import pytest

from dispatch.commands.schedule import NewMessage
from dispatch.model.deliveries import State
from dispatch.model.holders import Coverage
from sandbox import faults
from tests.support.pipeline import UNAVAILABLE, gate, reach

EMPTY_LIST = faults.RawReply(200, '{"account_data_entries":[]}')
BROKEN_LISTS = {
    "breaks off": faults.Truncate(),
    "error page": faults.RawReply(502, "<html>Bad Gateway</html>", "text/html"),
    "error page with 200": faults.RawReply(200, "<html>Sign in</html>", "text/html"),
    "other json": faults.RawReply(200, "{}"),
}


def in_an_hour():
    return time.time() + 3600


@pytest.mark.parametrize("fault", BROKEN_LISTS.values(), ids=BROKEN_LISTS)
def test_a_broken_list_is_partial_and_cancels_nothing(rig, box, fault):
    alice = rig.enrol(box)
    for n in range(4):
        alice.app.schedule(f"message {n}", in_an_hour())
    [whole] = rig.sync()
    box.inject(fault, "list")

    [broken] = rig.sync()

    assert (whole.coverage, broken.coverage) == (Coverage.COMPLETE, Coverage.PARTIAL)
    assert broken.last_success_at == whole.last_success_at < broken.last_attempt_at
    assert [delivery.state for delivery in rig.deliveries()] == [State.SCHEDULED] * 4


def test_a_plan_created_while_a_list_is_under_way_is_not_taken_for_cancelled(any_rig, box, background):
    alice = any_rig.enrol(box)
    answer = gate(box, "list", after_work=True)
    syncing = background.submit(any_rig.sync)
    reach(answer)

    message = NewMessage("hello", alice.strand_id, int(in_an_hour() * 1000))
    plan = any_rig.client.send(any_rig.client.holder(None), message)
    answer.open()

    assert syncing.result(30)[0].coverage == Coverage.COMPLETE
    assert any_rig.delivery(plan.id).state == State.SCHEDULED


def test_a_list_older_than_a_mirrored_edit_does_not_undo_it(rig, box, background):
    alice, later = rig.enrol(box), int(in_an_hour()) + 60
    plan_id = alice.app.schedule("hello", in_an_hour())
    answer = gate(box, "list", after_work=True)
    syncing = background.submit(rig.sync)
    reach(answer)

    alice.app.edit(plan_id, at=later)
    rig.sync()
    answer.open()

    syncing.result(30)
    assert rig.delivery(plan_id).due_at == later * 1000


def test_a_plan_missing_from_a_list_is_cancelled_only_if_its_key_is_gone(rig, box):
    alice = rig.enrol(box)
    kept, deleted = alice.app.schedule("kept", in_an_hour()), alice.app.schedule("deleted", in_an_hour())
    rig.sync()
    alice.app.delete(deleted)
    box.inject(EMPTY_LIST, "list")

    rig.sync()

    assert (rig.delivery(kept).state, rig.delivery(deleted).state) == (State.SCHEDULED, State.CANCELLED)


@pytest.mark.parametrize(
    "fault",
    [UNAVAILABLE, faults.RawReply(404, "<html>Not Found</html>", "text/html")],
    ids=["503", "proxy 404"],
)
def test_a_missing_plan_whose_key_cannot_be_read_is_kept_and_the_sync_is_partial(rig, box, fault):
    plan_id = rig.enrol(box).app.schedule("kept", in_an_hour())
    rig.sync()
    box.inject(EMPTY_LIST, "list")
    box.inject(fault, "get")

    [checkpoint] = rig.sync()

    assert (checkpoint.coverage, rig.delivery(plan_id).state) == (Coverage.PARTIAL, State.SCHEDULED)
