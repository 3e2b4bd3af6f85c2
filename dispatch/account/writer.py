"""Writing a holder's entries on a command's behalf, and mirroring what was written."""

import hmac
from collections.abc import Awaitable, Callable
from enum import Enum, auto

from dispatch.errors import BadInput, Contended, SendlaterError, WriteUnknown, command
from dispatch.model.entries import Entry, Sighting
from dispatch.model.holders import Holder
from dispatch.model.outcomes import Result, Setback
from dispatch.ports.calls import call_store
from dispatch.ports.mirror import OwnPlan
from dispatch.protocol.account_data import encrypt_value
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.hlc import Hlc, next_hlc
from dispatch.runtime.services import Services
from dispatch.station.account_data import Overtaken, get_entry, write_entry
from dispatch.station.errors import station_error
from dispatch.station.pacing import Priority

# As many as the reference client makes.
_MOST_WRITES = 4
_CONTENDED = Setback(Result.RETRYABLE, "cas_conflict")


class Keep(Enum):
    """In place of an entry's new content: leave it as it is."""

    IT = auto()


class Writer:
    def __init__(self, services: Services, holder: Holder, priority: Priority = Priority.COMMAND) -> None:
        self._services = services
        self.session = services.session(holder, priority)
        # Whether the Station has, or may have, taken a write.
        self.has_written = False

    def hlc(self, after: Hlc | None = None) -> Hlc:
        holder = self.session.holder
        # The node tag has to come from a local secret, so that it identifies no device.
        node = hmac.digest(holder.bundle.device_key.encode(), b"hlc node", "sha256")[:4].hex()
        now = self._services.clock.now()
        try:
            return next_hlc(now, node, after)
        except ProtocolError:
            assert after is not None
            return Hlc(after.instant + 1, 0, node)

    def encrypt(self, key: str, value: JsonObject, what: str) -> JsonObject:
        holder = self.session.holder
        try:
            return encrypt_value(value, holder.secrets[0], holder.account, key)
        except ProtocolError as error:
            way_out = "shorten it" if error.code == "payload_too_large" else "correct it"
            raise BadInput(f"The {what} cannot be stored ({error})", way_out) from None

    async def read(self, key: str, consequence: str) -> Entry:
        if isinstance(entry := await get_entry(self.session, key), Setback):
            raise self.error(entry, consequence)
        return entry

    async def update(
        self, current: Entry, decide: Callable[[Entry], Awaitable[JsonObject | Keep | None]]
    ) -> Entry | Setback:
        """The compare-and-set loop. `decide` gets each version that turns up, and returns None to delete it."""
        for _ in range(_MOST_WRITES):
            if (content := await decide(current)) is Keep.IT:
                return current
            if not isinstance(written := await self.write(current.key, current.revision, content), Overtaken):
                return written
            current = written.current
        return _CONTENDED

    async def write(self, key: str, revision: int, content: JsonObject | None) -> Entry | Overtaken | Setback:
        """One compare-and-set."""
        written = await self._write_and_make_sure(key, revision, content)
        is_unknown = isinstance(written, Setback) and written.result is Result.UNKNOWN
        self.has_written |= is_unknown or isinstance(written, Entry)
        return written

    async def _write_and_make_sure(
        self, key: str, revision: int, content: JsonObject | None
    ) -> Entry | Overtaken | Setback:
        """If the reply is lost, the entry is read to learn what happened."""
        written = await write_entry(self.session, key, revision, content)
        if isinstance(written, Setback) and written.result is Result.UNKNOWN:
            current = await get_entry(self.session, key)
            if isinstance(current, Setback):
                return written
            if current.revision <= revision:
                # The request could still be on its way. Repeating it settles the matter either way.
                written = await write_entry(self.session, key, revision, content)
                if isinstance(written, Setback):
                    return Setback(Result.UNKNOWN, written.reason)
            else:
                # A tombstone does not say whose it is.
                self.has_written |= content is None and not current.live
                written = Overtaken(current)
        if isinstance(written, Overtaken) and content is not None and written.current.content == content:
            return written.current
        return written

    async def mirror(self, entry: Entry, own: OwnPlan | None = None) -> Sighting:
        sighting = self.session.sight(entry)
        await call_store(self._services.store.mirror, self.session.holder.id, [sighting], None, own)
        return sighting

    def error(self, setback: Setback, consequence: str) -> SendlaterError:
        return station_error(self.session.link.url, setback, consequence)

    def write_error(
        self, setback: Setback, consequence: str, delivery_id: str | None = None, remedy: str | None = None
    ) -> SendlaterError:
        if setback is _CONTENDED:
            return Contended(f"Another device keeps changing it, so {consequence}", "try again in a moment")
        if setback.result is not Result.UNKNOWN:
            return self.error(setback, consequence)
        return WriteUnknown(
            f"The Station at {self.session.link.url} did not say whether it stored {delivery_id or 'the change'} "
            f"({setback.reason})",
            remedy or f"run {command('sync')} and {command('list')} before you try again",
            delivery_id=delivery_id,
        )


async def delete_if_live(entry: Entry) -> Keep | None:
    """For `Writer.update`."""
    return None if entry.live else Keep.IT
