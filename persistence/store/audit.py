"""The record of who did what by command."""

from collections.abc import Sequence

from sqlalchemy import delete, func, insert, update

from dispatch.ports.audit import AuditStore
from persistence.store.shared.locks import lock_holder
from persistence.store.shared.part import Part
from persistence.store.shared.sql import ADD_AUDITS
from persistence.tables import audit


class SqlAuditStore(Part, AuditStore):
    def begin_audit(self, holder_id: int, actor: str, command: str, delivery_id: str | None) -> int:
        return self._begin_audit(holder_id, actor=actor, command=command, delivery_id=delivery_id)

    def begin_admin_audit(
        self, holder_id: int | None, actor: str, command: str, holder_name: str | None, detail: str | None
    ) -> int:
        return self._begin_audit(
            holder_id, actor=actor, command=command, holder_name=holder_name, detail=detail
        )

    def _begin_audit(self, holder_id: int | None, **values: str | None) -> int:
        with self.database.transaction() as tx:
            if holder_id is not None:
                lock_holder(tx, holder_id)
            row = insert(audit).values(holder_id=holder_id, at=tx.now, **values)
            return int(tx.execute(row.returning(audit.c.pk)).scalar_one())

    def confirm_audit(self, holder_id: int | None, pk: int, delivery_id: str | None) -> None:
        with self.database.transaction() as tx:
            row = update(audit).where(audit.c.pk == pk, audit.c.holder_id == holder_id)
            known_id = func.coalesce(audit.c.delivery_id, delivery_id)
            tx.execute(row.values(confirmed=True, delivery_id=known_id))

    def withdraw_audit(self, holder_id: int | None, pk: int) -> None:
        with self.database.transaction() as tx:
            tx.execute(delete(audit).where(audit.c.pk == pk, audit.c.holder_id == holder_id))

    def add_audits(
        self, holder_id: int, actor: str, command: str, delivery_ids: Sequence[str | None]
    ) -> None:
        with self.database.transaction() as tx:
            lock_holder(tx, holder_id)
            rows = [(delivery_id,) for delivery_id in delivery_ids]
            tx.run(ADD_AUDITS, rows, holder_id=holder_id, actor=actor, command=command)
