"""A holder's Strands by name, for a person who is looking for where to send."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dispatch.model.directory import NamedRealm, NamedStrand
from dispatch.model.outcomes import Setback
from dispatch.protocol.snapshots import Snapshot
from dispatch.station.realm_reads import NO_SNAPSHOT, listed_strands, read_snapshot, realm_titles
from dispatch.station.realms import UNRESOLVED
from dispatch.station.session import Session


@dataclass(frozen=True, slots=True)
class StrandView:
    named: NamedStrand
    circle_id: str | None
    # Why a plaintext message cannot be sent there.
    refusal: str | None


@dataclass(frozen=True, slots=True)
class StrandListing:
    strands: list[StrandView]
    realms: list[NamedRealm]


async def list_strands(session: Session, realm_ids: Sequence[str]) -> StrandListing | Setback:
    """Those of the given Realms or, with none given, of every joined one."""
    titles = dict.fromkeys(realm_ids) if realm_ids else await realm_titles(session)
    if isinstance(titles, Setback):
        return titles
    listing = StrandListing([], [])
    for realm_id, title in titles.items():
        snapshot, unseen = await read_snapshot(session, realm_id), UNRESOLVED
        if isinstance(snapshot, Setback):
            if snapshot not in NO_SNAPSHOT:
                return snapshot
            unseen, snapshot = snapshot.reason, Snapshot(realm_id)
        unread = NamedRealm(
            realm_id, title or snapshot.title, is_title_listed=bool(title or not snapshot.title)
        )
        if isinstance(realm := await _with_strands(session, unread), Setback):
            return realm
        listing.realms.append(realm)
        named = {strand.id: strand for strand in realm.strands}
        for strand_id in named | snapshot.strands:
            state = snapshot.strands.get(strand_id)
            listing.strands.append(
                StrandView(
                    named.get(strand_id) or NamedStrand(strand_id, realm_id, realm_title=realm.title),
                    state.scope.circle_id if state else None,
                    state.refusal(True, session.link.clock.now()) if state else unseen,
                )
            )
    return listing


async def read_realm(session: Session, realm: NamedRealm) -> NamedRealm | Setback:
    """The Realm with its Strands' names as they now are. It is one request, unless only a snapshot has its title."""
    if not realm.is_title_listed:
        if not isinstance(snapshot := await read_snapshot(session, realm.id), Setback):
            realm = replace(realm, title=snapshot.title)
        elif snapshot in NO_SNAPSHOT:
            realm = replace(realm, title=None)
        else:
            return snapshot
    return await _with_strands(session, realm)


async def _with_strands(session: Session, realm: NamedRealm) -> NamedRealm | Setback:
    began = session.link.clock.now()
    if isinstance(listed := await listed_strands(session, realm.id), Setback):
        return listed
    strands = tuple(replace(strand, realm_title=realm.title) for strand in listed.values())
    return replace(realm, read_at=began, strands=strands)
