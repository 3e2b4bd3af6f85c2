"""Staying signed in. A grant is good for one refresh, so the order of these steps is what keeps it alive."""

from pydantic import ValidationError

from dispatch.log import log
from dispatch.model.addresses import ADDRESS_NOT_ALLOWED, ALLOW_IT, http_url
from dispatch.model.bundle import Grant
from dispatch.model.claims import Claim
from dispatch.model.holders import Holder
from dispatch.model.outcomes import Result, Setback, held_back
from dispatch.ports.calls import call_store
from dispatch.ports.store import Store
from dispatch.protocol.grants import refresh_request
from dispatch.station.answers import CLOCK_SKEW, MALFORMED, is_skewed
from dispatch.station.link import STATION_CHANGED, Operation, StationLink
from dispatch.station.pacing import Priority
from dispatch.station.session import Session

_OVERTAKEN = held_back("credentials_changed", 0)
_REFRESH = Operation(
    "refresh_grant", "ak.gate.account.command.refresh_session_grant.v1", "POST", throttles_station=False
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


def while_it_can_be_saved(wait: int, remaining: int) -> int:
    """An expired grant cannot be refreshed, so the waits shrink as that nears, whoever names them."""
    return min(wait, remaining // 2) if remaining > 0 else wait


async def refresh_grant(
    store: Store, link: StationLink, claim: Claim, priority: Priority = Priority.GRANT
) -> Setback | None:
    """The request is stored before it is sent, and the successor before it is used."""
    holder = claim.holder
    session = Session(holder, link, priority, None)
    answer = None
    if holder.refresh_request is not None:
        # Its reply may have been lost, and only the very same body gets that successor again.
        answer = await _request_successor(session, holder.refresh_request)
    # Refused for its proof, a request either took no effect, or its successor is given for a new proof too.
    if answer is None or (isinstance(answer, Setback) and answer.reason == "proof_invalid"):
        bundle = holder.bundle
        request = refresh_request(
            bundle.grant.model_dump(),
            holder.account,
            bundle.device_id,
            holder.signer,
            holder.dpop_key.thumbprint,
            link.clock.now(),
        )
        if not await call_store(store.begin_refresh, claim, request):
            return _OVERTAKEN
        answer = await _request_successor(session, request)
    if isinstance(answer, Setback):
        return answer
    if not await call_store(store.finish_refresh, claim, answer):
        return _OVERTAKEN
    log.info("grant_refreshed", holder=holder.name)
    return None


async def pause_refused(store: Store, holder: Holder, reason: str) -> None:
    if await call_store(store.pause, holder.id, reason, holder.version):
        log.warning("holder_paused", holder=holder.name, reason=reason)


async def _request_successor(session: Session, request: bytes) -> Grant | Setback:
    """`UNAUTHORIZED` means that the grant is dead, and `REJECTED` that only this request was refused."""
    identity, link = session.holder.station.identity, session.link
    # The gate's address is recorded, so a Station that is merely down need not cost its holders their grants.
    if await link.verify(session.holder) == STATION_CHANGED:
        return STATION_CHANGED
    send = session.send if shares_limit(session.holder) else session.send_unlimited
    reply = await send(_REFRESH, f"{identity.gate_url}/session-grants/refresh", request)
    if isinstance(reply, Setback):
        if reply.reason == ADDRESS_NOT_ALLOWED:
            log.warning("gate_refused", gate=identity.gate_url, why=f"Its address is private; {ALLOW_IT}.")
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
