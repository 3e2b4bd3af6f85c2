"""What many deliveries say. A plan is not checked again, since that would be most of the work."""

from collections.abc import Sequence

from dispatch.model.contents import Content, Planned
from dispatch.model.deliveries import Kind, State
from dispatch.model.mirror import reminder_subject
from dispatch.model.pins import pin_subject
from dispatch.ports.contents import ContentStore
from persistence.db.queries import Query
from persistence.db.sealing import Key
from persistence.store.shared.locks import holder_row
from persistence.store.shared.part import Part

_PER_TRANSACTION = 2000
_BY_PK = Query(
    """
    SELECT d.pk, d.id, d.plan FROM {rows} CROSS JOIN deliveries AS d
    WHERE d.pk = v.pk AND d.holder_id + 0 = :holder_id
    """,
    rows="pk bigint",
)

_DUE_BY = """
    SELECT due_at, id, kind, state, reason, entry_key, plan FROM deliveries
    WHERE holder_id = :holder_id AND kind <> 'notice' AND due_at <= :until
"""
# Two halves, so that the first can use the index of unfinished rows and pass over the holder's history.
_PLANNED = Query(
    f"""
    {_DUE_BY} AND finished_at IS NULL AND due_at >= :unfinished_since
    UNION ALL
    {_DUE_BY} AND finished_at IS NOT NULL AND state <> 'cancelled' AND due_at >= :since
    LIMIT :limit
    """
)
_BEFORE_ALL_TIMES = -(2**62)
_KINDS = {kind.value: kind for kind in Kind}
_STATES = {state.value: state for state in State}


class SqlContentStore(Part, ContentStore):
    def contents(self, holder_id: int, pks: Sequence[int]) -> dict[int, Content]:
        found: dict[int, Content] = {}
        for start in range(0, len(pks), _PER_TRANSACTION):
            with self._reading(holder_id) as (tx, key):
                rows = tx.run(
                    _BY_PK, [(pk,) for pk in pks[start : start + _PER_TRANSACTION]], holder_id=holder_id
                )
            found |= {row.pk: _content(key, row.id, row.plan) for row in rows}
        return found

    def planned(self, holder_id: int, since: int | None, until: int, limit: int) -> list[Planned]:
        with self.database.transaction(writes=False) as tx:
            key = self.keyring.key_of(holder_row(tx, holder_id))
            rows = tx.run(
                _PLANNED,
                holder_id=holder_id,
                since=tx.now if since is None else since,
                unfinished_since=_BEFORE_ALL_TIMES if since is None else since,
                until=until,
                limit=limit,
            )
        return [
            Planned(
                due_at, its_id, _KINDS[kind], _STATES[state], reason, entry_key, _content(key, its_id, plan)
            )
            for due_at, its_id, kind, state, reason, entry_key, plan in rows
        ]

    def lanes_of_strand(self, holder_id: int, strand_id: str) -> tuple[str, ...]:
        with self._reading(holder_id) as (_, key):
            return tuple(map(key.label, (strand_id, pin_subject(strand_id), reminder_subject(strand_id))))


def _content(key: Key, delivery_id: str, sealed: bytes | None) -> Content:
    return Content.opened(sealed and key.open(sealed, f"plan {delivery_id}"))
