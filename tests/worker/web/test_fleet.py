"""The operator's routes, and health."""

from dispatch.errors import StoreUnavailable
from persistence.store.sql_store import SqlStore
from tests.support.commands import succeed
from tests.support.web import refusal


def timeless(document):
    return {name: value for name, value in document.items() if name not in ("now", "until")}


def test_an_operators_answers_have_the_members_that_the_commands_print(api, operator, rig, box, alice):
    peak = rig.store.now() // 1000 + 3600
    for number in range(400):
        alice.app.schedule(str(number), peak)
    api.schedule()
    rig.sync()

    for path, command in (
        ("status", "status"),
        ("holders", "holder list"),
        ("forecast", "forecast"),
        ("audit", "audit"),
    ):
        assert timeless(operator.succeed("GET", f"/v1/{path}")) == timeless(succeed(rig, *command.split()))
    assert operator.succeed("GET", "/v1/forecast")["items"]
    [station] = operator.succeed("GET", "/v1/stations")["items"]
    assert (station["url"], station["limit_per_minute"]) == (box.url, 300)


def test_a_pause_holds_a_message_until_it_is_resumed(api, operator, rig, box):
    paused = operator.succeed("POST", "/v1/pause", json={"station": box.url})["paused"]
    assert [each["station_url"] for each in paused["stations"]] == [box.url]
    assert operator.succeed("GET", "/v1/pauses") == paused
    held = api.schedule(at="now")
    rig.start()

    assert operator.succeed("POST", "/v1/resume", json={"station": box.url, "dry_run": True})["overdue"] == 1
    assert operator.succeed("POST", "/v1/resume", json={"station": box.url})["overdue"] == 1
    rig.wait_for(held["id"], "sent")
    assert operator.succeed("POST", "/v1/pause")["paused"]["fleet_since"]
    assert operator.succeed("POST", "/v1/holders/alice/pause")["state"] == "paused"
    assert operator.succeed("POST", "/v1/holders/alice/resume")["state"] == "active"


def test_a_bulk_action_changes_what_its_preview_showed_and_says_what_it_could_not(api, operator, web, rig):
    soon, later, last = (api.schedule(at=f"in {hours}h")["id"] for hours in (1, 5, 9))
    first_two = {"action": "cancel", "all": {"state": "scheduled", "until": "in 6h"}}
    reader = web.client(web.token(None, read_only=True))

    assert [each["id"] for each in reader.succeed("POST", "/v1/bulk/preview", json=first_two)["items"]] == [
        soon,
        later,
    ]
    for unclear in ({}, {"all": {}, "ids": [soon]}, {"ids": []}, {"all": {"stat": "failed"}}):
        assert refusal(operator.post("/v1/bulk", json={"action": "cancel", **unclear})) == (422, "bad_input")
    assert {each.state for each in rig.deliveries()} == {"scheduled"}

    operator.succeed("POST", "/v1/bulk", json=first_two)
    assert [each.state for each in rig.deliveries()] == ["cancelled", "cancelled", "scheduled"]
    failed = operator.succeed("POST", "/v1/bulk", json={"action": "abandon", "ids": ["gone", last]})["failed"]
    assert [(each["id"], each["code"]) for each in failed] == [("gone", "not_found"), (last, "conflict")]


def test_without_its_database_the_server_is_healthy_but_not_ready(api, monkeypatch):
    def unavailable(*_):
        raise StoreUnavailable("The database does not answer")

    assert api.get("/readyz").status_code == 200
    monkeypatch.setattr(SqlStore, "now", unavailable)

    assert [api.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
    assert refusal(api.get("/v1/me")) == (503, "database_unavailable")
