from tests.support.commands import succeed
from tests.support.web import refusal

DAILY = {"text": "stand-up", "strand": "General", "at": "2031-03-03 09:00", "tz": "UTC", "repeat": "daily"}


def without_warnings(document):
    return {name: value for name, value in document.items() if name != "warnings"}


def days(occurrences):
    return [each["due_at"][5:13] for each in occurrences]


def test_a_series_is_started_changed_and_stopped_and_reads_as_the_commands_print_it(api, rig):
    started = api.succeed("POST", "/v1/series", 201, json=DAILY | {"count": 6})
    path = f"/v1/series/{started['id']}"
    assert [without_warnings(started)] == succeed(rig, "series", "list")["items"]

    assert days(api.succeed("POST", f"{path}/skip")["all_skipped"]) == ["03-03T09"]
    span = {"from": "2031-03-05", "through": "2031-03-06"}
    assert days(api.succeed("POST", f"{path}/skip", json=span)["all_skipped"]) == ["03-05T09", "03-06T09"]
    back = api.succeed("POST", f"{path}/unskip", json={"at": ["2031-03-06"]})
    assert days(back["unskipped"]) == ["03-06T09"]
    edited = api.succeed("PATCH", path, json={"text": "sit-down", "at": "10:00"})
    assert days([edited["next"]]) == ["03-04T10"]

    shown = api.succeed("GET", path, params={"reveal": "true"})
    assert (shown["text"], shown) == ("sit-down", succeed(rig, "series", "show", started["id"], "--reveal"))
    assert api.succeed("GET", "/v1/series?reveal=true") == succeed(rig, "series", "list", "--reveal")
    assert api.succeed("POST", f"{path}/pause")["state"] == "paused"
    assert api.succeed("POST", f"{path}/resume")["state"] == "active"
    assert api.succeed("DELETE", path)["state"] == "stopped"
    assert refusal(api.get(f"/v1/series/{started['id'][-12:]}")) == (404, "not_found")


def test_a_note_makes_a_series_of_reminders(api):
    started = api.succeed("POST", "/v1/series", 201, json={"note": "pills", "at": "in 1h", "repeat": "daily"})

    agenda = api.succeed("GET", "/v1/agenda", params={"until": "50h"})["items"]
    assert [(i["kind"], i["text"], i["series"]) for i in agenda] == [("reminder", "pills", started["id"])] * 3


def test_a_series_that_is_refused_names_the_cause_and_starts_nothing(api):
    for body, headers, cause in (
        (DAILY | {"repeat": "now and then"}, {}, "now and then"),
        (DAILY | {"count": "3"}, {}, "`count` is not valid"),
        (DAILY | {"note": "both"}, {}, "'text' is not one of the names"),
        (DAILY, {"Idempotency-Key": "k"}, "not a series"),
    ):
        reply = api.post("/v1/series", json=body, headers=headers)
        assert refusal(reply) == (422, "bad_input")
        assert cause in reply.json()["detail"]
    assert api.succeed("GET", "/v1/series") == {"items": []}
