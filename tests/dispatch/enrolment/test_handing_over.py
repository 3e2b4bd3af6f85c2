"""Sealed bundles, `keys public`, and adding a folder."""

import json

import pytest

from dispatch.enrolment.handover import public_key_of, seal
from dispatch.model.bundle import parse_bundle
from worker.storage import new_master_key


def public_key(rig):
    return rig.cli("keys", "public", "--json").json["public_key"]


def sealed(holder, key):
    return seal(parse_bundle(json.dumps(holder.bundle).encode()), key)


def test_a_sealed_bundle_shows_no_secret_and_renewals_stay_sealed(rig, box, laptop):
    laptop.enrol(box.url, "--to", public_key(rig)).unlink()

    renewed = laptop.enrol("--login")

    assert renewed.name == "alice.sealed.json"
    assert json.loads(renewed.read_text()).keys() == {"schema", "to", "sealed"}
    assert rig.cli("holder", "add", renewed, "--json").json["name"] == "alice"
    assert rig.client.holder("alice").bundle.device_key not in renewed.read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_sealed_bundle_survives_windows(rig, box, tmp_path, encoding):
    text = sealed(box.add_holder("alice"), public_key(rig)).decode()
    (path := tmp_path / "alice.json").write_text(text, encoding, newline="\r\n")

    assert rig.cli("holder", "add", path).status == 0


def test_a_bundle_opens_until_the_master_key_that_it_was_sealed_to_is_dropped(
    rig, box, tmp_path, monkeypatch
):
    old_public, old, new = public_key(rig), rig.env["SENDLATER_MASTER_KEY"], new_master_key()
    (path := tmp_path / "alice.json").write_bytes(sealed(box.add_holder("alice"), old_public))
    monkeypatch.setenv("SENDLATER_MASTER_KEY", f"{new},{old}")
    assert "keys public" in rig.cli("keys", "rotate").out

    added = rig.cli("holder", "add", path)
    assert (added.status, "sealed to an earlier master key" in added.err) == (0, True)

    monkeypatch.setenv("SENDLATER_MASTER_KEY", new)
    refused = rig.cli("holder", "add", path)
    assert (refused.status, f"enrol --login --to {public_key(rig)}'" in refused.err) == (2, True)
    assert public_key(rig) != old_public


def test_a_bundle_outlives_rotations_of_the_generated_key(rig, box, tmp_path, monkeypatch):
    monkeypatch.delenv("SENDLATER_MASTER_KEY")
    monkeypatch.delenv("SENDLATER_DATABASE_URL")
    (path := tmp_path / "alice.json").write_bytes(sealed(box.add_holder("alice"), public_key(rig)))

    assert [rig.cli("keys", "rotate").status for _ in range(2)] == [0, 0]

    assert rig.cli("holder", "add", path).status == 0


def test_a_folder_is_added_as_far_as_it_goes_and_each_failure_is_named(rig, box, tmp_path):
    (folder := tmp_path / "inbox").mkdir()
    key, ann, ben, dead = public_key(rig), *map(box.add_holder, ("ann", "ben", "dead"))
    dead.kill_grant()
    damaged = json.loads(sealed(ann, key))
    files = {
        "ann.sealed.json": sealed(ann, key),
        "ben (old).json": json.dumps(ben.bundle).encode(),
        "cut.json": json.dumps({**damaged, "sealed": damaged["sealed"][:-8]}).encode(),
        "dead.json": sealed(dead, key),
        "other.json": sealed(ann, public_key_of(b"k" * 32)),
        "._ann.sealed.json": b"\0",
        "notes.txt": b"Not a bundle",
    }
    latest = ben.new_bundle()
    for name, data in {**files, "ben (new).JSON": json.dumps(latest).encode()}.items():
        (folder / name).write_bytes(data)

    ran = rig.cli("holder", "add", folder, "--json")

    assert (ran.status, "3 of 6 bundles were not added" in ran.err) == (1, True)
    assert [holder["name"] for holder in ran.json["items"]] == ["ann", "ben"]
    failed = {item["file"].rpartition("/")[2]: item["error"] for item in ran.json["failed"]}
    for name, cause in (("cut.json", "damaged"), ("dead.json", "refuses"), ("other.json", "another fleet")):
        assert cause in failed[name]
    assert rig.client.holder("ben").bundle.grant.session_grant == latest["grant"]["session_grant"]


def test_a_name_that_is_taken_can_be_replaced_and_an_empty_folder_is_refused(rig, box, make_box, tmp_path):
    rig.enrol(box)
    (folder := tmp_path / "inbox").mkdir()
    assert "holds no .json file" in rig.cli("holder", "add", folder).err
    (path := folder / "alice.json").write_bytes(sealed(make_box().add_holder("alice"), public_key(rig)))

    assert "holder add --name" in rig.cli("holder", "add", path).err
    assert [
        rig.cli("holder", "add", *bad).status for bad in ([path, "--name", "a b"], [folder, "--name", "b"])
    ] == [2, 2]
    assert rig.cli("holder", "add", path, "--name", "alice2").status == 0
    assert [holder.name for holder in rig.views.holders()] == ["alice", "alice2"]
