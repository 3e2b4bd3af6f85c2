"""A holder's Strands by name, for a person who is looking for where to send."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from dispatch.errors import BadInput
from dispatch.model.directory import NamedRealm, NamedStrand, Peer
from dispatch.model.outcomes import Result, Setback
from dispatch.protocol.direct import Contact
from dispatch.protocol.snapshots import Snapshot, StrandState
from dispatch.station.contacts import read_peer
from dispatch.station.realm_reads import NO_SNAPSHOT, listed_strands, read_snapshot, realm_titles
from dispatch.station.realms import UNRESOLVED
from dispatch.station.session import Session

Contacts = Callable[[], Awaitable[list[Contact] | Setback]]


@dataclass(frozen=True, slots=True)
class StrandView:
    named: NamedStrand
    circle_id: str | None
    # Why a message cannot be sent there now.
    refusal: str | None
    # None if its Realm's snapshot does not show it.
    state: StrandState | None = None
    peer: Peer | None = None
    # The refusal in words, with what to do about it.
    advice: BadInput | None = None


@dataclass(frozen=True, slots=True)
class StrandListing:
    strands: list[StrandView]
    realms: list[NamedRealm]


async def list_strands(
    session: Session, realm_ids: Sequence[str], contacts: Contacts
) -> StrandListing | Setback:
    """Those of the given Realms or, with none given, of every joined one. Each refusal is that of plaintext."""
    titles = dict.fromkeys(realm_ids) if realm_ids else await realm_titles(session)
    if isinstance(titles, Setback):
        return titles
    has_consented = session.holder.recovery_key is not None
    if has_consented and not realm_ids:
        # The list of Realms may leave direct conversations out.
        if isinstance(conversations := await _conversations(contacts), Setback):
            return conversations
        titles |= {realm_id: None for realm_id in conversations if realm_id not in titles}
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
        if isinstance(
            peer := await _peer(session, realm_id, contacts) if snapshot.is_direct else None, Setback
        ):
            return peer
        if isinstance(
            realm := await _with_strands(session, replace(unread, peer=peer if has_consented else None)),
            Setback,
        ):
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
                    state,
                    peer,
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
    return replace(realm, read_at=began, strands=strands).shared_with(realm.peer)


async def _conversations(contacts: Contacts) -> dict[str, Contact] | Setback:
    if isinstance(listed := await contacts(), Setback):
        return {} if listed.result is Result.REJECTED else listed
    return {contact.conversation.realm_id: contact for contact in listed if contact.conversation}


async def _peer(session: Session, realm_id: str, contacts: Contacts) -> Peer | Setback | None:
    if isinstance(conversations := await _conversations(contacts), Setback):
        return conversations
    return await read_peer(session, conversations[realm_id]) if realm_id in conversations else None
