"""Bodies go first and attempts later, and what is left still prevents a second send."""

from dispatch.model.deliveries import State
from dispatch.ports.upkeep import Pruned
from tests.support.commands import HOUR, refuse, succeed
from tests.support.pipeline import REFUSED, UNAVAILABLE, ago, stop_while_frozen, texts, wait_until_retired
from tests.support.waiting import wait_until

DAY = 24 * HOUR * 1000


def age(rig, days):
    rig.sql("UPDATE deliveries SET finished_at = finished_at - :span", span=days * DAY)


def with_bytes(rig):
    return {row.id for row in rig.sql("SELECT id FROM deliveries WHERE plan IS NOT NULL OR body IS NOT NULL")}


def send_all(rig, holder, count):
    plan_ids = [holder.app.schedule(str(number), ago(60 - number)) for number in range(count)]
    rig.sync()
    engine = rig.start()
    for plan_id in plan_ids:
        wait_until_retired(rig, plan_id)
    engine.stop()
    return plan_ids


def test_prune_erases_bodies_then_attempts_in_batches_and_spares_what_is_unfinished(
    any_rig, box, monkeypatch
):
    monkeypatch.setattr("dispatch.duties.prune.DELIVERIES_PER_BATCH", 2)
    rig, alice = any_rig, any_rig.enrol(box)
    sent = send_all(rig, alice, 5)
    frozen, scheduled = alice.app.schedule("frozen", ago(9)), alice.app.schedule("later", ago(-HOUR))
    rig.sync()
    stop_while_frozen(rig, box, frozen)
    assert succeed(rig, "prune") == {"bodies": 0, "attempts": 0, "draft_copies": 0, "events": 0}

    age(rig, 8)
    assert rig.store.prune(7 * DAY, 30 * DAY, 2) == Pruned(2, 0, has_more=True)
    assert succeed(rig, "prune") == {"bodies": 3, "attempts": 0, "draft_copies": 0, "events": 0}
    assert succeed(rig, "prune", "--attempts", "7d") == {
        "bodies": 0,
        "attempts": 5,
        "draft_copies": 0,
        "events": 0,
    }

    assert with_bytes(rig) == {frozen, scheduled}
    shown = succeed(rig, "show", sent[0])
    assert (shown["state"], shown["attempts"]) == ("sent", [])
    assert shown["event_id"] == alice.messages[0].event_id
    refuse(rig, 2, "soon", "prune", "--bodies", "soon")


def test_a_worker_prunes_by_itself_and_a_pruned_plan_that_comes_back_is_not_sent(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    [plan_id] = send_all(rig, alice, 1)
    age(rig, 31)
    rig.start()
    wait_until(lambda: not rig.results(plan_id), what="retention")
    assert with_bytes(rig) == set()

    alice.app.schedule("written back", ago(9), plan_id=plan_id)
    follower = alice.app.schedule("follower", ago(8))
    rig.sync()

    rig.wait_for(follower, State.SENT)
    assert texts(alice) == ["0", "follower"]


def test_a_retry_is_refused_once_the_bytes_are_erased(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    expired, failed = alice.app.schedule("late", ago(48 * HOUR)), alice.app.schedule("refused", ago(9))
    box.inject(REFUSED)
    engine = rig.start()
    rig.wait_for(failed, State.FAILED)
    engine.stop()
    age(rig, 8)
    succeed(rig, "prune")

    for plan_id in (expired, failed):
        refuse(rig, 3, "have been erased", "retry", plan_id)

    assert [delivery.state for delivery in rig.deliveries()] == [State.EXPIRED, State.FAILED]


def test_a_text_whose_plan_cannot_be_deleted_is_erased_a_month_late_and_the_delete_still_follows(
    any_rig, box
):
    rig, alice = any_rig, any_rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    outage = box.inject(UNAVAILABLE, "delete", times=None)
    engine = rig.start()
    rig.wait_for(plan_id, State.SENT)
    engine.stop()

    age(rig, 36)
    assert succeed(rig, "prune")["bodies"] == 0
    age(rig, 2)
    assert succeed(rig, "prune")["bodies"] == 1

    outage.clear()
    rig.start()
    wait_until(lambda: not alice.entries, what="the plan to be deleted")


def test_old_tombstones_go_and_a_plan_that_comes_back_after_that_is_still_not_sent(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    [plan_id] = send_all(rig, alice, 1)
    alice.app.schedule("later", ago(-HOUR))
    rig.sync()

    def statuses_after(days):
        age(rig, days)
        rig.sql("UPDATE entries SET deleted_at = deleted_at - :span", span=days * DAY)
        succeed(rig, "prune")
        return sorted(row.status for row in rig.sql("SELECT status FROM entries"))

    assert (statuses_after(29), statuses_after(2)) == (["deleted", "live"], ["live"])

    alice.app.schedule("written back", ago(9), plan_id=plan_id)
    follower = alice.app.schedule("follower", ago(8))
    rig.sync()
    rig.start()
    rig.wait_for(follower, State.SENT)
    assert texts(alice) == ["0", "follower"]


def test_gaps_in_sync_are_kept_for_a_report_on_a_year_and_no_longer(any_rig, box):
    holder, now = any_rig.add(box.add_holder("alice").bundle), any_rig.store.now()
    for days in (399, 401):
        any_rig.sql("INSERT INTO sync_gaps VALUES (:id, :at, :at)", id=holder.id, at=now - days * DAY)

    succeed(any_rig, "prune")

    assert any_rig.sql("SELECT ended_at FROM sync_gaps") == [(now - 399 * DAY,)]
