"""The courier of reminders and notices: it takes them to the holder's channel."""

import asyncio
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import asdict

from dispatch.channels.apprise import THREADS_PER_HOLDER
from dispatch.channels.send import NO_CHANNEL, channel_of, deliver
from dispatch.model.channels import AppriseChannel
from dispatch.model.claims import Claim
from dispatch.model.deliveries import Delivery, Finish, Frozen, Kind, State, Verdict, Wait
from dispatch.model.entries import Entry, EntryStatus, open_entry
from dispatch.model.mirror import PLAN_DELETED, SNOOZED
from dispatch.model.notices import Notice
from dispatch.model.outcomes import Outcome, Result, Setback
from dispatch.model.wakeup import REMINDER_DUE, WakeUp
from dispatch.pipeline.courier import PLAN_DAMAGED, Confirmed
from dispatch.ports.calls import call_store
from dispatch.protocol import canonical
from dispatch.protocol.encoding import digest
from dispatch.protocol.reminders import Reminder, snooze_key
from dispatch.runtime.services import Services
from dispatch.station.account_data import get_entry
from dispatch.station.session import Session

# A reminder fires from the mirror rather than wait longer for its Station.
_SECONDS_FOR_THE_STATION = 0.75


class WakeCourier:
    def __init__(self, services: Services, claim: Claim, session: Session) -> None:
        self._services = services
        self._claim = claim
        self._session = session
        self._apprise_threads = asyncio.Semaphore(THREADS_PER_HOLDER)

    async def requests_for(self, delivery: Delivery) -> int:
        """No request is booked, since a reminder fires from the mirror if its Station has no room."""
        return 0

    def slot(self) -> AbstractAsyncContextManager[object]:
        channel = channel_of(self._services, self._session.holder)
        return self._apprise_threads if isinstance(channel, AppriseChannel) else nullcontext()

    async def warm_up(self, delivery: Delivery) -> None:
        if delivery.kind is Kind.REMINDER:
            with suppress(TimeoutError):
                async with asyncio.timeout(_SECONDS_FOR_THE_STATION):
                    await self._session.link.verify(self._session.holder)

    async def confirm(self, delivery: Delivery) -> Confirmed | Verdict | Setback:
        began_at, plan, key = self._services.clock.now(), delivery.plan, delivery.entry_key
        if isinstance(plan, Reminder) and key:
            if obstacle := await self._confirm_reminder(delivery, key, plan):
                return obstacle
        elif not isinstance(plan, Notice):
            return PLAN_DAMAGED
        holder = self._session.holder
        if (channel := channel_of(self._services, holder)) is None:
            return Finish(State.FAILED, NO_CHANNEL)
        if isinstance(plan, Notice):
            wakeup = WakeUp.of(holder, delivery.id, plan.type.value, delivery.due_at, plan.details)
        else:
            revealed: canonical.JsonObject = (
                {"note": plan.note, "target_ref": plan.target_ref} if channel.reveal else {}
            )
            if channel.reveal and plan.target_ref == holder.control_realm_id:
                revealed["standalone"] = True
            wakeup = WakeUp.of(holder, delivery.id, REMINDER_DUE, delivery.due_at, revealed)
        return Confirmed(began_at, asdict(wakeup))

    def author(self, confirmed: Confirmed) -> Frozen:
        body = canonical.encode(confirmed.draft)
        return Frozen(body, digest(body))

    def is_intact(self, frozen: Frozen) -> bool:
        """A wake-up has no id to derive again, so its digest is the whole check."""
        return True

    async def clear_for_retry(self, delivery: Delivery, frozen: Frozen) -> Verdict | Setback | None:
        if delivery.entry_key is None:
            return None
        holder, store = self._session.holder, self._services.store
        [entry] = await self._read(delivery.entry_key)
        if entry and entry.revision > delivery.revision:
            await call_store(store.mirror, holder.id, [open_entry(holder, entry)], self._claim)
        reason = await call_store(store.why_obsolete, delivery)
        return Finish(State.CANCELLED, reason) if reason else None

    async def submit(self, delivery: Delivery, frozen: Frozen) -> Outcome:
        wakeup = WakeUp.thaw(frozen.body)
        if (channel := channel_of(self._services, self._session.holder)) is None:
            return Setback(Result.REJECTED, NO_CHANNEL)
        if wakeup.reveals and not channel.reveal:
            # The bytes are frozen, and the channel that was trusted with them is gone.
            return Setback(Result.REJECTED, "channel_changed")
        if not isinstance(channel, AppriseChannel):
            return await deliver(self._services, channel, wakeup)
        store = self._services.store
        earlier = await call_store(store.reached_addresses, delivery) if delivery.attempt_count else set()
        outcome = await deliver(self._services, channel, wakeup, reached := set(earlier))
        if isinstance(outcome, Setback) and (new := reached - earlier):
            await call_store(store.record_reached, delivery, new)
        return outcome

    async def weigh_refusal(self, delivery: Delivery, frozen: Frozen, refusal: Setback) -> Verdict | Setback:
        return refusal

    async def resolve_unknown(self, delivery: Delivery, finish: Finish) -> Finish:
        return Finish(State.UNKNOWN, finish.reason)

    def close(self) -> None:
        """It keeps nothing open."""

    async def _confirm_reminder(self, delivery: Delivery, key: str, reminder: Reminder) -> Verdict | None:
        holder, store = self._session.holder, self._services.store
        entry, snooze = await self._read(key, snooze_key(holder.secrets[0], reminder.target_ref))
        changed = open_entry(holder, entry) if entry and entry.revision > delivery.revision else None
        sightings = [changed] if changed else []
        if snooze and snooze.revision:
            sightings.append(open_entry(holder, snooze))
        if sightings:
            await call_store(store.mirror, holder.id, sightings, self._claim)
        if changed:
            if changed.status is EntryStatus.UNREADABLE:
                return Finish(State.FAILED, changed.reason)
            moved = not isinstance(changed.value, Reminder) or changed.value.due_at != reminder.due_at
            return Finish(State.CANCELLED, PLAN_DELETED) if moved else Wait()
        until = await call_store(store.snoozed_until, holder.id, reminder.target_ref)
        return Wait(until, SNOOZED, moves_due_time=True) if until else None

    async def _read(self, *keys: str) -> list[Entry | None]:
        """Returns each key's entry, or None where the Station does not answer in time."""
        found: dict[str, Entry] = {}

        async def read(key: str) -> None:
            if isinstance(entry := await get_entry(self._session, key), Entry):
                found[key] = entry

        with suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_FOR_THE_STATION):
                await asyncio.gather(*map(read, keys))
        return [found.get(key) for key in keys]
