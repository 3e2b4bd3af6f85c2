"""Refreshing a session grant at the Account Authority."""

from pydantic import ValidationError

from dispatch.model.addresses import http_url
from dispatch.model.bundle import Grant
from dispatch.model.holders import Holder
from dispatch.model.outcomes import Result, Setback
from dispatch.station.answers import CLOCK_SKEW, MALFORMED, is_skewed
from dispatch.station.link import STATION_CHANGED, Operation
from dispatch.station.session import Session

_REFRESH = Operation(
    "refresh_grant", "ak.gate.account.command.refresh_session_grant.v1", "POST", holds_station=False
)

# After any of these only a new login helps. Other refusals leave the current grant usable.
_DEAD = frozenset(
    {
        "account_deactivated",
        "account_erased",
        "account_locked",
        "account_suspended",
        "audience_mismatch",
        "device_revoked",
        "duplicate_conflict",
        "grant_already_consumed",
        "session_grant_not_found",
        "session_grant_replay_expired",
        "session_grant_replay_indeterminate",
        "session_grant_replay_terminal",
        "session_logged_out",
    }
)


def shares_limit(holder: Holder) -> bool:
    """Whether a refresh counts against the Station's rate limit."""
    identity = holder.station.identity
    return http_url(identity.gate_url).origin() == http_url(identity.url).origin()


async def request_successor(session: Session, request: bytes) -> Grant | Setback:
    """`UNAUTHORIZED` means that the grant is dead, and `REJECTED` that only this request was refused."""
    identity, link = session.holder.station.identity, session.link
    # The gate's address is recorded, so a Station that is merely down need not cost its holders their grants.
    if await link.verify(session.holder) == STATION_CHANGED:
        return STATION_CHANGED
    send = session.send if shares_limit(session.holder) else session.send_unlimited
    reply = await send(_REFRESH, f"{identity.gate_url}/session-grants/refresh", request)
    if isinstance(reply, Setback):
        return reply
    if reply.status == 200:
        try:
            successor = Grant.model_validate_json(reply.body)
        except ValidationError:
            return MALFORMED
        return successor if successor.audience_id == identity.service_id else MALFORMED
    refusal = session.refusal(reply)
    if refusal.reason in _DEAD:
        return Setback(Result.UNAUTHORIZED, refusal.reason)
    if reply.status == 401 and is_skewed(reply, link.clock.now()):
        return CLOCK_SKEW
    return Setback(Result.REJECTED, refusal.reason) if refusal.result is Result.UNAUTHORIZED else refusal
