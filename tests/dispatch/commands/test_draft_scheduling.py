"""A draft becomes a plan, and nothing but its text becomes part of the Event."""

import json

import pytest

from dispatch.model.deliveries import State
from sandbox import faults
from tests.dispatch.commands.app_entries import app_drafts, app_sees, copies, draft_key, meanwhile
from tests.support.commands import TARGET, refuse, said, succeed


def schedule(rig, holder):
    ran = rig.cli("draft", "schedule", holder.strand_id, "--at", "in 1h", "--json")
    assert ran.status == 0, ran.err
    return ran


def test_the_event_is_the_one_that_send_would_make(rig, alice):
    succeed(rig, "draft", "set", alice.strand_id, "first thoughts")
    private = {"history": ["first thoughts"], "draft_key": draft_key(alice)}
    content = {"body": "*Hello*", "format": "markdown", **private}
    app_drafts(alice, None, content=content, written=1, cursor=3)

    ran = rig.cli("draft", "schedule", alice.strand_id, "--at", "now", "--json")
    rig.start()
    rig.wait_for(ran.json["id"], State.SENT)

    [message] = alice.messages
    event = json.loads(message.raw)
    assert event["payload"] == {
        "strand_id": alice.strand_id,
        "track_name": "discussion",
        "content": {"kind": "ak.content.text", "body": "*Hello*", "format": "markdown"},
    }
    for secret in (draft_key(alice).split(":")[2], alice.app.device_id, "first thoughts", "draft"):
        assert secret.encode() not in message.raw
    assert app_sees(alice) is None
    assert f"kept as copy {copies(rig, alice)['*Hello*']}" in said(ran)


def test_a_scheduled_draft_is_gone_so_it_cannot_be_scheduled_twice(rig, alice):
    succeed(rig, "draft", "set", alice.strand_id, "hello")

    ran = schedule(rig, alice)

    assert (ran.err, ran.json["state"]) == ("", "scheduled")
    refuse(rig, 2, "no such draft", "draft", "schedule", alice.strand_id, "--at", "in 1h")
    assert list(alice.entries) == [f"ak.scheduled_send.v1:{ran.json['id']}"]
    assert rig.sql("SELECT * FROM draft_copies") == []


def test_a_draft_for_another_target_needs_a_strand(rig, alice):
    app_drafts(alice, "hello", target_ref=alice.realm_id)
    command = ("draft", "schedule", alice.realm_id, "--at", "in 1h")

    refuse(rig, 2, "--strand", *command)
    plan_id = succeed(rig, *command, "--strand", alice.strand_id, "--reply-to", TARGET)["id"]

    payload = alice.app.read(plan_id)["message_payload"]
    assert (payload["strand_id"], payload["reply_to_id"]) == (alice.strand_id, TARGET)


def test_a_draft_that_changes_while_it_is_scheduled_stays(rig, box, alice):
    app_drafts(alice, "hello")

    with meanwhile(box, "put", lambda: app_drafts(alice, "the next message")):
        ran = schedule(rig, alice)

    assert alice.app.read(ran.json["id"])["message_payload"]["content"]["body"] == "hello"
    assert app_sees(alice) == "the next message"
    assert "The message is scheduled, but" in said(ran)


def test_a_failure_to_delete_the_draft_is_no_failure_to_schedule(rig, box, alice):
    app_drafts(alice, "hello")
    box.inject(faults.Problem(503, "temporarily_unavailable"), "delete", times=None)

    ran = schedule(rig, alice)

    assert "the draft may still be there" in said(ran)
    assert [entry["id"] for entry in succeed(rig, "audit")["items"]] == [ran.json["id"]]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"kind": "ak.content.image", "body": "cat.png"}, "neither plain text nor Markdown"),
        ({"body": "{}", "format": "prosemirror_json"}, "neither plain text nor Markdown"),
        ({"body": 7}, "neither plain text nor Markdown"),
        ({"body": ""}, "text is empty"),
    ],
)
def test_a_draft_that_is_not_a_text_stays(rig, alice, content, words):
    key = app_drafts(alice, None, content=content)

    refuse(rig, 2, words, "draft", "schedule", alice.strand_id, "--at", "in 1h")

    assert alice.entries == {key: 1}


def test_a_draft_for_an_encrypted_strand_stays(rig, alice):
    key = app_drafts(alice, "hello")
    alice.encrypt(alice.strand_id)

    refuse(rig, 2, "scope_encrypted", "draft", "schedule", alice.strand_id, "--at", "in 1h")

    assert alice.entries == {key: 1}


def test_an_older_text_is_not_sent_in_place_of_one_that_cannot_be_read(rig, alice):
    app_drafts(alice, "older")
    alice.rotate_secret()
    rig.add(alice.new_bundle())
    alice.app.write_unreadable(draft_key(alice))

    refuse(rig, 1, "cannot be read", "draft", "schedule", alice.strand_id, "--at", "in 1h")

    assert rig.deliveries() == []
