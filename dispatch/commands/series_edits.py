"""Changing a whole series: its text and times, its days off, and whether it is paused.

The change is made in one transaction, which also cancels what was written under the old terms. The command then
does what the series' duty would do next, so if it is killed, a worker finishes the job.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from dispatch.account.occurrences import Advancer
from dispatch.commands.call import Call
from dispatch.commands.edits import Edit, Rewrite, losses
from dispatch.commands.moves import work_out_for_plan
from dispatch.errors import BadInput, Conflict, Contended, SendlaterError, argument, command
from dispatch.model.deliveries import ScopeCheck, State
from dispatch.model.series import Occurrence, Series, SeriesState
from dispatch.model.series_revision import Revision, revise
from dispatch.ports.calls import call_store
from dispatch.ports.mirror import OwnPlan
from dispatch.protocol.plans import Plan
from dispatch.when.days_off import Span
from dispatch.when.durations import DAY, SECOND
from dispatch.when.reading import local
from dispatch.when.timetable_edits import TimetableEdit, edit_timetable

_UNCHANGED = "nothing was changed"
_MOST_TRIES = 8
# A worker waits this long for the command to bring the Station up to date, which spares doing it twice.
_HEAD_START = 2 * SECOND


@dataclass(frozen=True, slots=True, kw_only=True)
class SeriesEdit:
    """As it was typed. For a series of reminders, the text is their note."""

    text: str | None = field(default=None, repr=False)
    strand: str | None = field(default=None, repr=False)
    mentions: tuple[str, ...] = field(default=(), repr=False)
    times: TimetableEdit = field(default_factory=TimetableEdit)


class SeriesEdits:
    def __init__(self, call: Call, series_id: str) -> None:
        self._call = call
        self._id = series_id
        self._max_late = call.services.policy.max_late

    async def edit(self, edit: SeriesEdit) -> Series:
        if edit == SeriesEdit():
            options = ", ".join(map(argument, ("text", "strand", "at", "repeat", "until")))
            raise BadInput("There is nothing to change", f"give {options} or {argument('skip_holidays')}")
        rewrite, scope = await self._work_out(edit)
        warnings: list[str] = []

        def change(series: Series, now: int) -> Revision:
            warnings.clear()
            timetable, end = edit_timetable(series.timetable, edit.times, now, warnings.append)
            wanted = replace(self._rewritten(series, rewrite, scope, warnings), timetable=timetable)
            return revise(series, wanted, now, self._max_late, end)

        revision = await self._commit(change, asks_station=True)
        for warning in warnings:
            self._call.warn(warning)
        series = await self._catch_up(revision)
        for warning in _exceptions_to(revision, series, self._call.clock.now()):
            self._call.warn(warning)
        return series

    async def pause(self) -> Series:
        revision = await self._commit(self._setting(SeriesState.PAUSED), needs_right_clock=False)
        for occurrence in revision.cancelled:
            if occurrence.delivery and not occurrence.is_untouched:
                self._call.warn(f"{occurrence.delivery.id} had been changed by itself, and is cancelled too.")
        return await self._catch_up(revision)

    async def resume(self) -> Series:
        return await self._catch_up(await self._commit(self._setting(SeriesState.ACTIVE)))

    async def skip_days(self, days: Span) -> Series:
        def change(series: Series, now: int) -> Revision:
            timetable = series.timetable
            # Yesterday's may still be needed, for a time that is caught up.
            current = timetable.days_off.since(local(now - 2 * DAY, timetable.zone).date())
            wanted = replace(series, timetable=replace(timetable, days_off=current.skipping(days)))
            return revise(series, wanted, now, self._max_late)

        return await self._catch_up(await self._commit(change))

    async def unskip(self, spans: Sequence[tuple[int, int]]) -> Series:
        """Each span is its first and last instant. A day that is off comes back whole."""

        def change(series: Series, now: int) -> Revision:
            timetable, days_off = series.timetable, series.timetable.days_off
            for first, last in spans:
                days_off = days_off.unskipping(
                    (local(first, timetable.zone).date(), local(last, timetable.zone).date())
                )
            skipped = [
                each
                for each in series.occurrences
                if each.state is State.CANCELLED
                and any(max(first, now) <= each.at <= last for first, last in spans)
            ]
            wanted = replace(series, timetable=replace(timetable, days_off=days_off))
            return revise(series, wanted, now, self._max_late, unskipped=skipped)

        return await self._catch_up(await self._commit(change, asks_station=True))

    def _setting(self, state: SeriesState) -> Callable[[Series, int], Revision]:
        return lambda series, now: revise(series, replace(series, state=state), now, self._max_late)

    async def _commit(
        self,
        change: Callable[[Series, int], Revision],
        asks_station: bool = False,
        needs_right_clock: bool = True,
    ) -> Revision:
        """The change is worked out again whenever the series has moved on since it was read."""
        call, seen = self._call, set[str]()
        if needs_right_clock:
            await self._check_clock()
        for _ in range(_MOST_TRIES):
            revision = change(await self._read_unended(), now := call.clock.now())
            if revision.changes_nothing:
                return revision
            for occurrence in revision.cancelled if asks_station else ():
                if occurrence.entry_key not in seen:
                    seen.add(occurrence.entry_key)
                    await self._mirror(revision.before, occurrence)
            if await call_store(call.store.revise_series, revision, now + _HEAD_START):
                call.has_written = True
                return revision
        raise Contended(f"{self._id} keeps changing, so {_UNCHANGED}", "try again in a moment")

    async def _mirror(self, series: Series, occurrence: Occurrence) -> None:
        """What an app has just done to it counts. Nor is it cancelled while no replacement could be written."""
        writer = self._call.writer
        if (entry := await writer.read(occurrence.entry_key, _UNCHANGED)).revision > occurrence.revision:
            await writer.mirror(entry, OwnPlan(max_late=series.max_late))

    async def _check_clock(self) -> None:
        link = self._call.writer.session.link
        await link.verify(self._call.holder)
        if link.station_clock.disagrees:
            raise SendlaterError(
                f"The database's clock disagrees with the Station's and times could be passed over, so {_UNCHANGED}",
                f"see {command('doctor')}",
                code="clock_skew",
            )

    async def _catch_up(self, revision: Revision) -> Series:
        advancer, setback = Advancer(self._call.services, self._call.writer), None
        withdrawn = {each.entry_key for each in revision.after.withdrawn}
        for occurrence in revision.cancelled:
            if occurrence.entry_key not in withdrawn:
                setback = setback or await advancer.remove(occurrence)
        if setback := setback or await advancer.advance(await self._read()):
            self._call.warn(
                f"The change holds, but the Station could not be told ({setback.reason}): a worker keeps trying, "
                "and until then the holder's apps have the series' next time as it was."
            )
        if (series := await self._read()).is_active:
            self._call.warn_if_paused()
        return series

    async def _work_out(self, edit: SeriesEdit) -> tuple[Rewrite, ScopeCheck | None]:
        if edit.strand is None and not edit.mentions:
            return Rewrite(edit.text), None
        series, call = await self._read_unended(), self._call
        if not isinstance(plan := series.value(series.occurrence(call.clock.now()), call.writer.hlc()), Plan):
            option = argument("mention" if edit.strand is None else "strand")
            raise BadInput(
                f"{series.id} is of reminders, which are not sent to a Strand", f"leave out {option}"
            )
        return await work_out_for_plan(
            call, plan, Edit(edit.text, strand=edit.strand, mentions=edit.mentions)
        )

    def _rewritten(
        self, series: Series, rewrite: Rewrite, scope: ScopeCheck | None, warnings: list[str]
    ) -> Series:
        writer, sample = self._call.writer, series.occurrence(self._call.clock.now())
        new = rewrite.apply(old := series.value(sample, writer.hlc()))
        # A text that the Station would refuse is refused now, and not when its turn comes.
        writer.encrypt(sample.entry_key, new.as_json(), "text")
        template = dict(series.template or {})
        if not isinstance(new, Plan):
            return replace(series, template=template | {"note": new.note})
        assert isinstance(old, Plan)
        warnings += losses(old.payload, new.payload)
        if scope and new.strand_id != old.strand_id:
            template["realm_id"] = scope.strand.scope.realm_id
        return replace(series, template=template | {"payload": new.payload})

    async def _read(self) -> Series:
        return (await call_store(self._call.store.open_series, self._call.holder.id, self._id))[0]

    async def _read_unended(self) -> Series:
        if (series := await self._read()).has_ended:
            raise Conflict(f"{series.id} is {series.state}, and its text is erased", "start another")
        if series.template is None:
            raise Conflict(f"The stored text of {series.id} is damaged", "stop it, and start another")
        return series


def _exceptions_to(revision: Revision, series: Series, now: int) -> list[str]:
    """A sentence for each occurrence that an edit does not reach."""
    before, after = revision.before, revision.after
    is_retimed = not after.timetable.has_pattern_of(before.timetable)
    if not is_retimed and after.template == before.template:
        return []
    kept = {each.entry_key for each in before.occurrences if each.is_untouched}
    kept -= {each.entry_key for each in after.withdrawn}
    earlier = {each.entry_key for each in (*before.occurrences, *before.withdrawn)} - kept
    said = []
    for each in series.occurrences:
        if (delivery := each.delivery) is None or each.entry_key not in earlier:
            continue
        if each.state is State.FROZEN:
            said.append(f"{delivery.id} is already on its way, so it goes as it was.")
        elif each.state is State.SCHEDULED:
            said.append(
                f"{delivery.id} was changed by itself or snoozed, so it stays as it is; {command('edit')} changes it."
            )
        elif each.state is not State.CANCELLED and each.at >= now and is_retimed:
            said.append(
                f"{delivery.id} has had its turn ({each.state}), so it does not go again at the new time."
            )
    if is_retimed and after.timetable.leftover:
        said.append(
            "The new time has already passed for the next one, so that one still goes at the old time."
        )
    return said
