"""Reading from the Station where a home is, and what is pinned there."""

from dataclasses import dataclass

from dispatch.model.outcomes import Result, Setback
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope
from dispatch.protocol.ids import retype
from dispatch.protocol.pins import kind_of, read_assertion
from dispatch.protocol.roster import Roster, fold
from dispatch.station.events import HISTORY_TOO_LONG, read_back, scan, scope_of_commit
from dispatch.station.realm_reads import NO_SNAPSHOT, stream_heads
from dispatch.station.realms import UNRESOLVED, ScopeFinder
from dispatch.station.session import Session

NO_SUCH_HOME = Setback(Result.REJECTED, "not_found")
STRAND_UNRESOLVED = Setback(Result.RETRYABLE, UNRESOLVED)
DIRECT_CONVERSATION = Setback(Result.REJECTED, "unsupported_scope")

# Each stream costs at least one request, and each assertion is kept until all are folded.
_MOST_STREAMS = 1000
_MOST_ASSERTIONS = 50_000
_MOST_NOTE_CHARACTERS = 16_000_000


@dataclass(frozen=True, slots=True)
class PinListing:
    roster: Roster
    # False if the Station kept back some Events, any of which may have been a pin.
    is_complete: bool


class Homes:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._strands = ScopeFinder(session)

    async def scope(self, home: str, realm_id: str | None) -> Scope | Setback:
        """The scope that the home's pins are committed in. Only a Strand's can change."""
        if kind_of(home) == "realm":
            return Scope(home)
        if kind_of(home) == "circle":
            if realm_id is not None:
                return Scope(realm_id, home)
            creation = await read_back(self._session, retype(home, "event"))
            return (
                Scope(creation["realm_id"], home) if isinstance(creation, dict) else creation or NO_SUCH_HOME
            )
        if isinstance(found := await self._strands.find(home, realm_id), Setback):
            if found not in NO_SNAPSHOT:
                return found
            # A pin carries no text, so the Event that created the Strand says all that it needs.
            creation = await read_back(self._session, retype(home, "event"))
            return scope_of_commit(creation) if isinstance(creation, dict) else creation or found
        if found is None:
            return STRAND_UNRESOLVED
        # A participant in a direct conversation has no authority to pin.
        return DIRECT_CONVERSATION if found.strand.direct else found.strand.scope

    async def visible_streams(self, scope: Scope) -> list[Scope] | Setback:
        """All that the holder can read of the scope's Realm, provided that the scope is among them."""
        if isinstance(heads := await stream_heads(self._session, scope.realm_id), Setback):
            return heads
        if len(heads) > _MOST_STREAMS:
            return HISTORY_TOO_LONG
        streams = [stream for stream in heads if stream.realm_id == scope.realm_id]
        return streams if scope in streams else NO_SUCH_HOME

    async def listing(self, home: str, scope: Scope) -> PinListing | Setback:
        # A Strand may have been pinned to while it was in another of its Realm's scopes.
        streams = await self.visible_streams(scope) if kind_of(home) == "strand" else [scope]
        if isinstance(streams, Setback):
            return streams
        assertions, note_characters, is_complete = [], 0, True
        for stream in streams:
            expected = 0
            async for view in scan(self._session, stream):
                if isinstance(view, Setback):
                    return view
                is_complete &= view["commit"]["stream_position"] == expected
                expected += 1
                try:
                    if assertion := read_assertion(view, home, stream):
                        assertions.append(assertion)
                        note_characters += len(str(assertion.note or ""))
                except ProtocolError:
                    is_complete = False
                if len(assertions) > _MOST_ASSERTIONS or note_characters > _MOST_NOTE_CHARACTERS:
                    return HISTORY_TOO_LONG
        return PinListing(fold(assertions), is_complete)
