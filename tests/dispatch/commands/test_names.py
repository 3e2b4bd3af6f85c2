"""Strands go by their titles, and a stored title never decides where a message goes."""

from datetime import timedelta

import pytest

from dispatch.commands import names
from sandbox import faults
from sendlater import BadInput, Scheduler
from tests.support.commands import TARGET, age_titles, refuse, said, succeed
from tests.support.privacy import MARKER, everything_stored
from worker.storage import new_master_key

IN_AN_HOUR = ("--at", "in 1h")


@pytest.fixture
def box(make_box):
    """Only a Station with a change feed lists its Realms."""
    return make_box()


def goes_to(rig, holder, name, *options):
    plan = succeed(rig, "send", "hello", "--strand", name, *IN_AN_HOUR, *options)
    return holder.app.read(plan["id"])["message_payload"]["strand_id"]


def refused(rig, name, words):
    return said(refuse(rig, 2, words, "send", "hello", "--strand", name, *IN_AN_HOUR))


def operations(box, action):
    before = len(box.requests)
    action()
    return [request.operation for request in box.requests[before:] if request.operation != "describe"]


@pytest.mark.parametrize(
    "name",
    [
        "Q3 Plän/B",
        " q3  PLA\u0308N / b",
        "#Q3 Plän/B",
        "Home/Q3 Plän/B",
        "home / #q3 plän/b",
        "home/q3-plän-b",
    ],
)
def test_a_strand_answers_to_each_spelling_of_its_title(rig, alice, name):
    planning = alice.add_strand(title="Q3 Plän/B")

    assert goes_to(rig, alice, name) == planning


def test_a_strand_answers_to_an_ending_of_its_id_that_is_too_long_to_be_chance(rig, alice):
    assert goes_to(rig, alice, alice.strand_id[-6:]) == alice.strand_id
    refused(rig, alice.strand_id[-3:], "has no Strand called")


def test_an_unknown_name_is_refused_with_the_likeliest_choice_first(rig, alice):
    for number in range(12):
        alice.add_strand(title=f"Topic {number}")
    alice.add_strand(title="Releases")

    message = refused(rig, "relases", "alice has no Strand called 'relases'; write 'Home/Releases' or ")

    assert message.endswith("or another that 'sendlater strands' lists.")
    assert alice.entries == {}


def test_a_title_in_two_realms_is_refused_with_choices_that_work(rig, alice):
    work = alice.add_realm(title="Work")
    other = alice.add_strand(work, title="General")

    refused(rig, "General", "Several Strands are called 'General'; write 'Home/General' or 'Work/General'.")

    assert goes_to(rig, alice, "Work/General") == other
    assert goes_to(rig, alice, "General", "--realm", work) == other


def test_two_strands_of_one_name_are_told_apart_by_their_ids(rig, alice):
    twin = alice.add_strand(title="general")

    refused(rig, "Home/General", f"{twin[-8:]!r} for 'Home/general'")

    assert goes_to(rig, alice, twin[-8:]) == twin


def test_an_archived_strand_gives_way_only_within_its_realm(rig, alice):
    alice.archive(alice.strand_id)
    successor = alice.add_strand(title="General")
    assert goes_to(rig, alice, "General") == successor

    alice.archive(successor)
    alice.add_strand(alice.add_realm(title="Work"), title="General")

    refused(rig, "General", "Several Strands")


def test_a_title_that_has_passed_to_another_strand_goes_there(rig, alice):
    elsewhere = alice.add_strand(alice.add_realm(title="Work"), title="Ops")
    assert goes_to(rig, alice, "General") == alice.strand_id

    alice.rename(alice.strand_id, "Old")
    alice.rename(elsewhere, "General")

    assert goes_to(rig, alice, "General") == elsewhere
    assert goes_to(rig, alice, "Old") == alice.strand_id
    refused(rig, "Ops", "has no Strand called")


def test_a_title_that_has_passed_to_another_realm_goes_there(rig, alice):
    work = alice.add_realm(title="Work")
    other = alice.add_strand(work, title="General")
    assert goes_to(rig, alice, "Home/General") == alice.strand_id

    alice.rename(alice.realm_id, "Work")
    alice.rename(work, "Home")

    assert goes_to(rig, alice, "Home/General") == other


def test_a_realm_that_was_just_joined_makes_a_known_title_ambiguous(rig, alice):
    goes_to(rig, alice, "General")

    alice.add_strand(alice.add_realm(title="Work"), title="General")

    refused(rig, "General", "Several Strands")


def test_a_twin_in_another_known_realm_is_seen_once_that_realm_s_titles_are_old(rig, alice):
    work = alice.add_realm(title="Work")
    goes_to(rig, alice, "General")
    alice.add_strand(work, title="General")
    age_titles(rig)

    refused(rig, "General", "Several Strands")


def test_a_known_title_costs_the_same_however_many_realms_there_are(rig, box, alice):
    for number in range(15):
        alice.add_strand(alice.add_realm(title=f"Realm {number}"), title=f"Topic {number}")

    first, second = (operations(box, lambda: goes_to(rig, alice, "General")) for _ in range(2))

    assert first.count("list_strands") == 16
    assert second == ["subscribe", "list_strands", "snapshot", "put"]


def test_a_name_with_its_realm_asks_only_that_realm(rig, box, alice):
    alice.add_strand(alice.add_realm(title="Work"), title="Ops")

    assert operations(box, lambda: goes_to(rig, alice, "Work/Ops")).count("list_strands") == 1


def test_a_run_of_messages_from_a_program_shares_its_look_ups_and_still_finds_a_new_strand(rig, box, alice):
    with Scheduler() as scheduler:

        def send(name, text="hello"):
            return scheduler.send(text, strand=name, at=timedelta(hours=1))

        made = operations(box, lambda: [send("General", f"number {number}") for number in range(10)])
        new = alice.add_strand(title="New")

        assert made.count("list_strands") < 5
        assert alice.app.read(send("#new").id)["message_payload"]["strand_id"] == new
        with pytest.raises(BadInput, match="no Strand called 'Old'"):
            send("Old")


def test_a_title_that_cannot_be_confirmed_is_not_sent_to(rig, box, alice):
    goes_to(rig, alice, "General")
    box.inject(faults.Problem(503, "temporarily_unavailable"), "list_strands", times=None)

    refuse(rig, 1, "cannot be found by its name", "send", "again", "--strand", "General", *IN_AN_HOUR)

    assert len(alice.entries) == 1
    assert goes_to(rig, alice, alice.strand_id) == alice.strand_id


def test_a_station_without_a_feed_has_names_in_the_realms_that_were_listed(rig, make_box):
    alice = rig.enrol(make_box(feed=False))
    refused(rig, "General", "'sendlater strands --realm'")

    [listed] = succeed(rig, "strands", "--realm", alice.realm_id)["items"]

    assert (listed["realm_title"], listed["name"]) == ("Home", "Home/General")
    assert goes_to(rig, alice, "Home/General") == alice.strand_id
    alice.rename(alice.realm_id, "Attic")
    refused(rig, "Home/General", "write 'Attic/General'")


def test_a_strand_without_a_title_has_a_name_that_can_be_typed(rig, alice):
    secret = alice.add_realm(title="Secret")
    main, side = alice.add_strand(secret), alice.add_strand(secret)

    shown = {item["id"]: item["name"] for item in succeed(rig, "strands")["items"]}

    assert (shown[main], shown[side]) == ("Secret", f"Secret/{side[-8:]}")
    assert [goes_to(rig, alice, shown[each]) for each in (main, side)] == [main, side]


def test_more_strands_than_the_limit_go_by_id_alone(rig, alice, monkeypatch):
    monkeypatch.setattr(names, "MOST_STRANDS", 1)
    alice.add_strand(title="Second")

    refused(rig, "General", "give the Strand's id")

    assert rig.sql("SELECT * FROM directories") == []


def test_every_command_that_takes_a_strand_takes_its_name(rig, alice):
    general = alice.strand_id

    reminders = [
        succeed(rig, "remind", "#general", *IN_AN_HOUR),
        succeed(rig, "remind", "General", "--note", "look", *IN_AN_HOUR),
    ]
    pins = [
        succeed(rig, "pin", "add", TARGET, "--in", "General", *IN_AN_HOUR),
        succeed(rig, "send", "read me", "--strand", "General", "--pin", *IN_AN_HOUR)["pins"][0],
    ]
    succeed(rig, "send", "daily", "--strand", "General", "--repeat", "daily", *IN_AN_HOUR)
    succeed(rig, "remind", "#general", "--repeat", "daily", *IN_AN_HOUR)
    targeted = [
        succeed(rig, *arguments)
        for arguments in (
            ("snooze", "General", "--until", "in 1h"),
            ("saved", "add", "General"),
            ("saved", "remove", "General"),
            ("draft", "set", "General", "first"),
            ("draft", "show", "General"),
            ("draft", "discard", "General"),
            ("draft", "set", "General", "second"),
        )
    ]
    drafted = succeed(rig, "draft", "schedule", "General", *IN_AN_HOUR)

    assert {document["target_ref"] for document in targeted} == {general}
    assert {
        succeed(rig, "show", each["id"], "--reveal")["strand"] for each in [*reminders, *pins, drafted]
    } == {general}
    assert {item["strand"] for item in succeed(rig, "agenda")["items"]} == {general}
    assert succeed(rig, "pin", "list", "General")["items"] == []
    for words in (("draft", "show"), ("draft", "discard"), ("saved", "remove"), ("pin", "list")):
        refuse(rig, 2, "write 'Home/General'", *words, "Genral")


def test_titles_are_sealed_outlast_a_key_rotation_and_go_with_their_holder(any_rig, box, monkeypatch):
    rig, alice = any_rig, any_rig.enrol(box)
    strand_id = alice.add_strand(alice.add_realm(title=f"{MARKER} Realm"), title=f"{MARKER} Strand")
    succeed(rig, "strands")
    assert len(rig.sql("SELECT * FROM directories")) == 1
    assert MARKER.encode() not in everything_stored(rig)
    assert strand_id.encode() not in everything_stored(rig)

    new_key = new_master_key()
    monkeypatch.setenv("SENDLATER_MASTER_KEY", f"{new_key},{rig.env['SENDLATER_MASTER_KEY']}")
    succeed(rig, "keys", "rotate")
    monkeypatch.setenv("SENDLATER_MASTER_KEY", new_key)

    assert operations(box, lambda: goes_to(rig, alice, "General")).count("list_strands") == 1
    assert succeed(rig, "holder", "remove", "alice", "--yes")["removed"]["directories"] == 1


def test_a_damaged_directory_is_read_again(rig, alice):
    succeed(rig, "strands")
    rig.sql("UPDATE directories SET value = :value", value=b"\x01damaged")

    assert goes_to(rig, alice, "General") == alice.strand_id


def test_a_title_stays_text_in_an_error_and_an_echo(rig, alice):
    title = "\x1b[31mRed\x02at\x03\n{due}"
    strand_id = alice.add_strand(title=title)

    error = rig.cli("send", "hello", "--strand", "Red", *IN_AN_HOUR).err
    echo = rig.cli("send", "hello", "--strand", strand_id, *IN_AN_HOUR).out

    for printed in (error, echo):
        assert r"\x1b[31mRed\x02at\x03\n{due}" in printed
        assert printed.rstrip("\n").isprintable()
