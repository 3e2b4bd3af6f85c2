"""Bodies go first and attempts later, and what is left still prevents a second send."""

from dispatch.model.deliveries import State
from dispatch.ports.upkeep import Pruned
from tests.support.commands import HOUR, refuse, succeed
from tests.support.pipeline import REFUSED, ago, stop_while_frozen, texts, wait_until_retired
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
    assert succeed(rig, "prune") == {"bodies": 0, "attempts": 0, "draft_copies": 0}

    age(rig, 8)
    assert rig.store.prune(7 * DAY, 30 * DAY, 2) == Pruned(2, 0, has_more=True)
    assert succeed(rig, "prune") == {"bodies": 3, "attempts": 0, "draft_copies": 0}
    assert succeed(rig, "prune", "--attempts", "7d") == {"bodies": 0, "attempts": 5, "draft_copies": 0}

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
