import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from sqlalchemy import event

from dispatch.errors import BadInput, BrokenSeal, Conflict
from persistence.db.sealing import Keyring
from persistence.store.holders import removal
from persistence.store.sql_store import SqlStore
from tests.support import values


def test_adding_again_replaces_the_credentials_resumes_and_keeps_the_rest(desk, store, alice):
    delivery = desk.schedule(alice)
    store.pause(alice.id, "auth_expired")

    again = desk.add("alice")

    assert store.holder(alice.id) == again
    assert (again.id, again.added_at, again.pause_reason) == (alice.id, alice.added_at, None)
    assert again.bundle.device_key != alice.bundle.device_key
    assert again.bundle.earlier_account_secrets == (alice.bundle.account_secret,)
    assert desk.again(delivery) == delivery


def test_the_device_is_dated_anew_only_when_it_is_another_one(desk, alice):
    desk.set_holder(alice, device_added_at=1)

    assert desk.add("alice", device_id=alice.bundle.device_id).device_added_at == 1
    assert desk.add("alice").device_added_at >= desk.now


def test_adding_again_mends_damaged_credentials(desk, store, alice):
    desk.set_holder(alice, bundle=b"\x01damaged")

    again = desk.add("alice")

    assert store.holder(alice.id).bundle == again.bundle


def test_a_name_and_an_account_each_belong_to_one_holder(desk, alice):
    before = desk.everything()

    with pytest.raises(Conflict, match="That account is already held as alice"):
        desk.add("bob", account="alice")
    with pytest.raises(Conflict, match="Another account is already held as alice"):
        desk.add("alice", account="bob")
    with pytest.raises(Conflict, match="Another account is already held as alice"):
        desk.add("alice", station="south")

    assert desk.everything() == before
    assert desk.add("alice-south", account="alice", station="south").id != alice.id


def test_an_account_is_the_same_under_another_address_of_its_station(store, alice):
    alias = replace(values.identity(), url="https://alias.invalid")

    with pytest.raises(Conflict, match="already held as alice"):
        store.save_holder(values.bundle("twin", account="alice"), alias, alice.control_realm_id)

    assert store.recorded_identity(alias.url) is None
    assert store.recorded_identity(values.identity().url) == values.identity()


def test_adding_one_holder_from_several_places_at_once_makes_one(desk):
    with ThreadPoolExecutor(4) as pool:
        assert len({holder.id for holder in pool.map(desk.add, ["alice"] * 4)}) == 1


def test_a_refusal_of_replaced_credentials_pauses_nobody(desk, store, alice):
    current = desk.add("alice")

    assert not store.pause(alice.id, "auth_expired", alice.version)
    assert not store.holder(alice.id).is_paused
    assert store.pause(alice.id, "auth_expired", current.version)
    assert store.holder(alice.id).is_refused


def test_a_wrong_master_key_is_refused_and_seals_nothing(desk, alice):
    stranger = SqlStore(desk.database, Keyring([os.urandom(32)]))
    before = desk.everything()

    with pytest.raises(BadInput, match="SENDLATER_MASTER_KEY"):
        stranger.check_master_key()
    with pytest.raises(BrokenSeal):
        stranger.holder(alice.id)
    for name in ("alice", "bob"):
        with pytest.raises(BrokenSeal):
            stranger.save_holder(values.bundle(name), values.identity(), alice.control_realm_id)

    assert desk.everything() == before


def test_the_first_master_key_is_recorded_and_stays_in_use_behind_a_newer_one(desk, store):
    store.check_master_key()
    rotating = SqlStore(desk.database, Keyring([os.urandom(32), desk.master_key]))

    rotating.check_master_key()
    added = rotating.save_holder(values.bundle(), values.identity(), values.REALM)

    assert store.holder(added.id) == added


def test_a_long_history_is_removed_in_steps_and_counted_in_full(desk, store, alice, claim, monkeypatch):
    monkeypatch.setattr(removal, "_DELIVERIES_PER_COMMIT", 2)
    for number in range(1, 6):
        desk.set(desk.sent(claim, number), retire_at=None)
    desk.schedule(alice, 6)
    bobs = desk.schedule(desk.add("bob"))
    left_at_commits = []

    @event.listens_for(desk.database.engine, "commit")
    def count(connection):
        left_at_commits.append(connection.exec_driver_sql("SELECT count(*) FROM deliveries").scalar())

    counts = store.remove_holder(alice.id)

    assert sorted(set(left_at_commits)) == [1, 3, 5, 7]
    assert (counts["deliveries"], counts["attempts"]) == (6, 5)
    assert desk.again(bobs) == bobs
