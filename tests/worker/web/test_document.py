"""Seeded requests, made from the OpenAPI document, draw no server error and no answer outside it.

`SENDLATER_TEST_REQUESTS` sets how many of each kind a route gets, and `SENDLATER_TEST_SEED` picks others.
"""

import os
from ipaddress import ip_network

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

pytestmark = [pytest.mark.system, pytest.mark.timeout(1800)]

REQUESTS = int(os.environ.get("SENDLATER_TEST_REQUESTS", 12))
SEED = int(os.environ.get("SENDLATER_TEST_SEED", 1))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]


def sound_bodies(receiver):
    """Random input is nearly always refused at its first member, so single members of it are also put into these."""
    message = {"text": "hello", "strand": "General", "at": "in 1h"}
    return {
        "POST /v1/messages": message,
        "POST /v1/reminders": {"note": "hello", "at": "in 1h"},
        "POST /v1/snoozes": {"target": "General", "until": "in 1h"},
        "PATCH /v1/deliveries/{delivery_id}": {"text": "changed"},
        "POST /v1/series": message | {"repeat": "daily"},
        "PATCH /v1/series/{series_id}": {"text": "changed"},
        "POST /v1/series/{series_id}/unskip": {"at": ["tomorrow"]},
        "PUT /v1/channel": {"type": "webhook", "url": receiver.url},
        "POST /v1/subscriptions": {"url": receiver.url},
        "POST /v1/subscriptions/{subscription_id}/rotate": {},
        "POST /v1/bulk/preview": {"action": "retry", "all": {}},
        "POST /v1/bulk": {"action": "retry", "all": {}},
    }


def try_route(operation, api, things, body):
    """Returns the statuses that it answered with."""
    statuses = set()

    def check(case):
        if isinstance(case.query, dict) and isinstance(case.query.get("wait"), int | float):
            case.query["wait"] = min(case.query["wait"], 0)
        reply = case.call(session=api, headers={"Authorization": api.headers["Authorization"]})
        statuses.add(reply.status_code)
        case.validate_response(reply, checks=CHECKS)

    real = {name: thing for name, thing in things.items() if f"{{{name}}}" in operation.path}
    check(operation.Case(path_parameters=real, **({} if body is None else {"body": body})))

    @seed(SEED)
    @settings(
        max_examples=2 * REQUESTS,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=HealthCheck,
    )
    @given(st.one_of(*map(operation.as_strategy, schemathesis.GenerationMode)))
    def check_drawn(case):
        check(case)
        if real:
            case.path_parameters = real
            check(case)
        drawn_body, drawn_query = case.body, case.query
        for name in drawn_body if body is not None and isinstance(drawn_body, dict) else ():
            case.body = body | {name: drawn_body[name]}
            check(case)
        for name in drawn_query if isinstance(drawn_query, dict) else ():
            case.query = {name: drawn_query[name]}
            check(case)

    check_drawn()
    return statuses


def test_no_request_draws_a_server_error_or_an_answer_outside_the_document(
    make_rig, postgres_url, make_web, make_box, receiver
):
    rig = make_rig(postgres_url)
    rig.enrol(make_box(rate_limit=300_000))
    web = make_web(rig, http_rate=10_000, allow_private=(ip_network("127.0.0.1"),))
    hers, operators = web.client(web.token("alice")), web.client(web.token(None))
    bodies, answered = sound_bodies(receiver), {}

    def create(path):
        return hers.succeed("POST", path, 201, json=bodies[f"POST {path}"])["id"]

    makers = {
        "delivery_id": "/v1/messages",
        "series_id": "/v1/series",
        "subscription_id": "/v1/subscriptions",
    }
    schema = schemathesis.openapi.from_dict(hers.succeed("GET", "/openapi.json"))
    schema.config.update(base_url=web.url)
    for operation in (result.ok() for result in schema.get_all_operations()):
        # No worker runs, so only the channel's test connects anywhere, and it never finds an address that was drawn.
        hers.succeed("PUT", "/v1/channel", json=bodies["PUT /v1/channel"] | {"secret": receiver.secret})
        for each in hers.succeed("GET", "/v1/subscriptions")["items"]:
            hers.succeed("DELETE", f"/v1/subscriptions/{each['id']}")
        things = {name: create(path) for name, path in makers.items() if name in operation.path}
        api = (
            hers
            if "holder's" in operation.definition.raw["description"].rpartition("Needs")[2]
            else operators
        )
        answered[operation.label] = try_route(
            operation, api, things | {"holder": "alice"}, bodies.get(operation.label)
        )

    # Only a frozen delivery can be abandoned.
    assert [route for route, statuses in answered.items() if min(statuses) > 201] == [
        "POST /v1/deliveries/{delivery_id}/abandon"
    ]
