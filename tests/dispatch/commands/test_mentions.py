"""A mention names exactly one member, and lasts for as long as its words are in the text."""

from datetime import timedelta

import pytest

from dispatch.commands import mentions
from dispatch.model.deliveries import State
from sandbox import faults
from sendlater import BadInput, Scheduler
from tests.support.commands import refuse, said, send, succeed
from tests.support.pipeline import ago, requests


@pytest.fixture
def ann(alice):
    return alice.add_member("Ann Lee", handle="ann:example.org")


@pytest.fixture
def bo(alice):
    return alice.add_member("Bo", handle="bo:example.org")


def content_of(holder, plan_id):
    return holder.app.read(plan_id)["message_payload"]["content"]


def mentioned(holder, plan_id):
    return [mention["subject_account_id"] for mention in content_of(holder, plan_id).get("mentions", [])]


def refused(rig, holder, status, words, *people):
    options = [word for person in people for word in ("--mention", person)]
    return said(
        refuse(rig, status, words, "send", "hi", "--strand", holder.strand_id, "--at", "in 1h", *options)
    )


def test_a_mention_reaches_the_conversation_and_the_echo_says_whom_it_chose(rig, alice, ann):
    ran = rig.cli(
        "send", "Over to you, @Ann.", "--strand", alice.strand_id, "--at", "now", "--mention", "ann"
    )
    rig.start()

    rig.wait_for(rig.deliveries()[0].id, State.SENT)
    assert "It mentions Ann Lee (ann:example.org)." in ran.out
    assert alice.messages[0].content["mentions"] == [
        {
            "kind": "mention",
            "subject_account_id": ann,
            "display_name_at_time": "Ann Lee",
            "handle_at_time": "ann:example.org",
            "mention_text_original": "@Ann",
        }
    ]


def test_every_name_of_one_person_makes_one_mention(rig, alice, ann, bo):
    spellings = ("@ann", "ANN  lee", "ann:example.org", "ann@example.org", ann["principal_id"])

    plan_id = send(rig, alice, "hello", *(word for each in spellings for word in ("--mention", each)))

    assert mentioned(alice, plan_id) == [ann]
    assert content_of(alice, plan_id)["body"] == "hello"


def test_nobody_or_two_people_are_refused_with_the_choices(rig, alice, ann):
    other = alice.add_member("ann")

    assert "'ann:example.org' for 'Ann Lee'" in refused(
        rig, alice, 2, "No member of that conversation", "anne"
    )
    assert repr(other["principal_id"]) in refused(rig, alice, 2, "More than one member", "ann")
    assert alice.entries == {}


def test_someone_at_another_station_goes_by_principal_id(rig, alice):
    far = alice.add_member("Far Away", foreign=True)

    refused(rig, alice, 2, far["principal_id"], "Far Away")

    assert mentioned(alice, send(rig, alice, "hi", "--mention", far["principal_id"])) == [far]


def test_a_member_of_the_realm_who_is_not_in_the_circle_cannot_be_mentioned_there(rig, alice, ann):
    private = alice.add_strand(circle=True)

    refuse(rig, 2, "No member", "send", "hi", "--strand", private, "--at", "in 1h", "--mention", "ann")


def test_names_are_asked_for_in_batches_and_only_up_to_the_limit(rig, box, alice, monkeypatch):
    last = [alice.add_member(f"Member {number}") for number in range(70)][-1]

    assert mentioned(alice, send(rig, alice, "hi", "--mention", "Member 69")) == [last]
    assert [len(requests(box, name)) for name in ("profiles", "snapshot")] == [2, 1]

    monkeypatch.setattr(mentions, "MOST_NAMED_MEMBERS", 64)
    refused(rig, alice, 2, "a principal id", "Member 69")
    refused(rig, alice, 2, "at most 50 people", *["Member 69"] * 51)
    assert mentioned(alice, send(rig, alice, "hello", "--mention", last["principal_id"])) == [last]
    assert len(requests(box, "profiles")) == 3


@pytest.mark.parametrize(
    ("operation", "body"),
    [
        ("read_realm", '{"member_ids": 7}'),
        ("read_realm", '{"member_ids": [{"kind": "account", "account_id": {"principal_id": 1}}]}'),
        ("profiles", '{"profiles": [null]}'),
        ("profiles", "[]"),
    ],
)
def test_a_malformed_answer_about_people_is_the_stations_error(rig, box, alice, ann, operation, body):
    box.inject(faults.RawReply(200, body), operation)

    refused(rig, alice, 1, "is not Arkret, so the people to mention cannot be found", "ann")


def test_an_edit_keeps_those_still_in_the_text_and_warns_of_the_rest(rig, alice, ann, bo):
    theirs = [
        {"kind": "mention", "subject_account_id": account, "mention_text_original": words}
        for account, words in ((ann, "@ann"), (bo, "@bo"))
    ]
    content = {"kind": "ak.content.text", "body": "@ann and @bo, look", "mentions": theirs}
    payload = {"strand_id": alice.strand_id, "track_name": "discussion", "content": content}
    plan_id = alice.app.schedule("", ago(-3600), payload=payload)
    rig.sync()

    ran = rig.cli("edit", plan_id, "--text", "@Ann: look, and tell @bob")

    assert content_of(alice, plan_id)["mentions"] == theirs[:1]
    assert said(ran) == "Warning: It no longer mentions '@bo', since the new text does not name them."


def test_a_mention_that_had_no_words_outlasts_an_edit_and_another_can_be_added(rig, alice, ann, bo):
    plan_id = send(rig, alice, "look", "--mention", "ann")

    for _ in range(2):
        assert (
            rig.cli("edit", plan_id, "--text", "look again", "--mention", "bo", "--mention", "ann").err == ""
        )

    assert mentioned(alice, plan_id) == [ann, bo]
    assert list(alice.entries.values()) == [2]


def test_an_edit_keeps_what_else_the_block_holds_and_names_what_goes_with_the_old_text(rig, alice):
    files = [{"blob_ref": "ak:blob:one"}]
    content = {"kind": "ak.content.text", "body": "old", "formatted_body": "<b>old</b>", "attachments": files}
    payload = {"strand_id": alice.strand_id, "track_name": "discussion", "content": content}
    plan_id = alice.app.schedule("", ago(-3600), payload=payload)
    rig.sync()

    ran = rig.cli("edit", plan_id, "--text", "new")

    assert content_of(alice, plan_id) == {
        "kind": "ak.content.text",
        "body": "new",
        "format": "plain",
        "attachments": files,
    }
    assert "rich formatting went with the old text" in ran.err


def test_a_move_drops_only_those_who_are_not_there_so_that_the_message_still_goes(rig, alice, ann):
    elsewhere = alice.add_strand(alice.add_realm())
    plan_id = send(rig, alice, "@ann look", "--mention", "ann")
    succeed(rig, "edit", plan_id, "--strand", alice.add_strand())
    assert mentioned(alice, plan_id) == [ann]

    ran = rig.cli("edit", plan_id, "--strand", elsewhere, "--at", "now")
    rig.start()

    assert "'Ann Lee (ann:example.org)', since they are not in that conversation" in ran.err
    rig.wait_for(plan_id, State.SENT)
    assert [message.strand_id for message in alice.messages] == [elsewhere]


def test_every_occurrence_of_a_series_has_the_mention(rig, alice, ann):
    send(rig, alice, "@ann stand-up", "--mention", "ann", "--repeat", "daily")

    items = succeed(rig, "agenda")["items"]

    assert [item["mentions"] for item in items] == [["Ann Lee (ann:example.org)"]] * 7


def test_a_program_mentions_people_too(rig, alice, ann, bo):
    with Scheduler() as scheduler:
        where = {"strand": alice.strand_id, "at": timedelta(hours=1)}
        delivery = scheduler.send("hi", mentions=["ann"], **where)
        scheduler.edit(delivery.id, mentions=["bo"])

        assert mentioned(alice, delivery.id) == [ann, bo]
        with pytest.raises(BadInput, match="list of strings"):
            scheduler.send("hi", mentions="ann", **where)
