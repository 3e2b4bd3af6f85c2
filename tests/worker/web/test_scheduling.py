"""Messages, reminders, their keys and their pages."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from sandbox import faults
from tests.support.commands import succeed
from tests.support.web import Api, refusal

MESSAGE = {"text": "hello", "strand": "General", "at": "in 1h"}


def keyed(api, key, body=MESSAGE, path="/v1/messages"):
    return api.post(path, json=body, headers={"Idempotency-Key": quote(key)})


def test_a_message_is_edited_sent_now_and_shown_as_the_command_shows_it(api, rig, alice):
    path = f"/v1/deliveries/{api.schedule('<b>first</b>')['id']}"
    api.succeed("PATCH", path, json={"text": "<b>second</b> ✓"})
    rig.start()
    sent = rig.wait_for(api.succeed("POST", f"{path}/send-now")["id"], "sent")
    rig.stop()

    assert [message.text for message in alice.messages] == ["<b>second</b> ✓"]
    assert api.succeed("GET", f"{path}?reveal=true") == succeed(rig, "show", sent.id, "--reveal")
    assert refusal(api.delete(path)) == (409, "too_late")
    actors = {row["actor"] for row in succeed(rig, "audit")["items"] if row["command"] in ("send", "edit")}
    assert [api.succeed("GET", "/v1/me")["token"] in actor for actor in actors] == [True]


def test_a_holders_lists_have_the_members_that_the_commands_print(api, rig, alice):
    api.schedule()
    api.succeed("POST", "/v1/reminders", 201, json={"note": "pills", "at": "in 2h"})

    assert api.succeed("GET", "/v1/deliveries?reveal=true") == succeed(rig, "list", "--reveal")
    assert api.succeed("GET", "/v1/agenda")["items"] == succeed(rig, "agenda")["items"]
    assert [api.succeed("GET", "/v1/holder")] == succeed(rig, "holder", "list")["items"]
    strands = api.succeed("GET", "/v1/strands", params={"realm": alice.realm_id})
    assert strands == succeed(rig, "strands", "--realm", alice.realm_id)


def test_each_message_after_the_first_costs_one_request_and_a_repeat_none(api, box):
    keyed(api, "first")
    before = len(box.requests)

    assert [keyed(api, key).status_code for key in ("a", "b", "a")] == [201, 201, 200]
    assert len(box.requests) - before == 2


def test_a_key_schedules_once_across_servers_and_the_command_line(api, rig, make_web):
    secret, key = api.headers["Authorization"].split()[1], "order 7/é"

    def post(url):
        with Api(url, secret) as client:
            return keyed(client, key)

    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(post, [api.url, make_web(rig).url] * 3))

    [only] = rig.deliveries()
    assert {reply.json().get("id") for reply in replies} == {only.id}, [reply.text for reply in replies]
    assert succeed(rig, "send", "hello", "--strand", "General", "--at", "now", "--key", key)["id"] == only.id
    assert [each["id"] for each in api.succeed("GET", "/v1/deliveries", params={"key": key})["items"]] == [
        only.id
    ]
    assert keyed(api, key, MESSAGE | {"at": "2001-01-01T00:00:00Z"}).status_code == 200
    assert refusal(keyed(api, key, MESSAGE | {"text": "other"})) == (409, "conflict")
    assert refusal(keyed(api, key, {"note": "x", "at": "in 1h"}, "/v1/reminders")) == (409, "conflict")


def test_a_write_whose_outcome_is_unknown_names_its_plan_and_its_key_settles_it(api, rig, box):
    api.schedule("the Strand is known after this")
    lost = [
        box.inject(faults.DropReply(), "put", times=None),
        box.inject(faults.DropRequest(), "get", times=None),
    ]

    unknown = keyed(api, "k")
    for fault in lost:
        fault.clear()

    assert refusal(unknown) == (504, "outcome_unknown")
    assert keyed(api, "k").json()["id"] == unknown.json()["id"]
    assert len(rig.deliveries()) == 2


@pytest.mark.parametrize("oldest_first", [False, True])
def test_pages_hold_each_delivery_once_although_others_arrive_between_them(api, oldest_first):
    ids = [api.schedule(str(n), at=f"2040-01-0{2 + n // 3}T09:00:00Z")["id"] for n in range(5)]
    query, seen = {"limit": 2, "oldest_first": oldest_first}, []

    while True:
        page = api.succeed("GET", "/v1/deliveries", params=query)
        seen += [item["id"] for item in page["items"]]
        if page["next_cursor"] is None:
            break
        query["after"] = page["next_cursor"]
        api.schedule(query["after"], at="2040-01-01T09:00:00Z" if oldest_first else "2040-01-09T09:00:00Z")

    assert seen == (ids if oldest_first else ids[::-1])


def test_bad_input_is_named_and_schedules_nothing(api, rig):
    as_json = {"headers": {"Content-Type": "application/json"}}
    for options, cause in (
        ({"json": MESSAGE | {"at": "yesterday 9am"}}, "past"),
        ({"json": MESSAGE | {"text": " "}}, "empty"),
        ({"json": MESSAGE | {"text": "\ud800"}}, "`text`"),
        ({"json": MESSAGE | {"markdown": "yes"}}, "`markdown`"),
        ({"json": MESSAGE | {"mentions": [1]}}, "`mentions`"),
        ({"json": MESSAGE | {"to": "bob"}}, "`strand` or `to`"),
        ({"json": MESSAGE | {"repeat": "daily"}}, "'repeat'"),
        ({"json": MESSAGE | {"strand": "Nowhere"}}, "'Nowhere'"),
        ({"json": {"text": "hello"}}, "`at`"),
        ({"data": MESSAGE}, "Content-Type"),
        ({"data": b"\xff{", **as_json}, "body"),
        ({"data": "[" * 100_000, **as_json}, "body"),
        ({"data": '{"text": ' + "9" * 5000 + "}", **as_json}, "body"),
    ):
        reply = api.post("/v1/messages", **options)
        assert refusal(reply) == (422, "bad_input"), cause
        assert cause in reply.json()["detail"]
    assert refusal(api.get("/v1/deliveries?after=nonsense")) == (422, "bad_input")
    assert refusal(api.put("/v1/messages")) == (405, "method_not_allowed")
    assert rig.deliveries() == []
