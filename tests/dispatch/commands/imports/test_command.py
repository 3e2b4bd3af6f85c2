"""A first import: what it schedules, refuses and prints."""

import io
import re
import sys
from pathlib import Path

from tests.support.waiting import wait_until

EXAMPLE = Path(__file__).parents[4] / "examples" / "announcements.csv"


def test_the_example_file_becomes_plans_that_the_holders_app_can_read(any_rig, box, tmp_path):
    alice = any_rig.enrol(box)
    (path := tmp_path / "mine.csv").write_bytes(
        EXAMPLE.read_bytes().replace(b"STRAND", alice.strand_id.encode())
    )

    ran = any_rig.cli("import", path, "--json")

    assert (ran.status, ran.err) == (0, "")
    assert ran.json["counts"] == {"new": 0, "created": 4, "existing": 0, "duplicate": 0}
    plan = alice.app.read(ran.json["items"][2]["id"])
    assert plan["send_at"] == "2040-03-01T08:00:00.000Z"
    assert plan["message_payload"]["content"]["body"] == 'The café opens today.\nAsk for the "early" menu.'
    ids = {item["id"] for item in ran.json["items"]}
    assert {delivery.id for delivery in any_rig.deliveries()} == ids
    assert {
        (entry.command, entry.delivery_id, entry.confirmed) for entry in any_rig.views.audit(None, 9)
    } == {("import", each, True) for each in (None, *ids)}
    assert any_rig.cli("import", path).out == "Scheduled 0 of 4 rows; 4 imported before.\n"


def test_rows_with_one_time_are_sent_in_the_files_order(rig, alice, run_import):
    texts = [f"Part {number}" for number in range(8)]
    assert run_import([(alice.strand_id, "now", text) for text in texts]).status == 0

    rig.start()

    wait_until(lambda: len(alice.messages) == len(texts))
    assert [message.text for message in alice.messages] == texts


def test_every_bad_row_is_named_and_nothing_is_written(rig, alice, run_import, box):
    good, archived, stranger = alice.strand_id, alice.add_strand(), box.add_holder("eve").strand_id
    alice.archive(archived)
    rows = {
        "": (good, "in 1h", "Fine"),
        "malformed": ("ak:strand:short", "in 1h", "x"),
        "archived": (archived, "in 1h", "x"),
        "encrypted": (alice.add_strand(encrypted=True), "in 1h", "x"),
        "No Realm": (stranger, "in 1h", "x"),
        "in the past": (good, "2020-01-01 09:00", "x"),
        "--date-order": (good, "03/04/2040 09:00", "x"),
        "not a time;": (good, "soon", "x"),
        "no 'text'": (good, "in 1h", " "),
        "U+001B": (good, "in 1h", "\x1b[31m"),
        "shorten it": (good, "in 1h", "x" * 60_000),
        "not a time zone": (good, "in 1h", "x", "Mars"),
        "no holder named": (good, "in 1h", "x", "", "zed"),
        "1 to 200 characters": (good, "in 1h", "x", "", "", "k" * 201),
    }

    ran = run_import(rows.values(), header="strand,at,text,tz,holder,key")

    assert (ran.status, alice.entries, rig.views.audit(None, 9)) == (2, {}, [])
    assert [problem["row"] for problem in ran.json["problems"]] == list(range(3, 16))
    for cause, problem in zip(list(rows)[1:], ran.json["problems"], strict=True):
        assert cause in problem["message"]
        assert f"Row {problem['row']}: {problem['message']}" in ran.err


def test_a_dry_run_shows_what_was_understood_as_text_and_writes_nothing(rig, alice, write_csv):
    path = write_csv([(alice.strand_id, "03/04/2040 9:00", "[red]Hi\u202e")])

    ran = rig.cli("import", path, "--dry-run", "--date-order", "DMY", "--tz", "Asia/Tokyo")

    _, row, summary = ran.out.splitlines()
    assert re.fullmatch(r"2 +alice +Tue 2040-04-03 09:00:00 JST \(in .+\) +\[red]Hi\\u202e", row)
    assert summary == "Would schedule 1 of 1 row."
    assert (ran.status, alice.entries, rig.deliveries(), rig.views.audit(None, 9)) == (0, {}, [], [])


def test_a_rows_holder_and_zone_outrank_the_options(rig, box, alice, run_import):
    bob, at = rig.enrol(box, "bob"), "2040-03-01 09:00"
    rows = [(alice.strand_id, at, "Hi", "", "", "one"), (bob.strand_id, at, "Hi", "UTC", "bob", "one")]

    ran = run_import(rows, "--holder", "alice", "--tz", "Asia/Tokyo", header="strand,at,text,tz,holder,key")

    assert [(item["holder"], item["due_at"]) for item in ran.json["items"]] == [
        ("alice", "2040-03-01T00:00:00.000Z"),
        ("bob", "2040-03-01T09:00:00.000Z"),
    ]
    assert (len(alice.entries), len(bob.entries)) == (1, 1)


def test_identical_rows_make_one_message_unless_their_keys_differ(alice, run_import):
    row = (alice.strand_id, "in 1h", "Hello")

    ran = run_import([row, row, (*row, "a"), (*row, "b")], header="strand,at,text,key")

    assert [item["result"] for item in ran.json["items"]] == ["created", "duplicate", "created", "created"]
    assert "Row 3 repeats row 2" in ran.err
    assert len({alice.app.read(key)["send_at"] for key in alice.entries}) == 3


def test_two_different_rows_cannot_share_a_key(alice, run_import):
    ran = run_import([(alice.strand_id, "in 1h", text, "k") for text in "ab"], header="strand,at,text,key")

    assert ran.json["problems"] == [{"row": 3, "message": "Row 2 has the same key; give each its own."}]


def test_relay_only_forbids_importing(alice, run_import, monkeypatch):
    monkeypatch.setenv("SENDLATER_RELAY_ONLY", "true")

    ran = run_import([(alice.strand_id, "in 1h", "Hello")])

    assert (ran.status, alice.entries) == (2, {})
    assert ran.err.startswith("SENDLATER_RELAY_ONLY forbids")


def test_a_terminal_gets_a_progress_bar(rig, alice, write_csv, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())

    assert rig.cli("import", write_csv([(alice.strand_id, "in 1h", text) for text in "abc"])).status == 0
    assert re.search("Importing.*3/3", terminal.getvalue())


def test_neither_text_nor_key_is_readable_in_the_database_or_at_the_station(rig, alice, run_import, tmp_path):
    run_import([(alice.strand_id, "in 1h", "private-text", "private-key")], header="strand,at,text,key")

    stored = b"".join(path.read_bytes() for path in tmp_path.glob("test.db*"))
    assert rig.deliveries()[0].id.encode() in stored
    assert b"private-" not in stored + repr(alice.entries).encode()


def test_a_station_that_is_down_does_not_hide_a_bad_row(box, alice, run_import):
    box.go_down()

    ran = run_import([(alice.strand_id, "in 1h", "Hello"), (alice.strand_id, "in 1h", "")])

    assert (ran.status, [problem["row"] for problem in ran.json["problems"]]) == (2, [3])
    assert "cannot be reached" in ran.err
