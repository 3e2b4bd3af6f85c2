"""Pin Events, and the scan that reads them back."""

import pytest

from tests.support.bare_client import Client, pin, scan, scope_of

UNKNOWN = "ak:message:AdkQ-RmB1a8zyc52yl9GWAsodQ_EUle1WAVZqbO7pc19"


def post(client, strand_id):
    scope = scope_of(client, strand_id)
    event = client.message(payload={"strand_id": strand_id}, scope_ref=scope, realm_id=scope["realm_id"])
    assert client.submit(event).status == 200
    return event["event_id"].replace(":event:", ":message:")


def test_a_hidden_target_gets_the_very_answer_that_a_missing_one_does(box, alice, client):
    private, other_private = alice.add_strand(circle=True), alice.add_strand(circle=True)
    secret, circle, bob = post(client, private), scope_of(client, private), Client(box.add_holder("bob"))
    public = post(client, alice.strand_id)

    answers = [
        pin(client, "add", UNKNOWN, rank="a"),
        pin(client, "add", secret, rank="a"),
        pin(client, "add", private, home=alice.realm_id, rank="a"),
        pin(client, "add", secret, other_private, scope_of(client, other_private), rank="a"),
        pin(client, "add", post(client, alice.add_strand(alice.add_realm())), rank="a"),
        pin(client, "add", post(bob, bob.holder.strand_id), rank="a"),
        pin(client, "add", public, home=bob.holder.strand_id, rank="a"),
        pin(client, "add", public, home=private, rank="a"),
        pin(client, "add", public, scope=circle, rank="a"),
        pin(client, "remove", secret),
        pin(client, "reorder", secret, rank="a"),
    ]

    assert answers[0].problem == (404, "not_found")
    documents = [answer.json | {"instance": None} for answer in answers]
    assert documents == documents[:1] * len(answers)


def test_a_circle_may_pin_what_is_its_own_or_realm_wide(alice, client):
    private = alice.add_strand(circle=True)
    circle = scope_of(client, private)

    for home in (private, circle["circle_id"]):
        for target in (post(client, private), alice.strand_id):
            assert pin(client, "add", target, home, circle, rank="a").json["commit"]["stream_ref"] == circle


def test_a_reorder_needs_a_pin_and_an_expected_rank_must_hold(alice, client):
    target = post(client, alice.strand_id)

    assert pin(client, "reorder", target, rank="b").json["reason_code"] == "pin_target_not_pinned"
    assert pin(client, "add", target, rank="a").status == 200
    assert pin(client, "reorder", target, rank="b", expected_rank="A").problem == (409, "failed_precondition")
    assert pin(client, "reorder", target, rank="b", expected_rank="a").status == 200
    assert pin(client, "remove", target, expected_rank="a").problem == (409, "failed_precondition")
    assert pin(client, "remove", target, expected_rank="b").status == 200
    assert pin(client, "reorder", target, rank="c").json["reason_code"] == "pin_target_not_pinned"


@pytest.mark.parametrize(
    ("action", "members"),
    [
        ("add", {}),
        ("add", {"rank": "a-b"}),
        ("add", {"rank": "a", "note": "in plain text"}),
        ("add", {"rank": "a", "expected_rank": "a"}),
        ("add", {"rank": "a", "pin_scope": {"kind": "realm", "id": UNKNOWN}}),
        ("remove", {"rank": "a"}),
        ("reorder", {"rank": "a", "expected_rank": ""}),
    ],
)
def test_a_pin_payload_is_closed(alice, client, action, members):
    assert pin(client, action, alice.strand_id, **members).problem == (422, "schema_violation")


def test_a_scan_pages_either_way_and_withholds_what_is_hidden(alice, client):
    alice.add_strand(create_event_visible=False)
    stream = scope_of(client, alice.strand_id)

    def page(**bound):
        answer = scan(client, stream, **bound).json
        views = answer["committed_events"]
        return [(view["commit"]["stream_position"], "event" in view) for view in views], answer["truncated"]

    assert page(after_position=None) == ([(0, True), (1, True)], True)
    assert page(after_position=3) == ([(4, False)], False)
    assert page(before_position=None) == ([(4, False), (3, True)], True)
    assert page(before_position=1) == ([(0, True)], False)


def test_a_scan_needs_one_bound_a_limit_and_a_stream_of_ones_own(box, alice, client):
    stream = scope_of(client, alice.strand_id)

    assert scan(client, stream).status == 422
    assert scan(client, stream, after_position=None, before_position=None).status == 422
    assert scan(client, stream, after_position=None, limit=1001).status == 422
    assert scan(Client(box.add_holder("bob")), stream, after_position=None).problem == (404, "not_found")
