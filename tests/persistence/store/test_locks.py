"""What the store does while another transaction holds a holder's rows."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from dispatch.errors import RowLocked
from dispatch.model.claims import Duty
from dispatch.ports.locks import LockWait, waiting_for_locks
from tests.support import values
from tests.support.waiting import wait_until


@pytest.fixture
def desk(make_desk, postgres_url):
    return make_desk(postgres_url)


@pytest.fixture
def locker(desk):
    with psycopg.connect(desk.url) as connection:
        yield connection


def test_reads_take_no_lock(desk, store, alice, claim, locker):
    delivery, sent = desk.schedule(alice, 1), desk.sent(claim, 2, strand="other")
    for table in ("holders", "duties", "deliveries"):
        locker.execute(f"SELECT 1 FROM {table} FOR UPDATE")
    strand_id = values.content_id("strand", "general")

    with waiting_for_locks(LockWait.NONE):
        assert store.holder(alice.id).name == "alice"
        assert store.delivery(alice.id, delivery.pk) == delivery
        assert store.scheduled_alongside(alice.id, strand_id, delivery.due_at) == [delivery]
        assert store.due_for_scope_check(claim, 10) == [delivery]
        assert store.due_for_retirement([(claim, 10)]) == [[sent]]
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


def test_a_locked_delivery_does_not_hold_up_the_claims_beside_its_takeover(desk, alice, claim, locker):
    desk.schedule(alice)
    desk.expire(claim)
    desk.add("bob")
    locker.execute("SELECT 1 FROM deliveries FOR UPDATE")

    with waiting_for_locks(LockWait.NONE):
        assert {claim.holder.name for claim in desk.claims(Duty.SEND)} == {"alice", "bob"}


def test_adding_a_locked_holder_again_does_not_keep_another_from_being_added(desk, alice, locker):
    locker.execute("SELECT 1 FROM holders FOR UPDATE")
    with ThreadPoolExecutor(1) as thread:
        again = thread.submit(desk.add, "alice")
        wait_until(lambda: desk.run("SELECT 1 FROM pg_locks WHERE NOT granted"))
        try:
            with waiting_for_locks(LockWait.NONE):
                assert desk.add("bob").name == "bob"
        finally:
            locker.rollback()
    assert again.result().id == alice.id
