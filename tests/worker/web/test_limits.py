"""What one request, one token and one holder may take."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor, as_completed
from urllib.parse import urlsplit

import pytest

from dispatch.when.durations import MINUTE, SECOND
from sandbox import faults
from tests.support.waiting import wait_until
from tests.support.web import Api, refusal
from worker.web.limits import BURST_SECONDS, LARGEST_BODY, LARGEST_HEAD, MOST_AT_ONCE


def message_of(holder, text="hello", at="in 1h"):
    return {"text": text, "strand": holder.strand_id, "realm": holder.realm_id, "at": at}


def test_a_body_may_reach_the_limit_and_not_pass_it_whether_or_not_its_length_is_announced(api, alice):
    body = json.dumps(message_of(alice)).encode().ljust(LARGEST_BODY)
    api.headers["Content-Type"] = "application/json"

    assert api.post("/v1/messages", data=body).status_code == 201
    for too_long in (body + b" ", iter([body, b" "])):
        assert refusal(api.post("/v1/messages", data=too_long)) == (413, "too_large")


@pytest.mark.parametrize(
    "head",
    [
        b"GET /healthz?".ljust(LARGEST_HEAD + 1, b"a"),
        b"GET /healthz HTTP/1.1\r\nHost: here\r\nCookie: ".ljust(LARGEST_HEAD + 1, b"a"),
        b"GET /healthz HTTP/1.1\r\nHost: here\r\nContent-Length: " + b"0" * 5000 + b"\r\n\r\n",
    ],
    ids=["query", "header", "length"],
)
def test_an_overlong_address_or_header_is_refused_without_waiting_for_its_end(head, web):
    server = urlsplit(web.url)
    with socket.create_connection((server.hostname, server.port), timeout=10) as connection:
        connection.sendall(head)

        assert connection.recv(1000).startswith(b"HTTP/1.1 400 ")
    assert web.client().get("/healthz", headers={"Cookie": "a" * (LARGEST_HEAD - 1000)}).ok


def test_a_token_past_its_rate_is_told_when_to_come_back_and_others_go_on(make_web, rig, alice):
    web = make_web(rig, http_rate=1)
    hasty, other = web.client(web.token("alice")), web.client(web.token("alice"))

    replies = [hasty.get("/v1/me") for _ in range(4 * BURST_SECONDS)]

    assert {reply.status_code for reply in replies[:BURST_SECONDS]} == {200}
    refused = next(reply for reply in replies if not reply.ok)
    assert (refusal(refused), refused.headers["Retry-After"]) == ((429, "rate_limited"), "1")
    assert other.get("/v1/me").ok


def test_a_token_has_only_so_many_requests_under_way(make_web, rig, roomy_box):
    alice, web = rig.enrol(roomy_box), make_web(rig)
    secret = web.token("alice")
    web.client(secret).succeed("POST", "/v1/messages", 201, json=message_of(alice))
    roomy_box.inject(gate := faults.Gate(), "put", times=None)

    def post(number):
        with Api(web.url, secret) as api:
            return api.post("/v1/messages", json=message_of(alice, str(number))).status_code

    with ThreadPoolExecutor(MOST_AT_ONCE + 1) as pool:
        answers = as_completed([pool.submit(post, number) for number in range(MOST_AT_ONCE + 1)])
        first = next(answers).result()
        gate.open()
        assert (first, [answer.result() for answer in answers]) == (429, [201] * MOST_AT_ONCE)


def test_one_holders_flood_gets_a_quarter_of_the_stations_limit_and_she_can_still_cancel(web, rig, make_box):
    box = make_box(feed=False, rate_limit=60)
    alice, bob = rig.enrol(box), rig.enrol(box, "bob")
    hers, before = [web.client(web.token("alice")) for _ in range(2)], len(box.requests)

    replies = [api.post("/v1/messages", json=message_of(alice, str(n))) for n in range(15) for api in hers]

    assert len([request for request in box.requests[before:] if request.holder == "alice"]) == 15
    assert refusal(replies[-1]) == (429, "station_error")
    assert 0 < int(replies[-1].headers["Retry-After"]) <= 60
    assert hers[0].succeed("DELETE", f"/v1/deliveries/{replies[0].json()['id']}")["state"] == "cancelled"
    web.client(web.token("bob")).succeed("POST", "/v1/messages", 201, json=message_of(bob))


def test_a_message_that_is_due_at_once_counts_with_the_requests_that_send_it(web, rig, make_box):
    alice = rig.enrol(make_box(feed=False, rate_limit=120))
    api = web.client(web.token("alice"))
    later = [api.succeed("POST", "/v1/messages", 201, json=message_of(alice, str(n)))["id"] for n in range(3)]

    for delivery_id in later:
        api.succeed("POST", f"/v1/deliveries/{delivery_id}/send-now")
    replies = [api.post("/v1/messages", json=message_of(alice, str(n), "now")) for n in range(6)]

    # Of her 30 requests, the look-up and the first three took 4 or 5, and each send-now 4 or more.
    assert 0 < [reply.status_code for reply in replies].count(201) <= 5
    assert replies[-1].status_code == 429


def test_requests_leave_the_allowance_to_messages_that_are_about_to_be_due(web, rig, make_box):
    box = make_box(feed=False, rate_limit=60)
    alice, bob = rig.enrol(box), rig.enrol(box, "bob")
    for number in range(30):
        bob.app.schedule(str(number), rig.store.now() / 1000 + 50)
    rig.sync()
    counted_by = rig.store.now() + SECOND
    wait_until(lambda: rig.store.now() > counted_by, 30, "the ledger's count of what is due to lapse")
    before = len(box.requests)

    refused = web.client(web.token("alice")).post("/v1/messages", json=message_of(alice))

    assert refusal(refused) == (429, "station_error")
    assert [request for request in box.requests[before:] if request.operation == "put"] == []


@pytest.mark.parametrize("action", ["send-now", "retry"])
def test_only_an_operator_ends_a_wait_that_the_station_has_named(action, api, operator, rig):
    path = f"/v1/deliveries/{api.schedule(at='now')['id']}"
    rig.sql("UPDATE stations SET held_until = :at", at=(until := rig.store.now() + 10 * MINUTE))

    api.succeed("POST", f"{path}/{action}")
    assert rig.sql("SELECT held_until FROM stations") == [(until,)]

    operator.succeed("POST", f"{path}/retry")
    assert rig.sql("SELECT held_until FROM stations")[0][0] <= rig.store.now()
