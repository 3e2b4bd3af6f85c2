"""From what a holder calls a person to their direct conversation with that person.

The list of contacts has no names, and each name costs a request. So the directory keeps them, and the Station
confirms only the one that is about to be acted on.
"""

import asyncio
from collections.abc import Iterable
from functools import partial

from dispatch.commands.call import Call
from dispatch.commands.pace import Ask
from dispatch.errors import BadInput
from dispatch.model.directory import Directory, Peer
from dispatch.model.outcomes import Setback
from dispatch.model.people import Person, no_one_person
from dispatch.protocol.direct import Contact
from dispatch.station.contacts import list_contacts, read_peer

_NOT_FOUND = "that person cannot be looked for"
_AT_ONCE = 8
_START_ONE = "have the holder start the conversation in their own app"


class UnknownPerson(BadInput):
    code = "unknown_person"


class Peers:
    """For one command, during which nothing is read twice."""

    def __init__(self, call: Call, ask: Ask) -> None:
        self._call = call
        self._ask = ask
        self._contacts: list[Contact] | None = None
        # By Realm, as the Station has just named them.
        self.read: dict[str, Peer] = {}

    async def find(self, typed: str, directory: Directory) -> Peer:
        """A refusal rests on nothing stored."""
        if len(found := await self.matches(typed, directory)) != 1 and not _is_principal(typed):
            await self._read(self._contacts or ())
            found = _answering(self.read.values(), typed)
        if len(found) == 1:
            return found[0]
        if not found and any(c.account and c.account.principal_id == typed for c in self._contacts or ()):
            raise UnknownPerson(
                f"{self._call.holder.name} has no direct conversation with that contact", _START_ONE
            )
        people = [Person.of(peer) for peer in found or self.read.values()]
        error = no_one_person(people, typed, "person in a direct conversation")
        if found:
            raise error
        raise UnknownPerson(error.cause, ", or ".join(filter(None, (error.remedy, _START_ONE))))

    async def matches(self, typed: str, directory: Directory) -> list[Peer]:
        """Those who answer to the name now, of those who did when they were last read or never have been."""
        if self._contacts is None:
            if isinstance(
                listed := await self._ask(partial(list_contacts, self._call.writer.session)), Setback
            ):
                raise self._call.writer.error(listed, _NOT_FOUND)
            self._contacts = listed
        await self._read(contact for contact in self._contacts if _may_answer(contact, typed, directory))
        return _answering(self.read.values(), typed)

    async def _read(self, contacts: Iterable[Contact]) -> None:
        session = self._call.writer.session
        unread = [c for c in contacts if c.conversation and c.conversation.realm_id not in self.read]
        for start in range(0, len(unread), _AT_ONCE):
            batch = unread[start : start + _AT_ONCE]
            answers = await asyncio.gather(*(self._ask(partial(read_peer, session, each)) for each in batch))
            self.read |= {peer.realm_id: peer for peer in answers if isinstance(peer, Peer)}
            if setback := next((answer for answer in answers if isinstance(answer, Setback)), None):
                error = self._call.writer.error(setback, _NOT_FOUND)
                error.extend_remedy("Their principal id needs fewer requests")
                raise error


def _is_principal(typed: str) -> bool:
    return typed.startswith("ak:")


def _may_answer(contact: Contact, typed: str, directory: Directory) -> bool:
    if contact.account is None or contact.conversation is None:
        return False
    if _is_principal(typed):
        return contact.account.principal_id == typed
    realm = directory.realms.get(contact.conversation.realm_id)
    return realm is None or realm.peer is None or Person.of(realm.peer).answers_to(typed)


def _answering(peers: Iterable[Peer], typed: str) -> list[Peer]:
    return [peer for peer in peers if Person.of(peer).answers_to(typed)]
