"""A holder's Strands by name, for a person who is looking for where to send."""

from collections.abc import Sequence
from dataclasses import dataclass

from dispatch.outcomes import Result, Setback
from dispatch.station.answers import MALFORMED
from dispatch.station.link import Operation
from dispatch.station.realms import UNRESOLVED, joined_realms, read_realm
from dispatch.station.session import Session
from dispatch.station.transport import Reply

_LIST_STRANDS = Operation("list_strands", "ak.self.strand.read.list.v1", "GET")
_MOST_PAGES = 1000


@dataclass(frozen=True, slots=True)
class StrandView:
    id: str
    realm_id: str
    circle_id: str | None
    title: str | None
    # Why a plaintext message cannot be sent there.
    refusal: str | None


async def list_strands(session: Session, realm_ids: Sequence[str]) -> list[StrandView] | Setback:
    """Those of the given Realms or, with none given, of every joined one."""
    if isinstance(realms := realm_ids or await joined_realms(session), Setback):
        return realms
    views = []
    for realm_id in realms:
        if isinstance(states := await read_realm(session, realm_id), Setback):
            return states
        if isinstance(titles := await _titles(session, realm_id), Setback):
            return titles
        for strand_id in titles | states:
            state = states.get(strand_id)
            refusal = state.refusal(plaintext=True) if state else UNRESOLVED
            circle_id = state.scope.circle_id if state else None
            views.append(StrandView(strand_id, realm_id, circle_id, titles.get(strand_id), refusal))
    return views


async def _titles(session: Session, realm_id: str) -> dict[str, str | None] | Setback:
    titles: dict[str, str | None] = {}
    query = None
    for _ in range(_MOST_PAGES):
        reply = await session.call(_LIST_STRANDS, f"/_arkret/self/realms/{realm_id}/strands", query=query)
        if not (isinstance(reply, Reply) and reply.status == 200):
            refusal = session.refusal(reply)
            return titles if refusal.result is Result.REJECTED else refusal
        page = reply.json()
        try:
            for row in page["strands"]:
                titles[str(row["strand_id"])] = title if isinstance(title := row.get("title"), str) else None
            if not page.get("has_more"):
                break
            query = {"cursor": str(page["next_cursor"])}
        except (AttributeError, KeyError, TypeError):
            return MALFORMED
    return titles
