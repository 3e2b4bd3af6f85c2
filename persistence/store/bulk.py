"""What a command asks and records when it deals with many plans at once."""

from collections.abc import Iterable, Sequence

from dispatch.model.deliveries import Delivery, Kind
from persistence.db.queries import Query
from persistence.store.shared.locks import StoreBase
from persistence.store.shared.rows import DELIVERY_COLUMNS, to_delivery

# Short transactions, so that no statement nears its time limit.
_PER_TRANSACTION = 500

_OF_ENTRIES = Query(
    f"""
    SELECT {DELIVERY_COLUMNS} FROM {{rows}} CROSS JOIN deliveries AS d
    WHERE d.entry_key = v.entry_key AND d.holder_id + 0 = :holder_id
    """,
    rows="entry_key text",
)

_WAITING_IN_LANE = Query(
    f"""
    SELECT {DELIVERY_COLUMNS} FROM deliveries AS d
    WHERE d.lane = :lane AND d.finished_at IS NULL AND d.holder_id + 0 = :holder_id
      AND (d.due_at, d.id) > (:due_at, :id)
    ORDER BY d.due_at, d.id LIMIT {_PER_TRANSACTION}
    """
)

_ADD_AUDITS = Query(
    """
    INSERT INTO audit (holder_id, at, actor, command, delivery_id, confirmed)
    SELECT :holder_id, {now}, :actor, :command, v.id, true FROM {rows}
    """,
    rows="id text",
)


class BulkStore(StoreBase):
    def deliveries_of_entries(self, holder_id: int, entry_keys: Sequence[str]) -> dict[str, Delivery]:
        """By entry key. Of a reminder's firings, the one from its latest revision."""
        found: list[Delivery] = []
        for start in range(0, len(entry_keys), _PER_TRANSACTION):
            wanted = [(entry_key,) for entry_key in entry_keys[start : start + _PER_TRANSACTION]]
            with self.database.look_up() as tx:
                key = self._read_key(tx, holder_id)
                rows = tx.run(_OF_ENTRIES, wanted, holder_id=holder_id)
            found += [to_delivery(row, key) for row in rows]
        return {str(each.entry_key): each for each in sorted(found, key=lambda each: each.revision)}

    def waiting_for_strands(self, holder_id: int, strand_ids: Iterable[str]) -> list[Delivery]:
        found: list[Delivery] = []
        for strand_id in strand_ids:
            after = {"due_at": -1, "id": ""}
            while True:
                with self.database.look_up() as tx:
                    key = self._read_key(tx, holder_id)
                    rows = tx.run(
                        _WAITING_IN_LANE, None, holder_id=holder_id, lane=key.label(strand_id), **after
                    )
                found += [to_delivery(row, key) for row in rows if row.kind == Kind.SEND]
                if len(rows) < _PER_TRANSACTION:
                    break
                after = {"due_at": rows[-1].due_at, "id": rows[-1].id}
        return found

    def add_audits(self, holder_id: int, actor: str, command: str, delivery_ids: Sequence[str]) -> None:
        with self.database.transaction() as tx:
            self._lock(tx, holder_id)
            rows = [(delivery_id,) for delivery_id in delivery_ids]
            tx.run(_ADD_AUDITS, rows, holder_id=holder_id, actor=actor, command=command)
