"""Who sends a row, and to which Strand. No cell that names another is passed over."""

from collections.abc import Callable
from datetime import tzinfo

from dispatch.commands.call import Call
from dispatch.commands.imports.throttle import RequestLog, Throttle
from dispatch.commands.imports.timing import contradiction
from dispatch.commands.lookups import Lookups
from dispatch.commands.names import Names, UnknownStrand, check_typed_id
from dispatch.errors import BadInput
from dispatch.model.directory import is_id
from dispatch.model.holders import Holder
from dispatch.model.records import Record
from dispatch.when.durations import quote

# A Strand's id, and its Realm's if that is known.
Destination = tuple[str, str | None]


class Destinations:
    """Refusals are remembered like answers, since a wrong name tends to fill its whole column."""

    def __init__(self, lookups: Lookups, new_call: Callable[[Holder], Call], requests: RequestLog) -> None:
        self._lookups = lookups
        self._new_call = new_call
        self._requests = requests
        self._names: dict[int, Names] = {}
        self._senders: dict[tuple[str | None, str | None], tuple[Holder, tzinfo] | BadInput] = {}
        self._strands: dict[tuple[int, str, str | None], Destination | BadInput] = {}

    async def sender(self, name: str | None, tz: str | None) -> tuple[Holder, tzinfo]:
        if (name, tz) not in self._senders:
            try:
                holder = await self._lookups.holder(name)
                self._senders[name, tz] = holder, holder.zone(tz)
            except BadInput as error:
                self._senders[name, tz] = error
        if isinstance(sender := self._senders[name, tz], BadInput):
            raise sender.with_traceback(None)
        return sender

    async def strand(self, holder: Holder, typed: str, record: Record) -> Destination:
        if isinstance(found := await self._find(holder, typed, record.cells.get("realm")), BadInput):
            raise found.with_traceback(None)
        for heading, column, value in record.others:
            if column == "strand" or (column is None and value.startswith("ak:strand:")):
                other = await self._find(holder, value, found[1])
                if isinstance(other, UnknownStrand) and found[1]:
                    other = await self._find(holder, value, None)
                # What names no Strand at all, such as the channel "email", cannot be where it was to go.
                if not isinstance(other, UnknownStrand) and (
                    isinstance(other, BadInput) or other[0] != found[0]
                ):
                    raise contradiction(heading, value, "names another Strand")
        return found

    async def person(self, holder: Holder, typed: str) -> str:
        """Returns the id of the Strand in which the holder writes to that person."""
        return (await self._names_of(holder).person(typed))[0]

    async def _find(self, holder: Holder, typed: str, realm: str | None) -> Destination | BadInput:
        if (asked := (holder.id, typed, realm)) not in self._strands:
            try:
                names = self._names_of(holder)
                if names.is_person(typed):
                    realm = None
                elif is_id(typed):
                    check_typed_id(typed, "strand", "'strand'")
                if realm and not is_id(realm):
                    typed, realm = typed if is_id(typed) or "/" in typed else f"{realm}/{typed}", None
                self._strands[asked] = await self._strand_or_person(holder, typed, realm)
            except BadInput as error:
                self._strands[asked] = error
        return self._strands[asked]

    async def _strand_or_person(self, holder: Holder, typed: str, realm: str | None) -> Destination:
        """A column called `to` may hold either, and what was meant for one person must not go to a whole Realm."""
        names = self._names_of(holder)
        if holder.recovery_key is None or realm or is_id(typed) or typed.startswith(("@", "#")):
            return await names.strand(typed, realm)
        conversations = await names.people_called(typed)
        try:
            found = await names.strand(typed)
        except UnknownStrand:
            if not conversations:
                raise
            return await names.person(typed)
        if conversations - {found[0]}:
            raise BadInput(
                f"Both a Strand and a person are called {quote(typed)}",
                f"write {quote('#' + typed)} or {quote('@' + typed)}",
            )
        return found

    def _names_of(self, holder: Holder) -> Names:
        if holder.id not in self._names:
            call = self._new_call(holder)
            self._names[holder.id] = Names(
                call, Throttle(call.services, call.writer.session, self._requests).ask
            )
        return self._names[holder.id]
