"""Staying signed in. A grant is good for one refresh, so the order of these steps is what keeps it alive."""

from dispatch.log import log
from dispatch.model.claims import Claim
from dispatch.model.holders import Holder
from dispatch.model.outcomes import Setback, held_back
from dispatch.ports.calls import call_store
from dispatch.ports.store import Store
from dispatch.protocol.grants import refresh_request
from dispatch.station.grants import request_successor
from dispatch.station.link import StationLink
from dispatch.station.pacing import Priority
from dispatch.station.session import Session

_OVERTAKEN = held_back("credentials_changed", 0)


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
        answer = await request_successor(session, holder.refresh_request)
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
        answer = await request_successor(session, request)
    if isinstance(answer, Setback):
        return answer
    if not await call_store(store.finish_refresh, claim, answer):
        return _OVERTAKEN
    log.info("grant_refreshed", holder=holder.name)
    return None


async def pause_refused(store: Store, holder: Holder, reason: str) -> None:
    if await call_store(store.pause, holder.id, reason, holder.version):
        log.warning("holder_paused", holder=holder.name, reason=reason)
