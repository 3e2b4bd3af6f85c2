"""A holder's Strands by name, for a person who is looking for where to send."""

from collections.abc import Sequence
from dataclasses import dataclass

from dispatch.model.outcomes import Setback
from dispatch.station.realm_reads import NO_SNAPSHOT, joined_realms, read_snapshot, strand_titles
from dispatch.station.realms import UNRESOLVED
from dispatch.station.session import Session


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
        if not isinstance(snapshot := await read_snapshot(session, realm_id), Setback):
            states, unseen = snapshot.strands, UNRESOLVED
        elif snapshot in NO_SNAPSHOT:
            states, unseen = {}, snapshot.reason
        else:
            return snapshot
        if isinstance(titles := await strand_titles(session, realm_id), Setback):
            return titles
        for strand_id in titles | states:
            state = states.get(strand_id)
            refusal = state.refusal(True, session.link.clock.now()) if state else unseen
            circle_id = state.scope.circle_id if state else None
            views.append(StrandView(strand_id, realm_id, circle_id, titles.get(strand_id), refusal))
    return views
