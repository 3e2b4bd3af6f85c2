"""The record of who did what by command."""

from collections.abc import Sequence
from typing import Protocol


class AuditStore(Protocol):
    def begin_audit(self, holder_id: int, actor: str, command: str, delivery_id: str | None) -> int:
        """The row is written before the command acts, so that killing the command cannot hide what it did."""

    def begin_admin_audit(
        self, holder_id: int | None, actor: str, command: str, holder_name: str | None, detail: str | None
    ) -> int:
        """The same for a command that is about no plan. A row without a holder's id outlives every holder."""

    def confirm_audit(self, holder_id: int | None, pk: int, delivery_id: str | None) -> None: ...

    def withdraw_audit(self, holder_id: int | None, pk: int) -> None:
        """Delete the row of a command that is known to have changed nothing."""

    def add_audits(
        self, holder_id: int, actor: str, command: str, delivery_ids: Sequence[str | None]
    ) -> None:
        """Add one confirmed row for each plan of a command that writes many, or for one that shows texts."""
