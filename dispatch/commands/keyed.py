"""Scheduling under a caller's own key, so that a call which is repeated schedules nothing twice."""

from collections.abc import Callable
from functools import partial

from dispatch.account.writer import Writer
from dispatch.commands.schedule import NewMessage, message_text, typed_text
from dispatch.errors import BadInput, Conflict
from dispatch.model.deliveries import Delivery, DeliveryView, Kind
from dispatch.model.fixed_ids import FixedId, is_unedited, subject_and_text
from dispatch.model.holders import Holder
from dispatch.model.outcomes import Setback
from dispatch.runtime.services import Services
from dispatch.station.account_data import get_entry
from worker.client import Client


class Keyed:
    """One key of one holder. It names one message or one reminder, for good."""

    def __init__(self, client: Client, holder: Holder, key: str) -> None:
        self._client = client
        self._holder = holder
        self._id = FixedId.of_key(holder, key)

    def find(self) -> DeliveryView | None:
        known = self._known()
        return None if known is None else self._client.view(self._holder.id, known.id)

    def send(self, message: NewMessage, check_time: Callable[[], None]) -> DeliveryView:
        def create() -> DeliveryView:
            return self._client.send(self._holder, message, plan_id=self._id.plan_id)

        return self._once(Kind.SEND, (message.strand_id, message_text(message.text)), check_time, create)

    def remind(
        self, target_ref: str, due_at: int, note: str | None, check_time: Callable[[], None]
    ) -> DeliveryView:
        def create() -> DeliveryView:
            return self._client.remind(
                self._holder, target_ref, due_at, note, entry_key=self._id.reminder_keys[0]
            )

        return self._once(Kind.REMINDER, (target_ref, note and typed_text(note)), check_time, create)

    def _once(
        self,
        kind: Kind,
        asked: tuple[str, str | None],
        check_time: Callable[[], None],
        create: Callable[[], DeliveryView],
    ) -> DeliveryView:
        if (known := self._known()) is None:
            # The first call may have reached the Station and not the database, and its time passed since.
            try:
                check_time()
            except BadInput:
                if not self._client.with_services(partial(self._fetch, kind)):
                    raise
            else:
                try:
                    return create()
                except Conflict:
                    self._client.with_services(partial(self._fetch, kind))
            if (known := self._known()) is None:
                raise Conflict(
                    "That key has been used, and its plan has since been sent or deleted; "
                    "use another key if it is to go again."
                )
        if known.kind is not kind or (is_unedited(known) and subject_and_text(known) not in (None, asked)):
            raise Conflict(f"That key already names {known.id}, which says something else; use another key.")
        return self._client.view(self._holder.id, known.id)

    def _known(self) -> Delivery | None:
        entry_keys = self._id.plan_keys + self._id.reminder_keys
        return next(
            iter(self._client.store.deliveries_of_entries(self._holder.id, entry_keys).values()), None
        )

    async def _fetch(self, kind: Kind, services: Services) -> bool:
        """Answers whether the Station has ever had the entry."""
        writer = Writer(services, self._holder)
        entry_keys = self._id.plan_keys if kind is Kind.SEND else self._id.reminder_keys
        if isinstance(entry := await get_entry(writer.session, entry_keys[0]), Setback):
            raise writer.error(entry, "it is not known whether the key has been used")
        if entry.revision:
            await writer.mirror(entry)
        return entry.revision > 0
