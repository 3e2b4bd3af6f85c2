"""The backup of an epoch's root: one for each epoch, in the holder's own series where that can be had."""

import pytest

from dispatch.model.deliveries import State
from sandbox import faults
from tests.support.encrypted import closures, deliver, in_a_group, join, plan
from tests.support.membership import ask, consenting, wait_in_step
from tests.support.pipeline import ago, gate, reach, requests, texts, wait_for_reason
from tests.support.waiting import wait_until


def appended(alice):
    return ["supersedes_id" in backup for backup in alice.mls.root_backups]


def next_epoch(rig, room):
    room.update()
    ask(rig, room)
    wait_in_step(rig, room)


def test_an_epoch_is_backed_up_once_and_our_own_tail_needs_no_unlock(rig, box):
    alice, room = in_a_group(rig, box)
    for text in ("one", "two"):
        deliver(rig, alice, room, text)
    next_epoch(rig, room)
    deliver(rig, alice, room, "three")

    first, second = alice.mls.root_backups
    assert (appended(alice), second["supersedes_id"]) == ([True, True], first["backup_id"])
    assert (alice.mls.unlocks, len(requests(box, "put_backup"))) == (1, 2)


def test_a_plan_that_is_far_off_is_checked_but_not_backed_up_for(rig, box):
    alice, room = in_a_group(rig, box)

    plan_id = plan(rig, alice, room, at=ago(-7200))

    planned = "SELECT due_at - scope_due_at FROM deliveries WHERE id = :id AND scope IS NOT NULL"
    assert wait_until(lambda: rig.sql(planned, id=plan_id), what="the first look") == [(53 * 60_000,)]
    assert (len(requests(box, "recovery_policy")), alice.mls.root_backups) == (1, [])


def test_a_lost_race_for_the_tail_is_run_again(rig, box):
    alice, room = in_a_group(rig, box)
    box.inject(faults.Meanwhile(lambda: alice.back_up_content_roots(1)), "put_backup")

    deliver(rig, alice, room)

    assert ([request.status for request in requests(box, "put_backup")], appended(alice)) == (
        [409, 200],
        [True],
    )


def test_a_rival_who_always_wins_leaves_a_series_of_our_own(rig, box):
    alice, room = in_a_group(rig, box)
    box.inject(faults.Meanwhile(lambda: alice.back_up_content_roots(1)), "put_backup", times=None)

    deliver(rig, alice, room)

    assert (len(requests(box, "put_backup")), appended(alice)) == (3, [False])


def test_an_unlock_that_is_refused_throttles_nothing_else(make_box, rig):
    box = make_box(feed=False, unlocks_per_day=0)
    alice, room = in_a_group(rig, box)

    deliver(rig, alice, room)

    assert ([request.status for request in requests(box, "unlock")], appended(alice)) == ([429], [False])
    assert (rig.sql("SELECT held_until FROM stations"), box.unreadable) == ([(0,)], [])


def test_most_of_a_days_unlocks_are_left_to_the_holders_apps(rig, box, monkeypatch):
    monkeypatch.setattr("dispatch.account.root_backups._MOST_UNLOCKS_A_DAY", 2)
    alice, room = in_a_group(rig, box)

    for _ in range(3):
        deliver(rig, alice, room)
        alice.back_up_content_roots(1)
        next_epoch(rig, room)

    assert (alice.mls.unlocks, appended(alice)) == (2, [True, True, False])


def test_the_tail_is_found_beyond_the_first_page(rig, box):
    alice, room = in_a_group(rig, box)
    alice.back_up_content_roots(210)

    deliver(rig, alice, room)

    assert (appended(alice), len(requests(box, "put_backup"))) == ([True], 1)


@pytest.mark.parametrize("fault", [faults.DropReply(), faults.DropRequest()], ids=["reply", "request"])
def test_a_backup_is_stored_before_it_leaves_and_a_retry_sends_the_same_bytes(make_box, rig, fault):
    box = make_box(feed=False, keep_requests=True)
    alice, room = in_a_group(rig, box)
    box.inject(fault, "put_backup")
    parked = gate(box, "put_backup")
    plan_id = plan(rig, alice, room)
    reach(parked)
    assert (len(rig.sql("SELECT 1 FROM root_backups")), box.submits) == (1, [])

    parked.open()

    rig.wait_for(plan_id, State.SENT)
    bodies = [sent[sent.index(b'{"actor_id"') :] for sent in box.request_bytes if b"kb_content_roots" in sent]
    assert (len(bodies), len(set(bodies)), len(alice.mls.root_backups), box.unreadable) == (2, 1, 1, [])


def test_a_new_recovery_policy_gets_a_new_backup_and_a_new_event(rig, box):
    alice, room = in_a_group(rig, box)
    deliver(rig, alice, room, "one")
    alice.mls.set_recovery_policy("own")

    second = deliver(rig, alice, room, "two")

    assert (texts(alice), closures(rig, second.id)) == (["one", "two"], ["backup_outdated"])
    assert len(alice.mls.root_backups) == 2


def test_a_key_that_is_substituted_later_is_never_sealed_to(rig, box):
    alice, room = in_a_group(rig, box)
    deliver(rig, alice, room, "one")
    alice.mls.set_recovery_policy("substituted")

    failed = rig.wait_for(plan(rig, alice, room, "two"), State.FAILED)
    assert (failed.reason, len(requests(box, "put_backup"))) == ("recovery_key_mismatch", 1)

    alice.mls.set_recovery_policy("own")
    rig.client.retry(failed)
    rig.wait_for(failed.id, State.SENT)
    assert texts(alice) == ["one", "two"]


def test_a_message_waits_unfrozen_while_the_station_refuses_backups(rig, box):
    alice, room = in_a_group(rig, box)
    refusing = box.inject(faults.Problem(403, "capability_denied"), "put_backup", times=None)
    plan_id = plan(rig, alice, room)
    wait_for_reason(rig, plan_id, "backup_refused")
    assert (rig.delivery(plan_id).state, box.submits) == (State.SCHEDULED, [])

    refusing.clear()

    rig.wait_for(plan_id, State.SENT)


def test_groups_that_are_due_together_do_not_race_each_other(rig, box):
    alice = consenting(rig, box)
    rooms = [alice.mls.add_realm() for _ in range(3)]
    rig.start()
    for room in rooms:
        join(rig, room)
    plans = [alice.app.schedule("hello", ago(1), room.strand_id) for room in rooms]
    rig.sync()

    for plan_id in plans:
        rig.wait_for(plan_id, State.SENT)

    assert (appended(alice), alice.mls.unlocks, len(requests(box, "put_backup"))) == ([True] * 3, 1, 3)


def test_a_sovereign_station_takes_the_backup(make_box, rig):
    box = make_box(feed=False, sovereign=True, dialect="B")
    alice, room = in_a_group(rig, box)

    deliver(rig, alice, room)

    assert (texts(alice), appended(alice), box.unreadable) == (["hello"], [True], [])


def test_withdrawing_consent_erases_the_backups(rig, box):
    alice, room = in_a_group(rig, box)
    deliver(rig, alice, room)

    rig.add({name: value for name, value in alice.bundle.items() if name != "recovery_public_key"})

    assert rig.sql("SELECT 1 FROM root_backups") == []
    assert rig.wait_for(plan(rig, alice, room), State.FAILED).reason == "scope_encrypted"
