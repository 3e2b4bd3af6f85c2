import json
import time
from email.utils import formatdate

import pytest

from dispatch.model.outcomes import Result, Setback
from dispatch.station.events import submit
from sandbox import faults
from tests.dispatch.station.client import admitted, message

PROBLEMS = {
    Result.THROTTLED: {429: "rate_limited a_new_code"},
    Result.RETRYABLE: {
        409: "revision_stale dependency_missing",
        503: "temporarily_unavailable service_unavailable revision_unavailable policy_unavailable a_new_code",
    },
    Result.UNKNOWN: {500: "internal_error a_new_code", 504: "timeout"},
    Result.UNAUTHORIZED: {
        401: "unauthenticated auth_expired soft_logged_out account_locked account_deactivated account_erased",
        403: "device_unauthorized account_suspended",
        409: "device_revoked device_generation_fenced device_revocation_pending",
    },
    Result.REJECTED: {
        400: "json_invalid param_invalid param_missing a_new_code",
        401: "signature_invalid",
        403: "capability_denied not_member policy_denied policy_violation realm_frozen claim_required "
        "quota_exceeded",
        404: "not_found unrecognized_endpoint",
        405: "method_not_allowed",
        409: "epoch_mismatch failed_precondition track_disabled quarantine conflict duplicate_conflict "
        "cas_conflict",
        413: "payload_too_large too_large limit_exceeded",
        422: "schema_violation",
        501: "unsupported_event_kind not_implemented",
    },
}


@pytest.fixture
def answer(box, alice, session):
    """The outcome of one submit that meets this fault."""

    async def submit_into(fault):
        box.inject(fault)
        before = len(box.submits)
        outcome = await submit(session, message(session, alice))
        assert len(box.submits) == before + 1
        return outcome

    return submit_into


def problem(status, code, **headers):
    body = json.dumps({"type": f"https://arkret.org/problems/{code}", "status": status})
    return faults.RawReply(status, body, "application/problem+json", headers)


@pytest.mark.parametrize("result", PROBLEMS)
async def test_each_problem_has_its_outcome(answer, result):
    for status, codes in PROBLEMS[result].items():
        for code in codes.split():
            outcome = await answer(faults.Problem(status, code))
            assert (outcome.result, outcome.reason) == (result, code)


async def test_a_vague_problem_is_known_by_its_reason_code(answer):
    for status, code, reason in [
        (409, "failed_precondition", "epoch_update_required"),
        (409, "failed_precondition", "mls_activation_required"),
        (409, "failed_precondition", "strand_not_active"),
        (409, "quarantine", "witness_disagreement"),
        (422, "schema_violation", "event_id_digest_mismatch"),
    ]:
        assert await answer(faults.Problem(status, code, reason_code=reason)) == Setback(
            Result.REJECTED, reason
        )


@pytest.mark.parametrize(
    ("fault", "result", "reason"),
    [
        (faults.Rejected("some_code"), Result.REJECTED, "some_code"),
        (faults.RetryableUnavailable("some_code"), Result.RETRYABLE, "some_code"),
        (faults.DropRequest(), Result.UNKNOWN, "connection_lost"),
        (faults.DropReply(), Result.UNKNOWN, "connection_lost"),
        (faults.Truncate(), Result.UNKNOWN, "connection_lost"),
        (faults.WrongCommit(), Result.UNKNOWN, "commit_mismatch"),
        (faults.RawReply(200, '{"status":"committed"}'), Result.UNKNOWN, "commit_mismatch"),
        (faults.RawReply(200, '{"status":"queued"}'), Result.UNKNOWN, "malformed_reply"),
        (faults.RawReply(200, "[]"), Result.UNKNOWN, "malformed_reply"),
        (faults.RawReply(200, b"\xff<html>"), Result.UNKNOWN, "malformed_reply"),
        (faults.RawReply(202, "{}"), Result.UNKNOWN, "malformed_reply"),
        (faults.RawReply(307), Result.UNKNOWN, "redirected"),
    ],
)
async def test_every_other_answer_has_its_outcome(answer, fault, result, reason):
    assert await answer(fault) == Setback(result, reason)


async def test_a_proxys_page_neither_ends_a_delivery_nor_pauses_a_holder(answer):
    for status, result in {
        401: Result.RETRYABLE,
        403: Result.RETRYABLE,
        404: Result.RETRYABLE,
        502: Result.UNKNOWN,
        503: Result.UNKNOWN,
    }.items():
        page = faults.RawReply(status, "<html>No</html>", "text/html")
        assert await answer(page) == Setback(result, f"http_{status}")


async def test_free_text_from_a_station_never_becomes_a_reason(answer):
    for text in ("Two words", "line\n", "\x1b[2J", "a" * 65):
        assert (await answer(faults.Rejected(text))).reason == "rejected"
        assert (await answer(problem(409, text))).reason == "http_409"
        assert (await answer(faults.Problem(409, "quarantine", reason_code=text))).reason == "quarantine"


async def test_a_refusal_from_a_station_with_another_time_is_put_down_to_the_clock(client, answer):
    def refusal(skew):
        return problem(401, "unauthenticated", Date=formatdate(client.clock.now() / 1000 + skew, usegmt=True))

    assert await answer(refusal(40)) == await answer(refusal(-40)) == Setback(Result.RETRYABLE, "clock_skew")
    assert (await answer(refusal(5))).result is Result.UNAUTHORIZED


async def test_the_wait_is_read_from_seconds_a_date_or_the_body(client, answer):
    def date(ahead):
        return formatdate(client.clock.now() / 1000 + ahead, usegmt=True)

    for header, in_body, wait in [
        ("7", None, 7000),
        (date(90), None, 90_000),
        (None, 1500, 1500),
        ("2", 9000, 2000),
        (date(3), 9000, 3000),
        ("soon", 1500, 1500),
        (date(-90), None, 0),
        ("-3", -1, 0),
        (None, True, 0),
        (None, "1500", 0),
        ("9" * 400, None, 3_600_000),
    ]:
        outcome = await answer(faults.Problem(503, "service_unavailable", header, retry_after_ms=in_body))
        assert outcome.retry_after == wait, (header, in_body)


async def test_the_wait_is_read_from_a_date_in_asctime_form(client, answer):
    date = time.asctime(time.gmtime(client.clock.now() / 1000 + 90))

    assert (await answer(faults.Problem(503, "service_unavailable", date))).retry_after == 90_000


async def test_a_429_holds_the_stations_requests_for_as_long_as_it_asks(client, session, answer):
    await answer(faults.Problem(429, "rate_limited", 30))

    held = await admitted(session)
    assert (held.result, held.retry_after, held.held_back) == (Result.THROTTLED, 30_000, True)
    client.clock.instant += 30_000
    assert await admitted(session) is None
