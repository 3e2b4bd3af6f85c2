"""Following a group from epoch to epoch."""

import pytest

from dispatch.model.groups import Standing, Trouble
from dispatch.when.durations import HOUR
from sandbox import faults
from tests.support.membership import ask, membership, wait_for_standing, wait_in_step, wait_until_rested
from tests.support.pipeline import UNAVAILABLE, requests
from tests.support.waiting import wait_until


def test_adds_removals_updates_and_a_recovery_are_applied_with_one_request(rig, box, room):
    room.add_members(2)
    room.post("in between")
    room.update()
    room.recover()
    room.remove_member()
    since = len(box.requests)

    ask(rig, room)

    wait_in_step(rig, room)
    assert [request.operation for request in box.requests[since:]] == ["scan"]
    assert rig.metric("group_steps_total", step="commit", result="applied") == 5


def test_an_external_recovery_commit_is_an_epoch_of_its_own(rig, room):
    room.recover(finish=False)

    ask(rig, room)

    wait_in_step(rig, room)


def test_a_group_that_nobody_asks_for_is_scanned_twice_a_day(rig, room):
    assert membership(rig, room).due_at - rig.store.now() == pytest.approx(12 * HOUR, abs=HOUR / 60)
    room.update()

    rig.sql("UPDATE mls_groups SET due_at = due_at - :passed", passed=12 * HOUR)
    rig.sql("UPDATE duties SET due_at = 0 WHERE duty = 'groups'")

    wait_in_step(rig, room)


def test_messages_that_were_scanned_are_not_read_again(rig, room):
    before = membership(rig, room)
    for text in ("one", "two"):
        room.post(text)

    ask(rig, room)

    wait_until(lambda: membership(rig, room).read_to == before.read_to + 2)
    assert membership(rig, room).current == before.current


def test_state_that_is_restored_from_a_backup_catches_up_over_many_commits(rig, room):
    [backup] = rig.sql("SELECT summary, state FROM mls_groups")
    old = room.epoch
    for _ in range(105):
        room.update()
    ask(rig, room)
    wait_in_step(rig, room)

    rig.sql("UPDATE mls_groups SET summary = :summary, state = :state", **backup._asdict())
    assert membership(rig, room).current.number == old
    ask(rig, room, stale_epoch=old)

    wait_in_step(rig, room)


def test_a_removal_erases_the_state_and_a_new_welcome_brings_us_back(rig, room):
    room.remove_device()
    ask(rig, room)

    removed = wait_for_standing(rig, room, Standing.REMOVED, Trouble.LEAF_REMOVED)
    assert (removed.epoch, removed.due_at, rig.sql("SELECT state FROM mls_groups")[0].state) == (
        None,
        None,
        None,
    )

    room.update()
    room.add_device()
    wait_in_step(rig, room)


def test_a_new_welcome_may_come_before_the_removal_was_noticed(rig, room):
    room.remove_device()
    room.add_device()

    wait_in_step(rig, room)


def test_a_flawed_welcome_after_an_unnoticed_removal_leaves_the_group_broken(rig, room):
    room.remove_device()
    room.add_device("claim_gone")

    assert wait_for_standing(rig, room, Standing.BROKEN, Trouble.CLAIM_GONE).epoch is None


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [
        ("binding", Trouble.BINDING_MISMATCH),
        ("confirmation_tag", Trouble.COMMIT_INVALID),
        ("membership_tag", Trouble.COMMIT_INVALID),
        ("signature", Trouble.COMMIT_INVALID),
    ],
)
def test_a_flawed_commit_stops_the_group_at_the_last_sound_epoch(rig, room, flaw, reason):
    room.update()
    sound = room.root
    room.update(flaw)
    room.update()

    ask(rig, room)

    broken = wait_for_standing(rig, room, Standing.BROKEN, reason)
    assert (broken.current, broken.epoch.root.secret) == (None, sound)
    room.remove_device()
    room.add_device()
    wait_in_step(rig, room)


@pytest.mark.parametrize("is_the_last", [False, True])
def test_a_withheld_commit_cannot_be_skipped(rig, room, is_the_last):
    epoch = room.epoch
    room.withhold(room.update())
    if not is_the_last:
        room.update()

    ask(rig, room, stale_epoch=epoch)

    standing = Standing.BEHIND if is_the_last else Standing.BROKEN
    assert wait_for_standing(rig, room, standing, Trouble.COMMIT_MISSING).epoch.number == epoch
    rig.sql("UPDATE mls_groups SET failures = 8, version = version + 1")
    wait_for_standing(rig, room, Standing.BROKEN, Trouble.COMMIT_MISSING)


def test_a_false_report_of_a_stale_epoch_is_set_right_by_the_snapshot(rig, box, room):
    since = len(box.requests)

    ask(rig, room, stale_epoch=room.epoch)

    wait_in_step(rig, room)
    assert [request.operation for request in box.requests[since:]] == ["scan", "scan", "snapshot"]


def test_a_group_stays_behind_while_its_stream_fails_and_says_why(rig, box, room):
    outage = box.inject(UNAVAILABLE, "scan", times=None)
    epoch = room.epoch
    room.update()

    ask(rig, room, stale_epoch=epoch)

    wait_for_standing(rig, room, Standing.BEHIND, "temporarily_unavailable")
    outage.clear()
    wait_in_step(rig, room)


def test_a_realm_that_is_hidden_for_a_while_loses_no_state(rig, box, room):
    hidden = box.inject(faults.Problem(404, "not_found"), "scan", times=None)
    ask(rig, room)
    wait_for_standing(rig, room, Standing.REMOVED, Trouble.REALM_NOT_VISIBLE)

    hidden.clear()

    wait_in_step(rig, room)


def test_a_damaged_state_is_reported_and_not_tried_again(rig, box, room):
    rig.sql("UPDATE mls_groups SET state = summary")
    room.update()

    ask(rig, room)

    broken = wait_for_standing(rig, room, Standing.BROKEN, Trouble.STATE_DAMAGED)
    wait_until_rested(rig)
    scans = len(requests(box, "scan"))
    ask(rig, room)
    wait_until_rested(rig)
    assert (broken.epoch, len(requests(box, "scan"))) == (None, scans)
