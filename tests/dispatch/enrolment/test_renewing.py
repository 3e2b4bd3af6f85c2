"""`enrol --login`, `enrol --unlock`, and `holder list --needs-action`."""

import json
import time

from dispatch.model.deliveries import State
from sandbox import faults
from tests.support.laptop import LATER
from tests.support.waiting import wait_until


def actions(rig):
    listed = rig.cli("holder", "list", "--needs-action", "--json").json["items"]
    return {holder["name"]: holder["action"] for holder in listed}


def test_a_dead_grant_needs_a_login_and_neither_a_pairing_nor_the_words(rig, box, alice, laptop):
    laptop.enrol(box.url, "--add")
    alice.kill_grant()
    plan_id = alice.app.schedule("After the login", time.time() - 1)
    rig.start()
    assert wait_until(lambda: actions(rig)) == {"alice": "login"}
    assert "holder  sendlater enrol --login" in rig.cli("holder", "list", "--needs-action").out

    laptop.enrol("--login")

    rig.wait_for(plan_id, State.SENT)
    assert (len(laptop.logins), len(laptop.codes), laptop.asked("Recovery Key")) == (2, 1, 1)
    assert rig.cli("holder", "list", "--needs-action").out == "Nobody needs to do anything.\n"


def test_entries_under_a_rotated_secret_open_by_themselves_after_an_unlock(any_rig, box, alice, laptop):
    rig = any_rig
    laptop.enrol(box.url, "--add")
    old = alice.app.schedule("Under the old secret", time.time() - 2)
    alice.rotate_secret()
    new = alice.app.schedule("Under the new secret", time.time() - 1)
    rig.sync()
    assert (actions(rig), rig.delivery(new)) == ({"alice": "unlock"}, None)
    assert "run 'sendlater enrol --unlock'" in laptop.run("--login").err

    ran = laptop.run("--unlock")

    assert "'Under the new secret'" in ran.err
    rig.start()
    for plan_id in (old, new):
        rig.wait_for(plan_id, State.SENT)
    wait_until(lambda: not actions(rig))
    assert len(laptop.codes) == 1


def test_a_renewed_bundle_keeps_earlier_secrets_and_the_same_secret_needs_no_recognising(box, alice, laptop):
    first = json.loads(laptop.enrol(box.url).read_text())
    alice.rotate_secret()
    alice.app.schedule("New", time.time() + LATER)

    laptop.enrol("--unlock")
    third = json.loads(laptop.enrol("--unlock").read_text())

    assert third["earlier_account_secrets"] == [first["account_secret"]]
    assert third["device_key"] == first["device_key"]
    assert (laptop.asked("Recovery Key"), laptop.asked("Did you write")) == (3, 2)


def test_a_first_enrolment_counts_the_entries_under_secrets_that_it_cannot_get(box, alice, laptop):
    alice.rotate_secret()
    alice.app.schedule("New", time.time() + LATER)

    assert "until you save them again: 1." in laptop.run(box.url).err


def test_a_revoked_device_is_replaced_only_by_enrolling_again(rig, box, alice, laptop):
    laptop.enrol(box.url, "--add")
    revoked = laptop.record["device"]["id"]
    alice.revoke_device()
    alice.rotate_secret()
    plan_id = alice.app.schedule("From the second device", time.time() - 1)

    assert f"pair a new one with 'sendlater enrol {box.url} --holder alice'" in laptop.fails(1, "--login")
    assert laptop.record["device"]["id"] == revoked

    laptop.enrol(box.url)
    rig.start()
    rig.wait_for(plan_id, State.SENT)
    assert alice.messages[0].device_id == laptop.record["device"]["id"] != revoked


def test_a_changed_station_gets_no_login_until_the_change_is_accepted(box, laptop):
    laptop.enrol(box.url)
    box.describe_as(service_id="ak:did_core:web:other.example")
    assert "Another Station" in laptop.fails(3, "--login", "--accept-station-change")
    box.describe_as(trust_domain="ak:trust_domain:other.example")
    assert "--accept-station-change" in laptop.fails(3, "--login")
    assert len(laptop.logins) == 1

    laptop.enrol("--login", "--accept-station-change")
    assert laptop.enrol("--login").exists()


def test_a_login_is_renewed_although_key_backup_is_down(box, laptop):
    laptop.enrol(box.url).unlink()
    box.inject(faults.Problem(503, "unavailable"), "list_backups")

    assert laptop.enrol("--login").exists()


def test_leaving_deletes_the_keys_and_says_that_the_device_is_still_authorised(rig, box, laptop, monkeypatch):
    laptop.enrol(box.url, "--add")
    monkeypatch.setenv("SENDLATER_HOME", str(laptop.folder / "home"))
    assert "enrol --forget --holder alice" in rig.cli("holder", "remove", "alice", "--yes").err

    ran = laptop.run("--forget")

    assert (ran.status, laptop.files()) == (0, {})
    assert "until you revoke it" in ran.err


def test_needs_action_tells_each_trouble_from_the_others(rig, box):
    names = ("fine", "resting", "revoked", "suspended", "lapsed", "garbled")
    holders = {name: rig.enrol(box, name) for name in names}
    holders["garbled"].app.write_unreadable(holders["garbled"].app.schedule("x", time.time() + LATER))
    rig.sync()
    for name, reason in (
        ("resting", "paused_by_hand"),
        ("revoked", "device_revoked"),
        ("suspended", "account_suspended"),
    ):
        rig.store.pause(rig.client.holder_view(name).id, reason)
    rig.sql("UPDATE holders SET grant_expires_at = 1 WHERE name = 'lapsed'")

    assert actions(rig) == {
        "garbled": "save_again",
        "lapsed": "login",
        "revoked": "enrol",
        "suspended": "restore_account",
    }
    assert f"sendlater enrol {box.url}\n" in rig.cli("holder", "list", "--needs-action").out
    box.describe_as(trust_domain="ak:trust_domain:other.example")
    rig.cli("sync")
    assert actions(rig)["fine"] == "accept_station_change"
