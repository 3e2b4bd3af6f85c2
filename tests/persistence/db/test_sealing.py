import os
from pathlib import Path

import pytest

from dispatch.errors import BrokenSeal
from dispatch.model.claims import Duty
from dispatch.ports.mirror import OwnPlan
from dispatch.protocol.encoding import b64u, from_b64u
from persistence.db.sealing import Key, Keyring
from persistence.store.sql_store import SqlStore
from tests.support import values

TEXT = "The merger closes on Tuesday"


def dump(desk, request):
    if desk.database.is_postgresql:
        return request.getfixturevalue("postgres").dump(desk.url).encode()
    path = Path(desk.database.name)
    return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))


def with_scope(desk, holder, number, **plan):
    sighting = values.written(number, due_at=desk.past, **plan)
    desk.store.mirror(holder.id, [sighting], own=OwnPlan(scope=values.SCOPE_CHECK))
    return desk.delivery(holder, number)


def test_a_dump_shows_nothing_private_in_plain_or_in_hex(desk, request):
    alice = desk.add("alice", earlier_account_secrets=[values.new_key()])
    delivery = with_scope(desk, alice, 1, text=TEXT)
    assert delivery.scope == values.SCOPE_CHECK
    assert desk.freeze(desk.claim(alice), delivery)
    bundle, row = alice.bundle, desk.everything()["holders"][0]
    keys = [bundle.device_key, bundle.dpop_key, bundle.account_secret, *bundle.earlier_account_secrets]
    keys += [b64u(desk.master_key), b64u(desk.store.keyring.unwrap(row.master_key_id, row.data_key))]
    texts = [TEXT, bundle.grant.session_grant, values.content_id("strand", "general"), values.REALM, *keys]
    private = [text.encode() for text in texts] + [from_b64u(key, "a key") for key in keys]

    dumped = dump(desk, request)

    assert delivery.id.encode() in dumped
    assert [item for item in private if item in dumped or item.hex().encode() in dumped] == []


def test_sealed_bytes_open_in_no_other_row_column_or_holder(desk, alice, claim):
    source = with_scope(desk, alice, 1, strand="a")
    desk.freeze(claim, source)
    sealed = desk.row(source)
    neighbour, namesake = desk.schedule(alice, 2, strand="b"), desk.schedule(desk.add("bob"), 1, strand="a")

    for target in (neighbour, namesake):
        desk.set(target, plan=sealed.plan, scope=sealed.scope, body=sealed.body, frozen_at=1, state="frozen")
        opened = desk.again(target)
        assert (opened.stored_plan, opened.scope, opened.frozen.body) == (None, None, b"")
    desk.set(source, scope=sealed.body)
    assert desk.again(source).scope is None
    assert desk.load(claim) == [source.id, neighbour.id]


def test_one_holders_credentials_do_not_open_as_anothers(desk, store, alice):
    bob = desk.add("bob")
    desk.run(f"UPDATE holders SET bundle = (SELECT bundle FROM holders WHERE id = {alice.id})")

    with pytest.raises(BrokenSeal, match="bob"):
        store.holder(bob.id)
    assert [claim.holder.name for claim in desk.claims(Duty.SYNC)] == ["alice"]


def test_a_lane_does_not_show_that_two_holders_write_to_one_strand(desk, alice):
    lane = desk.schedule(alice, 1).lane

    assert desk.schedule(alice, 2).lane == lane
    assert desk.schedule(desk.add("bob"), 1).lane != lane


def test_any_changed_or_missing_byte_keeps_a_seal_shut():
    key = Key(os.urandom(32))
    sealed = key.seal(b"text", "plan")

    assert key.open(sealed, "plan") == b"text"
    assert key.seal(b"text", "plan") != sealed
    for at in range(len(sealed)):
        assert key.open(sealed[:at], "plan") is None
        assert key.open(sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :], "plan") is None


def test_a_data_key_opens_under_any_keyring_that_still_has_its_master_key():
    old, new, data_key = (os.urandom(32) for _ in range(3))
    key_id = Keyring([old]).newest_id
    wrapped = Keyring([old]).wrap(key_id, data_key)

    assert Keyring([new, old]).unwrap(key_id, wrapped) == data_key
    with pytest.raises(BrokenSeal):
        Keyring([new]).unwrap(key_id, wrapped)


def test_a_damaged_data_key_does_not_stop_the_master_key_from_being_rotated(desk, alice):
    bob, new = desk.add("bob"), os.urandom(32)
    desk.set_holder(alice, data_key=b"\x01damaged")

    SqlStore(desk.database, Keyring([new, desk.master_key])).rotate_master_key()

    store = SqlStore(desk.database, Keyring([new]))
    assert store.holder(bob.id).name == "bob"
    assert store.save_holder(alice.bundle, values.identity(), alice.control_realm_id).id == alice.id
