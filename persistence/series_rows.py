"""Between a series and its rows."""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Select, select

from dispatch.model.deliveries import Kind, State
from dispatch.model.series import Occurrence, Progress, Series, SeriesState
from dispatch.when.days_off import DaysOff
from dispatch.when.rrule import parse_rule
from dispatch.when.timetable import Timetable
from dispatch.when.zones import stored_zone
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.db.sealing import Key
from persistence.tables import holders
from persistence.tables import series as series_table

SERIES = select(series_table, holders.c.name).join(holders)
ITS_DELIVERIES = "d.entry_key = o.entry_key AND d.holder_id + 0 = o.holder_id"

# A reminder that was moved has several deliveries. The one that speaks for it comes last.
_OCCURRENCES = Query(
    f"""
    SELECT o.series_id, o.at, o.entry_key, o.withdrawn, e.revision,
        d.pk, d.id, d.state, d.reason, d.due_at, d.finished_at, d.limits_from
    FROM {{rows}} JOIN occurrences AS o ON o.series_id = v.id
    LEFT JOIN entries AS e ON e.holder_id = o.holder_id AND e.key = o.entry_key
    LEFT JOIN deliveries AS d ON {ITS_DELIVERIES}
    ORDER BY o.at, d.finished_at IS NULL, d.revision
    """,
    rows="id text",
)


def series_columns(series: Series, key: Key) -> dict[str, Any]:
    """Those that can change."""
    timetable = series.timetable
    return {
        "state": series.state.value,
        "reason": series.reason,
        "rule": timetable.rule.text,
        "zone": timetable.zone.key,
        "start": timetable.start.isoformat(),
        "ends_at": timetable.ends_at,
        "until": timetable.until,
        "leftover": timetable.leftover,
        "days_off": timetable.days_off.encode(),
        "max_late": series.max_late,
        "template": key.seal(json.dumps(series.template).encode(), f"template {series.id}"),
        "reached": series.reached,
        "edition": series.edition,
    }


def read_series(tx: Transaction, query: Select[*tuple[Any, ...]], key: Key | None = None) -> list[Series]:
    """Templates are opened only if the holder's key is given."""
    rows: Sequence[Any] = tx.execute(query).all()
    occurrences: dict[str, dict[int, Any]] = defaultdict(dict)
    for row in tx.run(_OCCURRENCES, [(row.id,) for row in rows]):
        occurrences[row.series_id][row.at] = row
    return [_to_series(row, list(occurrences[row.id].values()), key) for row in rows]


def _to_series(row: Any, occurrence_rows: Sequence[Any], key: Key | None) -> Series:
    """Damage is passed on as a missing template, so that it ends this series and no other."""
    template = key and row.template and key.open(row.template, f"template {row.id}")
    standing, withdrawn = list[Occurrence](), list[Occurrence]()
    for each in occurrence_rows:
        occurrence = _to_occurrence(each)
        # One that the holder's app has sent or scheduled again keeps its place after all.
        (withdrawn if each.withdrawn and occurrence.state is State.CANCELLED else standing).append(occurrence)
    return Series(
        id=row.id,
        holder_id=row.holder_id,
        holder=row.name,
        kind=Kind(row.kind),
        timetable=Timetable(
            parse_rule(row.rule),
            stored_zone(row.zone),
            datetime.fromisoformat(row.start),
            row.ends_at,
            row.until,
            DaysOff.decode(row.days_off),
            row.leftover,
        ),
        reached=row.reached,
        max_late=row.max_late,
        state=SeriesState(row.state),
        reason=row.reason,
        template=json.loads(template) if template else None,
        occurrences=tuple(standing),
        withdrawn=tuple(withdrawn),
        edition=row.edition,
    )


def _to_occurrence(row: Any) -> Occurrence:
    delivery = row.pk and Progress(
        row.pk, row.id, State(row.state), row.reason, row.due_at, row.finished_at, row.limits_from
    )
    return Occurrence(row.at, row.entry_key, delivery, row.revision or 0)
