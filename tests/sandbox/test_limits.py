import pytest

from sandbox import faults
from sandbox.state.limits import RateLimiter
from tests.support.bare_client import send

GRANTS = "/_arkret/gate/account/session-grants"


def test_a_window_opens_with_its_first_request_and_refusals_do_not_prolong_it():
    times = iter([10, 69, 69, 69.5, 70, 70, 70])
    limiter = RateLimiter(2, clock=lambda: next(times))
    assert [limiter.count() for _ in range(7)] == [0, 0, 1, 0.5, 0, 0, 60]


def test_each_address_and_class_has_its_own_count():
    limiter = RateLimiter(300, clock=lambda: 0)

    def admitted(peer, path):
        return [limiter.count(peer, path) for _ in range(1000)].count(0)

    paths = ["/_arkret/describe", GRANTS, "/health", f"{GRANTS}/refresh", "/_arkret/self/events"]
    assert [admitted("one", path) for path in paths] == [600, 60, 600, 300, 0]
    assert admitted("two", "/_arkret/self/events") == 300


@pytest.mark.parametrize("options", [{"rate_limit": 3000, "class_limits": {"other": 600}}])
def test_other_classes_rise_with_the_api_limit_unless_named(client):
    entries = client.describe().json["rate_limit_policy"]["entries"]
    limits = {entry["endpoint"]: entry["max_requests"] for entry in entries}
    assert (limits[GRANTS], limits["/_arkret/*"], limits["*"]) == (600, 3000, 600)


@pytest.mark.parametrize("options", [{"rate_limit": 1, "advertise_limit": False}])
def test_a_hidden_limit_shows_only_in_refusals(client):
    assert client.describe().json["rate_limit_policy"]["entries"] == []
    assert client.entries().status == 200
    assert 0 < client.entries().json["retry_after_ms"] <= 60_000


@pytest.mark.parametrize("options", [{"rate_limit": 1, "retry_hints": False}])
def test_a_proxys_refusal_does_not_say_how_long_to_wait(client):
    client.entries()
    refused = client.entries()
    assert (refused.status, refused.headers["Retry-After"]) == (429, None)
    assert b"retry_after" not in refused.body


def test_the_limit_can_change_while_the_sandbox_runs(box, client):
    for limit, statuses in ((None, [200, 200]), (1, [200, 429]), (2, [200, 429]), (None, [200, 200])):
        box.set_rate_limit(limit)
        assert [client.entries().status for _ in range(2)] == statuses


@pytest.mark.parametrize("options", [{"rate_limit": 2}])
def test_a_request_counts_on_arrival_whatever_becomes_of_it(box, client, background):
    box.inject(gate := faults.Gate())
    parked = background.submit(client.submit)
    assert gate.reached.wait(5)
    assert send(f"{box.url}/_arkret/nothing", "GET", {}).status == 404

    assert client.entries().status == 429
    gate.open()
    assert parked.result().status == 200
