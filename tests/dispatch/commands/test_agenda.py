"""`agenda` and `--reveal` show what is planned, on the record, and nothing else does."""

import csv
import io
import json
import sys
from datetime import UTC, datetime
from urllib.parse import unquote

import pytest
from icalendar import Calendar

from dispatch.commands import agenda as agenda_rules
from dispatch.commands.agenda import AgendaQuery
from dispatch.model.deliveries import State
from dispatch.when.reading import LAST_INSTANT
from sandbox import faults
from tests.support.commands import TARGET, age_titles, refuse, send, succeed
from tests.support.pipeline import ago, gate, requests
from tests.support.privacy import MARKER

MARCH = ("--since", "2040-03-01", "--tz", "Europe/Paris")
AWKWARD = [
    "=1+1",
    "+49 30 1234",
    "-minus",
    "@SUM(A1)",
    "\t=tabbed",
    " =spaced ",
    "\uff1dwide",
    "'quoted'",
    "''=twice",
    'a;=b,"c"\n=second line\r\nthird\\n C:\\New; ünï 👩‍💻',
    "long " * 40 + "end",
]


@pytest.fixture
def box(make_box):
    return make_box()


def items(rig, *options):
    return succeed(rig, "agenda", *options)["items"]


def texts(rig, *options):
    return [item["text"] for item in items(rig, *options)]


def audited(rig):
    return [(row["command"], row["holder"], row["id"]) for row in succeed(rig, "audit")["items"]][::-1]


def test_the_week_holds_what_is_still_to_come_soonest_first(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    send(rig, alice, "too far", at="in 8d")
    later = send(rig, alice, "later", at="in 6d")
    succeed(rig, "cancel", send(rig, alice, "cancelled"))
    reminder = succeed(rig, "remind", "call the dentist", "--at", "in 2h")
    overdue = alice.app.schedule("overdue, from the app", ago(60))
    rig.sync()
    bob = rig.enrol(box, "bob")
    send(rig, bob, "bob's")

    found = items(rig, "--holder", "alice")

    assert [(item["id"], item["kind"], item["text"], item["strand_title"]) for item in found] == [
        (overdue, "send", "overdue, from the app", "General"),
        (reminder["id"], "reminder", "call the dentist", None),
        (later, "send", "later", "General"),
    ]
    assert found[1].items() >= {"due_at": reminder["due_at"], "strand": None, "target_ref": None}.items()
    assert found[2].items() >= {"strand": alice.strand_id, "series": None}.items()
    refuse(rig, 2, "several holders", "agenda")


def test_a_series_is_spelt_out_once_each_without_its_skips_and_with_its_edits(rig, alice):
    series = send(rig, alice, "stand-up", "--repeat", "weekdays", *MARCH[2:], at="2040-03-01 09:00")
    succeed(rig, "series", "skip", series, "--at", "2040-03-05")
    succeed(rig, "edit", first := rig.deliveries()[0].id, "--text", "kick-off")

    found = items(rig, *MARCH)

    assert [(item["due_at"][5:16], item["id"], item["text"]) for item in found] == [
        ("03-01T08:00", first, "kick-off"),
        ("03-02T08:00", None, "stand-up"),
        ("03-06T08:00", None, "stand-up"),
        ("03-07T08:00", None, "stand-up"),
    ]
    assert {(item["series"], item["strand_title"]) for item in found} == {(series, "General")}


def test_the_page_goes_by_day_in_the_holders_zone(rig, box):
    alice = box.add_holder("alice")
    rig.add(alice.bundle | {"timezone": "Asia/Tokyo"})
    first = alice.app.schedule("Two\nlines \x1b[2J", datetime(2040, 3, 1, 14, 59, tzinfo=UTC).timestamp())
    rig.sync()
    second = succeed(rig, "remind", "#general", "--note", "Look", "--at", "2040-03-01T15:00:00Z")["id"]

    assert rig.cli("agenda", "--since", "2040-03-01", "--until", "2040-03-02").out.splitlines() == [
        "alice's agenda from Thu 2040-03-01 00:00 to Fri 2040-03-02 23:59, Asia/Tokyo",
        "",
        "Thu 2040-03-01",
        rf"  23:59  {first[-12:]}  Home/General  Two lines \x1b[2J",
        "",
        "Fri 2040-03-02",
        f"  00:00  {second[-12:]}  Home/General  [reminder] Look",
    ]


def test_only_a_terminal_gets_texts_cut_to_its_width(rig, alice, monkeypatch):
    send(rig, alice, text := "長い" * 60)
    assert text in rig.cli("agenda").out
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)

    last = rig.cli("agenda").out.splitlines()[-1]

    assert last.endswith("…")
    assert len(last) + sum(c in "長い" for c in last) == 80


def test_search_wants_every_word_and_looks_at_the_conversation_too(rig, alice):
    alice.add_strand(title="Büro")
    send(rig, alice, "The STRASSE is closed")
    succeed(rig, "send", "closed today", "--strand", "Büro", "--at", "in 2h")

    assert texts(rig, "--search", "closed straße") == ["The STRASSE is closed"]
    assert texts(rig, "--search", "BÜRO") == texts(rig, "--strand", "büro") == ["closed today"]
    assert "Nothing of the kind" in rig.cli("agenda", "--search", ".*").out


def test_a_span_in_the_past_shows_what_became_of_its_messages(rig, alice):
    plan_id = send(rig, alice, "done", at="now")
    rig.start()
    rig.wait_for(plan_id, State.SENT)

    assert items(rig) == []
    assert [(item["text"], item["state"]) for item in items(rig, "--since", "yesterday")] == [
        ("done", "sent")
    ]


def test_a_span_that_is_backwards_or_too_full_is_refused(rig, alice, monkeypatch):
    send(rig, alice, "tick", "--repeat", "FREQ=HOURLY")
    monkeypatch.setattr(agenda_rules, "MOST_ITEMS", 200)

    assert len(items(rig)) >= 166
    refuse(rig, 2, "more than the 200 items", "agenda", "--until", "9999-01-01")
    refuse(rig, 2, "ends before it begins", "agenda", "--until", "yesterday")
    refuse(rig, 2, ".csv or .ics", "agenda", "--out", "agenda.xlsx")


def test_titles_are_renewed_when_old_and_cost_nothing_until_then(rig, box, alice):
    send(rig, alice)
    alice.app.schedule("to nowhere", ago(-7200), "ak:strand:AQ" + "x" * 42)
    rig.sync()
    items(rig)
    alice.rename(alice.strand_id, "Lobby")
    before = len(box.requests)

    assert [item["strand_title"] for item in items(rig)] == ["General", None]
    assert len(box.requests) == before
    age_titles(rig)
    assert [item["strand_title"] for item in items(rig)] == ["Lobby", None]


@pytest.mark.parametrize("trouble", ["down", "hanging"])
def test_the_agenda_does_without_its_station(rig, box, alice, trouble):
    succeed(rig, "send", "hello", "--strand", "General", "--at", "in 1h")
    age_titles(rig)
    parked = gate(box, "subscribe") if trouble == "hanging" else box.go_down()

    assert [item["strand_title"] for item in items(rig, *(() if parked else ("--strand", "General")))] == [
        "General"
    ]
    if parked:
        parked.open()


def test_no_exported_cell_is_a_formula_and_each_text_is_whole(rig, alice, tmp_path):
    alice.rename(alice.realm_id, "=cmd|' /C calc'!A0")
    for number, text in enumerate(AWKWARD):
        alice.app.schedule(text, datetime(2040, 3, 1, 9, number, tzinfo=UTC).timestamp())
    rig.sync()

    ran = rig.cli("agenda", *MARCH, "--out", path := tmp_path / "week.CSV")

    assert f"Wrote {len(AWKWARD)} items" in ran.out
    assert path.stat().st_mode & 0o077 == 0
    rows = list(csv.DictReader(io.StringIO(path.read_bytes().decode("utf-8-sig"), newline="")))
    assert [
        cell for row in rows for cell in row.values() if cell.lstrip().startswith(tuple("=+-@\uff1d"))
    ] == []
    assert [row["text"].removeprefix("'") for row in rows] == AWKWARD
    assert (rows[0]["at"], rows[0]["strand"]) == ("2040-03-01T10:00:00+01:00", alice.strand_id)


def test_a_calendar_has_an_event_for_each_item(rig, alice, tmp_path):
    send(rig, alice, AWKWARD[-2], at="2040-03-01T09:00:00Z")
    succeed(rig, "remind", "water", "--at", "2040-03-02T09:00:00Z", "--repeat", "daily", "--count", "2")

    succeed(rig, "agenda", *MARCH, "--out", path := tmp_path / "week.ics")

    events = Calendar.from_ical(path.read_bytes()).walk("VEVENT")
    assert [event.start for event in events] == [datetime(2040, 3, day, 9, tzinfo=UTC) for day in (1, 2, 3)]
    assert len({event["uid"] for event in events}) == 3
    assert (events[0]["location"], events[2]["summary"]) == ("Home/General", "water")
    assert events[0]["description"].replace("\u2060", "") == AWKWARD[-2].replace("\r", "")
    assert unquote(events[0]["x-sendlater-text"]) == AWKWARD[-2]


def test_list_and_show_are_blind_until_they_are_told_to_reveal(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    alice.rename(alice.strand_id, f"{MARKER} title")
    plan_id = send(rig, alice, f"{MARKER} text\nsecond line")
    succeed(rig, "remind", TARGET, "--note", f"{MARKER} note", "--at", "in 2h")
    succeed(rig, "strands")

    for words in (("list",), ("list", "--strand", alice.strand_id), ("show", plan_id)):
        blind = rig.cli(*words).out + rig.cli(*words, "--json").out
        assert plan_id[-12:] in blind
        assert [secret for secret in (MARKER, alice.strand_id[-8:], TARGET[-8:]) if secret in blind] == []
    reminder, message = succeed(rig, "list", "--reveal")["items"]
    assert (reminder["text"], reminder["target_ref"]) == (f"{MARKER} note", TARGET)
    assert (message["strand"], message["strand_title"]) == (alice.strand_id, f"{MARKER} title")
    assert succeed(rig, "show", plan_id, "--reveal").items() >= message.items()
    assert f"    {MARKER} text\n    second line\n" in rig.cli("show", plan_id, "--reveal").out
    assert f"Home/{MARKER} title  {MARKER} text second line" in rig.cli("list", "--reveal").out


def test_each_look_is_audited_for_each_holder_that_it_shows(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    plan_id = alice.app.schedule("hers", ago(-3600))
    rig.enrol(box, "bob").app.schedule("his", ago(-60))
    rig.sync()

    for words in (
        ("agenda", "--holder", "alice"),
        ("show", plan_id, "--reveal"),
        ("list", "--reveal"),
        ("list",),
    ):
        succeed(rig, *words)

    assert audited(rig) == [
        ("agenda", "alice", None),
        ("show --reveal", "alice", plan_id),
        ("list --reveal", "alice", None),
        ("list --reveal", "bob", None),
    ]


def test_a_fleet_that_only_relays_shows_no_text_and_echoes_no_title(rig, box, alice, monkeypatch, tmp_path):
    box.inject(faults.Rejected("policy_denied"))
    plan_id = send(rig, alice, at="now")
    rig.start()
    rig.wait_for(plan_id, State.FAILED)
    rig.stop()
    monkeypatch.setenv("SENDLATER_RELAY_ONLY", "true")

    for words in (
        ("agenda", "--out", tmp_path / "week.csv"),
        ("show", plan_id, "--reveal"),
        ("list", "--reveal"),
        ("list", "--reveal", "--state", "sent"),
    ):
        ran = rig.cli(*words, "--json")
        assert (ran.status, ran.json["error"]["code"]) == (2, "relay_only")
    assert rig.cli("retry", plan_id).out.startswith(f"{plan_id} is frozen")
    assert not (tmp_path / "week.csv").exists()
    assert requests(box, "list_strands") == []


def test_what_retention_has_erased_is_revealed_as_nothing(rig, alice):
    succeed(rig, "cancel", plan_id := send(rig, alice))
    rig.sql("UPDATE deliveries SET plan = NULL")

    assert succeed(rig, "show", plan_id, "--reveal").items() >= {"text": None, "strand": None}.items()


def test_the_json_of_an_agenda_is_plain_ascii_like_any_other(rig, alice):
    alice.app.schedule(text := "ünï 👩‍💻 \x7f\x9b\x1b", ago(-60))
    rig.sync()

    ran = rig.cli("agenda", "--json")

    assert ran.json["items"][0]["text"] == text
    assert ran.out == json.dumps(ran.json, indent=2) + "\n"


@pytest.mark.parametrize("suffix", ["csv", "ics"])
def test_an_export_imports_again_with_every_text_whole_and_doubles_nothing(rig, alice, tmp_path, suffix):
    for number, text in enumerate(AWKWARD):
        alice.app.schedule(text, datetime(2040, 3, 1, 9, number, tzinfo=UTC).timestamp())
    rig.sync()
    send(rig, alice, "**Yes**", "--markdown", "--reply-to", alice.post("Well?"), at="2040-03-02T09:00:00Z")
    series = send(rig, alice, "daily", "--repeat", "daily", "--count", "2", at="2040-03-03T09:00:00Z")
    succeed(rig, "remind", "water", "--at", "2040-03-04T09:00:00Z")

    def messages():
        holder = rig.client.holder(None)
        found = rig.client.agenda(holder, AgendaQuery(until=LAST_INSTANT)).items
        return [
            (item.planned.due_at, *item.revealed.content) for item in found if item.planned.kind == "send"
        ]

    before, revisions = messages(), alice.entries
    succeed(rig, "agenda", *MARCH, "--out", path := tmp_path / f"week.{suffix}")

    assert (succeed(rig, "import", path)["counts"]["created"], alice.entries) == (0, revisions)

    succeed(rig, "series", "stop", series)
    for item in items(rig, *MARCH):
        succeed(rig, "cancel", item["id"])
    succeed(rig, "holder", "remove", "alice", "--yes")
    rig.add(alice.bundle)
    succeed(rig, "import", path)

    assert messages() == before
