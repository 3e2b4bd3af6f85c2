from concurrent.futures import Future, ThreadPoolExecutor

import pytest

from sandbox import Holder, Sandbox
from tests.support.bare_client import Answer, Client, Json, jcs, until


def payloads(frames: list[Json]) -> list[Json]:
    return [event["payload"] for frame in frames for event in frame.get("account_data", {}).get("events", [])]


def caught_up(client: Client) -> str:
    return str(client.poll().frames[-1]["cursor"])


@pytest.fixture
def open_poll(box: Sandbox, client: Client, background: ThreadPoolExecutor) -> Future[Answer]:
    poll = background.submit(client.poll, after=caught_up(client))
    until(lambda: len(box.requests) == 2)
    return poll


@pytest.mark.parametrize("options", [{"frames_per_reply": 1}])
def test_a_baseline_spans_polls_and_ignores_writes_made_meanwhile(alice: Holder, client: Client) -> None:
    deleted, *keys = (alice.app.remind(alice.strand_id, 0) for _ in range(103))
    alice.app.delete(deleted)
    first = client.poll().frames
    alice.app.delete(keys[-1])
    second = client.poll(after=first[-1]["cursor"]).frames
    third = client.poll(after=second[-1]["cursor"]).frames

    assert [frame["kind"] for frame in first] == ["delta", "catchup_complete"]
    assert [payload["key"] for payload in payloads(first)] == keys[:100]
    assert [payload["key"] for payload in payloads(second)] == keys[100:]
    assert [frames[0]["baseline"]["completed_channels"] for frames in (first, second)] == [
        [],
        ["account_data_events"],
    ]
    assert payloads(third) == [{"key": keys[-1], "expected_server_revision": 1, "tombstone": True}]
    assert "baseline" not in third[0]


def test_an_empty_account_still_completes_its_baseline(client: Client) -> None:
    assert client.poll().frames[0]["baseline"]["completed_channels"] == ["account_data_events"]


def test_a_write_ends_an_open_poll_with_the_signed_event(client: Client, open_poll: Future[Answer]) -> None:
    event = client.set_event("ak.reminders.v1:r", 0)
    client.entry("PUT", "ak.reminders.v1:r", event)
    assert open_poll.result().frames[0]["account_data"]["events"] == [event]


def test_several_writes_to_a_key_shrink_to_the_last(alice: Holder, client: Client) -> None:
    cursor = caught_up(client)
    alice.app.edit(alice.app.schedule("old", 0), "new")
    assert [
        payload["expected_server_revision"] for payload in payloads(client.poll(after=cursor).frames)
    ] == [1]


@pytest.mark.parametrize("options", [{"poll_seconds": 0.02}])
def test_a_quiet_poll_ends_with_a_checkpoint(client: Client) -> None:
    frames = client.poll(after=caught_up(client)).frames
    assert [frame["kind"] for frame in frames] == ["heartbeat", "checkpoint", "catchup_complete"]


def test_a_dropped_feed_resumes_from_its_cursor(
    alice: Holder, client: Client, open_poll: Future[Answer]
) -> None:
    alice.drop_feed()
    [dropped] = open_poll.result().frames
    key = alice.app.remind(alice.strand_id, 0)

    assert dropped["kind"] == "dropped"
    assert [payload["key"] for payload in payloads(client.poll(after=dropped["cursor"]).frames)] == [key]


def test_an_abandoned_poll_does_not_swallow_an_interruption(alice: Holder, client: Client) -> None:
    impatient, cursor = Client(alice), caught_up(client)
    impatient.timeout = 0.05
    with pytest.raises(TimeoutError):
        impatient.poll(after=cursor)
    client.describe()  # a round trip, by which time the Station has seen the connection close
    alice.drop_feed()
    assert client.poll(after=cursor).frames[0]["kind"] == "dropped"


def test_reconnecting_sooner_than_told_is_throttled(alice: Holder, client: Client) -> None:
    alice.require_resync(reconnect_after_ms=60_000)
    assert client.poll().frames == [{"kind": "resync_required", "reconnect_after_ms": 60_000}]
    assert client.poll().problem == (429, "rate_limited")


def test_a_poll_whose_grant_ends_is_told_so(alice: Holder, open_poll: Future[Answer]) -> None:
    alice.kill_grant()
    assert open_poll.result().frames == [{"kind": "unauthorized"}]


def test_a_cursor_is_tied_to_its_device_and_filter_and_can_expire(alice: Holder, client: Client) -> None:
    cursor, invalid = caught_up(client), (400, "cursor_integrity_invalid")
    assert Client(alice, alice.new_bundle(new_device=True)).poll(after=cursor).problem == invalid
    assert client.poll(after=cursor, filter='{"realm_ids":[]}').problem == invalid
    assert client.poll(after="ak:cursor:AAAA").problem == invalid
    alice.expire_cursors()
    assert client.poll(after=cursor).problem == (410, "cursor_expired")


@pytest.mark.parametrize(
    ("options", "name", "other"),
    [
        ({"dialect": "A"}, "realm_list", "realm_list_parameters"),
        ({"dialect": "B"}, "realm_list_parameters", "realm_list"),
    ],
)
def test_joined_realms_come_in_pages(alice: Holder, client: Client, name: str, other: str) -> None:
    realm_ids = [alice.realm_id, *(alice.add_realm() for _ in range(20))]
    first = client.poll().frames[0]["realm_list"]
    parameters = jcs({"after": first["next_cursor"]}).decode()
    last = client.poll(**{name: parameters}).frames[0]["realm_list"]

    assert [item["realm_id"] for item in first["items"] + last["items"]] == realm_ids
    assert (first["items"][0]["title"], first["items"][0]["default_strand_id"]) == ("Home", alice.strand_id)
    assert "next_cursor" not in last
    assert client.poll(**{other: parameters}).problem == (400, "param_invalid")


@pytest.mark.parametrize(
    "query",
    [
        {"since": "1"},
        {"after": "1"},
        {"filter": "{ }"},
        {"realm_list": '{"limit":101}'},
        {"catchup": "1"},
    ],
)
def test_a_malformed_parameter_is_refused(client: Client, query: Json) -> None:
    assert client.poll(**query).problem == (400, "param_invalid")


@pytest.mark.parametrize("options", [{"feed": False}])
def test_a_station_may_have_no_feed(client: Client) -> None:
    assert client.poll().problem == (404, "unrecognized_endpoint")
