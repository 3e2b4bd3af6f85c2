"""Entries that are never mirrored, because nothing about them falls due: commands use them at the Station."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from dispatch.account.writer import Keep, Writer
from dispatch.errors import Conflict, SendlaterError, command
from dispatch.model.entries import Entry
from dispatch.model.outcomes import Setback
from dispatch.protocol import canonical
from dispatch.protocol.account_data import UNKNOWN_SECRET, decrypt_value
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.hlc import Hlc
from dispatch.station.account_data import Overtaken, list_entries
from dispatch.station.transport import REPLY_TOO_LARGE

_LAST_HLC_INSTANT = 2**48 - 1


class Value(Protocol):
    @property
    def updated_hlc(self) -> Hlc: ...

    def as_json(self) -> JsonObject: ...


T = TypeVar("T")
V = TypeVar("V", bound=Value)


@dataclass(frozen=True)
class Opened(Generic[V]):
    """A live entry without a value is one that cannot be read."""

    entry: Entry
    value: V | None = None
    lacks_secret: bool = False

    @property
    def is_unreadable(self) -> bool:
        return self.entry.live and self.value is None


@dataclass(frozen=True)
class Listing(Generic[T]):
    items: Sequence[T]
    unreadable: int


def values_of(entries: Iterable[Opened[V]]) -> list[V]:
    return [opened.value for opened in entries if opened.value is not None]


class EntryFamily(Generic[V]):
    """One family of keys. `noun` names its values in messages, and `managed_by` is the command that manages them."""

    def __init__(
        self,
        writer: Writer,
        prefix: str,
        parse: Callable[[object, str], V],
        noun: str,
        managed_by: str,
        warn: Callable[[str], None],
    ) -> None:
        self._writer = writer
        self._prefix = prefix
        self._parse = parse
        self._noun = noun
        self._see_list = f"see {command(f'{managed_by} list')}"
        self._warn = warn

    async def everything(self, *, if_listable: bool = False) -> list[Opened[V]]:
        """With `if_listable`, an account too large to list is a warning, since `find` still has its keys."""
        listed = await list_entries(self._writer.session)
        if isinstance(listed, Setback):
            if not (if_listable and listed.reason == REPLY_TOO_LARGE):
                raise self._writer.error(listed, f"the {self._noun}s cannot be read")
            self._warn(f"The account is too large to list, so a {self._noun} under an unusual key is missed.")
            return []
        entries = [self._open(entry) for entry in listed if entry.key.startswith(self._prefix)]
        if locked := sum(opened.lacks_secret for opened in entries):
            self._warn(
                f"{self._count(locked)} encrypted with an account secret that the bundle lacks; "
                f"have the holder make a fresh bundle with {command('enrol', 'unlock')}."
            )
        if malformed := sum(opened.is_unreadable for opened in entries) - locked:
            self._warn(f"{self._count(malformed)} malformed, and cannot be shown.")
        return entries

    async def find(
        self, keys: Iterable[str], listed: Iterable[Opened[V]], is_wanted: Callable[[V], bool]
    ) -> list[Opened[V]]:
        """The entries at `keys`, live or not, and then any that another client filed under a key of its own."""
        found: dict[str, Opened[V]] = {}
        # A list can be stale, and it lacks the revisions of deleted keys.
        for key in dict.fromkeys(keys):
            entry = await self._writer.read(key, f"the {self._noun} cannot be read")
            opened = self._open(entry)
            found[key] = opened if opened.value is None or is_wanted(opened.value) else Opened(entry)
        for opened in listed:
            if opened.value is not None and is_wanted(opened.value):
                found.setdefault(opened.entry.key, opened)
        return list(found.values())

    def stamp(self, seen: Iterable[V]) -> Hlc:
        """Later than every version that was seen, whatever the clock of the device that wrote it."""
        hlc = self._writer.hlc(max((value.updated_hlc for value in seen), default=None))
        if hlc.instant > _LAST_HLC_INSTANT:
            raise Conflict(f"The {self._noun} is dated so late that nothing can follow it", "delete it first")
        return hlc

    def encrypt(self, key: str, value: V) -> JsonObject:
        return self._writer.encrypt(key, value.as_json(), self._noun)

    async def put(self, current: Opened[V], merge: Callable[[V | None], Awaitable[V]]) -> V:
        """`merge` is given what is stored, and returns that or what replaces it."""
        merged: list[V] = []

        async def decide(entry: Entry) -> JsonObject | Keep:
            opened = current if entry is current.entry else self._open(entry)
            if opened.is_unreadable:
                raise Conflict(
                    f"The {self._noun} at the Station cannot be read, so it was not overwritten",
                    "change it in the holder's app, or delete it first",
                )
            merged.append(await merge(opened.value))
            return Keep.IT if merged[-1] is opened.value else self.encrypt(entry.key, merged[-1])

        if isinstance(written := await self._writer.update(current.entry, decide), Setback):
            raise self._write_error(written)
        return merged[-1]

    async def delete(self, entries: Iterable[Opened[V]]) -> int:
        """Delete the entries at the revisions that were read, and so no unseen version. Returns how many."""
        deleted = 0
        try:
            for entry in (opened.entry for opened in entries if opened.entry.live):
                if isinstance(written := await self._writer.write(entry.key, entry.revision, None), Setback):
                    raise self._write_error(written)
                if isinstance(written, Overtaken) and written.current.live:
                    raise Conflict(
                        f"Another device has just changed the {self._noun}, and its version stands",
                        self._see_list,
                    )
                deleted += 1
        except SendlaterError as error:
            if not deleted:
                raise
            cause = f"Only some of the {self._noun}'s entries were deleted. {error.cause}"
            raise SendlaterError(cause, error.remedy, code="done_in_part") from None
        return deleted

    def _write_error(self, setback: Setback) -> SendlaterError:
        return self._writer.write_error(setback, f"the {self._noun} was not changed", remedy=self._see_list)

    def _open(self, entry: Entry) -> Opened[V]:
        if not entry.live:
            return Opened(entry)
        holder = self._writer.session.holder
        try:
            plaintext = decrypt_value(entry.content, holder.secrets, holder.account, entry.key)
            return Opened(entry, self._parse(canonical.decode(plaintext), entry.key))
        except ProtocolError as error:
            return Opened(entry, lacks_secret=error.code == UNKNOWN_SECRET)

    def _count(self, number: int) -> str:
        return f"1 {self._noun} is" if number == 1 else f"{number} {self._noun}s are"
