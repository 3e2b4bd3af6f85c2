"""Finding deliveries by filter or by id, at a cost that follows the answer and not the table.

A planner takes a state or a holder to be spread evenly over time, and would look for the latest sent message by
passing every future one. So the index is chosen here, and the other conditions are spelt so that they match none.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from sqlalchemy import ColumnElement, Select, func, literal_column, select, tuple_, union_all

from dispatch.model.bulk import BulkAction
from dispatch.model.deliveries import ABANDONED, Kind, State
from dispatch.model.encryption import MAY_HAVE_BEEN_SENT
from dispatch.model.filters import DeliveryFilter
from persistence.db.database import Transaction
from persistence.tables import ID_ENDING, ID_ENDING_LENGTH, STATE_AND_KIND, deliveries, holders, stations

_Condition = ColumnElement[bool]
_ROW = deliveries.c
# So many rows are read in a moment. Holders with more are common enough to be met soon along another index.
_FEW_ROWS = 20_000
_FEW_HOLDERS = 32
# A shorter ending is shared by more of the table than most holders have.
_SHORTEST_RARE_ENDING = 4
_WAITING = [state for state in State if not state.is_final]
_OPEN_TO = {
    BulkAction.RETRY: (*_WAITING, State.FAILED, State.EXPIRED, State.UNKNOWN),
    BulkAction.CANCEL: (State.SCHEDULED, State.FAILED, State.EXPIRED),
    BulkAction.ABANDON: (State.FROZEN,),
}


@dataclass(frozen=True, slots=True)
class Page:
    limit: int | None
    # The (due_at, pk) of the last one seen.
    after: tuple[int, int] | None
    oldest_first: bool


def keys_of_page(tx: Transaction, which: DeliveryFilter, page: Page) -> Select[tuple[int]] | None:
    """Merges the first rows of each range of one index. None means that nothing can match."""
    assert which.strand is None
    states, kinds, owners = _states(which), _kinds(which), _owners(tx, which)
    if not states or owners == []:
        return None
    ranges = _ranges(tx, which, states, kinds, owners)
    conditions = list(_conditions(tx, which, states, kinds, owners))
    if ranges is None:
        return _first(which, page, conditions, is_negated=False).with_only_columns(_ROW.pk)
    parts = (select(_first(which, page, [*each, *conditions], is_negated=True).subquery()) for each in ranges)
    merged = union_all(*parts).subquery()
    order = (column.desc() if page.oldest_first else column for column in merged.c)
    return select(-merged.c.place).order_by(*order).limit(page.limit)


def id_conditions(
    tx: Transaction, ending: str, holder_id: int | None, is_whole: bool
) -> Iterator[_Condition]:
    if holder_id is not None and (is_whole or len(ending) < _SHORTEST_RARE_ENDING):
        yield _ROW.holder_id == holder_id
        yield _ROW.id == ending if is_whole else _ROW.id.endswith(ending, autoescape=True)
        return
    indexed, backwards = _sql(ID_ENDING[tx.connection.dialect.name]), ending[::-1][:ID_ENDING_LENGTH]
    if is_whole:
        yield indexed == backwards
        yield _ROW.id.concat("") == ending
    else:
        # Ids are printable ASCII, so this character sorts after any of theirs.
        yield indexed.between(backwards, backwards + "\x7f")
        yield _ROW.id.endswith(ending, autoescape=True)
    if holder_id is not None:
        yield _ROW.holder_id + 0 == holder_id


def _states(which: DeliveryFilter) -> list[State]:
    return [
        state
        for state in (State if which.open_to is None else _OPEN_TO[which.open_to])
        if which.state in (None, state) and not (which.overdue and state.is_final)
    ]


def _kinds(which: DeliveryFilter) -> list[Kind]:
    if which.kind is not None:
        return [which.kind]
    # A notice that is retried would tell its holder of a failure that is being mended.
    return [kind for kind in Kind if which.open_to is None or kind is not Kind.NOTICE]


def _holders(which: DeliveryFilter) -> Select[tuple[int]]:
    query = select(holders.c.id)
    if which.holder is not None:
        query = query.where(holders.c.name == which.holder)
    if which.station is not None:
        query = query.join(stations).where(stations.c.url == which.station)
    return query


def _owners(tx: Transaction, which: DeliveryFilter) -> Sequence[int] | None:
    """The holders whom the filter names, cut off at one more than `_FEW_HOLDERS`."""
    if which.holder is None and which.station is None:
        return None
    return list(tx.connection.scalars(_holders(which).limit(_FEW_HOLDERS + 1)))


def _ranges(
    tx: Transaction,
    which: DeliveryFilter,
    states: list[State],
    kinds: list[Kind],
    owners: Sequence[int] | None,
) -> list[list[_Condition]] | None:
    """None stands for the index of all deliveries by due time."""
    if which.pks is not None:
        return [[_ROW.pk.in_(which.pks)]]
    is_narrowed = which.reason is not None or len(states) < len(State) or len(kinds) < len(Kind)
    if owners is not None:
        are_few = len(owners) <= _FEW_HOLDERS
        theirs = (-_ROW.holder_id).in_(_holders(which).with_only_columns(-holders.c.id))
        if (are_few and not is_narrowed) or _have_few_rows(tx, which):
            return [[-_ROW.holder_id == -owner] for owner in owners] if are_few else [[theirs]]
    if which.reason is not None:
        return [[_ROW.reason == which.reason]]
    if not is_narrowed:
        return None
    overdue = [-_ROW.due_at > -tx.now] if _wants_overdue(which) else []
    return [
        [_sql(STATE_AND_KIND) == f"{state} {kind}", *([] if state.is_final else overdue)]
        for state, kind in product(states, kinds)
    ]


def _have_few_rows(tx: Transaction, which: DeliveryFilter) -> bool:
    """The index of ids answers this without reading the table."""
    counted = select(_ROW.holder_id).where(_ROW.holder_id.in_(_holders(which))).limit(_FEW_ROWS).subquery()
    return tx.execute(select(func.count()).select_from(counted)).scalar_one() < _FEW_ROWS


def _wants_overdue(which: DeliveryFilter) -> bool:
    """Whether a delivery that still waits has to be past its due time."""
    return which.overdue or which.open_to is BulkAction.RETRY


def _conditions(
    tx: Transaction,
    which: DeliveryFilter,
    states: list[State],
    kinds: list[Kind],
    owners: Sequence[int] | None,
) -> Iterator[_Condition]:
    reason = func.coalesce(_ROW.reason, "")
    if len(states) < len(State):
        yield _ROW.state.in_([state.value for state in states])
    if len(kinds) < len(Kind):
        yield _ROW.kind.in_([kind.value for kind in kinds])
    if owners is not None and len(owners) <= _FEW_HOLDERS:
        yield (_ROW.holder_id + 0).in_(owners)
    elif owners is not None:
        station_id = select(stations.c.id).where(stations.c.url == which.station).scalar_subquery()
        yield (
            select(holders.c.station_id).where(holders.c.id == _ROW.holder_id).scalar_subquery() == station_id
        )
    if which.reason is not None:
        yield reason == which.reason
    if which.lanes is not None:
        yield _ROW.lane.in_(which.lanes)
    if _wants_overdue(which):
        yield _ROW.finished_at.is_not(None) | (_ROW.due_at + 0 < tx.now)
    if which.open_to is BulkAction.RETRY:
        yield _ROW.finished_at.is_(None) | (_ROW.pruned + 0 == 0)
        if which.reason is None:
            # Someone has given up on the one, and a retry of the other could send it twice.
            yield reason.not_in((ABANDONED, MAY_HAVE_BEEN_SENT))


def _first(
    which: DeliveryFilter, page: Page, conditions: list[_Condition], is_negated: bool
) -> Select[Any, Any]:
    """The views' own indexes hold the negated due time and key."""
    sign = -1 if is_negated else 1
    due, place = (-_ROW.due_at, -_ROW.pk) if is_negated else (_ROW.due_at, _ROW.pk)
    rises = page.oldest_first != is_negated
    query = select(due.label("due"), place.label("place")).where(*conditions).limit(page.limit)
    lowest, highest = (which.until, which.since) if is_negated else (which.since, which.until)
    if lowest is not None:
        query = query.where(due >= sign * lowest)
    if highest is not None:
        query = query.where(due <= sign * highest)
    if page.after is not None:
        last = sign * page.after[0], sign * page.after[1]
        # SQLite does not seek to a pair of expressions, so it is also given the first alone.
        beyond = (
            (tuple_(due, place) > last, due >= last[0])
            if rises
            else (tuple_(due, place) < last, due <= last[0])
        )
        query = query.where(*beyond)
    return query.order_by(*(column if rises else column.desc() for column in (due, place)))


def _sql(expression: str) -> ColumnElement[Any]:
    """An index is matched only by its own expression, with no parameter in it."""
    return literal_column(f"({expression})")
