"""Every command, for every front door. Each says here whether it is audited; its rules are beside this file."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from dispatch.account.unmirrored import Listing
from dispatch.channels.send import check_channel
from dispatch.commands import holders, keyed
from dispatch.commands.bulk import BulkCommands
from dispatch.commands.call import administering, after_success
from dispatch.commands.change import Changes
from dispatch.commands.drafts import Drafts, DraftView
from dispatch.commands.edits import Edit
from dispatch.commands.events import EventCommands
from dispatch.commands.imports.job import Import
from dispatch.commands.imports.rows import Defaults
from dispatch.commands.names import Names
from dispatch.commands.pausing import PauseCommands
from dispatch.commands.pins import Pins, no_pins_in_direct_conversations
from dispatch.commands.saved import SavedItems
from dispatch.commands.schedule import NewMessage, Planner, check_not_past, reminder_about
from dispatch.commands.series import SeriesChanges
from dispatch.commands.series_api import SeriesCommands
from dispatch.commands.tokens import TokenCommands
from dispatch.errors import BadInput, StoreUnavailable, WriteUnknown, argument, command
from dispatch.model.allowance import Priority
from dispatch.model.bundle import Bundle
from dispatch.model.channels import Channel
from dispatch.model.deliveries import DeliveryView, Kind
from dispatch.model.holders import PAUSED_BY_HAND, Checkpoint, Holder, HolderView
from dispatch.model.outcomes import Outcome
from dispatch.model.pins import PinPlan
from dispatch.model.records import Record
from dispatch.model.series import Series
from dispatch.ports.calls import call_store
from dispatch.ports.upkeep import DELIVERIES_PER_BATCH, Pruned
from dispatch.protocol.drafts import Place
from dispatch.protocol.saved import SavedItem
from dispatch.station.pins import PinListing
from dispatch.when.durations import MINUTE, SECOND, format_duration
from dispatch.when.timetable import Timetable

_LONGEST_WAIT_FOR_A_WORKER = 10 * SECOND
_SECONDS_BETWEEN_LOOKS = 0.05
_TICKS_HAVE_STOPPED = 5 * SECOND
# "Now" has passed by the time that a front door hands it over.
_NOW_LASTS = MINUTE


class Commands(BulkCommands, EventCommands, PauseCommands, SeriesCommands, TokenCommands):
    """It keeps its connections, and what it has learnt of each Station, for as long as `services` is open."""

    async def send(
        self, holder: Holder, message: NewMessage, *, key: str | None = None, asked_at: int | None = None
    ) -> DeliveryView:
        """A `key` that has been used returns its delivery. Otherwise a time before `asked_at` is refused."""
        sending = keyed.send_once(self._call(holder), message, key, self._earliest(asked_at))
        return await self._written(holder, await sending)

    async def remind(
        self,
        holder: Holder,
        target_ref: str,
        due_at: int,
        note: str | None = None,
        *,
        key: str | None = None,
        asked_at: int | None = None,
    ) -> DeliveryView:
        """`target_ref` is an id, a Strand's name or, with no note, free text: see `reminder_about`."""
        call, (target_ref, note) = self._call(holder), reminder_about(holder, target_ref, note)
        return await self._written(
            holder, await keyed.remind_once(call, target_ref, due_at, note, key, self._earliest(asked_at))
        )

    async def find_by_key(self, holder: Holder, key: str, ask_station: bool = False) -> DeliveryView | None:
        if ask_station:
            await keyed.recover(self._call(holder), key)
        known = await keyed.find(self._call(holder), key)
        return None if known is None else await self.get(holder, known.id)

    async def snooze(self, holder: Holder, target_ref: str, until: int) -> str:
        """Returns the target's id."""
        check_not_past(until, self._earliest(), "until")
        call = self._call(holder)
        target_ref = await Names(call).target(target_ref)
        await call.audited("snooze", partial(Planner(call).snooze, target_ref, until))
        return target_ref

    async def cancel(self, delivery: DeliveryView) -> DeliveryView:
        # No app can see a scheduled pin, so there is no other place to call one off.
        return await self._change(
            delivery, "cancel", Changes.cancel, writes_plans=delivery.kind is not Kind.PIN
        )

    async def edit(self, delivery: DeliveryView, edit: Edit, *, asked_at: int | None = None) -> DeliveryView:
        """A new time before `asked_at` is refused. Repeating an edit succeeds, even once its time has come."""
        if edit.at is not None and edit.at != delivery.due_at:
            check_not_past(edit.at, self._earliest(asked_at))
        return await self._change(delivery, "edit", partial(Changes.edit, edit=edit))

    async def send_now(self, delivery: DeliveryView) -> DeliveryView:
        return await self._change(delivery, "send-now", Changes.send_now)

    async def retry(self, delivery: DeliveryView) -> DeliveryView:
        return await self._change(delivery, "retry", Changes.retry, writes_plans=False)

    async def abandon(self, delivery: DeliveryView) -> DeliveryView:
        return await self._change(delivery, "abandon", Changes.abandon, writes_plans=False)

    async def send_series(
        self, holder: Holder, first: NewMessage, timetable: Timetable, *, asked_at: int | None = None
    ) -> Series:
        check_not_past(first.send_at, self._earliest(asked_at))
        call = self._call(holder)
        start = partial(SeriesChanges(call).repeat_message, first, timetable)
        return await self._started(holder, await call.audited("send --repeat", start))

    async def remind_series(
        self,
        holder: Holder,
        target_ref: str,
        first_at: int,
        note: str | None,
        timetable: Timetable,
        *,
        asked_at: int | None = None,
    ) -> Series:
        check_not_past(first_at, self._earliest(asked_at))
        call, (target_ref, note) = self._call(holder), reminder_about(holder, target_ref, note)
        start = partial(SeriesChanges(call).repeat_reminder, target_ref, first_at, note, timetable)
        return await self._started(holder, await call.audited("remind --repeat", start))

    async def pin(self, holder: Holder, plan: PinPlan, due_at: int) -> DeliveryView:
        check_not_past(due_at, self._earliest())
        call = self._call(holder)
        pin_id = await call.audited(f"pin {plan.action}", partial(Pins(call).schedule, plan, due_at))
        return await self._written(holder, pin_id)

    async def send_pinned(
        self, holder: Holder, message: NewMessage, unpin_at: int | None, *, key: str | None = None
    ) -> DeliveryView:
        if unpin_at is not None and unpin_at <= message.send_at:
            remedy = f"give {argument('unpin_at')} a later time"
            raise BadInput("The message would be unpinned before it is sent", remedy)
        call, earliest = self._call(holder), self._earliest()
        planner = Planner(call)
        message = await planner.prepare(message)
        if holder.recovery_key is not None:
            scope = await planner.find_sendable_scope(message.strand_id, message.realm_id, None)
            if scope.strand.direct:
                raise no_pins_in_direct_conversations()
        sent = await self.send(holder, message, key=key, asked_at=earliest)
        if key is not None and await self.pins_of(sent):
            return sent
        try:
            await call.audited("send --pin", partial(Pins(call).attach, sent.id, message, unpin_at))
        except (StoreUnavailable, WriteUnknown):
            raise WriteUnknown(
                f"The message is scheduled as {sent.id}, but the database stopped answering, so it may have no pin",
                f"do not repeat the command, and see {command('show')} once the database is back",
                delivery_id=sent.id,
            ) from None
        return sent

    async def list_pins(self, holder: Holder, home: str, realm_id: str | None) -> PinListing:
        return await Pins(self._call(holder)).listing(home, realm_id)

    async def await_outcome(self, holder: Holder, delivery: DeliveryView) -> DeliveryView:
        """Give a running worker a few seconds, so that a refusal reaches whoever asked."""
        with after_success("command", delivery.id):
            vitals, warn = await self.vitals(), self._caller.warn
        if vitals.now - (vitals.last_tick_at or 0) > _TICKS_HAVE_STOPPED:
            warn(f"No worker is running, so it waits for one; start one with {command('run')}.")
            return delivery
        clock = self._services.clock
        deadline = clock.now() + _LONGEST_WAIT_FOR_A_WORKER
        while not (delivery.state.is_final or delivery.reason) and clock.now() < deadline:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            delivery = await self._written(holder, delivery.id)
        if not delivery.state.is_final:
            why = f" ({delivery.reason})" if delivery.reason else ""
            warn(f"It is not done yet{why}, and is still being tried; see {command(f'show {delivery.id}')}.")
        return delivery

    async def list_drafts(self, holder: Holder) -> Listing[DraftView]:
        return await Drafts(self._call(holder)).views()

    async def show_draft(self, holder: Holder, place: Place) -> DraftView:
        call = self._call(holder)

        def show(target_ref: str) -> Awaitable[DraftView]:
            return Drafts(call).show(replace(place, target_ref=target_ref))

        return (await Names(call).with_stored_target(place.target_ref, show))[1]

    async def set_draft(
        self, holder: Holder, place: Place, text: str, markdown: bool, keep_for: int
    ) -> DraftView:
        call = self._call(holder)
        place = replace(place, target_ref=await Names(call).target(place.target_ref))
        return await call.audited("draft set", partial(Drafts(call).set, place, text, markdown, keep_for))

    async def restore_draft(self, holder: Holder, number: int, keep_for: int) -> DraftView:
        call = self._call(holder)
        return await call.audited("draft restore", partial(Drafts(call).restore, number, keep_for))

    async def discard_draft(self, holder: Holder, place: Place) -> tuple[str, bool]:
        """Returns the target's id, and whether there was a draft."""
        call = self._call(holder)

        def discard(target_ref: str) -> Awaitable[bool]:
            return call.audited(
                "draft discard", partial(Drafts(call).discard, replace(place, target_ref=target_ref))
            )

        return await Names(call).with_stored_target(place.target_ref, discard)

    async def schedule_draft(self, holder: Holder, target_ref: str, envelope: NewMessage) -> DeliveryView:
        check_not_past(envelope.send_at, self._earliest())
        call = self._call(holder)

        def schedule(target_id: str) -> Awaitable[str]:
            message = replace(envelope, strand_id=target_id) if envelope.strand_id == target_ref else envelope
            return call.audited("draft schedule", partial(Drafts(call).schedule, target_id, message))

        return await self._written(holder, (await Names(call).with_stored_target(target_ref, schedule))[1])

    async def list_saved(self, holder: Holder, title: str | None) -> Listing[SavedItem]:
        return await SavedItems(self._call(holder)).items(title)

    async def save(self, holder: Holder, title: str, target_ref: str, note: str | None) -> SavedItem:
        call = self._call(holder)
        target_ref = await Names(call).target(target_ref)
        return await call.audited("saved add", partial(SavedItems(call).add, title, target_ref, note))

    async def unsave(self, holder: Holder, title: str, target_ref: str) -> tuple[str, bool]:
        """Returns the target's id, and whether it was there."""
        call = self._call(holder)

        def remove(target_id: str) -> Awaitable[bool]:
            return call.audited("saved remove", partial(SavedItems(call).remove, title, target_id))

        return await Names(call).with_stored_target(target_ref, remove)

    async def check_import(self, records: Sequence[Record], defaults: Defaults) -> Import:
        """Writes nothing. If the import has no `problems`, its own `write` does, and is audited."""
        job = Import(partial(self._call, priority=Priority.UPKEEP), self._caller.warn, await self.now())
        await job.check(self, self._store, records, defaults)
        return job

    async def add_holder(self, bundle: Bundle, accept_station_change: bool = False) -> HolderView:
        await self.now()
        holder = await holders.add(self._services, bundle, accept_station_change)
        await holders.warn_of_lost_groups(self._services, holder, self._caller.warn)
        return await self.holder_view(holder.name)

    async def pause_holder(self, name: str) -> HolderView:
        holder = await self.holder_view(name)
        async with administering(self._store, self._caller, "holder pause", holder):
            await call_store(self._store.pause, holder.id, PAUSED_BY_HAND)
        return await self.holder_view(name)

    async def resume_holder(self, name: str) -> HolderView:
        holder = await self.holder_view(name)
        async with administering(self._store, self._caller, "holder resume", holder):
            await call_store(self._store.resume, holder.id)
        if holder.reason not in (None, PAUSED_BY_HAND):
            self._caller.warn(
                f"{name} was not paused by hand ({holder.reason}), and is paused again if the Station "
                f"still refuses it; add a fresh bundle with {command('holder add')}."
            )
        return await self.holder_view(name)

    async def remove_holder(self, holder: HolderView) -> dict[str, int]:
        async with administering(self._store, self._caller, "holder remove", holder, outlives_holder=True):
            return await holders.remove(self._services, holder, self._caller.warn)

    async def set_channel(self, holder: HolderView, channel: Channel | None) -> None:
        if channel and self._caller.token:
            channel = channel.model_copy(update={"untrusted": True})
        if channel:
            check_channel(self._services.policy, channel)
        name, kind = ("channel set", channel.type) if channel else ("channel clear", None)
        async with administering(self._store, self._caller, name, holder, detail=kind):
            await call_store(self._store.set_channel, holder.id, channel)

    async def test_channel(self, holder: Holder) -> Outcome:
        return await holders.test_channel(self._services, holder)

    async def sync(self, views: Sequence[HolderView]) -> list[Checkpoint]:
        return await holders.sync_all(self._services, self.holder_by_id, views)

    async def prune(self, keep_bodies: int, keep_attempts: int) -> Pruned:
        kept = f"bodies {format_duration(keep_bodies)}, attempts {format_duration(keep_attempts)}"
        async with administering(self._store, self._caller, "prune", detail=kept):
            return await self._prune(keep_bodies, keep_attempts)

    async def _prune(self, keep_bodies: int, keep_attempts: int) -> Pruned:
        total = Pruned(0, 0, has_more=True)
        while total.has_more:
            batch = await call_store(self._store.prune, keep_bodies, keep_attempts, DELIVERIES_PER_BATCH)
            total = replace(
                batch,
                bodies=total.bodies + batch.bodies,
                attempts=total.attempts + batch.attempts,
                draft_copies=total.draft_copies + batch.draft_copies,
            )
        while await call_store(self._store.prune_groups, DELIVERIES_PER_BATCH):
            pass
        return replace(total, events=await self._prune_events(keep_attempts))

    def _earliest(self, asked_at: int | None = None) -> int:
        """Any time before this is in the past."""
        return self._services.clock.now() - _NOW_LASTS if asked_at is None else asked_at

    async def _written(self, holder: Holder, delivery_id: str) -> DeliveryView:
        with after_success("command", delivery_id):
            return await self.get(holder, delivery_id)

    async def _started(self, holder: Holder, series_id: str) -> Series:
        with after_success("command", series_id):
            return await self.find_series(series_id, holder.name)

    async def _change(
        self,
        delivery: DeliveryView,
        name: str,
        change: Callable[[Changes, int], Awaitable[str | None]],
        writes_plans: bool = True,
    ) -> DeliveryView:
        call = self._call(await self.holder_by_id(delivery.holder_id))
        new_id = await call.audited(
            name, partial(change, Changes(call), delivery.pk), delivery.id, writes_plans
        )
        return await self._written(call.holder, new_id or delivery.id)
