"""Writing, showing and discarding drafts, beside an app that does the same."""

import hashlib
import io
import time

import pytest

from dispatch.protocol.timestamps import parse_timestamp
from sandbox import faults
from tests.dispatch.commands.app_entries import app_drafts, app_sees, copies, draft_key, meanwhile
from tests.support.commands import HOUR, OTHER_TARGET, TARGET, refuse, said, succeed
from tests.support.privacy import MARKER, everything_stored
from tests.support.waiting import wait_until

TITLE_SLOT = "field_" + hashlib.sha256(b'"metadata.title"').hexdigest()


def listed(rig):
    return [item["draft"]["text"] for item in succeed(rig, "draft", "list")["items"]]


def test_the_app_reads_both_forms_of_draft_under_the_keys_that_it_derives(rig, alice):
    succeed(rig, "draft", "set", alice.strand_id, "*Cafe\u0301*", "--markdown")
    succeed(rig, "draft", "set", alice.strand_id, "Plans", "--field", "metadata.title", "--keep", "2h")

    field_key = draft_key(alice, kind="strand_field", slot=TITLE_SLOT)
    assert alice.entries == {draft_key(alice): 1, field_key: 1}
    message, field = alice.app.read(draft_key(alice)), alice.app.read(field_key)
    assert message["content"] == {"kind": "ak.content.text", "body": "*Café*", "format": "markdown"}
    for draft, hours in ((message, 30 * 24), (field, 2)):
        expiry = parse_timestamp(draft.pop("retention_expires_at")) / 1000
        assert expiry == pytest.approx(time.time() + hours * HOUR, abs=600)
    assert field == {
        "kind": "strand_field",
        "target_ref": alice.strand_id,
        "draft_slot": TITLE_SLOT,
        "content": {"body": "Plans"},
        "origin_device_id": alice.bundle["device_id"],
        "updated_hlc": field["updated_hlc"],
    }
    assert listed(rig) == ["Plans", "*Café*"]


def test_an_apps_field_draft_is_named_by_its_path_or_by_its_slot(rig, alice):
    app_drafts(alice, "Plans", kind="strand_field", draft_slot=TITLE_SLOT)

    assert (
        succeed(rig, "draft", "show", alice.strand_id, "--field", "metadata.title")["draft"]["text"]
        == "Plans"
    )
    refuse(rig, 2, "no such draft", "draft", "show", alice.strand_id)
    assert succeed(rig, "draft", "discard", alice.strand_id, "--field", TITLE_SLOT)["discarded"]
    assert alice.entries == {}


def test_a_draft_replaces_one_from_a_fast_clock_and_restoring_swaps_them(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    ahead = alice.app.read(app_drafts(alice, "theirs", written=HOUR))["updated_hlc"]

    succeed(rig, "draft", "set", alice.strand_id, "ours")

    assert app_sees(alice) == "ours"
    assert alice.app.read(draft_key(alice))["updated_hlc"] > ahead
    restored = succeed(rig, "draft", "restore", copies(rig, alice)["theirs"])
    assert app_sees(alice) == "theirs"
    assert [copy["text"] for copy in restored["copies"]] == ["ours"]


def test_an_earlier_text_that_lands_first_loses_and_is_kept(rig, box, alice):
    with meanwhile(box, "put", lambda: app_drafts(alice, "theirs", written=-60)):
        succeed(rig, "draft", "set", alice.strand_id, "ours")

    assert (app_sees(alice), alice.entries[draft_key(alice)]) == ("ours", 2)
    assert list(copies(rig, alice)) == ["theirs"]


def test_a_later_text_that_lands_first_wins_and_ours_can_be_restored(rig, box, alice):
    with meanwhile(box, "put", lambda: app_drafts(alice, "theirs", written=60)):
        ran = refuse(rig, 3, "its text stands", "draft", "set", alice.strand_id, "ours")

    assert (app_sees(alice), alice.entries[draft_key(alice)]) == ("theirs", 1)
    number = copies(rig, alice)["ours"]
    assert f"'sendlater draft restore {number}'" in said(ran)
    succeed(rig, "draft", "restore", number)
    assert (app_sees(alice), list(copies(rig, alice))) == ("ours", ["theirs"])


def test_a_text_that_an_app_overwrites_or_deletes_afterwards_is_kept(rig, alice):
    succeed(rig, "draft", "set", alice.strand_id, "ours")
    assert copies(rig, alice) == {}

    app_drafts(alice, "theirs", written=1)
    assert list(copies(rig, alice)) == ["ours"]
    alice.app.delete(draft_key(alice))
    assert listed(rig) == []
    succeed(rig, "draft", "restore", copies(rig, alice)["ours"])
    assert app_sees(alice) == "ours"


def test_a_text_survives_a_station_that_is_down_and_a_lost_reply_writes_once(rig, box, alice):
    outage = box.inject(faults.Problem(503, "temporarily_unavailable"), "*", times=None)
    refuse(rig, 1, "The text is kept", "draft", "set", alice.strand_id, "ours")
    outage.clear()

    box.inject(faults.DropReply(), "put")
    succeed(rig, "draft", "restore", copies(rig, alice)["ours"])
    assert (app_sees(alice), alice.entries[draft_key(alice)]) == ("ours", 1)


def test_writing_gives_up_after_four_conflicts(rig, box, alice):
    conflict = faults.Problem(409, "cas_conflict", account_data_key=draft_key(alice), current_revision=0)
    injected = box.inject(conflict, "put", times=None)

    refuse(rig, 3, "keeps changing", "draft", "set", alice.strand_id, "ours")

    assert injected.hits == 4


def test_discarding_erases_the_copies_and_can_be_repeated(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    succeed(rig, "draft", "set", TARGET, "another draft")
    app_drafts(alice, "theirs")
    succeed(rig, "draft", "set", alice.strand_id, "ours")

    box.inject(faults.DropReply(), "delete")
    assert [succeed(rig, "draft", "discard", alice.strand_id)["discarded"] for _ in "12"] == [True, False]

    assert (listed(rig), len(rig.sql("SELECT pk FROM draft_copies"))) == (["another draft"], 1)


def test_discarding_spares_a_text_written_at_the_same_moment(rig, box, alice):
    app_drafts(alice, "old")

    with meanwhile(box, "delete", lambda: app_drafts(alice, "new")):
        refuse(rig, 3, "its version stands", "draft", "discard", alice.strand_id)

    assert app_sees(alice) == "new"


def test_an_expired_draft_is_never_used_and_the_next_write_deletes_it(rig, alice):
    app_drafts(alice, "stale", expires=-1)
    elsewhere = app_drafts(alice, "stale too", expires=-1, target_ref=TARGET)
    app_drafts(alice, "fresh", target_ref=OTHER_TARGET)

    assert listed(rig) == ["fresh"]
    refuse(rig, 2, "has expired", "draft", "show", alice.strand_id)
    refuse(rig, 2, "has expired", "draft", "schedule", alice.strand_id, "--at", "in 1h")
    assert elsewhere in alice.entries
    assert succeed(rig, "draft", "set", alice.strand_id, "new")["copies"] == []
    assert alice.entries.keys() == {draft_key(alice), draft_key(alice, OTHER_TARGET)}


def test_an_expired_copy_is_hidden_at_once_and_erased_by_prune_or_by_a_worker(any_rig, box, monkeypatch):
    monkeypatch.setattr("dispatch.duties.prune.DELIVERIES_PER_BATCH", 1)
    rig, alice = any_rig, any_rig.enrol(box)
    for text in ("one", "two", "three", "four"):
        succeed(rig, "draft", "set", alice.strand_id, text)
    numbers = copies(rig, alice)
    expire = "UPDATE draft_copies SET expires_at = 0 WHERE pk <= :pk"

    rig.sql(expire, pk=numbers["two"])
    assert list(copies(rig, alice)) == ["three"]
    refuse(rig, 2, "has expired", "draft", "restore", numbers["two"])
    assert succeed(rig, "prune")["draft_copies"] == 2
    rig.sql(expire, pk=numbers["three"])
    rig.start()
    wait_until(lambda: len(rig.sql("SELECT pk FROM draft_copies")) == 1, what="retention")


def test_only_the_latest_copies_are_kept_and_equal_texts_share_one(rig, alice, monkeypatch):
    monkeypatch.setattr("persistence.store.drafts.MOST_COPIES", 3)
    for text in "abcdcd":
        succeed(rig, "draft", "set", alice.strand_id, text)

    assert list(copies(rig, alice)) == ["c", "b"]
    assert len(rig.sql("SELECT pk FROM draft_copies")) == 3


def test_copies_are_sealed_belong_to_one_holder_and_leave_with_them(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    app_drafts(alice, f"{MARKER} theirs")
    number = succeed(rig, "draft", "set", alice.strand_id, f"{MARKER} ours")["copies"][0]["copy"]
    rig.enrol(box, "bob")

    stored = everything_stored(rig)
    assert MARKER.encode() not in stored
    assert alice.strand_id.encode() not in stored
    refuse(rig, 2, "bob has no copy", "draft", "restore", number, "--holder", "bob")
    assert succeed(rig, "holder", "remove", "alice", "--yes")["removed"]["draft_copies"] == 2


def test_a_damaged_copy_hides_no_other(rig, alice):
    for text in "abc":
        succeed(rig, "draft", "set", alice.strand_id, text)

    rig.sql(
        "UPDATE draft_copies SET value = :noise WHERE pk = :pk", noise=b"\1" * 60, pk=copies(rig, alice)["b"]
    )

    assert list(copies(rig, alice)) == ["a"]


def test_bad_entries_hide_no_others_and_are_discarded_but_never_overwritten(rig, alice):
    alice.app.write_unreadable(draft_key(alice))
    app_drafts(alice, "bad clock", target_ref=TARGET, updated_hlc="soon")
    app_drafts(
        alice, None, target_ref=OTHER_TARGET, content={"blocks": []}, updated_hlc="ffffffffffff-ffff-00000000"
    )
    app_drafts(alice, "odd target", target_ref="did:web:bob.example")
    alice.rotate_secret()
    app_drafts(alice, "locked", key=f"ak.draft.v1:message:{'x' * 43}:compose")

    ran = rig.cli("draft", "list", "--json")
    assert ([item["draft"]["text"] for item in ran.json["items"]], ran.json["unreadable"]) == (
        [None, "odd target"],
        3,
    )
    assert "1 draft is encrypted with an account secret that the bundle lacks" in said(ran)
    assert "2 drafts are malformed" in said(ran)
    assert "not text" in rig.cli("draft", "show", OTHER_TARGET).out
    refuse(rig, 3, "nothing can follow it", "draft", "set", OTHER_TARGET, "ours")
    refuse(rig, 1, "cannot be read", "draft", "show", alice.strand_id)
    refuse(rig, 3, "not overwritten", "draft", "set", alice.strand_id, "ours")
    assert set(alice.entries.values()) == {1}
    for target in (alice.strand_id, "did:web:bob.example"):
        assert succeed(rig, "draft", "discard", target)["discarded"]
    assert len(alice.entries) == 3


def test_a_draft_from_before_a_new_secret_is_found_and_moves_to_the_new_key(rig, alice):
    app_drafts(alice, "before")
    alice.rotate_secret()
    rig.add(alice.new_bundle())
    assert succeed(rig, "draft", "show", alice.strand_id)["draft"]["text"] == "before"
    app_drafts(alice, "between", written=0)
    assert listed(rig) == ["between"]

    succeed(rig, "draft", "set", alice.strand_id, "after")

    assert (list(alice.entries), app_sees(alice)) == ([draft_key(alice)], "after")
    assert copies(rig, alice).keys() == {"before", "between"}


def test_an_account_too_large_to_list_still_has_its_drafts(rig, box, alice):
    app_drafts(alice, "theirs")
    box.inject(faults.RawReply(200, b" " * (16 * 1024 * 1024 + 1)), "list", times=2)

    ran = rig.cli("draft", "show", alice.strand_id, "--json")

    assert (ran.json["draft"]["text"], "too large to list" in ran.err) == ("theirs", True)
    refuse(rig, 1, "a larger answer than sendlater reads", "draft", "list")


def test_an_apps_text_stays_text(rig, alice):
    app_drafts(alice, "\x1b[2J[red]one\nCopy 7, two\r" + "x" * 50)

    shown, table = rig.cli("draft", "show", alice.strand_id).out, rig.cli("draft", "list").out

    assert shown.splitlines()[1:] == ["    \\x1b[2J[red]one", "    Copy 7, two\\r" + "x" * 50]
    assert table.splitlines()[1].endswith("\\x1b[2J[red]one Copy 7, two " + "x" * 14 + "…")


def test_a_text_is_read_from_standard_input_as_windows_saves_it(rig, alice, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("Grüße\r\n世界\r\n".encode("utf-16"))))

    succeed(rig, "draft", "set", alice.strand_id, "-")

    assert app_sees(alice) == "Grüße\n世界"


def test_bad_input_is_refused_and_writes_nothing(rig, alice):
    for words, *arguments in [
        ("target is malformed", "set", "ak:general", "text"),
        ("no Strand called", "set", "general", "text"),
        ("no Strand called", "show", "\udcff"),
        ("no Strand called", "discard", "general"),
        ("text is empty", "set", TARGET, " "),
        ("U+001B", "set", TARGET, "\x1b[2J"),
        ("shorten it", "set", TARGET, "x" * 50_000),
        ("joined by dots", "set", TARGET, "text", "--field", "metadata..title"),
        ("joined by dots", "show", TARGET, "--field", ""),
        ("Only a message", "set", TARGET, "text", "--field", "title", "--markdown"),
        ("under a second", "set", TARGET, "text", "--keep", "0s"),
        ("has no unit", "set", TARGET, "text", "--keep", "30"),
        ("has no copy 1", "restore", "1"),
        ("Invalid value for 'COPY'", "restore", "9" * 30),
    ]:
        refuse(rig, 2, words, "draft", *arguments)

    assert (alice.entries, rig.sql("SELECT * FROM draft_copies"), succeed(rig, "audit")["items"]) == (
        {},
        [],
        [],
    )
