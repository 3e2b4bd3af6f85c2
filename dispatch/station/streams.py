"""Showing from a Realm's streams that an earlier answer about a Strand still holds, which spares the snapshot."""

from contextlib import aclosing
from dataclasses import dataclass

from dispatch.model.deliveries import ScopeCheck
from dispatch.model.outcomes import Result, Setback
from dispatch.protocol.events import Scope
from dispatch.protocol.ids import retype
from dispatch.station.answers import MALFORMED
from dispatch.station.events import scan
from dispatch.station.realm_reads import stream_heads
from dispatch.station.session import Session

_REDACTION = "ak.message.redact"
# Events of these kinds change nothing about an existing Strand, its scope or the readers of plaintext.
_HARMLESS = ("ak.message.", "ak.pin.", "ak.reaction.", "ak.strand.create")
_MOST_WITHHELD = 1000


@dataclass(frozen=True, slots=True)
class _Stretch:
    """Only harmless Events follow position `start`, and `head` was the last of them at `read_at`."""

    start: int
    head: int
    read_at: int


def streams_behind(scope: Scope) -> tuple[Scope, ...]:
    """The streams whose Events decide what may be sent to the scope, in the order of `ScopeCheck.heads`."""
    return (scope,) if scope.circle_id is None else (Scope(scope.realm_id), scope)


class StreamReader:
    """One holder's. A read of a stream serves all its Strands for `lifetime` milliseconds."""

    def __init__(self, session: Session, lifetime: int) -> None:
        self._session = session
        self._clock = session.link.clock
        self._lifetime = lifetime
        self._stretches: dict[Scope, _Stretch] = {}

    def recall(self, known: ScopeCheck) -> ScopeCheck | None:
        """The answer as renewed by what has been read already."""
        stretches = [stretch for stream, at in _positions(known) if (stretch := self._stretch(stream, at))]
        if not stretches or len(stretches) < len(known.heads):
            return None
        return ScopeCheck(known.strand, min(s.read_at for s in stretches), tuple(s.head for s in stretches))

    async def renew(self, known: ScopeCheck) -> ScopeCheck | Setback | None:
        """Returns None if something may have changed, which only a snapshot can tell."""
        unread = [(stream, at) for stream, at in _positions(known) if not self._stretch(stream, at)]
        # One request shows that both of a Circle's streams are quiet, where scans would take two.
        if len(unread) > 1 and (setback := await self._read_heads(known.strand.scope.realm_id)):
            return _unless_lasting(setback)
        for stream, at in unread:
            if not self._stretch(stream, at):
                if not isinstance(stretch := await self._scan(stream, at), _Stretch):
                    return stretch
                if (seen := self._stretches.get(stream)) and stretch.head < seen.head:
                    # The scan left out Events that the stream is known to have.
                    return None
                self._stretches[stream] = stretch
        return self.recall(known)

    def _stretch(self, stream: Scope, position: int) -> _Stretch | None:
        stretch = self._stretches.get(stream)
        is_fresh = stretch and 0 <= self._clock.now() - stretch.read_at < self._lifetime
        return stretch if stretch and is_fresh and stretch.start <= position <= stretch.head else None

    async def _read_heads(self, realm_id: str) -> Setback | None:
        began = self._clock.now()
        if isinstance(heads := await stream_heads(self._session, realm_id, most_pages=1), Setback):
            return heads
        for stream, head in list(heads.items())[:500]:
            if head is not None:
                self._stretches[stream] = _Stretch(head, head, began)
        return None

    async def _scan(self, stream: Scope, start: int) -> _Stretch | Setback | None:
        began, head, withheld = self._clock.now(), start, set[str]()
        async with aclosing(scan(self._session, stream, start)) as views:
            async for view in views:
                if isinstance(view, Setback):
                    return _unless_lasting(view)
                head += 1
                if view["commit"]["stream_position"] != head or len(withheld) > _MOST_WITHHELD:
                    return None
                match view.get("event"):
                    case {"kind": str() as kind} as event if kind.startswith(_HARMLESS):
                        withheld -= _redacted_by(event)
                    case None:
                        withheld.add(str(view["commit"].get("event_ref"))[:100])
                    case _:
                        return None
        return None if withheld else _Stretch(start, head, began)


def _positions(known: ScopeCheck) -> list[tuple[Scope, int]]:
    return list(zip(streams_behind(known.strand.scope), known.heads, strict=False))


def _redacted_by(event: object) -> set[str]:
    """An Event that is withheld could be anything, unless a later redaction shows that it was a message."""
    match event:
        case {"kind": kind, "payload": {"message_id": str() as message_id}} if kind == _REDACTION:
            return {retype(message_id, "event")}
    return set()


def _unless_lasting(setback: Setback) -> Setback | None:
    """A Station that will not show the streams may still show the snapshot."""
    return None if setback.result is Result.REJECTED or setback == MALFORMED else setback
