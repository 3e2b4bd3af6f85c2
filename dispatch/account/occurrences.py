"""Bringing the Station up to date with one series. A worker's duty does so, and so does a command that changed it.

    delete what was withdrawn ─▶ reserve ─▶ create the entry ─▶ mirror ─▶ advance

Any step may be repeated, and several processes may take them at once. The entry is only ever created, never
replaced, and a Station remembers a deleted key, so an occurrence that was edited, cancelled or sent in the
meantime stays so.
"""

import asyncio

from dispatch.account.siblings import find_sibling_message
from dispatch.account.writer import Keep, Writer
from dispatch.model.claims import Claim
from dispatch.model.deliveries import Delivery, ScopeCheck, State
from dispatch.model.entries import Entry
from dispatch.model.notices import Notice, NoticeType
from dispatch.model.outcomes import Result, Setback
from dispatch.model.policy import SIBLING_CLOCK_LEAD, turn_length
from dispatch.model.series import Advance, Occurrence, Series
from dispatch.ports.calls import call_store
from dispatch.ports.mirror import OwnPlan
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.events import Scope
from dispatch.protocol.plans import Plan
from dispatch.runtime.services import Services
from dispatch.station.account_data import Overtaken, get_entry
from dispatch.station.realm_reads import NO_SNAPSHOT
from dispatch.station.realms import ScopeFinder
from dispatch.when.durations import HOUR, MINUTE


class Advancer:
    def __init__(self, services: Services, writer: Writer, claim: Claim | None = None) -> None:
        self._clock = services.clock
        self._store = services.store
        self._policy = services.policy
        self._writer = writer
        self._claim = claim

    async def advance(self, series: Series) -> Setback | None:
        step: Advance | Setback | None = None
        if series.withdrawn and not self._policy.relay_only:
            step = await self._clear_withdrawn(series)
            [series] = await call_store(self._store.open_series, series.holder_id, series.id)
        if not series.is_active:
            return step if isinstance(step, Setback) else None
        step, setback = step or await self._look_at(series), None
        if isinstance(step, Setback):
            # The series goes behind the holder's others, so that one that is refused does not hide them.
            setback, step = step, Advance(series.reached, self._clock.now(), step.reason)
        await call_store(self._store.advance_series, self._claim, series, step)
        return setback

    async def remove(self, occurrence: Occurrence) -> Setback | None:
        """Delete a cancelled occurrence's entry, and record it as sent if one of the holder's apps was faster."""
        writer, key = self._writer, occurrence.entry_key

        async def delete_if_cancelled(entry: Entry) -> Keep | None:
            # The mirror schedules it again if this version was written after the cancel.
            await writer.mirror(entry)
            return None if entry.live and await self._cancelled(key) else Keep.IT

        if isinstance(seen := await get_entry(writer.session, key), Setback):
            return seen
        if seen.revision < occurrence.revision and occurrence.at > self._clock.now():
            return Setback(Result.RETRYABLE, "revision_stale")
        if isinstance(seen := await writer.update(seen, delete_if_cancelled), Setback):
            return seen
        await writer.mirror(seen)
        if delivery := await self._cancelled(key):
            if isinstance(sent_as := await self._sent_by_sibling(delivery), Setback):
                return None if sent_as.result is Result.REJECTED else sent_as
            if sent_as:
                await call_store(
                    self._store.finish_unsent, delivery.holder_id, delivery.pk, State.SENT, sent_as
                )
        return None

    async def _clear_withdrawn(self, series: Series) -> Setback | None:
        """While an app could still send a withdrawn occurrence, writing its replacement might make two messages."""
        for occurrence in series.withdrawn:
            if setback := await self.remove(occurrence):
                return setback
            await call_store(self._store.forget_withdrawn, series, occurrence)
        return None

    async def _cancelled(self, key: str) -> Delivery | None:
        found = await call_store(self._store.deliveries_of_entries, self._writer.session.holder.id, [key])
        return found[key] if key in found and found[key].state is State.CANCELLED else None

    async def _sent_by_sibling(self, delivery: Delivery) -> str | Setback | None:
        session, plan = self._writer.session, delivery.plan
        if not isinstance(plan, Plan) or not plan.is_due(self._clock.now() + SIBLING_CLOCK_LEAD):
            return None
        if isinstance(scope := delivery.scope or await ScopeFinder(session).find(plan.strand_id), Setback):
            return None if scope in NO_SNAPSHOT else scope
        return await find_sibling_message(session, plan, scope)

    async def _look_at(self, series: Series) -> Advance | Setback:
        now, turn = self._clock.now(), turn_length(self._policy)
        if series.template is None:
            return Advance(
                series.reached, None, "invariant_violation", _missed(series, "invariant_violation")
            )
        if self._policy.relay_only:
            return Advance(series.reached, now + MINUTE, "relay_only")
        if series.withdrawn:
            # A command has changed it again since it was cleared.
            return Advance(series.reached, now)
        if series.reached > now:
            return Advance(series.reached, series.reached + turn)
        if recovered := await self._recover_overdue_write(series, now):
            return recovered
        if (wake_at := self._wait_for_stragglers(series, now)) is not None:
            return Advance(series.reached, wake_at)

        at = await asyncio.to_thread(series.next_turn, now, self._policy.max_late)
        notice = _missed(series, series.reason or "too_late") if _misses_a_time(series, at) else None
        if at is None:
            last = series.timetable.ends_at
            if last and series.timetable.without_days_off.next_after(max(series.reached, now)):
                # It does not finish while days off that are still to come could be unskipped.
                return Advance(last, last + turn, notice=notice)
            return Advance(series.reached, None, notice=notice)
        requests = 2 if series.template.get("realm_id") else 1
        async with self._writer.session.admission(requests) as setback:
            if setback := setback or await self._write(series, series.template, series.occurrence(at)):
                return setback
        return Advance(at, at + turn, notice=notice)

    async def _recover_overdue_write(self, series: Series, now: int) -> Advance | Setback | None:
        """A write that was cut short may have landed. Once its time is past, it is not simply made again."""
        for occurrence in series.occurrences:
            if series.reached < occurrence.at <= now and occurrence.state is not State.CANCELLED:
                if isinstance(entry := await get_entry(self._writer.session, occurrence.entry_key), Setback):
                    return entry
                if entry.revision:
                    await self._writer.mirror(entry, OwnPlan(max_late=series.max_late))
                    return Advance(occurrence.at, now)
        return None

    def _wait_for_stragglers(self, series: Series, now: int) -> int | None:
        """Nothing is written behind an occurrence that is overdue or snoozed, or they would all go at once."""
        ends = [
            max(now, min(known.due_at, now + HOUR))
            for known in series.occurrences
            if known.delivery and not known.is_over and (known.due_at <= now or known.is_snoozed)
        ]
        if not ends:
            return None
        wake_at = max(ends) + turn_length(self._policy)
        return min(wake_at, series.timetable.next_after(max(series.reached, now)) or wake_at)

    async def _write(self, series: Series, template: JsonObject, occurrence: Occurrence) -> Setback | None:
        writer, key = self._writer, occurrence.entry_key
        # The value is stamped before the reservation, so that a later skip, edit or stop outranks this version.
        value = series.value(occurrence, writer.hlc())
        scope = None
        if isinstance(value, Plan) and template["realm_id"]:
            # The holder may have named the Realm because no search finds it.
            scope = await ScopeFinder(writer.session).find(value.strand_id, template["realm_id"])
            if scope in NO_SNAPSHOT:
                scope = ScopeCheck.located(Scope(template["realm_id"]))
        if isinstance(scope, Setback):
            return scope
        if not await call_store(self._store.reserve_occurrence, self._claim, series, occurrence):
            return None
        written = await writer.write(key, 0, writer.encrypt(key, value.as_json(), "occurrence"))
        if isinstance(written, Entry):
            await writer.mirror(written, OwnPlan(scope, series.max_late))
        elif isinstance(written, Overtaken):
            await writer.mirror(written.current, OwnPlan(max_late=series.max_late))
        else:
            return written
        return None


def _misses_a_time(series: Series, chosen: int | None) -> bool:
    """Times that were skipped, that an occurrence stands for, or that fell within a snooze, are not missed."""
    taken = {known.at for known in series.occurrences if known.state}
    deferred_to = (known.due_at for known in series.occurrences if known.state is State.SENT)
    times = series.timetable.times_after(max([series.reached, *deferred_to]))
    first = next((at for at in times if at not in taken), None)
    return first is not None and (chosen is None or first < chosen)


def _missed(series: Series, reason: str) -> Notice:
    return Notice(NoticeType.SERIES_MISSED, reason, str(series.reached), series.id)
