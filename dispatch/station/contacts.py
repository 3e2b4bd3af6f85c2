"""The holder's contacts, which are the only list of their direct conversations."""

from dispatch.model.outcomes import Setback
from dispatch.protocol.direct import Contact
from dispatch.protocol.errors import ProtocolError
from dispatch.station.answers import MALFORMED
from dispatch.station.link import Operation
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
