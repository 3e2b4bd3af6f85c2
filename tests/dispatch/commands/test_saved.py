"""Saved items, beside apps that normalise titles by either rule."""

import io

import pytest

from sandbox import faults
from tests.dispatch.commands.app_entries import app_saves, meanwhile, saved_key
from tests.support.commands import HOUR, OTHER_TARGET, TARGET, refuse, said, succeed
from tests.support.privacy import MARKER, everything_stored


def listed(rig, *options):
    items = succeed(rig, "saved", "list", *options)["items"]
    return [(item["collection"], item["target_ref"], item["note"]) for item in items]


@pytest.mark.parametrize(
    ("dialect", "hashed_as"), [({}, "Große  Café"), ({"collection_title": "spec"}, "große café")]
)
def test_an_item_is_written_by_the_holders_dialect(rig, alice, dialect, hashed_as):
    rig.add({**alice.new_bundle(), "dialect": dialect})

    succeed(rig, "saved", "add", TARGET, "--collection", " Große  Cafe\u0301 ", "--note", MARKER)

    assert list(alice.entries) == [saved_key(alice, hashed_as)]
    value = alice.app.read(saved_key(alice, hashed_as))
    assert value.pop("updated_hlc")
    assert value == {
        "kind": "saved_item",
        "collection_title": "Große  Café",
        "target_ref": TARGET,
        "note": MARKER,
    }
    assert MARKER.encode() not in everything_stored(rig)


def test_each_item_of_each_collection_is_an_entry_of_its_own(rig, alice):
    for arguments in ((TARGET,), (OTHER_TARGET,), (TARGET, "--collection", "Later"), (TARGET,)):
        succeed(rig, "saved", "add", *arguments)

    assert list(alice.entries.values()) == [1, 1, 1]
    assert listed(rig) == [("Later", TARGET, None), ("Saved", OTHER_TARGET, None), ("Saved", TARGET, None)]
    assert [succeed(rig, "saved", "remove", TARGET)["removed"] for _ in "12"] == [True, False]
    assert alice.entries.keys() == {saved_key(alice, "Saved", OTHER_TARGET), saved_key(alice, "Later")}
    succeed(rig, "saved", "add", TARGET)
    assert alice.entries[saved_key(alice, "Saved")] == 3


def test_entries_of_either_rule_are_one_collection(rig, alice):
    app_saves(alice, "To read", written=-9, note="oldest")
    app_saves(alice, "TO  READ", written=-8, note="older")
    app_saves(alice, "To Read", hashed_as="to read", written=-7, note="latest")
    other = app_saves(alice, "to  read", hashed_as="to read", target=OTHER_TARGET, written=-20)

    assert listed(rig, "--collection", "tO rEAD") == [
        ("To Read", TARGET, "latest"),
        ("To Read", OTHER_TARGET, None),
    ]
    succeed(rig, "saved", "remove", TARGET, "--collection", "to READ")
    assert list(alice.entries) == [other]


def test_titles_that_only_full_folding_would_join_stay_apart(rig, alice):
    app_saves(alice, "Maße")
    app_saves(alice, "MASSE", target=OTHER_TARGET)

    assert listed(rig, "--collection", "MAẞE") == [("Maße", TARGET, None)]


def test_an_item_joins_a_collection_under_the_spelling_that_it_has(rig, alice):
    app_saves(alice, "Recipes", target=OTHER_TARGET)

    assert succeed(rig, "saved", "add", TARGET, "--collection", "recipes")["collection"] == "Recipes"
    assert saved_key(alice, "Recipes") in alice.entries


def test_a_note_is_inherited_replaced_and_cleared_whatever_the_other_clock_says(rig, alice):
    app_saves(alice, "Saved", hashed_as="saved", written=HOUR, note="theirs")

    for options, note in (((), "theirs"), (("--note", "ours"), "ours"), ((), "ours"), (("--note", ""), None)):
        succeed(rig, "saved", "add", TARGET, *options)
        assert listed(rig) == [("Saved", TARGET, note)]


@pytest.mark.parametrize(
    ("written", "options", "status", "note"),
    [(-60, ("--note", "ours"), 0, "ours"), (60, ("--note", "ours"), 3, "theirs"), (-60, (), 0, "theirs")],
)
def test_in_a_race_the_later_note_wins(rig, box, alice, written, options, status, note):
    with meanwhile(box, "put", lambda: app_saves(alice, "Saved", written=written, note="theirs")):
        assert rig.cli("saved", "add", TARGET, *options).status == status

    assert listed(rig) == [("Saved", TARGET, note)]


def test_a_removal_that_breaks_off_says_so_and_stays_in_the_audit(rig, box, alice):
    app_saves(alice, "Saved")
    second = app_saves(alice, "Saved", hashed_as="saved")
    box.inject(faults.Problem(403, "capability_denied"), "delete", match=second)

    refuse(rig, 1, "Only some", "saved", "remove", TARGET)

    assert [(e["command"], e["confirmed"]) for e in succeed(rig, "audit")["items"]] == [
        ("saved remove", False)
    ]
    succeed(rig, "saved", "remove", TARGET)
    assert alice.entries == {}


def test_an_item_from_before_a_new_secret_is_listed_once_and_removed_everywhere(rig, alice):
    app_saves(alice, "Saved", note="before")
    alice.rotate_secret()
    rig.add(alice.new_bundle())

    succeed(rig, "saved", "add", TARGET)

    assert (len(alice.entries), listed(rig)) == (2, [("Saved", TARGET, "before")])
    succeed(rig, "saved", "remove", TARGET)
    assert alice.entries == {}


def test_bad_entries_hide_no_others_and_an_apps_text_stays_text(rig, alice):
    app_saves(alice, "\x1b[2J[red]", target="did:web:bob.example", note="one\ntwo")
    app_saves(alice, "Saved", note=7)
    app_saves(alice, " ", target=OTHER_TARGET)
    alice.rotate_secret()
    app_saves(alice, "Locked")

    ran = rig.cli("saved", "list")

    _, row = ran.out.splitlines()
    assert row.startswith("\\x1b[2J[red]  did:web:bob.example")
    assert row.endswith("one\\ntwo")
    assert "1 saved item is encrypted" in said(ran)
    assert succeed(rig, "saved", "list")["unreadable"] == 3
    refuse(rig, 3, "not overwritten", "saved", "add", TARGET)
    assert succeed(rig, "saved", "remove", "did:web:bob.example", "--collection", "\x1b[2j[RED]")["removed"]


def test_bad_input_is_refused_and_writes_nothing(rig, alice):
    for words, *arguments in [
        ("target is malformed", "add", "ak:general"),
        ("no Strand called", "add", "general"),
        ("no Strand called", "remove", "\udcff"),
        ("title is empty", "add", TARGET, "--collection", "\u3000"),
        ("title is empty", "list", "--collection", ""),
        ("surrogate", "remove", TARGET, "--collection", "\udcff"),
        ("surrogate", "add", TARGET, "--note", "\udcff"),
        ("shorten it", "add", TARGET, "--note", "x" * 50_000),
    ]:
        refuse(rig, 2, words, "saved", *arguments)

    assert alice.entries == {}


def test_a_note_comes_from_standard_input_and_an_empty_input_does_not_clear_it(rig, alice, monkeypatch):
    for data, status in ((b"one\rtwo\r", 0), (b"", 2)):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))

        assert rig.cli("saved", "add", TARGET, "--note", "-").status == status
        assert listed(rig) == [("Saved", TARGET, "one\ntwo")]
