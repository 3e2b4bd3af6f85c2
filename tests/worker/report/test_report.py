import pytest

from dispatch.when.durations import HOUR, MINUTE
from persistence import tables
from persistence.views.report import Reading
from tests.worker.report.history import START, window
from worker.report import periods


def report(rig, *arguments):
    ran = rig.cli("report", "--json", *arguments)
    assert (ran.status, ran.err) == (0, "")
    return ran.json


def column(document, name):
    return [period[name] for period in document["periods"]]


def test_each_delivery_is_counted_in_the_period_in_which_it_was_due(any_rig, any_history):
    alice = any_history.holder("alice")
    any_history.delivery(alice, START, late=2 * HOUR)
    any_history.delivery(alice, START + HOUR - 1, "failed", reason="scope_encrypted", pruned=1)
    for state in ("cancelled", "expired", "unknown", "scheduled", "frozen"):
        any_history.delivery(alice, START + HOUR, state, pruned=2 * (state == "expired"))

    found = report(any_rig, *window(3))

    assert column(found, "due") == [2, 5, 0]
    assert column(found, "sent") == column(found, "failed") == [1, 0, 0]
    assert column(found, "cancelled") == column(found, "expired") == column(found, "unknown") == [0, 1, 0]
    assert column(found, "pending") == [0, 2, 0]
    assert column(found, "reasons") == [
        [{"outcome": "failed", "reason": "scope_encrypted", "count": 1}],
        [],
        [],
    ]
    assert found["total"]["pruned"] == {"bodies": 2, "attempts": 1}
    assert (found["total"]["due"], found["in_database"], found["adds_up"]) == (7, 7, True)


def test_notices_are_counted_apart_from_what_they_are_about(any_rig, any_history):
    alice, bob = any_history.holder("alice"), any_history.holder("bob")
    any_history.delivery(alice, START, "failed", reason="scope_encrypted")
    for holder, due_at in ((alice, START), (alice, START), (bob, START), (alice, START - 1)):
        any_history.delivery(holder, due_at, "failed", reason="no_channel", kind="notice")

    found, only_notices = report(any_rig, *window(3)), report(any_rig, *window(3), "--kind", "notice")

    assert (found["total"]["due"], column(found, "failed"), found["adds_up"]) == (1, [1, 0, 0], True)
    assert [each["reason"] for each in found["total"]["reasons"]] == ["scope_encrypted"]
    assert found["notices"]["reasons"] == [{"outcome": "failed", "reason": "no_channel", "count": 3}]
    assert (only_notices["total"], only_notices["notices"]) == (found["notices"], None)
    assert "counted apart: 2 failed." in any_rig.cli("report", *window(3), "--holder", "alice").out


def test_percentiles_are_exact_and_only_of_what_was_sent(any_rig, any_history):
    alice = any_history.holder("alice")
    rows = [any_history.row(alice, START + 1000 - late, late=late) for late in range(1, 201)]
    any_history.insert(tables.deliveries, rows)
    any_history.delivery(alice, START, "expired", late=HOUR)
    any_history.delivery(alice, START + HOUR, late=5000)

    found = report(any_rig, *window(3))

    assert column(found, "lateness_ms") == [
        {"p50": 100, "p95": 190, "p99": 198, "max": 200},
        {"p50": 5000, "p95": 5000, "p99": 5000, "max": 5000},
        None,
    ]
    assert found["total"]["lateness_ms"] == {"p50": 101, "p95": 191, "p99": 199, "max": 5000}


def test_whatever_is_filtered_out_or_removed_is_counted(any_rig, any_history):
    alice, bob, gone = map(any_history.holder, ("alice", "bob", "gone"))
    rows = [
        any_history.row(alice, START),
        *(any_history.row(alice, START - 1) for _ in range(2)),
        *(any_history.row(alice, START + 3 * HOUR) for _ in range(3)),
        *(any_history.row(bob, START) for _ in range(4)),
        *(any_history.row(alice, START, kind="reminder") for _ in range(5)),
        *(any_history.row(gone, START) for _ in range(6)),
    ]
    any_history.insert(tables.deliveries, rows)
    assert any_rig.cli("holder", "remove", "gone", "--yes").status == 0

    found = report(any_rig, *window(3), "--holder", "alice", "--kind", "send")

    assert (found["total"]["due"], found["in_database"]) == (1, 15)
    assert found["left_out"] == {"due_earlier": 2, "due_later": 3, "other_holders": 4, "other_kinds": 5}
    assert (found["removed"]["holders"], found["removed"]["deliveries"]) == (1, 6)


def test_periods_without_a_complete_sync_are_marked(any_rig, any_history):
    alice = any_history.holder("alice", added_at=START + HOUR)
    any_history.gap(alice, START + 2 * HOUR, START + 2 * HOUR + MINUTE)
    any_history.gap(alice, START + 2 * HOUR + 5 * MINUTE, START + 4 * HOUR)
    any_history.holder("bob", added_at=START + HOUR, last_complete_at=START + 5 * HOUR + 1)
    any_history.holder("never", added_at=START + 6 * HOUR, last_complete_at=None, coverage=None)

    found = report(any_rig, *window(7))

    assert column(found, "holders_with_gaps") == [0, 0, 1, 1, 0, 1, 2]
    assert column(found, "sync")[:3] == ["no_holder", "complete", "incomplete"]
    assert column(report(any_rig, *window(7), "--holder", "bob"), "holders_with_gaps") == [0] * 5 + [1, 1]


@pytest.mark.parametrize(("coverage", "marked"), [("complete", 0), ("partial", 1), ("unverified", 1)])
def test_a_short_pause_is_a_gap_only_if_the_last_sync_fell_short(rig, history, coverage, marked):
    history.holder("alice", coverage=coverage, last_complete_at=rig.store.now() - 30_000)

    assert column(report(rig, "--since", "10m"), "holders_with_gaps")[-1] == marked


@pytest.mark.parametrize(("shift", "rest"), [(1, 1), (-1, -1)])
def test_periods_that_miss_or_overlap_fail_the_check(rig, history, monkeypatch, shift, rest):
    alice = history.holder("alice")
    history.delivery(alice, START)
    history.delivery(alice, START - 1)
    monkeypatch.setattr(periods, "cut", lambda since, until, *_: [since + shift, until])

    ran = rig.cli("report", *window(3), "--json")

    assert (ran.status, ran.json["adds_up"], ran.json["differences"]) == (1, False, {"sent": rest})
    assert "does not add up" in ran.err


def test_a_row_in_no_known_state_fails_the_check(any_rig, any_history):
    any_history.delivery(any_history.holder("alice"), START, "mislaid")

    ran = any_rig.cli("report", *window(3))

    assert ran.status == 1
    assert "0 in these periods != 1 in the database" in ran.out
    assert "(mislaid +1)" in ran.err


def test_writes_during_a_report_are_neither_blocked_nor_seen(any_rig, any_history, monkeypatch):
    alice, tally = any_history.holder("alice"), Reading.tally
    any_history.delivery(alice, START)

    def tally_and_write(snapshot, selection):
        rows = tally(snapshot, selection)
        any_history.delivery(alice, START)
        return rows

    monkeypatch.setattr(Reading, "tally", tally_and_write)

    assert report(any_rig, *window(3))["in_database"] == 1
    # One was written after each of the three periods, and one after the notices.
    assert len(any_rig.deliveries()) == 5


def test_a_message_that_was_really_sent_is_reported_without_the_master_key(rig, box, monkeypatch):
    alice = rig.enrol(box)
    plan = rig.cli("send", "Hello", "--strand", alice.strand_id, "--at", "now", "--json").json
    rig.start()
    sent = rig.wait_for(plan["id"], "sent")
    rig.stop()
    monkeypatch.delenv("SENDLATER_MASTER_KEY")

    found = report(rig)

    assert (found["by"], found["total"]["sent"]) == ("hour", 1)
    assert found["total"]["lateness_ms"]["max"] == sent.finished_at - sent.due_at


def test_the_table_shows_figures_reasons_and_gaps(rig, history):
    alice = history.holder("alice")
    history.delivery(alice, START, late=1500, pruned=1)
    history.delivery(alice, START, "failed", reason="poison")
    history.delivery(alice, START - 1)
    history.gap(alice, START + HOUR, START + 2 * HOUR)

    lines = [" ".join(line.split()) for line in rig.cli("report", *window(3)).out.splitlines()]

    assert lines[1] == "2025-03-10 06:00 UTC 2 1 0 0 1 0 0 2 s 2 s 2 s 2 s complete"
    assert lines[2] == "2025-03-10 07:00 UTC 0 0 0 0 0 0 0 - - - - INCOMPLETE for 1"
    assert "failed poison 1" in lines
    assert "2 in these periods + 1 due earlier = 3 in the database." in lines
    assert "Pruned but counted: 1 without bodies, 0 without attempts." in lines


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--since", "soon"), "is not a time"),
        (("--until", "2025-02-30"), "is not a time"),
        (("--since", "0001-01-01"), "before 1970"),
        (("--since", "1h", "--until", "2h"), "not before"),
        (("--since", "9999-12-31"), "not before"),
        (("--since", "30d", "--by", "minute"), "more than 2000 minutes"),
        (("--holder", "nobody"), "no holder named"),
        (("--tz", "Mars/Olympus"), "not a time zone"),
        (("--out", "test.db"), "ends in .html"),
    ],
)
def test_bad_input_is_refused_in_one_sentence(rig, monkeypatch, tmp_path, arguments, words):
    monkeypatch.chdir(tmp_path)

    ran = rig.cli("report", *arguments)

    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert words in ran.err


def test_a_page_that_cannot_be_written_fails_the_command(rig, tmp_path):
    ran = rig.cli("report", "--out", tmp_path / "test.db" / "report.html")

    assert (ran.status, ran.out) == (1, "")
    assert "cannot be written" in ran.err


def test_the_page_can_go_to_standard_output(rig):
    ran = rig.cli("report", "--out", "-")

    assert ran.status == 0
    assert ran.out.lower().startswith("<!doctype html>")
    assert ran.out.rstrip().endswith("</html>")
