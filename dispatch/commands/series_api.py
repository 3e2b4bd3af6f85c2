"""The commands for a series that has been started. Each that changes it returns it as it then is."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from dispatch.commands.call import Call
from dispatch.commands.reveal import Revealed, check_may_reveal, reveal
from dispatch.commands.series import SeriesChanges
from dispatch.commands.series_days import NamedDays, occurrences_to_skip, span_of, spans_to_unskip
from dispatch.commands.series_edits import SeriesEdit, SeriesEdits
from dispatch.commands.viewing import Viewing
from dispatch.errors import Conflict, DamagedHolder, command
from dispatch.model.allowance import Priority
from dispatch.model.contents import Content
from dispatch.model.deliveries import State
from dispatch.model.series import Occurrence, Series
from dispatch.ports.calls import call_store
from dispatch.when.reading import local

_MOST_LISTED = 1000


@dataclass(frozen=True, slots=True)
class Affected:
    series: Series
    # Those that were skipped or brought back, soonest first, each with the time that it was or now is due.
    occurrences: Sequence[tuple[int, Occurrence]]

    @property
    def has_more(self) -> bool:
        return len(self.occurrences) >= _MOST_LISTED


class SeriesCommands(Viewing):
    async def edit_series(self, series: Series, change: SeriesEdit) -> Series:
        call = await self._call_about(series)
        return await call.audited(
            "series edit", partial(SeriesEdits(call, series.id).edit, change), series.id
        )

    async def pause_series(self, series: Series) -> Series:
        call = await self._call_about(series)
        series = await call.audited("series pause", SeriesEdits(call, series.id).pause, series.id)
        _refuse_as_too_late(f"{series.id} is paused", _on_their_way(series))
        return series

    async def resume_series(self, series: Series) -> Series:
        call = await self._call_about(series)
        return await call.audited("series resume", SeriesEdits(call, series.id).resume, series.id)

    async def skip_occurrences(self, series: Series, days: NamedDays) -> Affected:
        """With no days, the next occurrence. Nothing is skipped unless all that is named can be found."""
        call = await self._call_about(series)
        now, too_late = call.clock.now(), list[str]()

        async def skip() -> Affected:
            span, zone = span_of(series, days, now, call.warn), series.timetable.zone
            named = occurrences_to_skip(series, days, now, call.warn)
            too_late.extend(await SeriesChanges(call).skip_all(series, named, is_all=span is None))
            skipped = {each.at: each for each in named}
            if span is None:
                after = await self.find_series(series.id, series.holder)
            else:
                skipped |= {each.at: each for each in islice(series.between(*span, now), _MOST_LISTED)}
                first, last = (local(instant, zone).date() for instant in span)
                after = await SeriesEdits(call, series.id).skip_days((first, last))
                too_late.extend(_on_their_way(after, span))
            known = {each.at: each for each in after.occurrences}
            listed = [(each.due_at, known.get(at, each)) for at, each in skipped.items()]
            return Affected(after, sorted(listed, key=lambda pair: pair[0]))

        affected = await call.audited("series skip", skip, series.id)
        _refuse_as_too_late(f"The rest of what was named in {series.id} is skipped", too_late)
        return affected

    async def unskip_occurrences(self, series: Series, days: NamedDays) -> Affected:
        call = await self._call_about(series)
        now = call.clock.now()

        async def unskip() -> Affected:
            spans = spans_to_unskip(series, days, now, call.warn)
            after = await SeriesEdits(call, series.id).unskip(spans)
            back = {o.due_at: o for span in spans for o in islice(after.between(*span, now), _MOST_LISTED)}
            return Affected(after, sorted(back.items()))

        return await call.audited("series unskip", unskip, series.id)

    async def stop_series(self, series: Series) -> None:
        call = await self._call_about(series)
        too_late = await call.audited("series stop", partial(SeriesChanges(call).stop, series), series.id)
        _refuse_as_too_late(f"{series.id} is stopped", too_late)

    async def reveal_series(self, series: Series) -> Revealed:
        return (await self._reveal_series([series], "series show --reveal", series.id))[series.id]

    async def reveal_all_series(self, found: Sequence[Series]) -> list[Revealed]:
        """Each of their holders gets one entry in the audit."""
        check_may_reveal(self._services.policy)
        by_holder, shown = defaultdict(list), dict[str, Revealed]()
        for series in found:
            by_holder[series.holder_id].append(series)
        for of_one_holder in by_holder.values():
            try:
                shown |= await self._reveal_series(of_one_holder, "series list --reveal")
            except DamagedHolder as error:
                self._caller.warn(error.message)
        return [shown.get(series.id, Revealed(Content())) for series in found]

    async def _reveal_series(
        self, of_one_holder: Sequence[Series], name: str, about: str | None = None
    ) -> dict[str, Revealed]:
        call = await self._call_about(of_one_holder[0], Priority.UPKEEP)
        opened = await call_store(self._store.open_series, call.holder.id, about or "")
        contents = {series.id: Content.of(series.template or {}) for series in opened}
        return dict(zip(contents, await reveal(call, name, [*contents.values()], about), strict=True))

    async def _call_about(self, series: Series, priority: Priority = Priority.COMMAND) -> Call:
        return self._call(await self.holder_by_id(series.holder_id), priority)


def _on_their_way(series: Series, span: tuple[int, int] | None = None) -> list[str]:
    return [
        each.delivery.id
        for each in series.occurrences
        if each.delivery
        and each.state is State.FROZEN
        and (span is None or span[0] <= each.due_at <= span[1])
    ]


def _refuse_as_too_late(done: str, delivery_ids: Sequence[str]) -> None:
    if delivery_ids:
        raise Conflict(
            f"{done}, but it was too late to cancel {' and '.join(dict.fromkeys(delivery_ids))}",
            f"{command('show')} has the details",
            code="too_late",
        )
