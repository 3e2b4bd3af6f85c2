"""What commands do to a delivery. They hold no claim."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from dispatch.model.bulk import BulkAction
from dispatch.model.deliveries import Delivery, State


class ChangeStore(Protocol):
    def hold_delivery(self, holder_id: int, pk: int, duration: int) -> tuple[Delivery, int | None]:
        """Block the freeze. Returns the delivery as it now is, and the hold's token if it got one."""

    def delivery(self, holder_id: int, pk: int) -> Delivery: ...

    def retry(self, holder_id: int, pk: int) -> Delivery:
        """Reopen it if it is failed, expired or unknown and still has its bytes.

        Both time limits restart, as they do for one that is overdue.
        """

    def change_all(self, holder_id: int, action: BulkAction, pks: Sequence[int], actor: str) -> set[int]:
        """Do the action to messages, reminders and notices, and audit it. Returns those that it changed.

        A retry also ends waits, and a cancel queues each plan's deletion.
        """

    def end_wait(self, holder_id: int, pk: int) -> None:
        """Have whatever is due in its lane tried at once, whatever its backoff or the retry budget says."""

    def end_throttle(self, station_id: int) -> None:
        """Stop obeying the wait that the Station's last 429 named."""

    def abandon(self, holder_id: int, pk: int) -> Delivery:
        """End it if it is frozen: as unknown if an attempt may have landed, else as cancelled."""

    def release_hold(self, holder_id: int, pk: int, token: int) -> None: ...

    def finish_unsent(self, holder_id: int, pk: int, state: State, event_id: str | None = None) -> Delivery:
        """End it as cancelled or sent, and queue its plan's deletion, unless it may have left meanwhile."""

    def deliveries_of_entries(self, holder_id: int, entry_keys: Sequence[str]) -> dict[str, Delivery]:
        """Returns them by entry key. Of a reminder's firings, it takes the one from its latest revision."""

    def waiting_for_strands(self, holder_id: int, strand_ids: Iterable[str]) -> list[Delivery]: ...

    def scheduled_alongside(self, holder_id: int, subject: str, due_at: int) -> list[Delivery]: ...
