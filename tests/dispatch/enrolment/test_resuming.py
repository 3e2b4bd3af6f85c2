"""Whatever stops an enrolment, running it again finishes it with one paired device."""

import json

import pytest

from sandbox import faults
from tests.support.laptop import Laptop, newcomer
from worker.local.enrolments import Enrolments

REQUESTS = [
    "describe",
    "discover",
    "handoff",
    "stage",
    "finalize",
    "issue",
    "read_event",
    "list_backups",
    "challenge",
    "unlock",
    "list",
]


def interrupt(*_):
    raise KeyboardInterrupt


def test_an_interruption_after_any_step_costs_no_second_login_or_pairing(rig, box, tmp_path, monkeypatch):
    save, saves_left = Enrolments.save, 0

    def save_and_perhaps_stop(enrolments, record):
        nonlocal saves_left
        save(enrolments, record)
        if (saves_left := saves_left - 1) == 0:
            interrupt()

    monkeypatch.setattr(Enrolments, "save", save_and_perhaps_stop)
    # After the login, the request, the approval, the grant's request, the grant, the check and the secret.
    for step in range(1, 8):
        laptop, saves_left = Laptop(tmp_path / str(step), newcomer(box, f"holder{step}")), step
        assert laptop.run(box.url).status == 130
        assert bool(laptop.record["secrets"]) == (step == 7)

        assert rig.cli("holder", "add", laptop.enrol(box.url)).status == 0
        assert (len(laptop.logins), len(laptop.codes), laptop.asked("Recovery Key")) == (1, 1, 1)


@pytest.mark.parametrize("operation", REQUESTS)
def test_a_lost_reply_costs_no_second_pairing(box, laptop, operation):
    box.inject(faults.DropReply(), operation)

    assert "connection_lost); run the same command again" in laptop.fails(1, box.url)

    assert laptop.enrol(box.url).exists()
    assert (len(laptop.logins), len(laptop.codes)) == (2 if operation == "handoff" else 1, 1)


def test_a_code_that_is_approved_while_nothing_waits_is_picked_up(box, alice, laptop):
    laptop.approve = interrupt
    for _ in range(2):
        assert laptop.run(box.url).status == 130
    [code] = set(laptop.codes)
    alice.approve(code)
    box.expire_logins()

    assert laptop.enrol(box.url).exists()
    assert (len(laptop.logins), len(laptop.codes)) == (2, 2)


def test_a_closed_browser_leaves_nothing_behind(box, laptop, monkeypatch):
    monkeypatch.setattr("dispatch.enrolment.redirects._LOGIN_SECONDS", 0)
    laptop.log_in = lambda _: None

    assert "No login came" in laptop.fails(1, box.url)
    assert laptop.files() == {}


def test_wrong_words_are_asked_for_again_and_cost_neither_a_pairing_nor_an_unlock(box, alice, laptop):
    words = alice.recovery_key.split()
    misspelt = " ".join([*words[:6], "sendlatr", *words[7:]])
    laptop.answers["Recovery Key"] = [misspelt, "abandon " * 24, box.add_newcomer("bob").recovery_key]

    ran = laptop.run(box.url)

    assert ran.status == 2
    for mistake in ("Word 7 is not", "wrong or out of order", "not the one that this account's backup"):
        assert mistake in ran.err
    assert "sendlatr" not in ran.err
    assert [request.operation for request in box.requests].count("unlock") == 2
    assert laptop.record["secrets"] == []
    assert laptop.enrol(box.url).exists()
    assert (len(laptop.logins), len(laptop.codes)) == (1, 1)


def test_a_grant_that_dies_between_two_runs_costs_one_login(box, alice, laptop):
    laptop.answers["Recovery Key"] = [interrupt]
    assert laptop.run(box.url).status == 130
    alice.log_out()

    assert laptop.enrol(box.url).exists()
    assert (len(laptop.logins), len(laptop.codes)) == (2, 1)


def test_a_bundle_that_cannot_be_written_can_be_written_elsewhere(box, laptop):
    (laptop.folder / "file").write_text("")

    assert "cannot be written" in laptop.fails(1, box.url, "--out", "file/bundle.json")

    assert json.loads(laptop.enrol(box.url, "--out", ".").read_text())["name"] == "alice"
    assert (len(laptop.logins), laptop.asked("Recovery Key")) == (1, 1)
