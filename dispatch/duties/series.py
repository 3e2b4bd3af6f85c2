"""Writing each series' next occurrence, once the one before it has had its turn.

    reserve ─▶ create the entry ─▶ mirror ─▶ advance

Any step may be repeated. The entry is only ever created, never replaced, and a Station remembers a deleted
key, so an occurrence that was edited, cancelled or sent in the meantime stays so.
"""

import asyncio
from collections import deque
from itertools import takewhile

from dispatch.account.writer import Writer
from dispatch.errors import StoreUnavailable
from dispatch.log import log
from dispatch.model.claims import Claim
from dispatch.model.deliveries import Kind, ScopeCheck, State
from dispatch.model.entries import Entry
from dispatch.model.notices import Notice, NoticeType
from dispatch.model.outcomes import Setback
from dispatch.model.policy import turn_length
from dispatch.model.retries import RetryBudget
from dispatch.model.series import Advance, Occurrence, Series
from dispatch.ports.calls import call_store
from dispatch.ports.mirror import OwnPlan
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.events import Scope
from dispatch.protocol.plans import Plan
from dispatch.protocol.reminders import Reminder
from dispatch.runtime.services import Services
from dispatch.station.account_data import Overtaken, get_entry
from dispatch.station.pacing import Priority
from dispatch.station.realm_reads import NO_SNAPSHOT
from dispatch.station.realms import ScopeFinder
from dispatch.when.durations import HOUR, MINUTE

_SERIES_PER_CLAIM = 32


async def series_duty(services: Services, claim: Claim) -> int | None:
    if claim.holder.is_paused:
        # Resuming the holder wakes the duty.
        return None
    store, clock = services.store, services.clock
    advancer, setback = _Advancer(services, claim), None
    for series in await call_store(store.due_series, claim, _SERIES_PER_CLAIM):
        try:
            step = await advancer.look_at(series)
        except StoreUnavailable:
            raise
        except Exception:
            log.exception("series_crashed", holder=series.holder, id=series.id)
            step = Advance(series.reached, clock.now() + MINUTE, "internal_error")
        if isinstance(step, Setback):
            # The series goes behind the holder's others, so that one that is refused does not hide them.
            setback, step = step, Advance(series.reached, clock.now(), step.reason)
        await call_store(store.advance_series, claim, series, step)
        if setback:
            log.warning("series_held_up", holder=series.holder, id=series.id, reason=setback.reason)
            break
    not_before = RetryBudget(claim.memo, services.policy.retry_base).next_round(setback, clock.now())
    wake_at = await call_store(store.series_wake_at, claim.holder.id)
    return None if wake_at is None else max(wake_at, not_before)


class _Advancer:
    def __init__(self, services: Services, claim: Claim) -> None:
        self._services = services
        self._policy = services.policy
        self._claim = claim
        self._writer = Writer(services, claim.holder)
        self._writer.session.priority = Priority.UPKEEP

    async def look_at(self, series: Series) -> Advance | Setback:
        now = self._services.clock.now()
        if series.template is None:
            return Advance(
                series.reached, None, "invariant_violation", _missed(series, "invariant_violation")
            )
        if self._policy.relay_only:
            return Advance(series.reached, now + MINUTE, "relay_only")
        if recovered := await self._recover_overdue_write(series, now):
            return recovered
        if (wake_at := self._wait_for_stragglers(series, now)) is not None:
            return Advance(series.reached, wake_at)

        at = await asyncio.to_thread(self._choose_time, series, now)
        notice = _missed(series, series.reason or "too_late") if _misses_a_time(series, at) else None
        if at is None:
            return Advance(series.reached, None, notice=notice)
        requests = 2 if series.template.get("realm_id") else 1
        async with self._writer.session.admission(requests) as setback:
            if setback := setback or await self._write(series, series.template, series.occurrence(at)):
                return setback
        return Advance(at, at + turn_length(self._policy), notice=notice)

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

    def _choose_time(self, series: Series, now: int) -> int | None:
        """The latest time that was missed, if it can still go and nothing went in its place; else the next."""
        max_late = self._policy.max_late if series.max_late is None else series.max_late
        went_at = (
            known.delivery.finished_at or 0
            for known in series.occurrences
            if known.delivery and known.state in (State.SENT, State.UNKNOWN)
        )
        since = max(series.reached, now - max_late, *went_at)
        missed = deque(takewhile(lambda at: at <= now, series.timetable.times_after(since)), maxlen=1)
        return missed[0] if missed else series.timetable.next_after(max(series.reached, now))

    async def _write(self, series: Series, template: JsonObject, occurrence: Occurrence) -> Setback | None:
        writer, key = self._writer, occurrence.entry_key
        # The value is stamped before the reservation, so that a later skip or stop outranks this version.
        value: Plan | Reminder = (
            Plan(occurrence.first_delivery_id, occurrence.at, template["payload"], writer.hlc())
            if series.kind is Kind.SEND
            else Reminder(template["target_ref"], occurrence.at, template["note"], writer.hlc())
        )
        scope = None
        if isinstance(value, Plan) and template["realm_id"]:
            # The holder may have named the Realm because no search finds it.
            scope = await ScopeFinder(writer.session).find(value.strand_id, template["realm_id"])
            if scope in NO_SNAPSHOT:
                scope = ScopeCheck.located(Scope(template["realm_id"]))
        if isinstance(scope, Setback):
            return scope
        if not await call_store(self._services.store.reserve_occurrence, self._claim, series, occurrence):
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
    """Times that were skipped, or that fell within a snooze, are not missed."""
    skipped = {known.at for known in series.occurrences if known.state is State.CANCELLED}
    deferred_to = (known.due_at for known in series.occurrences if known.state is State.SENT)
    times = series.timetable.times_after(max([series.reached, *deferred_to]))
    first = next((at for at in times if at not in skipped), None)
    return first is not None and (chosen is None or first < chosen)


def _missed(series: Series, reason: str) -> Notice:
    return Notice(NoticeType.SERIES_MISSED, reason, str(series.reached), series.id)
