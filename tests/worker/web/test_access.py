"""Derived from the table of routes, so that a route or page which is added later is tested too."""

import re
from dataclasses import dataclass

import pytest

from dispatch.model.tokens import Role
from tests.support.commands import succeed
from worker.web.access import Access
from worker.web.app import create_app
from worker.web.door import Door
from worker.web.openapi import endpoints

ENDPOINTS = list(endpoints(create_app(Door(None, None, None, None), None)))
GUARDED = [endpoint for endpoint in ENDPOINTS if endpoint.access]
# Each of these holds nothing of any holder.
PUBLIC = {"/healthz", "/metrics", "/openapi.json", "/readyz"}
PUBLIC |= {"/", "/console/sign-in", "/console/sign-out", "/console/static/{name}"}

# What alice has written, and what her conversation is called.
TEXT, NOTE, REPEATED, TITLE = PRIVATE = ("zebra-text", "zebra-note", "zebra-series", "zebra-title")
# Each is tried on every route, which refuses or ignores what it does not know.
QUERIES = (
    {},
    {"holder": "alice"},
    {"reveal": "true"},
    {"holder": "alice", "reveal": "true"},
    {"holder": "alice", "strand": "zebra"},
    {"key": "alices-key"},
)
# What a route needs before it looks at whose the thing in its path is.
BODIES = {"PATCH": {"text": "changed"}, "POST": {}}
BODIES |= {path: {"action": "cancel", "all": {}} for path in ("/v1/bulk", "/v1/bulk/preview")}


@dataclass
class World:
    web: object
    # Alice's, by the name of the path's parameter. The first of each is used where one will do.
    things: dict

    def paths(self, endpoint):
        names = re.findall(r"{(\w+)}", endpoint.path)
        count = max((len(self.things[name]) for name in names), default=1)
        return [
            endpoint.path.format(
                **{name: self.things[name][index % len(self.things[name])] for name in names}
            )
            for index in range(count)
        ]

    def asker(self, secret):
        """A page is asked with a session, which is begun now, and any other route with the token itself."""
        bearer = self.web.client(secret)
        has_pages = any(type(endpoint.access) is not Access for endpoint in GUARDED)
        browser = self.web.sign_in(secret) if has_pages and secret else self.web.client()

        def ask(endpoint, path=None, **options):
            client = bearer if type(endpoint.access) is Access else browser
            body = (
                {"json": BODIES.get(endpoint.path) or BODIES.get(endpoint.method)} if client is bearer else {}
            )
            return client.request(endpoint.method, path or self.paths(endpoint)[0], **body, **options)

        return ask

    def state(self):
        rig = self.web.rig
        return [
            rig.client.pauses(),
            *(rig.sql(f"SELECT * FROM {t}") for t in ("deliveries", "series", "holders", "subscriptions")),
        ]


@pytest.fixture
def world(make_web, rig, box, receiver):
    alice, _ = rig.enrol(box), rig.enrol(box, "bob")
    strand = alice.add_strand(title=TITLE)
    hers, there = ("--holder", "alice", "--at", "in 1h", "--tz", "UTC"), ("--strand", strand)
    message = succeed(rig, "send", TEXT, *there, *hers, "--key", "alices-key")
    reminder = succeed(rig, "remind", NOTE, *hers)
    series = succeed(rig, "send", REPEATED, *there, *hers, "--repeat", "daily")
    succeed(rig, "strands", "--holder", "alice", "--realm", alice.realm_id)
    subscription = succeed(rig, "subscription", "add", receiver.url, "--holder", "alice")
    things = {
        "subscription_id": [subscription["id"]],
        "delivery_id": [message["id"], reminder["id"]],
        "series_id": [series["id"]],
        "holder": ["alice"],
    }
    return World(make_web(rig, http_rate=10_000), things)


def statuses(ask, which):
    return {f"{endpoint.method} {endpoint.path}": ask(endpoint).status_code for endpoint in which}


def other_than(found, *expected):
    assert found
    return {route: status for route, status in found.items() if status not in expected}


def meant_for(role):
    return [endpoint for endpoint in GUARDED if role in endpoint.access.rule(endpoint.method).roles]


def test_every_route_says_who_it_is_for():
    assert {endpoint.path for endpoint in ENDPOINTS if not endpoint.access} == PUBLIC


def test_only_a_preview_is_posted_without_counting_as_a_write():
    """The tests below take a route's word for whether it writes."""
    reads = [endpoint for endpoint in GUARDED if not endpoint.access.rule(endpoint.method).writes]

    assert {endpoint.path for endpoint in reads if endpoint.method != "GET"} == {"/v1/bulk/preview"}


@pytest.mark.parametrize("ending", ["absent", "revoked", "expired"])
def test_every_route_refuses_a_token_that_is(ending, world):
    rig, before = world.web.rig, world.state()
    askers = [world.asker(None if ending == "absent" else world.web.token(name)) for name in ("alice", None)]
    if ending == "revoked":
        for token in rig.client.tokens(None):
            succeed(rig, "token", "revoke", token.id)
    rig.sql("UPDATE tokens SET expires_at = created_at WHERE :expired", expired=ending == "expired")

    for ask in askers:
        for endpoint in GUARDED:
            reply = ask(endpoint)
            is_sent_to_sign_in = reply.status_code == 303 and "sign-in" in reply.headers["Location"]
            assert reply.status_code == 401 or (type(endpoint.access) is not Access and is_sent_to_sign_in), (
                endpoint
            )
    assert world.state() == before


@pytest.mark.parametrize(("holder", "role"), [("alice", Role.HOLDER), (None, Role.OPERATOR)])
def test_every_route_refuses_the_other_role_and_every_write_a_read_only_token(holder, role, world):
    writes = [endpoint for endpoint in GUARDED if endpoint.access.rule(endpoint.method).writes]
    others = [endpoint for endpoint in GUARDED if endpoint not in meant_for(role)]
    before = world.state()

    assert other_than(statuses(world.asker(world.web.token(holder, read_only=True)), writes), 403) == {}
    assert other_than(statuses(world.asker(world.web.token(holder)), others), 403) == {}
    assert world.state() == before


def test_to_another_holder_everything_of_hers_is_like_what_does_not_exist(world):
    ask, before = world.asker(world.web.token("bob")), world.state()
    about_one_thing = [endpoint for endpoint in meant_for(Role.HOLDER) if "{" in endpoint.path]

    for endpoint in about_one_thing:
        for path in world.paths(endpoint):
            [hers] = [thing for things in world.things.values() for thing in things if thing in path]
            unknown = hers[:-6] + "000000"
            reply, other = ask(endpoint, path), ask(endpoint, path.replace(hers, unknown))
            assert reply.status_code == 404, (endpoint, reply.text)
            if type(endpoint.access) is Access:
                assert reply.text.replace(hers[:-6], "").replace(hers[-6:], "") == other.text.replace(
                    hers[:-6], ""
                ).replace("000000", "")
    assert about_one_thing
    assert world.state() == before


def everything_answered(world, holder, which):
    ask = world.asker(world.web.token(holder))
    # What only reads goes first, while there is still something to see.
    tour = sorted(which, key=lambda endpoint: endpoint.access.rule(endpoint.method).writes)
    replies = [ask(e, path, params=query) for e in tour for path in world.paths(e) for query in QUERIES]
    assert [reply.url for reply in replies if reply.status_code in (401, 500)] == []
    return "\n".join(reply.text for reply in replies)


def test_her_own_answers_hold_all_that_the_next_two_tests_look_for(world):
    said = everything_answered(world, "alice", [endpoint for endpoint in GUARDED if endpoint.method == "GET"])

    assert [word for word in (*PRIVATE, *world.things["delivery_id"]) if word not in said] == []


def test_no_list_of_another_holder_holds_anything_of_hers(world):
    # Only what has ended has an event.
    succeed(world.web.rig, "cancel", world.things["delivery_id"][1])
    said = everything_answered(world, "bob", [endpoint for endpoint in GUARDED if "{" not in endpoint.path])

    endings = [
        thing[-8:] for name in ("delivery_id", "series_id", "subscription_id") for thing in world.things[name]
    ]
    assert [word for word in (*PRIVATE, *endings) if word in said] == []


def test_no_answer_to_an_operator_holds_a_text_a_note_or_a_title(world):
    said = everything_answered(world, None, GUARDED)

    assert world.things["delivery_id"][0] in said
    assert [word for word in PRIVATE if word in said] == []
