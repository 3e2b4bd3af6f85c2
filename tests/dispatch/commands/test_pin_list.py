"""`pin list`, on what other devices and odd Stations make of a stream."""

import json
from dataclasses import replace

import pytest

from dispatch.station import events
from sandbox import faults
from tests.support.bare_client import Client, pin, scan, scope_of
from tests.support.commands import refuse, said, succeed
from tests.support.pins import pinned, post
from tests.support.pipeline import requests


def test_a_reorder_keeps_the_note_that_an_app_wrote(rig, alice):
    room, app = alice.mls.add_realm(october=True), Client(alice)
    strand = room.strand_id
    context = {"epoch": str(room.epoch), "group_state_ref": room.state_ref}
    note = {
        "version": "1.0",
        "content_type": "text/plain",
        "encryption_context": context,
        "ciphertext": "AAAA",
    }
    pin(app, "add", strand, strand, realm_id=room.realm_id, rank="a", note=note)
    moved = pin(app, "reorder", strand, strand, realm_id=room.realm_id, rank="b").json["commit"]["event_ref"]

    assert succeed(rig, "pin", "list", strand) == {
        "items": [{"target_ref": strand, "rank": "b", "has_note": True, "event_id": moved}],
        "conflicts": [],
        "refused": [],
        "complete": True,
    }


def test_a_target_changed_before_and_after_its_strand_moved_is_in_conflict(rig, alice):
    a, b, app = post(alice, "a"), post(alice, "b"), Client(alice)
    pin(app, "add", a, rank="a")
    pin(app, "add", b, rank="b")
    alice.move_to_new_circle(alice.strand_id)
    removal = succeed(rig, "pin", "remove", a)["id"]
    rig.start()
    rig.wait_for(removal, "sent")

    listed = succeed(rig, "pin", "list", alice.strand_id)

    assert [each["target_ref"] for each in listed["items"]] == [b]
    [conflict] = listed["conflicts"]
    heads = {(head["action"], head["rank"], head["circle_id"] is None) for head in conflict["heads"]}
    assert (conflict["target_ref"], heads) == (a, {("add", "a", True), ("remove", None, False)})
    assert rig.cli("pin", "list", alice.strand_id).out.partition("IN CONFLICT")[2].count(a) == 2


def test_a_stream_is_read_in_pages_up_to_a_limit(rig, box, alice, monkeypatch):
    message = post(alice)
    pin(Client(alice), "add", message, rank="a")
    monkeypatch.setattr(events, "_EVENTS_PER_PAGE", 1)

    assert (pinned(rig, alice.strand_id), len(requests(box, "scan"))) == ([message], 6)

    monkeypatch.setattr(events, "_MOST_PAGES", 3)
    refuse(rig, 1, "more Events in that Realm than sendlater reads", "pin", "list", alice.strand_id)


def test_a_page_that_is_too_large_is_asked_for_in_smaller_ones(rig, box, alice, monkeypatch):
    messages = [post(alice, letter * 5000) for letter in "abc"]
    pin(Client(alice), "add", messages[0], rank="a")
    monkeypatch.setattr(events, "_SCAN", replace(events._SCAN, cap=12_000))

    assert pinned(rig, alice.strand_id) == messages[:1]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda views: views.pop(0),
        lambda views: views[1].pop("event"),
        lambda views: views[-1]["event"]["payload"].update(rank="forged"),
        lambda views: views[-1]["event"].update(payload=[]),
    ],
)
def test_a_history_with_holes_is_listed_with_a_warning(rig, box, alice, spoil):
    app = Client(alice)
    pin(app, "add", alice.strand_id, rank="a")
    page = scan(app, scope_of(app, alice.strand_id), after_position=None, limit=9).json
    spoil(page["committed_events"])
    box.inject(faults.RawReply(200, json.dumps(page)), "scan")

    ran = rig.cli("pin", "list", alice.strand_id, "--json")

    assert (ran.status, ran.json["complete"], "may be wrong" in said(ran)) == (0, False, True)
    assert "forged" not in ran.out


def test_an_answer_that_is_no_page_is_never_taken_for_an_empty_list(rig, box, alice):
    backwards = [{"commit": {"stream_position": position}} for position in (1, 0)]

    for page in (
        {},
        {"committed_events": [], "truncated": True},
        {"committed_events": {}, "truncated": False},
        {"committed_events": [7], "truncated": False},
        {"committed_events": backwards, "truncated": False},
    ):
        box.inject(faults.RawReply(200, json.dumps(page)), "scan")
        refuse(rig, 1, "an answer that is not Arkret", "pin", "list", alice.strand_id)
