"""Submitting an Event, and reading one back."""

from dispatch.outcomes import Outcome, Setback
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.events import SignedEvent
from dispatch.station.answers import read_commit, read_submit
from dispatch.station.link import Operation
from dispatch.station.session import Session
from dispatch.station.transport import Reply

_SUBMIT = Operation("submit", "ak.self.events.command.submit.v1", "POST")
_READ_EVENT = Operation("read_event", "ak.self.committed_event.resource.get.v1", "GET")


async def submit(session: Session, event: SignedEvent) -> Outcome:
    """Exactly one request, which the caller has had admitted and has put on record."""
    url = session.link.url + "/_arkret/self/events"
    reply = await session.send(_SUBMIT, url, b'{"event":' + event.body + b"}")
    if isinstance(reply, Setback):
        return reply
    return read_submit(reply, event.event_id, event.envelope["scope_ref"], session.link.clock.now())


async def read_back(session: Session, event_id: str) -> JsonObject | Setback | None:
    """The Event's commit. None means that the Station shows none, which does not prove there is none."""
    reply = await session.call(_READ_EVENT, f"/_arkret/self/committed-events/{event_id}")
    if isinstance(reply, Reply) and reply.status == 200:
        answer = reply.json()
        return read_commit(answer, event_id, None) or dict(answer["commit"])
    refusal = session.refusal(reply)
    return None if refusal.reason == "not_found" else refusal
