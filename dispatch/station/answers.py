"""Every answer that a Station can give, mapped to an outcome."""

import re
from datetime import UTC
from email.utils import parsedate_to_datetime

from dispatch.log import log
from dispatch.model.clock import TOLERATED_SKEW
from dispatch.model.outcomes import DEVICE_REFUSALS, Accepted, Outcome, Result, Setback
from dispatch.model.policy import LONGEST_NAMED_WAIT
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.commits import check_commit, has_derived_id
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.timestamps import from_datetime
from dispatch.station.nonces import USE_DPOP_NONCE, wants_nonce
from dispatch.station.transport import Reply

MALFORMED = Setback(Result.UNKNOWN, "malformed_reply")
CLOCK_SKEW = Setback(Result.RETRYABLE, "clock_skew")
GRANT_REFUSALS = frozenset({"unauthenticated", "auth_expired"})

_PROBLEM_PREFIX = "https://arkret.org/problems/"
_CODE = re.compile(r"[a-z][a-z0-9_]{0,63}")
_STATION_IS_BEHIND = frozenset({"dependency_missing", "revision_stale"})
# These problem codes say little by themselves; their `reason_code` says more.
_VAGUE = frozenset({"failed_precondition", "quarantine", "schema_violation"})


def code_or(value: object, fallback: str) -> str:
    """Reasons reach logs, metrics and terminals, so only well-formed codes are taken from outside."""
    return value if isinstance(value, str) and _CODE.fullmatch(value) else fallback


def problem_code(problem: JsonObject) -> str | None:
    kind = problem.get("type")
    if not (isinstance(kind, str) and kind.startswith(_PROBLEM_PREFIX)):
        return None
    return code_or(kind.removeprefix(_PROBLEM_PREFIX), "") or None


def read_submit(reply: Reply, event_id: str, scope_ref: JsonObject, now: int) -> Outcome:
    if reply.status != 200:
        return read_refusal(reply, now)
    answer = reply.json()
    match answer.get("status"):
        case "committed" | "duplicate" as status:
            return read_commit(answer, event_id, scope_ref) or Accepted(Result(status))
        case "rejected":
            return Setback(Result.REJECTED, code_or(answer.get("reason_code"), "rejected"))
        case "retryable_unavailable":
            reason = code_or(answer.get("reason_code"), "retryable_unavailable")
            return Setback(Result.RETRYABLE, reason, retry_hint(reply, answer, now))
    return MALFORMED


def read_commit(answer: JsonObject, event_id: str, scope_ref: JsonObject | None) -> Setback | None:
    """Returns None if the answer carries a sound commit of this Event."""
    try:
        commit = check_commit(answer.get("commit"), event_id, scope_ref)
    except ProtocolError as error:
        log.warning("commit_refused", event_id=event_id, why=str(error))
        return Setback(Result.UNKNOWN, "commit_mismatch")
    if not has_derived_id(commit):
        log.warning("commit_id_unexpected", event_id=event_id)
    return None


def read_refusal(reply: Reply, now: int) -> Setback:
    problem = reply.json()
    code, hint = problem_code(problem), retry_hint(reply, problem, now)
    if reply.status == 429:
        return Setback(Result.THROTTLED, code or "rate_limited", hint)
    if reply.status < 400:
        return Setback(Result.UNKNOWN, "redirected") if reply.status >= 300 else MALFORMED
    if wants_nonce(reply):
        return Setback(Result.RETRYABLE, USE_DPOP_NONCE)
    if code is None:
        return Setback(_result_without_problem(reply.status), f"http_{reply.status}", hint)
    # A proof from a wrong clock is refused in the same words as a dead grant.
    if code in GRANT_REFUSALS and is_skewed(reply, now):
        return CLOCK_SKEW
    reason = code_or(problem.get("reason_code"), code) if code in _VAGUE else code
    return Setback(_result_of_problem(reply.status, code), reason, hint)


def may_lack_signature(reply: Reply, now: int) -> bool:
    """Whether this is how a sovereign Station refuses an unsigned request. A dead grant looks the same."""
    return reply.status == 401 and read_refusal(reply, now).reason == "unauthenticated"


def clock_skew(reply: Reply, now: int) -> int | None:
    """How far the other side's clock is ahead, to about a second."""
    date = _http_date(reply.headers.get("Date"))
    return None if date is None else date - now


def is_skewed(reply: Reply, now: int) -> bool:
    return abs(clock_skew(reply, now) or 0) > TOLERATED_SKEW


def _result_of_problem(status: int, code: str) -> Result:
    if status in (408, 425, 503) or code in _STATION_IS_BEHIND:
        return Result.RETRYABLE
    if status >= 500 and status != 501:
        return Result.UNKNOWN
    # At 401, `signature_invalid` is about the Event's proof and not about the session.
    if status == 401 and code != "signature_invalid":
        return Result.UNAUTHORIZED
    return Result.UNAUTHORIZED if code in DEVICE_REFUSALS or code == "account_suspended" else Result.REJECTED


def _result_without_problem(status: int) -> Result:
    """Probably a proxy's page. It neither speaks for the Station nor knows what the Station did."""
    if status >= 500:
        return Result.UNKNOWN
    return Result.REJECTED if status == 413 else Result.RETRYABLE


def retry_hint(reply: Reply, body: JsonObject, now: int) -> int:
    header = reply.headers.get("Retry-After", "").strip()
    if header.isascii() and header.isdigit():
        hint = int(header[:15]) * 1000
    elif (date := _http_date(header)) is not None:
        hint = date - now
    else:
        hint = body["retry_after_ms"] if type(body.get("retry_after_ms")) is int else 0
    return min(max(hint, 0), LONGEST_NAMED_WAIT)


def _http_date(text: str | None) -> int | None:
    try:
        moment = parsedate_to_datetime(text or "")
        return from_datetime(moment.replace(tzinfo=moment.tzinfo or UTC))
    except (ValueError, TypeError, OverflowError):
        return None
