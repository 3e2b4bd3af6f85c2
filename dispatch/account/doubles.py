"""Looking in an encrypted scope's stream for a message that was made of a plan without this database's knowledge."""

import asyncio
from collections import defaultdict
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from dispatch.model.clock import TOLERATED_SKEW
from dispatch.model.encryption import MAY_HAVE_BEEN_SENT
from dispatch.model.outcomes import Result, Setback
from dispatch.model.policy import SIBLING_CLOCK_LEAD
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.encoding import from_b64u
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import MESSAGE_CREATE, Scope, derive_event_id
from dispatch.protocol.ids import check_token_id
from dispatch.protocol.plans import Plan
from dispatch.protocol.salts import Origin, origin_of
from dispatch.protocol.timestamps import format_timestamp, parse_timestamp
from dispatch.station.answers import MALFORMED
from dispatch.station.events import scan_back
from dispatch.station.session import Session
from dispatch.when.durations import MINUTE

CANNOT_TELL = Setback(Result.REJECTED, MAY_HAVE_BEEN_SENT)

# A commit is dated by the Station's clock, and a due time by the sender's.
_MARGIN = TOLERATED_SKEW + SIBLING_CLOCK_LEAD
_HISTORY_LIFETIME = MINUTE


@dataclass(slots=True)
class _History:
    """What a stream holds from `start` on."""

    start: int
    read_at: int
    event_ids: set[str] = field(default_factory=set)
    # The id and salt of each of the holder's encrypted messages, by Strand and date.
    messages: defaultdict[tuple[str, str], list[tuple[str, bytes]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    # Spans of time in which Events were committed that the Station does not show.
    hidden: list[tuple[int, int]] = field(default_factory=list)


class EarlierMessages:
    """One holder's. A read of a stream serves all the plans that are overdue there."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._histories: dict[Scope, _History] = {}
        self._reading = asyncio.Lock()

    def requests_for(self, scope: Scope, send_at: int) -> int:
        return self._recall(scope, send_at) is None

    async def find(self, plan: Plan, scope: Scope, unbroken_since: int = 0) -> str | Setback | None:
        """Returns the id of the plan's message, None if there is none, or `CANNOT_TELL`.

        What the Station hides counts only if it came before `unbroken_since`, when another database may have been
        in use. Otherwise any message that somebody had deleted would stop a plan that is merely late.
        """
        async with self._reading:
            history = self._recall(scope, plan.send_at) or await self._read(scope, plan.send_at - _MARGIN)
        if isinstance(history, Setback):
            return history
        holder = self._session.holder
        # The scope may have been plain when the plan came due.
        if (plain_id := derive_event_id(plan.as_event(holder.account, scope))) in history.event_ids:
            return plain_id
        alike = history.messages.get((plan.strand_id, format_timestamp(plan.send_at)), ())
        by_origin = {origin_of(salt, holder.secrets, plan.id): event_id for event_id, salt in alike}
        if Origin.THIS_PLAN in by_origin:
            return by_origin[Origin.THIS_PLAN]
        may_be_hidden = unbroken_since > plan.send_at and any(
            first <= unbroken_since + _MARGIN and last >= plan.send_at - _MARGIN
            for first, last in history.hidden
        )
        return CANNOT_TELL if may_be_hidden or Origin.UNKNOWN in by_origin else None

    def _recall(self, scope: Scope, send_at: int) -> _History | None:
        history, now = self._histories.get(scope), self._session.link.clock.now()
        is_fresh = history and 0 <= now - history.read_at < _HISTORY_LIFETIME
        return history if history and is_fresh and history.start <= send_at - _MARGIN else None

    async def _read(self, scope: Scope, start: int) -> _History | Setback:
        history = _History(start, self._session.link.clock.now())
        # The position and the time of the commit that was read last, which is the oldest so far.
        position, later = None, history.read_at
        async with aclosing(scan_back(self._session, scope)) as views:
            async for view in views:
                if isinstance(view, Setback):
                    if view.result is not Result.REJECTED:
                        return view
                    break
                try:
                    at = parse_timestamp(view["commit"].get("committed_at"))
                    if position is not None and view["commit"]["stream_position"] != position - 1:
                        history.hidden.append((at, later))
                    position, later = view["commit"]["stream_position"], at
                    if at < start:
                        break
                    self._note(history, view, at)
                except ProtocolError:
                    return MALFORMED
        if later >= start and position != 0:
            history.hidden.append((0, later))
        self._histories[scope] = history
        return history

    def _note(self, history: _History, view: JsonObject, at: int) -> None:
        history.event_ids.add(event_id := check_token_id(view["commit"].get("event_ref"), "event"))
        match view.get("event"):
            case {
                "kind": kind,
                "actor_id": actor,
                "created_at": str() as created_at,
                "payload": {"strand_id": str() as strand_id, "encrypted_content": sealed},
            } if kind == MESSAGE_CREATE and actor == self._session.holder.account.as_actor():
                history.messages[strand_id[:100], created_at[:100]].append((event_id, _salt_of(sealed)))
            case None if view["commit"]["stream_position"] > 0:
                history.hidden.append((at, at))


def _salt_of(sealed: object) -> bytes:
    match sealed:
        case {"encryption_context": {"content_key_salt": salt}}:
            with suppress(ProtocolError):
                return from_b64u(salt, "a salt", 32)
    return b""
