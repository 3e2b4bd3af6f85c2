"""What is stored of one holder does not open, or is not valid."""

import json

import pytest

from dispatch.model.channels import WebhookChannel
from dispatch.model.deliveries import State
from dispatch.model.holders import BUNDLE_DAMAGED, CHANNEL_DAMAGED, HolderState
from sandbox import WebhookReceiver
from tests.support.pipeline import ago, stop_while_frozen, texts
from tests.support.waiting import wait_until


def store_as_alices(rig, column, value):
    rig.sql(f"UPDATE holders SET {column} = :value WHERE name = 'alice'", value=value)


def key_of_alice(rig):
    [row] = rig.sql("SELECT master_key_id, data_key FROM holders WHERE name = 'alice'")
    return rig.store.keyring.data_key(*row)


def invalid_bundle(rig):
    stored = json.loads(rig.client.holder("alice").bundle.to_bytes()) | {"device_key": "too short"}
    store_as_alices(rig, "bundle", key_of_alice(rig).seal(json.dumps(stored).encode(), "bundle"))


def garbled_bundle(rig):
    store_as_alices(rig, "bundle", b"\x01garbled")


def garbled_data_key(rig):
    store_as_alices(rig, "data_key", b"\x01garbled")


def invalid_channel(rig):
    store_as_alices(rig, "channel", key_of_alice(rig).seal(b"{}", "channel"))


def wait_until_paused(rig):
    wait_until(lambda: rig.client.holder_view("alice").state is HolderState.PAUSED)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (invalid_bundle, BUNDLE_DAMAGED),
        (garbled_bundle, BUNDLE_DAMAGED),
        (garbled_data_key, BUNDLE_DAMAGED),
        (invalid_channel, CHANNEL_DAMAGED),
    ],
)
def test_a_damaged_holder_alone_is_paused_until_added_again(any_rig, box, damage, reason):
    rig = any_rig
    alice, bob = rig.enrol(box), rig.enrol(box, "bob")
    waiting, free = alice.app.schedule("waiting", ago(9)), bob.app.schedule("free", ago(9))
    rig.sync()
    damage(rig)
    rig.start()

    rig.wait_for(free, State.SENT)
    assert rig.client.holder_view("alice").reason == reason
    assert rig.delivery(waiting).state == State.SCHEDULED

    assert rig.add(alice.bundle).state is HolderState.ACTIVE
    rig.wait_for(waiting, State.SENT)
    assert texts(alice) == ["waiting"]
    assert rig.sql("SELECT id FROM deliveries WHERE kind = 'notice'") == []


def test_a_frozen_message_outlasts_the_damage_and_goes_with_the_same_bytes(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("frozen", ago(9))
    stop_while_frozen(rig, box, plan_id)
    event_id = rig.delivery(plan_id).event_id
    garbled_bundle(rig)
    rig.start()
    wait_until_paused(rig)

    rig.add(alice.bundle)

    assert rig.wait_for(plan_id, State.SENT).event_id == event_id
    assert texts(alice) == ["frozen"]


def test_the_account_secret_of_an_invalid_bundle_is_kept(rig, box):
    alice = rig.enrol(box)
    invalid_bundle(rig)

    rig.add(alice.bundle | {"account_secret": "A" * 43})

    assert list(rig.client.holder("alice").bundle.earlier_account_secrets) == [alice.bundle["account_secret"]]


def test_setting_a_damaged_channel_again_resumes_the_holder(rig, box):
    plan_id = rig.enrol(box).app.schedule("waiting", ago(9))
    invalid_channel(rig)
    rig.start()
    wait_until_paused(rig)
    assert "sendlater channel set" in rig.cli("holder", "list", "--needs-action").out

    with WebhookReceiver() as receiver:
        channel = WebhookChannel(url=receiver.url, secret=receiver.secret)
        rig.store.set_channel(rig.client.holder_view("alice").id, channel)
        rig.wait_for(plan_id, State.SENT)


def test_commands_name_the_damage_and_the_way_out(rig, box):
    rig.enrol(box)
    plan_id = rig.enrol(box, "bob").app.schedule("later", ago(-3600))
    garbled_bundle(rig)

    synced = rig.cli("sync")
    assert synced.status == 1
    assert f"({BUNDLE_DAMAGED}); what was known is kept, so add the holder's bundle again" in synced.err
    assert rig.delivery(plan_id)

    rig.start()
    wait_until_paused(rig)
    assert BUNDLE_DAMAGED in rig.cli("holder", "list").out
    doctor = rig.cli("doctor")
    assert doctor.status == 1
    assert "damaged: alice" in doctor.out
    assert "holder add" in doctor.out
    assert "signed out" not in doctor.out
