"""Naming a person, and what commands say about encrypted Strands."""

from datetime import timedelta

import pytest

import sendlater
from dispatch.model.deliveries import State
from tests.support.commands import refuse, said, succeed
from tests.support.encrypted import events, in_a_group
from tests.support.membership import consenting
from tests.support.pipeline import requests, texts
from tests.support.waiting import wait_until


@pytest.fixture
def box(make_box):
    """Only a Station with a change feed lists its Realms."""
    return make_box()


@pytest.fixture
def alice(rig, box):
    return consenting(rig, box)


def to(rig, person, *options):
    return succeed(rig, "send", "hello", "--to", person, "--at", "in 1h", *options)["id"]


def strand_of(rig, plan_id):
    return succeed(rig, "show", plan_id, "--reveal")["strand"]


def refuse_to(rig, words, person, *options):
    return refuse(rig, 2, words, "send", "hello", "--to", person, "--at", "in 1h", *options)


def test_a_person_goes_by_handle_display_name_or_principal_id(rig, alice):
    alice.mls.add_direct("Carol")
    bob = alice.mls.add_direct("Bob Lee", handle="bob:example.org")

    for typed in ("bob", "@bob", "bob:example.org", "bob lee", bob.peer["principal_id"]):
        assert strand_of(rig, to(rig, typed)) == bob.strand_id

    assert "@bob:example.org" in rig.cli("send", "hi", "--to", "bob", "--at", "in 2h").out


def test_only_the_name_that_is_acted_on_is_read_again(rig, box, alice):
    for name in ("ann", "bob", "cy"):
        alice.mls.add_direct(name)
    to(rig, "bob")
    before = len(requests(box, "profiles"))

    to(rig, "ann")

    assert (before, len(requests(box, "profiles"))) == (3, 4)


def test_a_name_that_fits_nobody_or_several_lists_the_choices(rig, alice):
    twins = [alice.mls.add_direct("Ann", handle=f"ann{n}:example.org") for n in (1, 2)]
    stranger = alice.mls.add_contact("Dan")

    assert "'ann1:example.org'" in said(refuse_to(rig, "More than one", "Ann"))
    assert "start the conversation" in said(refuse_to(rig, "'ann2:example.org'", "zed"))
    refuse_to(rig, "no direct conversation with that contact", stranger["principal_id"])
    refuse_to(rig, "names nobody", " ")
    refuse_to(rig, "not to both", "ann1", "--strand", twins[0].strand_id)
    refuse_to(rig, "authority to pin", "ann1", "--pin")
    assert rig.deliveries() == []


def test_someone_at_another_station_has_no_name_but_can_be_written_to(rig, alice):
    far = alice.mls.add_direct("Fay", foreign=True)

    refuse_to(rig, far.peer["principal_id"], "Fay")

    assert strand_of(rig, to(rig, far.peer["principal_id"])) == far.strand_id


def test_a_strand_cannot_draw_direct_messages_by_its_title(rig, alice):
    bob = alice.mls.add_direct("bob")
    alice.rename(alice.strand_id, "@bob")

    assert strand_of(rig, to(rig, "bob")) == bob.strand_id
    assert (
        strand_of(rig, succeed(rig, "send", "hi", "--strand", "@bob", "--at", "in 1h")["id"]) == bob.strand_id
    )


def test_a_key_names_one_message_to_one_person(rig, alice):
    for name in ("ann", "bob"):
        alice.mls.add_direct(name)

    assert to(rig, "bob", "--key", "k") == to(rig, "bob", "--key", "k")
    refuse(rig, 3, "says something else", "send", "hello", "--to", "ann", "--at", "in 1h", "--key", "k")


def test_without_consent_nobody_is_looked_up_and_the_way_to_give_it_is_named(rig, box):
    rig.enrol(box).mls.add_direct("bob")

    refuse_to(rig, "enrol --unlock --encrypted", "bob")

    assert requests(box, "contacts") == []


def test_send_says_at_once_that_it_will_wait_for_the_group_and_that_twins_both_go(rig, alice):
    room = alice.mls.add_realm(role="member")
    command = ("send", "hello", "--strand", room.strand_id, "--at", "2040-01-01 09:00")

    first, second = rig.cli(*command), rig.cli(*command)

    assert (first.status, "group_not_joined" in first.err, "ak.mls.commit" in first.err) == (0, True, True)
    assert "both will be sent" in said(second)


def test_strands_shows_what_is_encrypted_or_direct_and_what_to_do(rig, box):
    alice, direct = in_a_group(rig, box, direct=True)
    outside = alice.mls.add_realm("Board", role="member")

    items = {item["id"]: item for item in succeed(rig, "strands")["items"]}

    assert {
        strand_id: [item[name] for name in ("encrypted", "direct", "peer", "sendable", "reason")]
        for strand_id, item in items.items()
    } == {
        alice.strand_id: [False, False, None, True, None],
        direct.strand_id: [True, True, direct.peer["principal_id"], True, None],
        outside.strand_id: [True, False, None, False, "group_not_joined"],
    }
    assert items[direct.strand_id]["name"] == "@bob"
    assert "open their own app" in " ".join(rig.cli("strands").out.split())


def test_an_import_a_draft_and_the_python_api_all_reach_a_person(rig, box, tmp_path):
    alice, direct = in_a_group(rig, box, direct=True)
    (named := tmp_path / "named.csv").write_text("to,at,text\nbob,in 1h,named\n")
    (bare := tmp_path / "bare.csv").write_text("at,text\nin 1h,bare\n")
    succeed(rig, "import", named)
    succeed(rig, "import", bare, "--to", "bob")
    succeed(rig, "draft", "set", "@bob", "draft")
    succeed(rig, "draft", "schedule", "@bob", "--at", "in 1h")
    with sendlater.Scheduler() as scheduler:
        scheduler.send("python", to="bob", at=timedelta(hours=1))

    for delivery in rig.deliveries():
        rig.client.send_now(delivery)
        rig.wait_for(delivery.id, State.SENT)

    assert sorted(texts(alice)) == ["bare", "draft", "named", "python"]
    assert ({message.strand_id for message in alice.messages}, box.unreadable) == ({direct.strand_id}, [])


def test_a_series_goes_on_to_a_person_across_a_commit(rig, box):
    alice, direct = in_a_group(rig, box, direct=True)
    succeed(rig, "send", "daily", "--to", "bob", "--at", "in 2s", "--repeat", "daily")
    wait_until(lambda: len(rig.deliveries()) == 2 and alice.messages, what="the series' second occurrence")
    second = max(rig.deliveries(), key=lambda delivery: delivery.due_at)
    direct.update()

    rig.client.send_now(second)

    rig.wait_for(second.id, State.SENT)
    assert [(m.text, m.epoch) for m in alice.messages] == [
        ("daily", direct.epoch - 1),
        ("daily", direct.epoch),
    ]
    assert box.unreadable == []


def test_a_mention_in_an_encrypted_realm_is_hidden_from_the_station(rig, box):
    _, room = in_a_group(rig, box)
    plan_id = succeed(rig, "send", "hi", "--strand", "Team", "--at", "now", "--mention", "alice")["id"]

    rig.wait_for(plan_id, State.SENT)

    [event] = events(box)
    assert (len(room.read(event)["mentions"]), b"mentions" in box.submits[0].body) == (1, False)


def test_an_import_refuses_a_name_that_is_both_a_strand_and_a_person(rig, alice, tmp_path):
    bob = alice.mls.add_direct("bob")
    alice.rename(alice.strand_id, "Bob")
    (file := tmp_path / "rows.csv").write_text("to,at,text\nbob,in 1h,hello\n")
    assert "Both a Strand and a person" in " ".join(
        (ran := rig.cli("import", file)).err.split() + ran.out.split()
    )

    file.write_text("to,at,text\n@bob,in 1h,direct\n#bob,in 2h,public\n")
    succeed(rig, "import", file)

    assert [strand_of(rig, delivery.id) for delivery in rig.deliveries()] == [bob.strand_id, alice.strand_id]
