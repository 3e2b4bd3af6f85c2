"""The Station client with no store behind it."""

import json
import time

from dispatch.model.bundle import parse_bundle
from dispatch.model.holders import Holder, RecordedStation
from dispatch.protocol.events import MESSAGE_CREATE, Scope, sign_event, unsigned_event
from dispatch.protocol.messages import text_payload
from dispatch.station.account_data import control_realm
from dispatch.station.link import StationLink
from dispatch.station.pacing import Pacer, Priority
from dispatch.station.session import Session


class StillClock:
    """Stands at a whole second, so that an HTTP date can name it, until a test moves it."""

    def __init__(self):
        self.instant = int(time.time()) * 1000

    def now(self):
        return self.instant


class RequestLog:
    def __init__(self):
        self.seen = []

    def station_request(self, operation, code):
        self.seen.append((operation, code))


class Client:
    def __init__(self, transport, policy):
        self.clock = StillClock()
        self.metrics = RequestLog()
        self._transport = transport
        self._policy = policy

    def link(self, url):
        return StationLink(
            url=url,
            pacer=Pacer(serve=None, clock=self.clock),
            transport=self._transport,
            clock=self.clock,
            policy=self._policy,
            metrics=self.metrics,
        )

    def session(self, holder, link=None):
        link = link or self.link(holder.station.identity.url)
        return Session(holder=holder, link=link, priority=Priority.DELIVERY, recover=None)

    async def enrol(self, person, **members):
        """A session for one of the sandbox's holders, pinned to what its Station says now."""
        bundle = parse_bundle(json.dumps(person.bundle | members).encode())
        link = self.link(bundle.station_url)
        station = RecordedStation(id=1, identity=(await link.describe()).identity)
        known = {"id": 1, "version": 0, "bundle": bundle, "station": station}
        realm_id = await control_realm(self.session(Holder(**known, control_realm_id=""), link))
        return self.session(Holder(**known, control_realm_id=realm_id), link)


def message(session, person, text="Good morning", strand_id=None):
    holder, payload = session.holder, text_payload(strand_id or person.strand_id, text)
    unsigned = unsigned_event(
        MESSAGE_CREATE, holder.account, Scope(person.realm_id), session.link.clock.now(), payload
    )
    return sign_event(unsigned, holder.signer)


async def admitted(session):
    """None if one request would be let through now, or else why not."""
    async with session.admission() as setback:
        return setback


def operations(box, since=0):
    return [request.operation for request in box.requests[since:]]
