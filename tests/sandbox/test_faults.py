import http.client
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox import Holder, Sandbox, faults
from tests.support.bare_client import Client, until


@pytest.mark.parametrize(
    ("fault", "error", "logged", "retry"),
    [
        (faults.DropRequest(), ConnectionError, ("dropped", None), "committed"),
        (faults.DropReply(), ConnectionError, ("dropped", "committed"), "duplicate"),
        (faults.Truncate(), http.client.IncompleteRead, ("truncated", "committed"), "duplicate"),
    ],
)
def test_a_broken_connection_hides_whether_the_work_was_done(
    box: Sandbox, client: Client, fault: faults.Fault, error: type[Exception], logged: object, retry: str
) -> None:
    event = client.message()
    box.inject(fault)
    with pytest.raises(error):
        client.submit(event)
    assert (box.submits[0].answer, box.submits[0].outcome) == logged
    assert client.submit(event).json["status"] == retry


def test_a_problem_carries_its_hint_and_extras(box: Sandbox, alice: Holder, client: Client) -> None:
    box.inject(faults.Problem(429, "rate_limited", retry_after=1.5, retry_after_ms=1500))
    answer = client.submit()
    assert answer.problem == (429, "rate_limited")
    assert (answer.headers["Retry-After"], answer.json["retry_after_ms"]) == ("2", 1500)
    assert (box.submits[0].answer, alice.messages) == ("rate_limited", [])


@pytest.mark.parametrize(
    ("fault", "status"),
    [(faults.Rejected("why"), "rejected"), (faults.RetryableUnavailable("why"), "retryable_unavailable")],
)
def test_a_refusal_can_arrive_as_a_200(
    box: Sandbox, alice: Holder, client: Client, fault: faults.Fault, status: str
) -> None:
    box.inject(fault)
    answer = client.submit()
    assert (answer.status, answer.json, alice.messages) == (200, {"status": status, "reason_code": "why"}, [])


@pytest.mark.parametrize("after_work", [False, True])
def test_a_raw_reply_is_sent_as_given(box: Sandbox, alice: Holder, client: Client, after_work: bool) -> None:
    box.inject(faults.RawReply(307, "<p>Moved", "text/html", {"Location": "/there"}, after_work))
    answer = client.submit()
    assert (answer.status, answer.body) == (307, b"<p>Moved")
    assert (answer.headers["Content-Type"], answer.headers["Location"]) == ("text/html", "/there")
    assert len(alice.messages) == after_work


def test_a_wrong_commit_names_another_event_and_uses_no_position(box: Sandbox, client: Client) -> None:
    event = client.message()
    box.inject(faults.WrongCommit())
    wrong, right = client.submit(event).json, client.submit(event).json

    assert wrong["status"] == right["status"] == "committed"
    assert wrong["commit"]["event_ref"] != event["event_id"]
    assert wrong["commit"]["previous_commit_ref"] == right["commit"]["previous_commit_ref"]


@pytest.mark.parametrize("options", [{"latency": 0.05}])
def test_a_delay_adds_to_the_latency(box: Sandbox, client: Client) -> None:
    box.inject(faults.Delay(0.05))
    started = time.monotonic()
    assert client.submit().status == 200
    assert time.monotonic() - started >= 0.1


@pytest.mark.parametrize("after_work", [False, True])
def test_a_gate_parks_one_request_while_others_pass(
    box: Sandbox, alice: Holder, client: Client, background: ThreadPoolExecutor, after_work: bool
) -> None:
    gate = faults.Gate(after_work)
    box.inject(gate)
    parked = background.submit(client.submit)
    assert gate.reached.wait(5)

    assert client.entries().status == 200
    assert (box.submits[0].answer, len(alice.messages), parked.done()) == ("pending", after_work, False)
    gate.open()
    assert parked.result().json["status"] == "committed"


def test_a_reply_parked_after_the_work_misses_later_writes(
    box: Sandbox, alice: Holder, client: Client, background: ThreadPoolExecutor
) -> None:
    gate = faults.Gate(after_work=True)
    box.inject(gate, "list")
    parked = background.submit(client.entries)
    assert gate.reached.wait(5)
    alice.app.schedule("late", 0)
    gate.open()
    assert parked.result().json == {"account_data_entries": []}


def test_a_parked_request_goes_on_after_its_client_has_left(
    box: Sandbox, alice: Holder, client: Client
) -> None:
    gate = faults.Gate()
    box.inject(gate)
    client.timeout = 0.05
    with pytest.raises(TimeoutError):
        client.submit()
    assert gate.reached.wait(5)
    gate.open()
    until(lambda: alice.messages)


def test_a_fault_meets_only_the_requests_that_it_names(box: Sandbox, alice: Holder, client: Client) -> None:
    bob = Client(box.add_holder("bob"))
    handle = box.inject(faults.Problem(500, "internal_error"), holder=alice, times=2, match="boom")

    assert bob.submit(bob.message("boom")).status == client.submit().status == 200
    assert client.entry("GET", "ak.reminders.v1:boom").status == 404
    assert [client.submit(client.message("boom")).status for _ in range(3)] == [500, 500, 200]
    assert handle.hits == 2


def test_an_endless_fault_matches_the_decoded_path_until_cleared(box: Sandbox, client: Client) -> None:
    handle = box.inject(faults.Problem(503, "service_unavailable"), "*", times=None, match="v1:r")
    assert [client.entry("GET", "ak.reminders.v1:r").status for _ in range(3)] == [503] * 3
    handle.clear()
    assert client.entry("GET", "ak.reminders.v1:r").status == 404


def test_a_misspelt_operation_is_an_error(box: Sandbox) -> None:
    with pytest.raises(ValueError, match="one of submit"):
        box.inject(faults.DropReply(), "sumbit")


def test_going_down_loses_requests_but_keeps_state(
    box: Sandbox, alice: Holder, client: Client, background: ThreadPoolExecutor
) -> None:
    event, gate = client.message(), faults.Gate()
    client.submit(event)
    box.inject(gate)
    parked = background.submit(client.submit, client.message("lost"))
    assert gate.reached.wait(5)

    box.go_down()
    assert isinstance(parked.exception(5), ConnectionError)
    with pytest.raises(ConnectionRefusedError):
        client.describe()
    box.come_up()
    gate.open()
    assert client.submit(event).json["status"] == "duplicate"
    assert [submit.answer for submit in box.submits] == ["committed", "dropped", "duplicate"]
    assert len(alice.messages) == 1


def test_stop_does_not_wait_for_hung_requests(
    box: Sandbox, client: Client, background: ThreadPoolExecutor
) -> None:
    gate = faults.Gate()
    box.inject(gate)
    cursor = client.poll().frames[-1]["cursor"]
    hung = [background.submit(client.submit), background.submit(client.poll, after=cursor)]
    until(lambda: len(box.requests) == 3)

    background.submit(box.stop).result(2)
    assert all(isinstance(request.exception(2), ConnectionError) for request in hung)
    gate.open()


async def test_the_sandbox_answers_while_the_callers_own_loop_is_blocked() -> None:
    with Sandbox() as box:
        assert Client(box.add_holder("alice")).submit().status == 200
