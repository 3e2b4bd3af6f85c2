"""One holder's plans in order of time, with their series spelt out."""

from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from dispatch.commands.call import Call
from dispatch.commands.names import Names
from dispatch.commands.reveal import Revealed, audit_reveal, without_stand_in
from dispatch.errors import BadInput, argument
from dispatch.model.contents import Content, Planned
from dispatch.model.directory import fold
from dispatch.model.filters import check_span
from dispatch.model.series import Series
from dispatch.ports.calls import call_store
from dispatch.when.durations import DAY
from dispatch.when.reading import LAST_INSTANT

MOST_ITEMS = 50_000
_WEEK = 7 * DAY


@dataclass(frozen=True, slots=True, kw_only=True)
class AgendaQuery:
    # Without it the agenda begins now, after whatever is overdue.
    since: int | None = None
    # Without it the agenda is a week long.
    until: int | None = None
    # Words that must all be in the text or the conversation's name.
    search: str | None = field(default=None, repr=False)
    strand: str | None = field(default=None, repr=False)


class AgendaItem(NamedTuple):
    planned: Planned
    series_id: str | None
    revealed: Revealed


@dataclass(frozen=True, slots=True)
class Agenda:
    since: int
    until: int
    items: list[AgendaItem]


async def read_agenda(call: Call, query: AgendaQuery, strand_id: str | None) -> Agenda:
    now = call.clock.now()
    since = now if query.since is None else query.since
    until = min(since + _WEEK - 1, LAST_INSTANT) if query.until is None else query.until
    check_span(since, until)
    await audit_reveal(call, "agenda")
    # Series are read first, so that a time which is written between the two reads is in both and not in neither.
    all_series = await call_store(call.store.open_series, call.holder.id)
    found = await call_store(call.store.planned, call.holder.id, query.since, until, MOST_ITEMS + 1)
    series_ids = {known.entry_key: series.id for series in all_series for known in series.occurrences}
    written = {planned.entry_key for planned in found}
    for series in all_series:
        for planned in _times_of(series, since, until, now, MOST_ITEMS + 1 - len(found)):
            if planned.entry_key not in written:
                found.append(planned)
                series_ids[str(planned.entry_key)] = series.id
    if len(found) > MOST_ITEMS:
        raise BadInput(
            f"That span holds more than the {MOST_ITEMS:,} items that an agenda shows",
            f"narrow it with {argument('since')} and {argument('until')}",
        )
    if strand_id is not None:
        found = [planned for planned in found if planned.content.strand == strand_id]
    found.sort(key=lambda planned: (planned.due_at, planned.id or ""))
    directory = await Names(call).known({strand for planned in found if (strand := planned.content.strand)})
    items = [
        AgendaItem(
            p, series_ids.get(p.entry_key or ""), Revealed.of(without_stand_in(call, p.content), directory)
        )
        for p in found
    ]
    if words := fold(query.search or "").split():
        items = [item for item in items if _has_all(item.revealed, words)]
    return Agenda(since, until, items)


def _times_of(series: Series, since: int, until: int, now: int, limit: int) -> list[Planned]:
    """Those that are not written yet."""
    content = Content.of(series.template or {})
    unwritten = (each for each in series.between(since, until, now) if each.delivery is None)
    return [
        Planned(each.due_at, None, series.kind, None, None, each.entry_key, content)
        for each in islice(unwritten, limit)
    ]


def _has_all(revealed: Revealed, words: list[str]) -> bool:
    content = revealed.content
    said = fold(" ".join((content.text or "", revealed.strand_name or "", *content.mentions)))
    return all(word in said for word in words)
