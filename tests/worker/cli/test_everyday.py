"""The echoes, keys, free-text reminders, filters and completion that make the commands usable from day to day."""

import subprocess
import sys

import pytest

from dispatch.channels.sentences import in_words
from dispatch.model.deliveries import State
from dispatch.model.wakeup import WakeUp
from sendlater import Scheduler
from tests.support.commands import TARGET, heard, refuse, send, succeed, use_webhook
from tests.support.pipeline import ago
from worker import cli

NINE_IN_TOKYO = "2040-03-01T00:00:00Z"


@pytest.fixture
def box(make_box):
    return make_box()


def ids(rig, *options):
    return [item["id"] for item in succeed(rig, "list", *options)["items"]]


def test_every_echo_names_the_conversation_and_the_time_in_the_holders_zone(rig, box):
    alice = box.add_holder("alice")
    rig.add(alice.bundle | {"timezone": "Asia/Tokyo"})
    alice.add_strand(title="Random")
    plan_id, at = alice.app.schedule("from the app", 2_214_172_800), ("--at", NINE_IN_TOKYO)
    rig.sync()
    succeed(rig, "draft", "set", alice.strand_id, "drafted")

    for words in (
        ("edit", plan_id, "--text", "edited"),
        ("retry", plan_id),
        ("cancel", plan_id),
        ("send", "hello", "--strand", alice.strand_id, *at),
        ("send", "pinned", "--strand", "General", "--pin", *at),
        ("send", "daily", "--strand", "General", "--repeat", "daily", *at),
        ("remind", "#general", *at),
        ("snooze", "General", "--until", NINE_IN_TOKYO),
        ("pin", "add", TARGET, "--in", "General", *at),
        ("draft", "schedule", "General", *at),
    ):
        said = rig.cli(*words).out
        assert ("Home/General" in said, "Thu 2040-03-01 09:00:00 JST" in said) == (True, True), said
    moved = rig.cli("edit", send(rig, alice, at=NINE_IN_TOKYO), "--strand", "Random", "--shift", "1h").out
    assert " in Home/Random, due Thu 2040-03-01 10:00:00 JST" in moved
    assert "It was in Home/General, due Thu 2040-03-01 09:00:00 JST" in moved
    assert "2040-03-01 09:00:00 JST" in rig.cli("list").out


def test_a_cancel_while_the_station_is_down_still_succeeds_and_names_the_strand_by_its_id(rig, box, alice):
    plan_id = send(rig, alice)
    box.go_down()

    ran = rig.cli("cancel", plan_id)

    assert (ran.status, ran.out.startswith(f"Cancelled {plan_id} in {alice.strand_id}, ")) == (0, True)


def test_a_key_makes_a_repeat_do_nothing_even_after_its_time_a_rename_or_an_outage(rig, box, alice):
    first = succeed(rig, "send", "hello", "--strand", "General", "--key", "one", "--at", "now")
    alice.rename(alice.strand_id, "Lobby")
    succeed(rig, "strands")
    box.go_down()
    again = ("send", "hello", "--key", "one", "--at", first["due_at"], "--strand")

    assert succeed(rig, *again, "General") == succeed(rig, *again, alice.strand_id) == first
    assert "nothing was added" in rig.cli(*again, "Lobby").out
    with Scheduler() as scheduler:
        assert scheduler.find("one").id == first["id"]
    assert len(alice.entries) == 1


def test_a_near_miss_is_told_what_it_needs(rig, alice):
    reminder = succeed(rig, "remind", "water", "--at", "in 1h")["id"]
    moved = succeed(rig, "edit", reminder, "--shift", "1h")["id"]
    series = send(rig, alice, "daily", "--repeat", "daily")

    refuse(rig, 3, f"is now {moved}; edit that", "edit", reminder, "--shift", "1h")
    refuse(rig, 2, "a series' id does", "cancel", series[-8:])
    assert len(succeed(rig, "agenda", "--until", "3d")["items"]) == 4
    for text, warned in (("@ann, look", True), ("ann@example.org", False)):
        assert (
            "notifies nobody" in rig.cli("send", text, "--strand", "General", "--at", "in 9d").err
        ) is warned


def test_a_key_names_one_thing(rig, alice):
    alice.add_strand(title="Random")
    keyed = ("--key", "one", "--at", "in 1h")
    pinned = [succeed(rig, "send", "hello", "--strand", "General", "--pin", *keyed) for _ in range(2)]
    reminders = [succeed(rig, "remind", "water", "--key", "two", "--at", "in 1h") for _ in range(2)]

    assert (pinned[0], reminders[0]) == (pinned[1], reminders[1])
    refuse(rig, 3, "says something else", "send", "hello", "--strand", "Random", *keyed)
    refuse(rig, 3, "says something else", "send", "other", "--strand", "General", *keyed)
    refuse(rig, 3, "says something else", "remind", "hello", *keyed)
    refuse(rig, 2, "not a series", "remind", "water", "--repeat", "daily", *keyed)
    refuse(rig, 2, "not blank", "remind", "water", "--key", "", "--at", "in 1h")
    assert len(alice.entries) == 2


def test_a_reminder_of_free_text_fires_with_that_text_and_about_nothing(rig, alice, receiver):
    use_webhook(rig, receiver, "--reveal")
    reminder = succeed(rig, "remind", "#1 priority: the dentist", "--at", "now")
    rig.start()

    rig.wait_for(reminder["id"], State.SENT)
    [(type_, data)] = heard(rig, receiver)
    assert (data["note"], data["standalone"]) == ("#1 priority: the dentist", True)
    assert in_words(WakeUp("id", type_, "", data))[1] == "#1 priority: the dentist"


def test_a_strands_title_alone_is_free_text_and_a_malformed_id_is_not(rig, alice):
    succeed(rig, "remind", "General", "--at", "in 1h")

    assert [(item["text"], item["strand"]) for item in succeed(rig, "agenda")["items"]] == [("General", None)]
    refuse(rig, 2, "target is malformed", "remind", TARGET[:-1], "--at", "in 1h")
    refuse(rig, 2, "no Strand called", "remind", "#genral", "--at", "in 1h")
    refuse(rig, 2, "empty", "remind", " ", "--at", "in 1h")


def test_the_filters_of_list_compose(any_rig, box, make_box):
    rig, alice = any_rig, any_rig.enrol(box)
    alice.add_strand(title="Random")
    overdue, far = alice.app.schedule("overdue", ago(7200)), send(rig, alice, at=NINE_IN_TOKYO)
    random = succeed(rig, "send", "elsewhere", "--strand", "Random", "--at", "in 1h")["id"]
    reminder = succeed(rig, "remind", "#random", "--at", "in 2h")["id"]
    pin = succeed(rig, "pin", "add", TARGET, "--in", "Random", "--at", "in 3h")["id"]
    succeed(rig, "cancel", cancelled := send(rig, alice, at="in 4h"))
    bobs = send(rig, rig.enrol(other := make_box(), "bob"), at="in 5h")
    rig.sync()

    assert ids(rig, "--overdue") == ids(rig, "--since", "3h ago", "--until", "now") == [overdue]
    assert ids(rig, "--since", "2040-03-01", "--until", "2040-03-01", "--tz", "Asia/Tokyo") == [far]
    assert ids(rig, "--since", "2040-03-01", "--tz", "America/New_York") == []
    assert ids(rig, "--since", "3h", "--overdue") == [overdue]
    assert rig.cli("list", "--since", "2040-03-01", "--tz", "UTC").err.startswith(
        "Due from Thu 2040-03-01 00:00:00 UTC"
    )
    assert ids(rig, "--reason", "cancelled_by_command") == [cancelled]
    assert ids(rig, "--station", f"{other.url.upper()}/") == [bobs]
    assert ids(rig, "--strand", "Random", "--holder", "alice", "--oldest-first") == [random, reminder, pin]
    assert ids(rig, "--strand", "General", "--holder", "alice", "--state", "scheduled") == [far, overdue]
    refuse(rig, 2, "several holders", "list", "--strand", "Random")
    refuse(rig, 2, "--station is not valid", "list", "--station", "nowhere")
    refuse(rig, 2, "not a reason code", "list", "--reason", "\udcff")
    refuse(rig, 2, "ends before it begins", "list", "--since", "tomorrow", "--until", "yesterday")


def test_a_cursor_goes_on_in_the_order_that_was_asked_for(rig, alice):
    made = [send(rig, alice, f"number {number}", at=NINE_IN_TOKYO) for number in range(3)]

    page = succeed(rig, "list", "--oldest-first", "--limit", "2")

    assert [item["id"] for item in page["items"]] + ids(
        rig, "--oldest-first", "--after", page["next_cursor"]
    ) == made


@pytest.fixture
def complete(monkeypatch, capsys):
    def offered(line):
        with monkeypatch.context() as patch:
            patch.setenv("_SENDLATER_COMPLETE", "complete_bash")
            patch.setenv("COMP_WORDS", f"sendlater {line}")
            patch.setenv("COMP_CWORD", str(len(line.split(" "))))
            capsys.readouterr()
            with pytest.raises(SystemExit):
                cli.run([])
        out, err = capsys.readouterr()
        assert err == ""
        return out.split()

    return offered


def test_the_shell_is_offered_commands_options_holders_and_safe_names_without_a_request(
    rig, box, alice, complete
):
    rig.enrol(box, "bob")
    alice.add_strand(alice.add_realm(title="Work"), title="General")
    awkward = alice.add_strand(title="Q3 $(plans) & `more`")
    succeed(rig, "strands", "--holder", "alice")
    before = len(box.requests)

    assert complete("age") == ["agenda"]
    assert complete("edit x --sh") == ["--shift"]
    assert complete("agenda --holder ") == ["alice", "bob"]
    assert complete("send hi --holder alice --strand ") == ["home/general", "q3-plans-more", "work/general"]
    assert complete("draft show --holder alice Q") == ["Q3-plans-more"]
    assert complete("send hi --strand ") == []
    assert len(box.requests) == before
    succeed(rig, "send", "hi", "--holder", "alice", "--strand", "Q3-plans-more", "--at", "in 1h")
    assert ids(rig, "--holder", "alice", "--strand", awkward)


def test_completion_creates_no_database(complete, tmp_path):
    assert complete("agenda --holder ") == []
    assert not (tmp_path / "home").exists()


def test_a_command_that_only_reads_sqlite_loads_no_library_that_it_does_not_need(rig, alice):
    succeed(rig, "send", "hello", "--strand", "General", "--at", "in 1h")

    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "worker", "agenda"],
        capture_output=True,
        text=True,
        check=True,
    )

    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "Home/General  hello" in ran.stdout
    assert loaded & {"aiohttp", "celery", "icalendar", "psycopg", "sqlalchemy", "structlog"} == {"sqlalchemy"}
