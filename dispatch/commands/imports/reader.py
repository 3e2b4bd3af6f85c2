"""From records to the rows that they ask for."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, time
from functools import lru_cache

from dispatch.commands.imports import repeats
from dispatch.commands.imports.destinations import Destinations
from dispatch.commands.imports.rows import Defaults, Problem, Row, RowResult, WantedSeries
from dispatch.commands.imports.timing import Timing, read_timing
from dispatch.commands.names import check_typed_id
from dispatch.commands.schedule import message_text
from dispatch.errors import BadInput, argument, command
from dispatch.model.deliveries import Kind, State
from dispatch.model.fixed_ids import FixedId
from dispatch.model.holders import Holder
from dispatch.model.records import MOST_ROWS, YES, Record
from dispatch.model.series import SERIES_PREFIX, Series, SeriesState
from dispatch.ports.calls import call_store
from dispatch.ports.store import Store
from dispatch.when.cells import Shape, TimeCells, When
from dispatch.when.reading import local
from dispatch.when.zones import find_zone

# Working out a rule's times takes far longer than reading a row.
MOST_REPEATING = 1000

_PAST = "in the past"
_UNREADABLE = "exported without its text"
_NO_MESSAGE = "a reminder or a pin"


class RowReader:
    def __init__(
        self,
        store: Store,
        destinations: Destinations,
        defaults: Defaults,
        now: int,
        remark: Callable[[int, str], None],
    ) -> None:
        self._store = store
        self._destinations = destinations
        self._defaults = defaults
        self._now = now
        self._remark = remark
        self._series: dict[int, dict[str, Series]] = {}
        # How many records ask for nothing, by what they are.
        self.left_out: Counter[str] = Counter()

    async def read(self, records: Sequence[Record]) -> tuple[list[Row], list[Problem]]:
        if sum(map(repeats.repeats, records)) > MOST_REPEATING:
            raise BadInput(f"More than the limit of {MOST_REPEATING:,} rows repeat", "split the file")
        rows, problems = [], []
        for record in records:
            try:
                rows += await self._rows(record)
            except BadInput as error:
                problems.append(Problem.of(record.number, error))
            except OverflowError:
                problems.append(
                    Problem(record.number, "One of its times is beyond the calendar; correct it.")
                )
            if len(rows) > MOST_ROWS:
                raise BadInput(f"The file asks for more than the limit of {MOST_ROWS:,} messages", "split it")
        return rows, problems

    async def _rows(self, record: Record) -> list[Row]:
        if record.problem:
            raise BadInput(record.problem)
        cells, defaults = record.cells, self._defaults
        if "kind" in cells and (cells["kind"] != Kind.SEND or "text" not in cells):
            self.left_out[_UNREADABLE if cells["kind"] == Kind.SEND else _NO_MESSAGE] += 1
            return []
        if "tz" in cells and (heading := record.headings.get("tz", "tz")) != "tz":
            _check_zone(cells["tz"], heading)
        holder, zone = await self._destinations.sender(
            cells.get("holder", defaults.holder), cells.get("tz", defaults.tz)
        )
        reading = TimeCells(self._now, zone, defaults.date_order)
        timing, repeated = read_timing(record, reading, defaults.time), None
        if record.recurrence:
            repeated = self._event(record, timing, reading)
        if record.has_history and not (repeated.times if repeated else self._is_to_come(timing, reading)):
            self.left_out[_PAST] += 1
            return []
        if record.has_history and reading.shape(timing.words) is Shape.DAY:
            raise BadInput("It has no time of day", f"give all-day events one with {argument('time')}")
        row = await self._row(record, holder, timing.when, reading)
        if (own := (await self._series_of(holder)).get(cells["series"]) if "series" in cells else None) and (
            own.state is not SeriesState.STOPPED
        ):
            return [replace(row, result=RowResult.EXISTING, plan_id=own.id, due_at=row.when.instant)]
        return (
            await self._repeated(record, row, timing, reading, repeated) if repeats.repeats(record) else [row]
        )

    def _event(self, record: Record, timing: Timing, reading: TimeCells) -> repeats.Repeats:
        assert record.recurrence is not None
        event = record.recurrence
        if reading.shape(record.cells["at"]) is Shape.DAY:
            # An all-day event, whose time of day is the default one.
            clock = (reading.wall(timing.words) or event.start).time()
            event = replace(event, start=datetime.combine(event.start, clock))
        return repeats.of_event(event, reading.zone, self._now)

    def _is_to_come(self, timing: Timing, reading: TimeCells) -> bool:
        instant = timing.when.instant
        if instant is None and reading.shape(timing.words) is Shape.DAY:
            last = reading.wall(f"{timing.words} {time.max:%H:%M}")
            return last is None or last.date() >= local(self._now, reading.zone).date()
        return instant is None or instant >= self._now

    async def _row(self, record: Record, holder: Holder, when: When, reading: TimeCells) -> Row:
        cells, typed = record.cells, record.cells.get("strand", self._defaults.strand)
        if typed is None and self._defaults.to is not None:
            typed = await self._destinations.person(holder, self._defaults.to)
        if typed is None:
            raise BadInput("It has no 'strand'", f"fill that in, or give {argument('strand')}")
        if "text" not in cells:
            raise BadInput(
                f"It has no {record.headings.get('text', 'text')!r}", "fill that in or remove the row"
            )
        text, reply_to = message_text(cells["text"]), cells.get("reply_to")
        check_typed_id(reply_to, "message", "'reply_to'")
        strand_id, realm_id = await self._destinations.strand(holder, typed, record)
        if "key" in cells:
            fixed_id = FixedId.of_key(holder, cells["key"])
        else:
            # The same words in two zones are two times. An instant needs no zone.
            own_zone = str(reading.zone) if "tz" in cells and isinstance(when.identity, str) else ""
            fixed_id = _id_of_row(holder, strand_id, text, when, reply_to, own_zone)
        return Row(
            number=record.number,
            holder=holder,
            strand_id=strand_id,
            realm_id=realm_id,
            text=text,
            markdown=cells["markdown"].lower() in YES if "markdown" in cells else self._defaults.markdown,
            reply_to=reply_to,
            when=when,
            zone=reading.zone,
            has_key="key" in cells,
            may_be_a_copy=record.has_history,
            fixed_id=fixed_id,
            plan_id=fixed_id.plan_id,
        )

    async def _repeated(
        self, record: Record, row: Row, timing: Timing, reading: TimeCells, repeated: repeats.Repeats | None
    ) -> list[Row]:
        event = record.recurrence
        if event:
            parts = [row.strand_id, event.uid or f"{row.text} {event.start} {event.rule}"]
        else:
            parts = (
                [record.cells["key"]] if row.has_key else [row.strand_id, row.text, str(row.when.identity)]
            )
            parts += [] if row.has_key else [record.cells["repeat"].lower()]
        ids = [SERIES_PREFIX + uuid for uuid in FixedId.of(row.holder, "series", *parts).uuids]
        if known := next(filter(None, map((await self._series_of(row.holder)).get, ids)), None):
            return [self._already_started(row, known, repeated)]
        if repeated is None:
            doubts: list[str] = []
            repeated = repeats.of_cells(record, timing, reading, doubts.append)
            rows = [replace(row, when=When(row.when.identity, repeated.times[0], None, tuple(doubts)))]
        else:
            rows = [_at(row, instant) for instant in repeated.times]
        if repeated.timetable:
            rows[0].series = WantedSeries(ids[0], repeated.times[0], repeated.timetable, repeated.skipped)
        return rows

    def _already_started(self, row: Row, series: Series, event: repeats.Repeats | None) -> Row:
        """The calendar's newer exceptions are applied, since an event that replaces one time is a row too."""
        skipped: Iterable[int] = ()
        if series.is_active:
            same = event is None or (event.timetable and _same_times(event, series))
            if not same or series.text != row.text:
                self._remark(
                    row.number,
                    f"differs from {series.id}, which stays as it is; change that with {command('series edit')}.",
                )
            if same and event:
                before_first = _between(series, self._now, event.times[0])
                skipped = (
                    at
                    for at in (*before_first, *event.skipped)
                    if series.occurrence(at).state is not State.CANCELLED
                )
        following = series.next_firing(self._now)
        return replace(
            row,
            result=RowResult.EXISTING,
            plan_id=series.id,
            due_at=following.due_at if following else None,
            series=WantedSeries(series.id, series.reached, None, list(skipped)),
        )

    async def _series_of(self, holder: Holder) -> dict[str, Series]:
        if holder.id not in self._series:
            self._series[holder.id] = {
                series.id: series for series in await call_store(self._store.open_series, holder.id)
            }
        return self._series[holder.id]


def _check_zone(name: str, heading: str) -> None:
    """A column like `zone` may be about something else altogether."""
    if error := _refusal_of_zone(name):
        ignoring = f"ignore={heading}"
        raise BadInput(error.cause, f"{error.remedy}, or give {argument('column')} {ignoring!r}")


@lru_cache(maxsize=256)
def _refusal_of_zone(name: str) -> BadInput | None:
    try:
        find_zone(name)
    except BadInput as error:
        return error
    return None


def _id_of_row(
    holder: Holder, strand_id: str, text: str, when: When, reply_to: str | None, zone: str = ""
) -> FixedId:
    return FixedId.of(holder, "row", strand_id, text, when.identity, zone, *([reply_to] if reply_to else []))


def _at(row: Row, instant: int) -> Row:
    when = When(instant, instant)
    fixed_id = _id_of_row(row.holder, row.strand_id, row.text, when, row.reply_to)
    return replace(row, when=when, fixed_id=fixed_id, plan_id=fixed_id.plan_id)


def _same_times(event: repeats.Repeats, series: Series) -> bool:
    ours, theirs = event.timetable, series.timetable
    return ours is not None and (ours.rule, ours.start, ours.zone.key) == (
        theirs.rule,
        theirs.start,
        theirs.zone.key,
    )


def _between(series: Series, now: int, first: int) -> list[int]:
    """The times before the event's first one to come, which it therefore leaves out."""
    return [occurrence.at for occurrence in series.between(now, first - 1, now) if occurrence.at < first]
