"""Submitting an Event, and reading committed ones back."""

import secrets
from collections.abc import AsyncGenerator
from contextlib import suppress
from itertools import pairwise

from dispatch.model.outcomes import Outcome, Result, Setback
from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope, SignedEvent
from dispatch.protocol.ids import check_token_id, retype
from dispatch.station.answers import MALFORMED, read_commit, read_submit
from dispatch.station.link import Operation
from dispatch.station.room import in_hand
from dispatch.station.session import Session
from dispatch.station.slices import walk
from dispatch.station.transport import MIB, REPLY_TOO_LARGE, Reply

HISTORY_TOO_LONG = Setback(Result.REJECTED, "history_too_long")

_SUBMIT = Operation("submit", "ak.self.events.command.submit.v1", "POST")
_READ_EVENT = Operation("read_event", "ak.self.committed_event.resource.get.v1", "GET")
_SCAN = Operation("scan", "ak.self.committed_event.read.scan.v1", "POST", 17 * MIB)
_AUTHORITY = Operation("realm_authority", "ak.open.realm_authority.read.bundle.v1", "POST")
_EVENTS_PER_PAGE = 1000
# A look backwards mostly ends within a few Events.
_FIRST_PAGE_BACK = 100
_MOST_PAGES_BACK = 10
# A Station allows 300 requests a minute by default.
_MOST_PAGES = 200


async def submit(session: Session, event: SignedEvent) -> Outcome:
    """Make exactly one request, which the caller has had admitted and has put on record."""
    url = session.link.url + "/_arkret/self/events"
    reply = await session.send_kept(_SUBMIT, url, b'{"event":' + event.body + b"}")
    if isinstance(reply, Setback):
        return reply
    return read_submit(reply, event.event_id, event.envelope["scope_ref"], session.link.clock.now())


async def read_back(session: Session, event_id: str) -> JsonObject | Setback | None:
    """The Event's commit. None means that the Station shows none, which does not prove there is none."""
    view = await read_view(session, event_id)
    return dict(view["commit"]) if isinstance(view, dict) else view


async def strand_of_message(session: Session, message_id: str) -> str | Setback | None:
    view = await read_view(session, retype(message_id, "event"))
    if not isinstance(view, dict):
        return view
    try:
        return check_token_id(view["event"]["payload"]["strand_id"], "strand")
    except (KeyError, TypeError, ProtocolError):
        return None


async def backup_strategy(session: Session, realm_id: str) -> str | Setback | None:
    """The strategy that the Realm was created with, which is the only sign of its scheme of encryption."""
    if isinstance(view := await read_view(session, retype(realm_id, "event")), Setback):
        return view
    if (creation := view and view.get("event")) is None:
        # A member who joined later is not shown that Event, but the Realm's public authority bundle has it.
        body = canonical.encode({"nonce": secrets.token_urlsafe(24), "realm_id": realm_id})
        reply = await session.call(_AUTHORITY, "/_arkret/open/realm-authority/bundle", body)
        if not (isinstance(reply, Reply) and reply.status == 200):
            return session.refusal(reply)
        creation = reply.json().get("genesis_event")
    match creation:
        case {"payload": {"object": {"initial_encryption_backup_strategy": str() as strategy}}}:
            return strategy
        case {"payload": dict()}:
            return None
    return MALFORMED


def scope_of_commit(commit: JsonObject) -> Scope:
    """Returns the scope of a commit which `read_back` gave."""
    with suppress(KeyError, TypeError, ProtocolError):
        return Scope(commit["realm_id"], check_token_id(commit["stream_ref"]["circle_id"], "circle"))
    return Scope(commit["realm_id"])


async def scan(
    session: Session, stream: Scope, after: int | None = None
) -> AsyncGenerator[JsonObject | Setback, None]:
    """Each commit that the holder may read, oldest first, with its Event if that is shown. A setback is last."""
    asked = {"realm_id": stream.realm_id, "stream_ref": stream.as_json()}
    last, limit = after, _EVENTS_PER_PAGE
    for _ in range(_MOST_PAGES):
        body = canonical.encode({**asked, "after_position": last, "limit": limit})
        async with in_hand(session.call(_SCAN, "/_arkret/self/streams/scan", body)) as reply:
            if isinstance(reply, Setback) and reply.reason == REPLY_TOO_LARGE and limit > 1:
                limit = max(1, limit // 4)
                continue
            if not (isinstance(reply, Reply) and reply.status == 200):
                yield session.refusal(reply)
                return
            if not _is_page(page := reply.json(), -1 if last is None else last):
                yield MALFORMED
                return
            async for view in walk(page["committed_events"]):
                last = view["commit"]["stream_position"]
                yield view
            if not page["truncated"]:
                return
            del reply, page
    yield HISTORY_TOO_LONG


async def scan_back(session: Session, stream: Scope) -> AsyncGenerator[JsonObject | Setback, None]:
    """As `scan`, but from the newest commit towards the oldest."""
    asked = {"realm_id": stream.realm_id, "stream_ref": stream.as_json()}
    before, limit, most = None, _FIRST_PAGE_BACK, _EVENTS_PER_PAGE
    for _ in range(_MOST_PAGES_BACK):
        body = canonical.encode({**asked, "before_position": before, "limit": limit})
        async with in_hand(session.call(_SCAN, "/_arkret/self/streams/scan", body)) as reply:
            if isinstance(reply, Setback) and reply.reason == REPLY_TOO_LARGE and limit > 1:
                limit = most = max(1, limit // 4)
                continue
            if not (isinstance(reply, Reply) and reply.status == 200):
                yield session.refusal(reply)
                return
            if not _is_page_back(page := reply.json(), before):
                yield MALFORMED
                return
            async for view in walk(reversed(page["committed_events"])):
                before, limit = view["commit"]["stream_position"], most
                yield view
            if not page["truncated"]:
                return
            del reply, page
    yield HISTORY_TOO_LONG


def _is_page_back(page: JsonObject, before: int | None) -> bool:
    """The order within such a page is not specified, so this puts it oldest first."""
    try:
        (views := page["committed_events"]).sort(key=lambda view: view["commit"]["stream_position"])
    except (AttributeError, KeyError, TypeError):
        return False
    return _is_page(page, -1) and (
        before is None or not views or views[-1]["commit"]["stream_position"] < before
    )


def _is_page(page: JsonObject, last: int) -> bool:
    """Whether it goes on from `last`, as it must for a scan to end."""
    try:
        if len(page["committed_events"]) > _EVENTS_PER_PAGE:
            return False
        positions = [view["commit"]["stream_position"] for view in page["committed_events"]]
    except (KeyError, TypeError):
        return False
    return (
        isinstance(page["committed_events"], list)
        and all(type(position) is int for position in positions)
        and all(a < b <= canonical.MAX_SAFE_INTEGER for a, b in pairwise([last, *positions]))
        and (page.get("truncated") is False or (page.get("truncated") is True and bool(positions)))
    )


async def read_view(session: Session, event_id: str) -> JsonObject | Setback | None:
    reply = await session.call(_READ_EVENT, f"/_arkret/self/committed-events/{event_id}")
    if isinstance(reply, Reply) and reply.status == 200:
        answer = reply.json()
        return read_commit(answer, event_id, None) or answer
    refusal = session.refusal(reply)
    return None if refusal.reason == "not_found" else refusal
