"""Changing one's mind: cancelling and editing under a hold that blocks the freeze, retrying, abandoning."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from dispatch.account.siblings import find_sibling_message
from dispatch.account.writer import Keep, delete_if_live
from dispatch.commands.call import Call
from dispatch.commands.edits import Edit, Rewrite, Shift, losses
from dispatch.commands.moves import work_out
from dispatch.commands.pin_changes import PinChanges
from dispatch.errors import BadInput, Conflict, Contended, argument, command
from dispatch.model.deliveries import ABANDONED, Delivery, Kind, State
from dispatch.model.entries import Entry, open_entry
from dispatch.model.mirror import RESCHEDULED, firing_id
from dispatch.model.outcomes import Result, Setback
from dispatch.model.policy import COMMAND_HOLD, SIBLING_CLOCK_LEAD
from dispatch.model.tokens import Role
from dispatch.ports.calls import call_store
from dispatch.ports.mirror import OwnPlan
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.plans import Plan, merge_plans
from dispatch.protocol.reminders import Reminder
from dispatch.station.leases import borrowed
from dispatch.station.realms import ScopeFinder

PLAN_STAYS = "The plan stays at the Station, so one of the holder's apps may still send it."

_UNCHANGED = "nothing was changed"


class Changes:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._clock = call.clock
        self._store = call.store
        self._holder = call.holder
        self._writer = call.writer
        self._pins = PinChanges(call)
        self._warn = call.warn

    async def cancel(self, pk: int) -> None:
        if (await self._read(pk)).kind is Kind.PIN:
            pin = await call_store(self._store.cancel_pin, self._holder.id, pk)
            if pin.state is not State.CANCELLED:
                raise _too_late("cancel", pin)
            return
        # If another command has the hold, the freeze is blocked all the same, and a cancel outranks an edit.
        async with self._hold(pk) as (delivery, key, _):
            if moved := await self._moved_reminder(delivery):
                current = firing_id(key, moved.due_at)
                raise Conflict(f"{delivery.id} was set to another time and is now {current}", "cancel that")
            if delivery.state is State.CANCELLED:
                return
            if delivery.state not in (State.SCHEDULED, State.FAILED, State.EXPIRED):
                raise _too_late("cancel", delivery)
            seen, sent_as = await self._delete_plan(delivery, key)
            delivery = await self._finish(pk, sent_as)
        if isinstance(seen, Entry):
            await self._writer.mirror(seen)
        if delivery.state is not State.CANCELLED:
            raise _too_late("cancel", delivery)
        if isinstance(seen, Setback):
            self._warn(
                f"The Station could not be told ({seen.reason}): sendlater will not send it and keeps trying "
                "to delete it, but until then the holder's apps still have the plan."
            )

    async def edit(self, pk: int, edit: Edit) -> str:
        """Returns the delivery's id, which for a reminder changes with its time."""
        edit.check()
        if (delivery := await self._read(pk)).kind is Kind.PIN:
            return await self._move_pin(delivery, edit)
        # Before the hold, which is too short for a search of every Realm.
        rewrite, scope = await work_out(self._call, delivery, edit)
        async with self._hold(pk) as (delivery, key, is_held):
            if not _is_editable(delivery):
                return await self._repeated_edit(delivery, key, None if edit.shift else rewrite)
            if not is_held:
                raise Contended(f"Another command is changing {delivery.id}", "try again in a moment")
            if sent_as := await self._sent_by_sibling(delivery):
                raise _too_late("edit", await self._finish(pk, sent_as))
            if delivery.state is State.EXPIRED and edit.at is None and edit.shift is None:
                raise Conflict(f"{delivery.id} has expired", f"give it a new time too, with {argument('at')}")
            written, earlier, value = await self._rewrite(delivery, key, rewrite, edit.shift)
            await self._writer.mirror(written, OwnPlan(scope) if scope else None)
        after = await self._read(pk)
        if after.revision < written.revision and (after.frozen or after.state is State.SENT):
            raise _too_late("edit", after)
        if isinstance(earlier, Plan) and isinstance(value, Plan):
            for loss in losses(earlier.payload, value.payload):
                self._warn(loss)
        await self._pins.warn_if_skipped(delivery.id)
        return firing_id(written.key, value.due_at) if isinstance(value, Reminder) else delivery.id

    async def send_now(self, pk: int) -> str:
        delivery, now = await self._read(pk), self._clock.now()
        if delivery.state not in (State.SENT, State.CANCELLED):
            await self._end_throttle(delivery)
        is_due = delivery.state is State.SCHEDULED and delivery.due_at <= now
        if is_due or delivery.state in (State.FROZEN, State.SENT):
            due_id = delivery.id
        elif delivery.entry_key and (moved := await self._moved_reminder(delivery)) and moved.due_at <= now:
            due_id = firing_id(delivery.entry_key, moved.due_at)
        else:
            due_id = await self.edit(pk, Edit(at=now))
        if delivery.state is not State.SENT:
            await call_store(self._store.end_wait, self._holder.id, pk)
        self._warn_if_paused(delivery)
        return due_id

    async def retry(self, pk: int) -> None:
        if (delivery := await self._read(pk)).kind is Kind.PIN:
            await self._pins.check_retry(delivery)
        delivery = await call_store(self._store.retry, self._holder.id, pk)
        if delivery.state is State.CANCELLED:
            raise Conflict(f"{delivery.id} is cancelled, so it cannot be retried", "schedule it anew")
        if delivery.state.is_final and delivery.state is not State.SENT:
            raise Conflict(
                f"The bytes of {delivery.id} have been erased, so it cannot be retried", "schedule it anew"
            )
        if delivery.state is not State.SENT and delivery.due_at <= self._clock.now():
            await self._end_throttle(delivery)
            await call_store(self._store.end_wait, self._holder.id, pk)
        self._warn_if_paused(delivery)

    async def abandon(self, pk: int) -> None:
        delivery = await call_store(self._store.abandon, self._holder.id, pk)
        if delivery.state is State.SCHEDULED:
            raise Conflict(f"{delivery.id} is scheduled and not yet frozen", f"use {command('cancel')}")
        if delivery.reason != ABANDONED:
            raise _too_late("abandon", delivery)
        if delivery.kind is Kind.SEND:
            self._warn(PLAN_STAYS)

    async def _read(self, pk: int) -> Delivery:
        return await call_store(self._store.delivery, self._holder.id, pk)

    async def _end_throttle(self, delivery: Delivery) -> None:
        """If the Station still means it, the next request draws another 429. One holder may not risk that for all."""
        if delivery.kind is not Kind.NOTICE and self._call.role is not Role.HOLDER:
            self._call.has_written = True
            await call_store(self._store.end_throttle, self._holder.station.id)
            self._writer.session.link.end_waits()

    async def _finish(self, pk: int, sent_as: str | None) -> Delivery:
        state, self._call.has_written = State.SENT if sent_as else State.CANCELLED, True
        return await call_store(self._store.finish_unsent, self._holder.id, pk, state, sent_as)

    async def _move_pin(self, pin: Delivery, edit: Edit) -> str:
        due_at = edit.shift.of(pin.due_at, self._clock.now()) if edit.shift else edit.at
        if due_at is None or edit != Edit(at=edit.at, shift=edit.shift):
            remedy = f"give {argument('at')} or {argument('shift')} alone"
            raise BadInput(f"{pin.id} is a pin, which has no text and stays in its home", remedy)
        pin, has_that_time = await self._pins.move(pin, due_at)
        if not has_that_time:
            raise _too_late("edit", pin)
        return pin.id

    @asynccontextmanager
    async def _hold(self, pk: int) -> AsyncIterator[tuple[Delivery, str, bool]]:
        """Yields the delivery, its entry's key, and whether this command got the hold."""

        def release(held: tuple[Delivery, int | None]) -> None:
            if (token := held[1]) is not None:
                self._store.release_hold(self._holder.id, pk, token)

        hold = partial(self._store.hold_delivery, self._holder.id, pk, COMMAND_HOLD)
        async with borrowed(hold, release) as (delivery, token):
            if delivery.entry_key is None:
                raise BadInput(
                    f"{delivery.id} is a notice, which has no plan to change", "it can only be abandoned"
                )
            yield delivery, delivery.entry_key, token is not None

    async def _repeated_edit(self, delivery: Delivery, key: str, edit: Rewrite | None) -> str:
        """An edit of what can no longer change succeeds only if it is what already happened. A shift never is."""
        value, is_cancelled = delivery.plan, delivery.state is State.CANCELLED
        if edit and isinstance(value, Plan | Reminder) and not is_cancelled and edit.apply(value) == value:
            return delivery.id
        if (moved := await self._moved_reminder(delivery)) is None:
            raise _too_late("edit", delivery)
        current = firing_id(key, moved.due_at)
        if edit and edit.apply(moved) == moved:
            return current
        raise Conflict(
            f"{delivery.id} was set to another time and is now {current}", "edit that", code="too_late"
        )

    async def _moved_reminder(self, delivery: Delivery) -> Reminder | None:
        """The reminder as it is now, if this firing ended because it was set to another time."""
        if delivery.reason != RESCHEDULED or delivery.entry_key is None:
            return None
        entry = await self._writer.read(delivery.entry_key, _UNCHANGED)
        # The answer names the new firing, which has to exist by then.
        moved = (await self._writer.mirror(entry)).value
        return moved if isinstance(moved, Reminder) else None

    def _warn_if_paused(self, delivery: Delivery) -> None:
        if delivery.kind is not Kind.NOTICE and delivery.state is not State.SENT:
            self._call.warn_if_paused()

    async def _rewrite(
        self, delivery: Delivery, key: str, edit: Rewrite, shift: Shift | None
    ) -> tuple[Entry, Plan | Reminder, Plan | Reminder]:
        """Another device's version is merged by HLC. Returns the entry, the value that it replaced, and its own."""
        writer, met, versions = self._writer, list[Plan | Reminder](), list[Plan | Reminder]()

        async def decide(entry: Entry) -> JsonObject | Keep:
            nonlocal edit
            theirs = open_entry(writer.session.holder, entry).value
            if not isinstance(theirs, Plan | Reminder):
                await writer.mirror(entry)
                what = "replaced by a version that cannot be read" if entry.live else "deleted or sent"
                raise Conflict(
                    f"{delivery.id} was {what} by another device, so {_UNCHANGED}", "schedule it anew"
                )
            met.append(theirs)
            # The shift is counted once, since a version that turns up later may already be the shifted one.
            if shift and edit.at is None:
                planned = theirs.send_at if isinstance(theirs, Plan) else theirs.due_at
                start = delivery.due_at if entry.revision == delivery.revision else planned
                edit = replace(edit, at=shift.of(start, self._clock.now()))
            if edit.apply(theirs) == theirs:
                versions.append(theirs)
                return Keep.IT
            if versions and _is_later(theirs, versions[-1]):
                await writer.mirror(entry)
                raise Conflict(
                    f"Another device edited {delivery.id} just after you, and its version stands",
                    "edit it again",
                )
            if isinstance(theirs, Plan) and edit.at is not None:
                self._call.note_due(edit.at)
            # Only what was asked for is changed, so an earlier edit of something else survives.
            versions.append(replace(edit.apply(theirs), updated_hlc=writer.hlc(after=theirs.updated_hlc)))
            return writer.encrypt(entry.key, versions[-1].as_json(), "edit")

        current = await writer.read(key, _UNCHANGED)
        if current.revision < delivery.revision:
            # The edit would get a revision that the mirror already has, and the old text would be sent.
            raise writer.error(Setback(Result.RETRYABLE, "revision_stale"), _UNCHANGED)
        if isinstance(written := await writer.update(current, decide), Setback):
            raise writer.write_error(written, _UNCHANGED)
        return written, met[-1], versions[-1]

    async def _delete_plan(self, delivery: Delivery, key: str) -> tuple[Entry | Setback, str | None]:
        """Returns what the Station now holds, and the message's id if a sibling device was faster."""
        seen = await self._writer.update(Entry(key, delivery.revision, live=True), delete_if_live)
        return seen, None if isinstance(seen, Setback) else await self._sent_by_sibling(delivery)

    async def _sent_by_sibling(self, delivery: Delivery) -> str | None:
        plan = delivery.plan
        if not isinstance(plan, Plan) or not plan.is_due(self._clock.now() + SIBLING_CLOCK_LEAD):
            return None
        session = self._writer.session
        if isinstance(scope := delivery.scope or await ScopeFinder(session).find(plan.strand_id), Setback):
            return None
        found = await find_sibling_message(session, plan, scope)
        return found if isinstance(found, str) else None


def _is_editable(delivery: Delivery) -> bool:
    return delivery.frozen is None and delivery.state not in (State.SENT, State.CANCELLED)


def _is_later(theirs: Plan | Reminder, ours: Plan | Reminder) -> bool:
    if isinstance(theirs, Plan) and isinstance(ours, Plan):
        return merge_plans(ours, theirs) is theirs
    return theirs.updated_hlc > ours.updated_hlc


def _too_late(action: str, delivery: Delivery) -> Conflict:
    state = "frozen and on its way" if delivery.state is State.FROZEN else delivery.state.value
    return Conflict(
        f"It is too late to {action} {delivery.id}, which is {state}",
        f"{command('show')} has the details",
        code="too_late",
    )
