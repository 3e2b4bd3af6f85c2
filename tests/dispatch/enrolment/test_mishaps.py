"""Slips in handing a bundle over, and answers that are almost right."""

import json
import time

import pytest

from sandbox import faults
from tests.support.laptop import LATER, alter_answers, put


def test_an_old_bundle_does_not_bring_back_a_rotated_secret(rig, box, laptop, alice):
    old = laptop.enrol(box.url, "--out", "old.json")
    alice.rotate_secret()
    alice.app.schedule("New", time.time() + LATER)
    new = laptop.enrol("--unlock", "--out", "new.json")

    assert [rig.cli("holder", "add", path).status for path in (old, new, old)] == [0, 0, 0]

    assert rig.client.holder("alice").bundle.account_secret == json.loads(new.read_text())["account_secret"]


def test_a_bundle_that_came_too_late_says_how_to_renew_it(rig, box, laptop, alice):
    path = laptop.enrol(box.url)
    alice.kill_grant()

    assert "enrol --login" in rig.cli("holder", "add", path).err


def test_a_taken_name_leaves_a_way_on(rig, box, make_box, laptop):
    rig.enrol(make_box(feed=False), "alice")

    assert "--out FILE" in laptop.run(box.url, "--add").err

    assert rig.cli("holder", "add", laptop.enrol(box.url, "--out", "a.json"), "--name", "al").status == 0
    assert len(laptop.codes) == 1


def test_a_renewal_keeps_each_part_of_the_dialect(box, laptop):
    laptop.enrol(box.url, "--collection-title", "spec")

    renewed = json.loads(laptop.enrol("--login", "--set-event", "wrapped").read_text())

    assert renewed["dialect"]["collection_title"] == "spec"


def test_a_login_is_renewed_although_key_backup_is_garbled(box, laptop):
    laptop.enrol(box.url)
    box.inject(faults.RawReply(200, "<html>", "text/html"), "list_backups", times=None)

    assert laptop.run("--login").status == 0


def test_out_refuses_a_name_that_is_too_long_and_makes_a_new_folder(box, laptop):
    assert "cannot be written" in laptop.run(box.url, "--out", "x" * 300).err

    assert laptop.run(box.url, "--out", "inbox/").status == 0
    assert (laptop.folder / "inbox" / "alice.bundle.json").is_file()


def endless_sequence(answer):
    for row in answer.get("backups", []):
        row["series_seq"] = float("inf")


@pytest.mark.parametrize(
    ("route", "alter"),
    [
        ("/requests", put("pairing_code", "AB\n\nForged line")),
        ("session-grants", put("note", "\ud800")),
        ("/keys/backups", endless_sequence),
    ],
    ids=["code", "grant", "backup"],
)
def test_a_misshapen_member_is_one_sentence(box, laptop, monkeypatch, route, alter):
    alter_answers(monkeypatch, route, alter)

    ran = laptop.run(box.url)

    assert "not in a form that sendlater knows" in ran.err
    assert "Forged" not in ran.err
