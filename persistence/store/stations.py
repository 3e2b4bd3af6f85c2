"""Whether each Station answers."""

from collections.abc import Mapping

from dispatch.ports.stations import StationStore
from persistence.db.queries import Query
from persistence.store.shared.part import Part

_DOWN = Query("SELECT id, down_reason FROM stations WHERE down_reason IS NOT NULL")
_MARK_DOWN = Query(
    "UPDATE stations SET down_reason = :reason, down_since = coalesce(down_since, {now}) WHERE id = :id"
)
_MARK_UP = Query("UPDATE stations SET down_reason = NULL, down_since = NULL WHERE id = :id")


class SqlStationStore(Part, StationStore):
    def record_health(self, reasons: Mapping[int, str | None]) -> list[int]:
        known = dict(self.database.read(_DOWN))
        changed = [key for key, reason in reasons.items() if reason != known.get(key)]
        for key in changed:
            with self.database.transaction(durable=False) as tx:
                tx.run(_MARK_DOWN if reasons[key] else _MARK_UP, id=key, reason=reasons[key])
        return changed
