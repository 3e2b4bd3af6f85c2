"""`enrol --encrypted`."""

import json

import pytest

from sandbox import faults
from tests.support.membership import wait_in_step

QUESTION = "Let sendlater into your encrypted conversations?"


def key_in(path):
    return json.loads(path.read_text()).get("recovery_public_key", "absent")


def test_a_newcomer_is_told_what_it_grants_and_the_device_then_joins(
    make_rig, sqlite_url, box, alice, laptop
):
    rig = make_rig(sqlite_url, sync_interval="200ms")
    room = alice.mls.add_realm()

    ran = laptop.run(box.url, "--encrypted", "--add")

    assert ran.status == 0, ran.err
    for words in ("read everything that anyone writes there", "are not asked", "has not been audited"):
        assert words in ran.err
    # The sandbox's recovery policy names the key that it derives from the words with its own code.
    assert "Warning" not in ran.err
    rig.start()
    wait_in_step(rig, room)


def test_without_it_neither_the_bundle_nor_the_machine_has_the_key(box, laptop):
    assert key_in(laptop.enrol(box.url)) == "absent"
    assert (laptop.record["recovery_public_key"], laptop.asked(QUESTION)) == (None, 0)


@pytest.mark.parametrize("goal", [["--unlock"], ["--login"], []])
def test_a_holder_who_is_enrolled_needs_the_words_and_no_new_pairing(box, laptop, goal):
    before = json.loads(laptop.enrol(box.url).read_text())

    after = json.loads(laptop.enrol(*goal, "--encrypted").read_text())

    assert (after["device_id"], len(after["recovery_public_key"])) == (before["device_id"], 43)
    assert (len(laptop.codes), laptop.asked("Recovery Key"), laptop.asked(QUESTION)) == (1, 2, 1)


def test_renewals_keep_the_consent_without_asking_until_it_is_withdrawn(box, laptop):
    key = key_in(laptop.enrol(box.url, "--encrypted"))

    assert [key_in(laptop.enrol(goal)) for goal in ("--login", "--unlock")] == [key, key]
    assert laptop.asked(QUESTION) == 1
    assert [key_in(laptop.enrol("--login", *more)) for more in (["--no-encrypted"], [])] == ["absent"] * 2
    assert laptop.asked("Stop sending") == 1


def test_saying_no_changes_nothing(box, laptop):
    laptop.enrol(box.url)
    before = laptop.files()
    laptop.answers[QUESTION] = ["n"]

    assert "leave out --encrypted" in laptop.fails(1, "--unlock", "--encrypted")
    assert laptop.files() == before


@pytest.mark.parametrize(
    ("policy", "words"), [("none", "has no recovery policy"), ("substituted", "does not name the holder's")]
)
def test_an_account_that_could_not_send_is_warned_and_keeps_its_own_key(box, alice, laptop, policy, words):
    key = key_in(laptop.enrol(box.url, "--encrypted"))
    alice.mls.set_recovery_policy(policy)

    ran = laptop.run("--unlock")

    assert (ran.status, laptop.record["recovery_public_key"]) == (0, key)
    assert words in ran.err


def test_a_policy_that_cannot_be_read_stops_nothing(box, laptop):
    box.inject(faults.Problem(404, "not_found"), "recovery_policy")

    ran = laptop.run(box.url, "--encrypted")

    assert (ran.status, "could not be checked (not_found)" in ran.err) == (0, True)


def test_it_does_not_go_with_forget(laptop):
    assert "--forget makes no bundle" in laptop.fails(2, "--forget", "--encrypted")
