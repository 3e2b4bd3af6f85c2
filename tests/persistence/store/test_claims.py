import threading
from concurrent.futures import ThreadPoolExecutor

from dispatch.model.claims import Duty
from dispatch.model.deliveries import Wait
from dispatch.model.holders import PAUSED_BY_HAND
from dispatch.when.durations import HOUR, MINUTE
from tests.persistence.desk import LEASE


def names(claims):
    return [claim.holder.name for claim in claims]


def test_the_longest_due_are_claimed_first_up_to_the_limit(desk):
    for name, waited in {"alice": 1, "bob": 3, "carol": 2}.items():
        desk.schedule(desk.add(name), due_at=desk.past - waited)

    first = desk.claims(limit=2)

    assert names(first) == ["bob", "carol"]
    assert [(claim.due_at, claim.taken_over) for claim in first] == [(desk.past - n, False) for n in (3, 2)]
    assert names(desk.claims()) == ["alice"]
    assert desk.claims() == []


def test_a_duty_is_due_only_within_the_look_ahead(desk, store, alice, claim):
    desk.schedule(alice, due_at=desk.future)
    desk.release(claim)

    assert Duty.SEND not in store.tick({Duty.SEND: MINUTE}).due_duties
    assert desk.claims(ahead=MINUTE) == []
    assert Duty.SEND in store.tick({Duty.SEND: HOUR}).due_duties
    assert names(desk.claims(ahead=HOUR)) == ["alice"]
    assert Duty.SEND not in store.tick({Duty.SEND: HOUR}).due_duties


def test_a_skipped_station_hides_its_own_holders_only(desk, alice):
    bob = desk.add("bob", station="south")
    lookalike = int(f"{bob.station.id}{bob.station.id}")

    assert names(desk.claims(Duty.SYNC, skip_stations=[alice.station.id, lookalike])) == ["bob"]
    assert names(desk.claims(Duty.SYNC)) == ["alice"]


def test_one_holders_duties_are_leased_apart(desk, store, claim):
    [syncing] = desk.claims(Duty.SYNC)
    desk.expire(claim)

    assert store.renew([claim, syncing], LEASE) == [False, True]


def test_a_lease_that_ran_out_is_taken_over_but_a_released_one_is_not(desk, alice, claim):
    successor = desk.take_over(claim)
    assert successor.taken_over
    assert successor.token != claim.token

    desk.release(successor)
    assert not desk.claim(alice).taken_over


def test_renewing_extends_the_lease(desk, store, claim):
    assert store.renew([claim], 2 * HOUR) == [True]

    [(until,)] = desk.run("SELECT leased_until FROM duties WHERE duty = 'send'")
    assert until >= desk.now + 2 * HOUR


def test_sending_is_next_due_with_its_earliest_delivery_but_no_sooner_than_asked(desk, alice, claim):
    assert desk.release(claim, desk.now) is None
    assert desk.claims(ahead=100 * HOUR) == []

    claim = desk.claim(alice)
    desk.schedule(alice, 1, due_at=desk.future + 5)
    desk.schedule(alice, 2, due_at=desk.future)
    assert desk.release(claim, desk.now) == desk.future
    assert desk.release(desk.claim(alice), desk.future + 1) == desk.future + 1


def test_a_wake_during_a_claim_outlives_its_release_once(desk, alice):
    syncing = desk.claim(alice, Duty.SYNC)
    desk.add("alice")

    assert desk.release(syncing, desk.future) < desk.future
    [syncing] = desk.claims(Duty.SYNC)
    assert desk.release(syncing, desk.future) == desk.future


def test_the_memo_is_saved_on_release_only(desk, alice, claim):
    claim.memo["failed_retries"] = [1]
    desk.release(claim)
    dying = desk.claim(alice)
    dying.memo["failed_retries"] = [1, 2]

    assert desk.take_over(dying).memo == {"failed_retries": [1]}


def test_a_paused_holder_sleeps_until_it_is_added_again(desk, store, alice, claim):
    delivery = desk.schedule(alice)
    store.pause(alice.id, PAUSED_BY_HAND)

    assert desk.load(claim) == []
    assert desk.release(claim) is None
    desk.add("alice")
    [resumed] = desk.claims()
    assert desk.load(resumed) == [delivery.id]


def test_concurrent_claimers_never_share_a_holder(desk):
    everyone = [desk.add(f"holder{number:02}").name for number in range(16)]
    start = threading.Barrier(4)

    def claim_all(_):
        start.wait(30)
        taken = []
        while batch := desk.claims(Duty.SYNC, limit=2):
            taken += names(batch)
        return taken

    with ThreadPoolExecutor(4) as pool:
        taken = [name for batch in pool.map(claim_all, range(4)) for name in batch]

    assert sorted(taken) == everyone


def test_a_locked_holder_is_passed_over_and_the_claimer_is_told(make_desk, postgres_url):
    desk = make_desk(postgres_url)
    alice, _ = desk.add("alice"), desk.add("bob")

    def claim(**options):
        claimed = desk.store.claim(Duty.SYNC, 5, 0, LEASE, **options)
        return names(claimed.claims), claimed.passed_over

    with desk.database.transaction(slow=True) as tx:
        tx.connection.exec_driver_sql("SELECT 1 FROM holders WHERE name = 'alice' FOR NO KEY UPDATE")
        assert claim() == (["bob"], True)
        assert claim(skip_stations=[alice.station.id]) == ([], False)
    assert claim() == (["alice"], False)


def test_a_holder_that_will_not_open_keeps_nobody_else_from_being_claimed(desk, alice):
    desk.add("bob")
    desk.set_holder(alice, bundle=b"\x01damaged")

    assert names(desk.claims(Duty.SYNC)) == ["bob"]


def test_a_takeover_suspects_only_what_the_dead_worker_can_have_held(desk, alice, claim):
    head, follower = desk.schedule(alice, 1), desk.schedule(alice, 2)
    other_lane = desk.schedule(alice, 3, strand="random")
    not_yet_due = desk.schedule(alice, 4, strand="later", due_at=desk.future)
    someone_elses = desk.schedule(desk.add("bob"))

    desk.take_over(desk.take_over(claim))
    desk.take_over(desk.claim(alice, Duty.SYNC))

    rows = [desk.row(delivery) for delivery in (head, follower, other_lane, not_yet_due, someone_elses)]
    assert [row.takeovers for row in rows] == [2, 0, 2, 0, 0]
    assert [row.crashes for row in rows] == [0] * 5


def test_only_a_takeover_of_a_delivery_that_ran_alone_counts_as_its_crash(desk, store, alice, claim):
    suspect, bystander = desk.schedule(alice, 1), desk.schedule(alice, 2, strand="random")
    assert store.mark_alone(claim, suspect)

    desk.take_over(desk.take_over(claim))

    assert (desk.row(suspect).crashes, desk.row(bystander).crashes) == (1, 0)


def test_crashes_add_up_until_a_pass_ends_in_order(desk, store, alice, claim):
    delivery = desk.schedule(alice)
    store.mark_alone(claim, delivery)
    claim = desk.take_over(claim)

    desk.settle(claim, delivery, Wait(until=desk.past, failed=True, crashed=True))
    assert desk.row(delivery).crashes == 2
    store.mark_alone(claim, delivery)
    desk.settle(claim, delivery, Wait(until=desk.past, failed=True))
    row = desk.row(delivery)
    assert (row.crashes, row.takeovers, row.alone) == (0, 0, False)
