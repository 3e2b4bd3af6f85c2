from concurrent.futures import ThreadPoolExecutor

from dispatch.model.clock import TOLERATED_SKEW
from dispatch.model.deliveries import Finish, State, Wait
from dispatch.model.holders import PAUSED_BY_HAND
from dispatch.model.outcomes import Accepted
from dispatch.model.policy import CONFIRM_LIFETIME
from dispatch.when.durations import HOUR, MINUTE
from tests.persistence.desk import LEASE
from tests.support import values


def assert_refused(desk, claim, delivery, **options):
    before = desk.everything()
    assert not desk.freeze(claim, delivery, **options)
    assert desk.everything() == before


def test_the_freeze_stores_the_bytes_and_opens_the_first_attempt_once(desk, alice, claim):
    delivery = desk.schedule(alice)

    assert desk.freeze(claim, delivery)

    frozen = desk.again(delivery)
    assert (frozen.state, frozen.attempt_count, frozen.attempt_open) == (State.FROZEN, 1, True)
    assert frozen.frozen == values.authored(alice, delivery)
    assert frozen.limits_from >= desk.now
    assert desk.results(delivery) == [None]
    assert_refused(desk, claim, delivery)


def test_nothing_is_frozen_before_it_is_due_whatever_the_workers_clock_says(desk, alice, claim):
    due_at = desk.store.now() + TOLERATED_SKEW - 1
    assert_refused(desk, claim, desk.schedule(alice, due_at=due_at), confirmed_at=due_at + 1)


def test_a_stale_confirm_is_refused(desk, alice, claim):
    assert_refused(desk, claim, desk.schedule(alice), confirmed_at=desk.now - CONFIRM_LIFETIME - 1)


def test_a_confirm_from_before_the_clock_was_set_back_is_refused(desk, alice, claim):
    assert_refused(desk, claim, desk.schedule(alice), confirmed_at=desk.now + HOUR)


def test_a_confirm_must_not_have_begun_before_the_due_time(desk, store, alice, claim):
    delivery = desk.schedule(alice)
    due_at = store.now()
    desk.set(delivery, due_at=due_at)

    assert not desk.freeze(claim, delivery, confirmed_at=due_at - 1)
    assert desk.freeze(claim, delivery)


def test_only_the_confirmed_revision_is_frozen(desk, alice, claim):
    confirmed = desk.schedule(alice)
    edited = desk.schedule(alice, revision=2, text="Changed")

    assert_refused(desk, claim, confirmed)
    assert desk.freeze(claim, edited)


def test_a_newer_revision_that_will_not_open_blocks_the_freeze(desk, store, alice, claim):
    confirmed = desk.schedule(alice)
    store.mirror(alice.id, [values.unreadable(revision=2)])

    assert_refused(desk, claim, confirmed)


def test_a_hold_blocks_the_freeze_and_other_holds_until_its_owner_releases_it(desk, store, alice, claim):
    delivery = desk.schedule(alice)
    _, token = store.hold_delivery(alice.id, delivery.pk, LEASE)

    assert store.hold_delivery(alice.id, delivery.pk, LEASE)[1] is None
    store.release_hold(alice.id, delivery.pk, token ^ 1)
    assert_refused(desk, claim, delivery)
    store.release_hold(alice.id, delivery.pk, token)
    assert desk.freeze(claim, delivery)


def test_a_hold_that_ran_out_blocks_nothing_and_its_command_is_too_late(desk, store, alice, claim):
    delivery = desk.schedule(alice)
    store.hold_delivery(alice.id, delivery.pk, LEASE)
    desk.set(delivery, held_until=desk.past)

    assert desk.freeze(claim, delivery)
    seen, token = store.hold_delivery(alice.id, delivery.pk, LEASE)
    assert (seen.state, token) == (State.FROZEN, None)
    assert store.finish_unsent(alice.id, delivery.pk, State.CANCELLED).state is State.FROZEN


def test_releasing_a_hold_wakes_the_lane_that_slept_on_it(desk, store, alice, claim):
    head, follower = desk.schedule(alice, 1), desk.schedule(alice, 2)
    _, token = store.hold_delivery(alice.id, head.pk, LEASE)
    desk.settle(claim, head, Wait())
    assert desk.release(claim) >= desk.now + LEASE

    store.release_hold(alice.id, head.pk, token)

    [claim] = desk.claims()
    assert desk.load(claim) == [head.id, follower.id]


def test_of_a_cancel_and_a_freeze_that_race_exactly_one_wins(desk, store, alice, claim):
    with ThreadPoolExecutor(2) as pool:
        for number in range(6):
            delivery = desk.schedule(alice, number, strand=number)
            froze = pool.submit(store.freeze, [desk.freezing(claim, delivery)])
            cancel = pool.submit(store.finish_unsent, alice.id, delivery.pk, State.CANCELLED)

            winner = State.FROZEN if froze.result()[0] else State.CANCELLED
            assert cancel.result().state is desk.again(delivery).state is winner


def test_a_lane_is_frozen_in_order_of_due_time_then_id_each_after_the_last_is_final(desk, alice, claim):
    third, second = desk.schedule(alice, 2), desk.schedule(alice, 1)
    first = desk.schedule(alice, 3, due_at=desk.past - MINUTE)
    waiting = [first, second, third]

    while waiting:
        head = waiting.pop(0)
        assert not any(desk.freeze(claim, delivery) for delivery in waiting)
        assert desk.freeze(claim, head)
        assert not any(desk.freeze(claim, delivery) for delivery in waiting)
        desk.settle(claim, desk.again(head), Finish(State.SENT), Accepted())


def test_a_batch_answers_each_freeze_by_itself_across_lanes_and_holders(desk, store, alice, claim):
    bob = desk.add("bob")
    batch = [
        desk.freezing(claim, desk.schedule(alice, 2)),
        desk.freezing(claim, desk.schedule(alice, 1, due_at=desk.past - HOUR)),
        desk.freezing(desk.claim(bob), desk.schedule(bob, 3)),
        desk.freezing(claim, desk.schedule(alice, 4, strand="random")),
    ]

    assert store.freeze(batch) == [False, True, True, True]
    assert [desk.again(item.delivery).frozen for item in batch[1:]] == [item.frozen for item in batch[1:]]


def test_a_holder_paused_during_the_claim_makes_no_attempt(desk, store, alice, claim):
    scheduled, retrying = desk.schedule(alice, 1), desk.retrying(claim, 2, strand="random")
    store.pause(alice.id, PAUSED_BY_HAND)

    assert_refused(desk, claim, scheduled)
    assert store.open_attempts([(claim, retrying)]) == [False]


def test_postgresql_commits_attempts_synchronously_whatever_its_default(postgres_url, make_desk):
    setup = make_desk(postgres_url)
    setup.run(f"ALTER DATABASE {setup.database.url.database} SET synchronous_commit = off")
    setup.run("CREATE TABLE seen (setting text)")
    setup.run(
        "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$"
    )
    setup.run(
        "CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON attempts "
        "DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()"
    )
    desk = make_desk(postgres_url)
    with desk.database.engine.connect() as connection:
        assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == "off"
    claim = desk.claim(desk.add())

    assert desk.store.open_attempts([(claim, desk.retrying(claim))]) == [True]

    assert desk.run("SELECT setting FROM seen") == [("on",), ("on",)]


def test_sqlite_syncs_its_write_ahead_log_at_every_commit(sqlite_url, make_desk):
    desk, full = make_desk(sqlite_url), 2

    assert desk.run("PRAGMA journal_mode") == [("wal",)]
    assert desk.run("PRAGMA synchronous") == [(full,)]
