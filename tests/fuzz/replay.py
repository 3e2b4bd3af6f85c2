"""The real client and store against a Station's recorded answers, one of which a test then replaces."""

import asyncio
import time
from dataclasses import replace

from dispatch.account.sync import mirror_entries, sync
from dispatch.channels import push
from dispatch.commands.holders import add as add_holder
from dispatch.duties.feed import feed_duty
from dispatch.model.bundle import parse_bundle
from dispatch.model.channels import PushChannel
from dispatch.model.claims import Duty, Release
from dispatch.model.deliveries import ScopeCheck
from dispatch.model.outcomes import Result, Setback
from dispatch.model.wakeup import CHANNEL_TEST, WakeUp
from dispatch.protocol.events import MESSAGE_CREATE, Scope, sign_event, unsigned_event
from dispatch.protocol.ids import token_id
from dispatch.protocol.messages import text_payload
from dispatch.protocol.snapshots import StrandState
from dispatch.station import account_data, events
from dispatch.station.contacts import list_contacts
from dispatch.station.pacing import Priority
from dispatch.station.realm_reads import joined_realms
from dispatch.station.realms import ScopeFinder
from dispatch.station.refresh import refresh_grant
from dispatch.station.strands import list_strands
from dispatch.station.streams import StreamReader
from dispatch.when.durations import HOUR
from tests.fuzz.mutating import dump


class Tape:
    """A transport. Once it stops recording, no request leaves, wherever a damaged answer points."""

    def __init__(self, transport):
        self._transport = transport
        self.is_recording = True
        self.replies = {}
        self._swap = None

    def swap(self, operation, body, **changes):
        """For the next request of this operation."""
        self._swap = operation, replace(self.replies[operation], body=body, **changes)

    @property
    def was_played(self):
        return self._swap is None

    async def request(self, method, url, headers, body=None, **limits):
        operation = headers["Arkret-Operation"]
        if self.is_recording:
            self.replies[operation] = await self._transport.request(method, url, headers, body, **limits)
        elif self._swap and self._swap[0] == operation:
            reply, self._swap = self._swap[1], None
            return reply
        return self.replies.get(operation, Setback(Result.RETRYABLE, "unreachable"))

    async def close(self):
        await self._transport.close()


class Calls:
    """Each method asks the Station one thing, and takes the answer as far as the product does."""

    def __init__(self, services, box):
        self.services, self.store, self.box = services, services.store, box
        self.tape = services.transport = Tape(services.transport)
        self.person = box.add_holder("alice")
        self.person.add_strand(circle=True, encrypted=True)
        self.key = "ak.scheduled_send.v1:" + self.person.app.schedule("Good morning", time.time() + 3600)
        self._bundle = parse_bundle(dump(self.person.bundle))

    async def begin(self):
        self.holder = holder = await add_holder(self.services, self._bundle)
        scope, payload = Scope(self.person.realm_id), text_payload(self.person.strand_id, "Hello")
        unsigned = unsigned_event(MESSAGE_CREATE, holder.account, scope, self.services.clock.now(), payload)
        self._event = sign_event(unsigned, holder.signer)
        self._channel = PushChannel(
            gateway_url=self.box.url,
            gateway_id=self.box.service_id,
            target=self.person.push_target_id,
            devices=[self.person.app.device_id],
            **self.box.add_push_service(),
        )
        self.session = self.services.session(holder, Priority.DELIVERY)
        await self.session.link.verify(holder)
        return self

    async def enrol(self):
        await add_holder(self.services, self._bundle, accept_station_change=True)

    async def pace(self):
        link = self.services.new_link(self.box.url, self.holder.station.id)
        if await link.verify(self.holder) is None:
            for _ in range(2):
                if isinstance(setback := await link.pacer.admit(Priority.SYNC), Setback):
                    await self._postpone(Duty.SYNC, setback)

    async def submit(self):
        return await events.submit(self.session, self._event)

    async def read_event(self):
        return await ScopeFinder(self.session).find(self.person.strand_id)

    async def renew(self):
        """An answer about a Circle of a Realm that has moved on, so the streams are both listed and scanned."""
        scope = Scope(self.person.realm_id, token_id("circle", bytes(32)))
        known = ScopeCheck(StrandState(scope, encrypted=False), checked_at=1, heads=(0, 0))
        return await StreamReader(self.session, HOUR).renew(known)

    async def get(self):
        entry = await account_data.get_entry(self.session, self.key)
        return entry if isinstance(entry, Setback) else await self._mirror(entry)

    async def get_deleted(self):
        self.person.app.delete(self.key)
        return await self.get()

    async def delete(self, revision=1):
        written = await account_data.write_entry(self.session, self.key, revision, None)
        if isinstance(written, account_data.Overtaken):
            written = written.current
        return written if isinstance(written, Setback) else await self._mirror(written)

    async def delete_overtaken(self):
        return await self.delete(revision=7)

    async def sync(self):
        return await sync(self.services, self.session)

    async def follow(self):
        claim = self.store.claim_one(self.holder.id, Duty.FEED, HOUR)
        next_at = None
        try:
            next_at = await feed_duty(self.services, claim)
        finally:
            self.store.release([Release(claim, next_at)])

    async def realms(self):
        return await joined_realms(self.session)

    async def strands(self):
        return await list_strands(self.session, [self.person.realm_id], lambda: list_contacts(self.session))

    async def refresh(self):
        """Twice, because a grant is only good if the next refresh can be made from it."""
        for _ in range(1 if self.tape.is_recording else 2):
            claim = self.store.claim_one(self.holder.id, Duty.REFRESH, HOUR)
            try:
                setback = await refresh_grant(self.store, self.session.link, claim)
            except Exception:
                self.store.save_holder(
                    self._bundle, self.holder.station.identity, self.holder.control_realm_id
                )
                raise
            finally:
                self.store.release([Release(claim, None)])
        return setback

    async def push(self):
        now = self.services.clock.now()
        wakeup = WakeUp.of(self.holder, "test:1", CHANNEL_TEST, now, {})
        return await push.deliver(self._channel, wakeup, self.tape, now)

    async def _mirror(self, entry):
        return await mirror_entries(self.services, self.session, None, [entry])

    async def _postpone(self, duty, setback):
        claim = await asyncio.to_thread(self.store.claim_one, self.holder.id, duty, HOUR)
        self.store.release([Release(claim, self.services.clock.now() + setback.retry_after)])
