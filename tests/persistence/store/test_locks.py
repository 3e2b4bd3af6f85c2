"""What the store does while another transaction holds a holder's rows."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psycopg
import pytest
from sqlalchemy import text

from dispatch.errors import BadInput, RowLocked
from dispatch.model.channels import WebhookChannel
from dispatch.model.claims import Duty
from dispatch.model.subscriptions import Receiver
from dispatch.model.tokens import Token
from dispatch.ports.calls import LockWait, waiting_for_locks
from dispatch.when.durations import HOUR
from tests.support import values
from tests.support.waiting import wait_until


@pytest.fixture
def desk(make_desk, postgres_url):
    return make_desk(postgres_url)


@pytest.fixture
def locker(desk):
    with psycopg.connect(desk.url) as connection:
        yield connection


def leased_beyond_an_hour(desk):
    return [row[0] for row in desk.run(f"SELECT holder_id FROM duties WHERE leased_until > {desk.future}")]


def wait_for_waiters(desk, count):
    blocked = (
        "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND pg_blocking_pids(pid) <> '{}'"
    )
    wait_until(lambda: len(desk.run(blocked)) == count, what=f"{count} transactions to wait for a lock")


def add_token(desk, holder):
    token = Token(
        id=holder.name,
        holder_id=holder.id,
        holder=None,
        read_only=False,
        label=None,
        created_at=1,
        expires_at=None,
    )
    desk.store.add_token(token, holder.name.encode())
    return token.id


def test_reads_take_no_lock(desk, store, alice, claim, locker):
    delivery, sent = desk.schedule(alice, 1), desk.sent(claim, 2, strand="other")
    for table in ("holders", "duties", "deliveries"):
        locker.execute(f"SELECT 1 FROM {table} FOR UPDATE")
    strand_id = values.content_id("strand", "general")

    with waiting_for_locks(LockWait.NONE):
        assert store.holder(alice.id).name == "alice"
        assert store.delivery(alice.id, delivery.pk) == delivery
        assert store.scheduled_alongside(alice.id, strand_id, delivery.due_at) == [delivery]
        assert store.due_for_scope_check([(claim, 10)])[0] == [delivery]
        assert [due.pk for due in store.due_for_retirement([(claim, 10)])[0]] == [sent.pk]
        assert store.due_series(claim, 10) == []
        assert store.pinned_message(alice.id, delivery.id) is None
        assert store.draft_copy(alice.id, 1) is None


def test_a_locked_holder_is_named_and_not_taken_for_a_lost_claim(desk, store, alice, claim, locker):
    bob = desk.add("bob")
    freezes = [desk.freezing(each, desk.schedule(each.holder)) for each in (desk.claim(bob), claim)]
    before = desk.everything()
    locker.execute("SELECT 1 FROM holders WHERE name = 'alice' FOR UPDATE")

    with waiting_for_locks(LockWait.NONE), pytest.raises(RowLocked) as locked:
        store.freeze(freezes)

    assert locked.value.holder_ids == {alice.id}
    assert desk.everything() == before


@pytest.mark.parametrize("wait", LockWait)
def test_a_lease_is_renewed_while_its_holder_is_locked(desk, store, claim, locker, wait):
    locker.execute("SELECT 1 FROM holders FOR UPDATE")

    with waiting_for_locks(wait):
        assert store.renew([claim], 2 * HOUR) == [True]

    assert leased_beyond_an_hour(desk) == [claim.holder.id]


@pytest.mark.parametrize("wait", [LockWait.BRIEF, LockWait.NONE])
def test_a_locked_duty_is_not_taken_for_lost_and_keeps_no_other_from_renewal(
    desk, store, claim, locker, wait
):
    bobs = desk.claim(desk.add("bob"))
    locker.execute("SELECT 1 FROM duties WHERE holder_id = %s FOR UPDATE", [claim.holder.id])

    with waiting_for_locks(wait), pytest.raises(RowLocked):
        store.renew([claim, bobs], 2 * HOUR)

    assert leased_beyond_an_hour(desk) == [bobs.holder.id]


@pytest.mark.parametrize(("change", "is_held"), [("memo = memo", True), ("token = token - 1", False)])
def test_a_renewal_waits_for_its_duty_and_loses_to_a_takeover(desk, store, claim, locker, change, is_held):
    locker.execute(f"UPDATE duties SET {change}")
    with ThreadPoolExecutor(1) as thread:
        renewal = thread.submit(store.renew, [claim], 2 * HOUR)
        wait_for_waiters(desk, 1)
        locker.commit()

    assert (renewal.result(), bool(leased_beyond_an_hour(desk))) == ([is_held], is_held)


def test_a_claim_by_name_does_not_overwrite_a_renewal_under_way(desk, store, alice, claim, locker):
    desk.expire(claim)
    locker.execute("UPDATE duties SET leased_until = %s WHERE token IS NOT NULL", [desk.future])
    with ThreadPoolExecutor(1) as thread:
        rival = thread.submit(store.claim_one, alice.id, claim.duty, HOUR)
        wait_for_waiters(desk, 1)
        locker.commit()

    assert (rival.result(), store.renew([claim], HOUR)) == (None, [True])


def test_a_locked_delivery_does_not_hold_up_the_claims_beside_its_takeover(desk, alice, claim, locker):
    desk.schedule(alice)
    desk.expire(claim)
    desk.schedule(desk.add("bob"))
    locker.execute("SELECT 1 FROM deliveries FOR UPDATE")

    with waiting_for_locks(LockWait.NONE):
        assert {claim.holder.name for claim in desk.claims(Duty.SEND)} == {"alice", "bob"}


def test_adding_a_locked_holder_again_does_not_keep_another_from_being_added(desk, alice, locker):
    locker.execute("SELECT 1 FROM holders FOR UPDATE")
    with ThreadPoolExecutor(1) as thread:
        again = thread.submit(desk.add, "alice")
        wait_for_waiters(desk, 1)
        try:
            with waiting_for_locks(LockWait.NONE):
                assert desk.add("bob").name == "bob"
        finally:
            locker.rollback()
    assert again.result().id == alice.id


def test_an_add_that_began_before_its_holder_existed_does_not_deadlock_with_a_later_one(desk, store, locker):
    desk.add("bob")
    changed = replace(values.identity(), login_methods="password")
    with ThreadPoolExecutor(3) as threads, psycopg.connect(desk.url) as station_locker:
        locker.execute("SELECT 1 FROM fleet FOR UPDATE")
        station_locker.execute("SELECT 1 FROM stations FOR NO KEY UPDATE")
        first = threads.submit(desk.add, "alice")
        wait_for_waiters(desk, 1)
        # This one changes the Station's row, so it stops there with the fleet's lock in hand.
        early = threads.submit(store.save_holder, values.bundle("alice"), changed, values.REALM)
        wait_for_waiters(desk, 2)
        locker.rollback()
        alice = first.result()
        late = threads.submit(desk.add, "alice")
        wait_for_waiters(desk, 2)

    assert (early.result().id, late.result().id) == (alice.id, alice.id)


def test_a_deadlock_is_a_lock_to_try_again_and_no_outage(desk, store, alice, locker):
    # Of two that wait for each other, the one whose timeout comes first is ended.
    locker.execute("SET deadlock_timeout = '1h'")
    locker.execute("SELECT 1 FROM fleet FOR UPDATE")
    with ThreadPoolExecutor(2) as threads, psycopg.connect(desk.url) as gate:
        gate.execute("SELECT 1 FROM stations FOR UPDATE")

        def lock_out_of_order():
            with desk.database.transaction() as tx:
                for table in ("holders", "stations", "fleet"):
                    tx.execute(text(f"SELECT 1 FROM {table} FOR UPDATE"))

        victim = threads.submit(lock_out_of_order)
        wait_for_waiters(desk, 1)
        threads.submit(locker.execute, "SELECT 1 FROM holders FOR UPDATE")
        wait_for_waiters(desk, 2)

    assert isinstance(victim.exception(), RowLocked)


def test_a_subscription_waits_for_its_holder_before_the_fleet_and_is_refused_after_a_removal(
    desk, store, alice, locker
):
    receiver = Receiver(webhook=WebhookChannel(url="https://hook.invalid/", secret="whsec_" + "A" * 32))
    locker.execute("DELETE FROM holders")
    with ThreadPoolExecutor(1) as thread:
        adding = thread.submit(store.add_subscription, "sub_1", alice.id, receiver)
        wait_for_waiters(desk, 1)
        locker.execute("SELECT 1 FROM fleet FOR UPDATE NOWAIT")
        locker.commit()

    with pytest.raises(BadInput, match="The holder has been removed"):
        adding.result()


@pytest.mark.parametrize("change", ["UPDATE tokens SET revoked_at = 1", "DELETE FROM holders"])
def test_a_token_that_ends_while_it_signs_in_gets_no_session(desk, store, alice, locker, change):
    token_id = add_token(desk, alice)
    locker.execute(change)
    with ThreadPoolExecutor(1) as thread:
        signing_in = thread.submit(store.add_session, token_id, b"session", HOUR, 1)
        wait_for_waiters(desk, 1)
        locker.commit()

    signing_in.result()
    assert store.token_of_session(b"session") is None


def test_sign_ins_at_once_take_turns_and_keep_to_the_most_sessions(desk, store, alice, locker):
    token_id = add_token(desk, alice)
    store.add_session(token_id, b"first", HOUR, 1)
    locker.execute("SELECT 1 FROM console_sessions FOR UPDATE")
    with ThreadPoolExecutor(2) as threads:
        sign_ins = [
            threads.submit(store.add_session, token_id, each, HOUR, 1) for each in (b"second", b"third")
        ]
        wait_for_waiters(desk, 2)
        locker.rollback()

    assert [each.exception() for each in sign_ins] == [None, None]
    assert len(desk.run("SELECT 1 FROM console_sessions")) == 1


def test_a_sign_in_does_not_wait_for_another_holders_expired_session(desk, store, alice, locker):
    store.add_session(add_token(desk, alice), b"expired", -HOUR, 1)
    bobs = add_token(desk, desk.add("bob"))
    locker.execute("SELECT 1 FROM console_sessions FOR UPDATE")

    with waiting_for_locks(LockWait.NONE):
        store.add_session(bobs, b"new", HOUR, 1)

    assert store.token_of_session(b"new").id == bobs


def test_a_removal_waits_for_a_token_before_it_locks_the_sessions(desk, store, alice, locker):
    token_id = add_token(desk, alice)
    store.add_session(token_id, b"session", HOUR, 1)
    # Revoked already, so that only the removal's last step waits for it.
    store.revoke_token(token_id)
    locker.execute("SELECT 1 FROM tokens FOR NO KEY UPDATE")
    with ThreadPoolExecutor(1) as thread:
        removal = thread.submit(store.remove_holder, alice.id)
        wait_for_waiters(desk, 1)
        try:
            locker.execute("SELECT 1 FROM console_sessions FOR UPDATE NOWAIT")
        finally:
            locker.rollback()

    assert removal.result()["console_sessions"] == 1
