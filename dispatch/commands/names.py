"""From what a person calls a Strand to its id, and back, by way of the holder's stored directory.

The directory says which Realm to ask. Before a name is acted on, the Station confirms the list of Realms and
the titles of that one Realm, so a stale title never decides where anything goes.
"""

import asyncio
import difflib
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from dispatch.commands.call import Call
from dispatch.commands.pace import Ask, at_once
from dispatch.commands.peers import Peers
from dispatch.errors import BadInput, SendlaterError, argument, command
from dispatch.model.directory import Directory, NamedRealm, NamedStrand, fold, is_id
from dispatch.model.outcomes import Setback
from dispatch.model.people import Person
from dispatch.ports.calls import call_store
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.ids import check_token_id
from dispatch.protocol.snapshots import UNSUPPORTED_SCOPE
from dispatch.station.errors import unsendable
from dispatch.station.realm_reads import realm_titles
from dispatch.station.strands import read_realm
from dispatch.when.durations import MINUTE, SECOND, quote

T = TypeVar("T")

MOST_STRANDS = 20_000
# For so long a Realm that a name is not found in is taken to have gained no Strand of that name.
LIFETIME = 5 * MINUTE
# A run of messages from one caller shares a confirmation for so long.
CONFIRMED_FOR = 5 * SECOND
# Titles that are only to be shown are not waited for any longer.
RENEWAL_PATIENCE = 2 * SECOND
_REALMS_AT_ONCE = 8
_LONGEST_NAME = 2100
_MOST_CHOICES = 10


class UnknownStrand(BadInput):
    """No Strand has that name."""


class Names:
    """For one command, during which no Realm is read twice. `ask` makes its requests, and may pace them."""

    def __init__(self, call: Call, ask: Ask = at_once) -> None:
        self._call = call
        self._ask = ask
        self._session = call.writer.session
        self._directory = self._stored = Directory()
        self._is_loaded = self._has_listed = False
        self._read: set[str] = set()
        self._peers = Peers(call, ask)

    async def strand(self, typed: str, realm_id: str | None = None) -> tuple[str, str | None]:
        """Returns the Strand's id, and its Realm's if that is known. An id is taken as it is."""
        check_typed_id(realm_id, "realm", argument("realm"))
        if self.is_person(typed):
            return await self.person(typed)
        if is_id(typed):
            check_typed_id(typed, "strand", argument("strand"))
            return typed, realm_id
        if not 0 < len(typed.strip()) <= _LONGEST_NAME:
            raise UnknownStrand(f"{quote(typed)} is not a Strand's name", f"{command('strands')} lists them")
        async with self._call.turn_to_look_up():
            await self._load()
            try:
                found = await self._confirmed_matches(typed, realm_id)
            finally:
                # What was read before a setback is kept, so that the next try gets further.
                await self._save()
        if len(found) > 1:
            raise BadInput(f"Several Strands are called {quote(typed)}", f"write {self._choices(found)}")
        if not found:
            raise self._unknown(typed, realm_id)
        return found[0].id, found[0].realm_id

    def is_person(self, typed: str) -> bool:
        """No Strand's title answers for such a name, so nobody can draw direct messages by choosing one."""
        return self._call.holder.recovery_key is not None and typed.startswith(("@", "ak:did_core:"))

    async def person(self, typed: str) -> tuple[str, str]:
        """Returns the ids of the main Strand and the Realm of the holder's direct conversation with that person."""
        if self._call.holder.recovery_key is None:
            raise unsendable(UNSUPPORTED_SCOPE, "The Strand that a message to a person goes to")
        if not 0 < len(typed := typed.strip().removeprefix("@")) <= _LONGEST_NAME:
            raise BadInput(f"{quote(typed)} names nobody", "give a handle, a display name or a principal id")
        async with self._noting_peers():
            peer = await self._peers.find(typed, self._directory)
        return peer.strand_id, peer.realm_id

    async def people_called(self, typed: str) -> set[str]:
        """Returns the Strands of the direct conversations whose peers answer to that name."""
        async with self._noting_peers():
            return {peer.strand_id for peer in await self._peers.matches(typed, self._directory)}

    async def target(self, typed: str) -> str:
        """The id of anything at all, or the name of a Strand."""
        return typed if is_id(typed) else (await self.strand(typed))[0]

    async def with_stored_target(self, typed: str, work: Callable[[str], Awaitable[T]]) -> tuple[str, T]:
        """For an entry that exists already. Another app may have given it any string for a target."""
        try:
            target = await self.target(typed)
        except UnknownStrand:
            with suppress(BadInput):
                return typed, await work(typed)
            raise
        return target, await work(target)

    async def may_mean(self, typed: str, target: str) -> bool:
        """Whether the two are not known to differ. It asks nobody, and the Strand may have been renamed."""
        if is_id(typed) and not self.is_person(typed):
            return typed == target
        await self._load()
        if self.is_person(typed):
            peers = [realm.peer for realm in self._directory.realms.values() if realm.peer]
            called = {peer.strand_id for peer in peers if Person.of(peer).answers_to(typed.removeprefix("@"))}
            return target in called or not (called or any(peer.strand_id == target for peer in peers))
        found = self._directory.matches(typed)
        return target in {strand.id for strand in found} if found else target.startswith("ak:strand:")

    async def for_reading(self, typed: str) -> str:
        """A filter changes nothing, so a stored title will do for it while the Station is down."""
        if not is_id(typed):
            await self._load()
            if len(found := self._directory.matches(typed)) == 1:
                await self.known([found[0].id])
                if len(found := self._directory.matches(typed)) == 1:
                    return found[0].id
        return (await self.strand(typed))[0]

    async def known(self, strand_ids: Collection[str], realm_id: str | None = None) -> Directory:
        """For showing. What is old or missing is renewed, unless the Station is down or slow."""
        await self._load()
        directory = self._directory
        missing = {
            strand_id
            for strand_id in strand_ids
            if strand_id not in directory.strands and not self._is_within(directory.unfound.get(strand_id, 0))
        }
        homes = {directory.strands[each].realm_id for each in strand_ids if each in directory.strands}
        if (missing or self._older_than_lifetime(homes)) and not self._call.holder.is_refused:
            with suppress(SendlaterError, TimeoutError):
                async with asyncio.timeout(RENEWAL_PATIENCE / SECOND):
                    await self._renew(homes, missing, realm_id)
            await self._save()
        return self._directory

    async def remember(self, realms: Sequence[NamedRealm], is_every_realm: bool) -> None:
        """Takes Realms that were read some other way."""
        await self._load()
        if is_every_realm and realms:
            self._directory = replace(self._directory, realms={})
        self._directory = self._directory.with_realms(realm for realm in realms if realm.strands)
        await self._save()

    async def _confirmed_matches(self, typed: str, realm_id: str | None) -> list[NamedStrand]:
        if not self._is_confirmed(self._directory.listed_at):
            await self._list_realms()
        while True:
            self._include(realm_id)
            directory = self._directory
            found = [strand for strand in directory.matches(typed) if realm_id in (None, strand.realm_id)]
            named = [realm_id] if realm_id else directory.realms_named_in(typed)
            homes = {strand.realm_id for strand in found}
            if len(found) == 1:
                unconfirmed = {
                    home for home in homes if not self._is_confirmed(directory.realms[home].read_at)
                }
                due = unconfirmed | self._older_than_lifetime(named or directory.realms)
            elif not self._has_listed:
                await self._list_realms()
                continue
            else:
                # A refusal rests on nothing stored. The likely Realms go first, since they may settle it.
                others = () if found or realm_id else directory.realms
                due = (homes | set(named)) - self._read or set(others)
            if not (due := due - self._read):
                return found
            await self._read_realms(due)

    async def _renew(self, homes: set[str], missing: set[str], realm_id: str | None) -> None:
        await self._list_realms()
        self._include(realm_id)
        likely = {realm_id} if realm_id and missing else set()
        await self._read_realms(self._older_than_lifetime(homes & self._directory.realms.keys()) | likely)
        if missing - self._directory.strands.keys():
            by_age = sorted(self._directory.realms.values(), key=lambda realm: realm.read_at)
            await self._read_realms(realm.id for realm in by_age)
        unfound = {key: at for key, at in self._directory.unfound.items() if self._is_within(at)}
        unfound |= dict.fromkeys(missing - self._directory.strands.keys(), self._call.clock.now())
        self._directory = replace(self._directory, unfound=unfound)

    async def _list_realms(self) -> None:
        if self._has_listed:
            return
        began = self._call.clock.now()
        if isinstance(titles := await self._ask(partial(realm_titles, self._session)), Setback):
            raise self._call.writer.error(titles, "the Strand cannot be found by its name")
        self._directory, self._has_listed = self._directory.with_list(titles, began), True

    async def _read_realms(self, realm_ids: Iterable[str]) -> None:
        unread = [self._directory.realms[each] for each in realm_ids if each not in self._read]
        for start in range(0, len(unread), _REALMS_AT_ONCE):
            batch = unread[start : start + _REALMS_AT_ONCE]
            answers = await asyncio.gather(*(self._ask(partial(read_realm, self._session, r)) for r in batch))
            realms = [answer for answer in answers if isinstance(answer, NamedRealm)]
            self._directory = self._directory.with_realms(realms)
            self._read.update(realm.id for realm in realms)
            if setback := next((answer for answer in answers if isinstance(answer, Setback)), None):
                error = self._call.writer.error(setback, "the Strand cannot be found by its name")
                error.extend_remedy("Its id, or its name as Realm/Strand, needs fewer requests")
                raise error
            if _is_too_large(self._directory):
                raise BadInput(
                    f"{self._call.holder.name} has more than the {MOST_STRANDS:,} Strands that can go by name",
                    "give the Strand's id",
                )

    def _include(self, realm_id: str | None) -> None:
        if realm_id and realm_id not in self._directory.realms:
            self._directory = self._directory.with_realms([NamedRealm(realm_id)])

    def _older_than_lifetime(self, realm_ids: Iterable[str]) -> set[str]:
        return {each for each in realm_ids if not self._is_within(self._directory.realms[each].read_at)}

    def _is_confirmed(self, read_at: int) -> bool:
        return read_at > self._call.caller_since and self._is_within(read_at, CONFIRMED_FOR)

    def _is_within(self, instant: int, lifetime: int = LIFETIME) -> bool:
        """An instant in the future was dated by a fast clock, and may be of any age."""
        return -SECOND < self._call.clock.now() - instant < lifetime

    @asynccontextmanager
    async def _noting_peers(self) -> AsyncIterator[None]:
        await self._load()
        try:
            yield
        finally:
            self._directory = self._directory.with_peers(self._peers.read.values())
            await self._save()

    async def _load(self) -> None:
        if not self._is_loaded:
            self._directory = self._stored = await call_store(
                self._call.store.directory, self._call.holder.id
            )
            self._is_loaded = True

    async def _save(self) -> None:
        if self._directory is not self._stored and not _is_too_large(self._directory):
            await call_store(self._call.store.save_directory, self._call.holder.id, self._directory)
            self._stored = self._directory

    def _unknown(self, typed: str, realm_id: str | None) -> UnknownStrand:
        cause = f"{self._call.holder.name} has no Strand called {quote(typed)}"
        strands = [
            s for s in self._directory.strands.values() if s.is_active and realm_id in (None, s.realm_id)
        ]
        if not strands:
            return UnknownStrand(cause, f"give its id, or its Realm's id to {command('strands', 'realm')}")
        likeness = difflib.SequenceMatcher(b=fold(typed).rpartition("/")[2].removeprefix("#")[:100])

        def unlikeness(strand: NamedStrand) -> float:
            likeness.set_seq1(strand.label[:100].casefold())
            return -likeness.quick_ratio()

        return UnknownStrand(cause, f"write {self._choices(sorted(strands, key=unlikeness))}")

    def _choices(self, strands: list[NamedStrand]) -> str:
        def choice(strand: NamedStrand) -> str:
            spelling = self._directory.spelling(strand)
            if spelling == strand.name and len(spelling) <= 100:
                return repr(spelling)
            return f"{strand.ending!r} for {quote(strand.name)}"

        more = [f"another that {command('strands')} lists"] if len(strands) > _MOST_CHOICES else []
        return " or ".join([*map(choice, strands[:_MOST_CHOICES]), *more])


def check_typed_id(value: str | None, kind: str, option: str) -> None:
    try:
        if value is not None:
            check_token_id(value, kind)
    except ProtocolError as error:
        raise BadInput(f"The id given as {option} is malformed: {error}") from None


def _is_too_large(directory: Directory) -> bool:
    return sum(len(realm.strands) for realm in directory.realms.values()) > MOST_STRANDS
