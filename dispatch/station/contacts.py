"""The holder's contacts, which are the only list of their direct conversations."""

from dataclasses import replace

from dispatch.model.directory import Peer
from dispatch.model.outcomes import Result, Setback
from dispatch.protocol.direct import Contact
from dispatch.protocol.errors import ProtocolError
from dispatch.station.answers import MALFORMED
from dispatch.station.link import Operation
from dispatch.station.people import profiles
from dispatch.station.session import Session
from dispatch.station.slices import walk
from dispatch.station.transport import Reply

_LIST = Operation("list_contacts", "ak.self.contact.read.list.v1", "GET")
_MOST_PAGES = 50
_MOST_CONTACTS = 10_000


async def list_contacts(session: Session) -> list[Contact] | Setback:
    contacts: list[Contact] = []
    query = {"limit": "200"}
    for _ in range(_MOST_PAGES):
        reply = await session.call(_LIST, "/_arkret/self/contacts", query=query)
        if not (isinstance(reply, Reply) and reply.status == 200):
            return session.refusal(reply)
        page = reply.json()
        try:
            contacts += [Contact.parse(row) async for row in walk(page["contacts"])]
            if not page.get("has_more") or len(contacts) >= _MOST_CONTACTS:
                break
            query = {**query, "cursor": str(page["next_cursor"])}
        except (KeyError, TypeError, ProtocolError):
            return MALFORMED
    return contacts


async def read_peer(session: Session, contact: Contact) -> Peer | Setback | None:
    """Returns None for a contact who has no conversation, or no account."""
    if (account := contact.account) is None or (direct := contact.conversation) is None:
        return None
    peer = Peer(direct.realm_id, direct.strand_id, account.principal_id, account.station_id)
    if isinstance(named := await profiles(session, direct.realm_id, [account]), Setback):
        return peer if named.result is Result.REJECTED else named
    return replace(peer, display_name=named[0].display_name, handle=named[0].handle)
