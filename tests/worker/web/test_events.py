from concurrent.futures import ThreadPoolExecutor

import pytest
from standardwebhooks import Webhook

from dispatch.runtime.event_watch import EventWatch
from tests.support.commands import succeed
from tests.support.events import cancelled, listed, subscribe, taken, wait_until_pushed
from tests.support.waiting import wait_until
from tests.support.web import Api, refusal


def ids(page):
    return [event["data"]["id"] for event in page["items"]]


@pytest.fixture
def begin_waiting(monkeypatch):
    """Returns the future reply to a reader, once the server has found nothing for it."""
    waiting, wait = [], EventWatch.wait
    monkeypatch.setattr(EventWatch, "wait", lambda *arguments: waiting.append(1) or wait(*arguments))

    def begin(api):
        reply = pool.submit(api.get, "/v1/events", params={"after": "now", "wait": 50})
        wait_until(lambda: waiting, what="the reader to wait")
        return reply

    with ThreadPoolExecutor(1) as pool:
        yield begin


def test_a_holder_reads_their_own_events_and_an_operator_everybodys(rig, box, alice, api, operator):
    first, his, last = cancelled(rig, alice), cancelled(rig, rig.enrol(box, "bob")), cancelled(rig, alice)

    page = api.succeed("GET", "/v1/events?limit=1")
    rest = api.succeed("GET", "/v1/events", params={"after": page["next_cursor"]})

    assert (ids(page), ids(rest)) == ([first], [last])
    assert page["items"] == [rig.client.events(None).events[0].as_json()]
    assert ids(operator.succeed("GET", "/v1/events")) == [first, his, last]
    assert ids(operator.succeed("GET", "/v1/events?holder=bob")) == [his]
    assert refusal(api.get("/v1/events?holder=bob")) == (404, "not_found")


def test_a_waiting_reader_gets_what_a_command_ends(rig, alice, api, begin_waiting):
    reply = begin_waiting(api)
    ended = cancelled(rig, alice)

    assert ids(reply.result().json()) == [ended]


def test_a_token_that_is_revoked_during_a_wait_gets_no_event(rig, alice, api, begin_waiting):
    reply = begin_waiting(api)
    succeed(rig, "token", "revoke", rig.client.tokens(None)[0].id)
    cancelled(rig, alice)

    assert reply.result().status_code == 401


def test_a_server_that_stops_gives_a_waiting_reader_its_cursor(rig, alice, web, begin_waiting):
    cancelled(rig, alice)
    with Api(web.url, web.token("alice")) as api:
        reply = begin_waiting(api)
        web.close()

        assert reply.result().json() == {"items": [], "next_cursor": str(rig.store.latest_cursor())}


def test_a_bad_request_for_events_is_refused_with_its_cause(rig, alice, api):
    start = api.succeed("GET", "/v1/events")["next_cursor"]
    cancelled(rig, alice)
    rig.client.prune(0, 0)

    assert refusal(api.get(f"/v1/events?after={start}")) == (409, "cursor_expired")
    assert refusal(api.get("/v1/events?after=7-0123456789abcdef")) == (409, "cursor_unknown")
    for name, value in (("after", "yesterday"), ("wait", "61"), ("wait", "nan"), ("limit", "0")):
        reply = api.get("/v1/events", params={name: value})
        assert (reply.status_code, f"`{name}`" in reply.json()["detail"]) == (422, True)


def test_a_holder_subscribes_to_their_own_events_and_manages_that(
    make_rig, sqlite_url, make_web, box, receiver
):
    rig = make_rig(sqlite_url, allow_private="127.0.0.1")
    alice, bob, web = rig.enrol(box), rig.enrol(box, "bob"), make_web(rig)
    api = web.client(web.token("alice"))
    added = api.succeed(
        "POST", "/v1/subscriptions", 201, json={"url": receiver.url, "secret": receiver.secret}
    )
    path = f"/v1/subscriptions/{added['id']}"
    rotated = api.succeed("POST", f"{path}/rotate", json={"overlap": "1h"})
    cancelled(rig, bob)
    hers = cancelled(rig, alice)
    receiver.fail_next(410)
    rig.start()
    wait_until(lambda: api.succeed("GET", "/v1/subscriptions")["items"][0]["state"] == "disabled")

    assert api.succeed("POST", f"{path}/resume")["state"] == "active"
    wait_until_pushed(rig)

    assert (added["holder"], added["secret"], taken(receiver)) == ("alice", None, [hers])
    hook = receiver.received[-1]
    assert Webhook(rotated["secret"]).verify(hook.body, dict(hook.headers)) == hook.json
    assert api.delete(f"/v1/subscriptions/{added['id'][-6:]}").status_code == 404
    api.succeed("DELETE", path)
    assert rig.client.subscriptions(None) == []


def test_a_subscription_to_all_holders_does_not_exist_for_one_of_them(rig, api, operator, receiver):
    for_all = subscribe(rig, receiver)

    assert api.succeed("GET", "/v1/subscriptions") == {"items": []}
    assert refusal(api.delete(f"/v1/subscriptions/{for_all}")) == (404, "not_found")
    assert operator.succeed("GET", "/v1/subscriptions") == {"items": [listed(rig)]}


@pytest.mark.parametrize("holder", ["alice", None])
def test_a_private_address_is_refused_at_once_and_a_name_for_it_at_each_push(
    rig, alice, web, receiver, holder
):
    api = web.client(web.token(holder))

    assert refusal(api.post("/v1/subscriptions", json={"url": receiver.url})) == (422, "address_not_allowed")

    by_name = {"url": receiver.url.replace("127.0.0.1", "localhost")}
    added = api.succeed("POST", "/v1/subscriptions", 201, json=by_name)
    api.succeed("POST", f"/v1/subscriptions/{added['id']}/rotate", json={})
    cancelled(rig, alice)
    rig.start()

    assert wait_until(lambda: listed(rig)["reason"]) == "address_not_allowed"
    assert receiver.received == []
