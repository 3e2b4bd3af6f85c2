from datetime import UTC, datetime, timedelta
from functools import partial
from types import UnionType
from typing import Self

from dispatch import errors
from dispatch.commands.change import Edit
from dispatch.commands.keyed import Keyed
from dispatch.commands.schedule import NewMessage
from dispatch.model.deliveries import DeliveryView
from dispatch.protocol.timestamps import from_datetime
from sendlater._boundary import log, public_call
from sendlater._delivery import Delivery, delivery_of
from sendlater._errors import NotFound
from worker.client import Client, may_end_an_id
from worker.settings import load_settings

_MILLISECOND = timedelta(milliseconds=1)
_LAST_INSTANT = from_datetime(datetime.max.replace(tzinfo=UTC))


class Scheduler:
    """Schedules for one holder, with the `SENDLATER_…` settings and the database that the commands use.

    It sends nothing itself: `sendlater run` or a fleet does. Every call blocks, and threads may share it.
    """

    def __init__(self, holder: str | None = None) -> None:
        """`holder` may be left out where there is only one."""
        with public_call():
            _check_types(str | None, holder=holder)
            self._client = Client(load_settings(), log)
            self._database = self._client.store.database
            try:
                self._holder = self._client.holder_view(holder).name
            except errors.SendlaterError:
                self.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the database's connections."""
        self._database.close()

    def send(
        self,
        text: str,
        *,
        strand: str,
        at: datetime | timedelta,
        key: str | None = None,
        markdown: bool = False,
        reply_to: str | None = None,
        realm: str | None = None,
        max_late: timedelta | None = None,
    ) -> Delivery:
        """Schedule a message for an aware `datetime`, or after a delay.

        If `key` has been used, nothing is written and its delivery is returned, whatever its state.
        `realm` spares a search for the Strand. Rather than go later than `max_late`, the message expires.
        """
        with public_call():
            _check_types(str, text=text, strand=strand)
            _check_types(str | None, key=key, reply_to=reply_to, realm=realm)
            _check_types(timedelta | None, max_late=max_late)
            if max_late is not None and not timedelta(seconds=1) <= max_late <= timedelta(days=36_525):
                raise errors.BadInput("max_late is a timedelta from one second to 100 years.")
            holder, now = self._client.holder(self._holder), self._client.store.now()
            late_limit = None if max_late is None else max_late // _MILLISECOND
            message = NewMessage(text, strand, _instant(at, now), markdown, reply_to, realm, late_limit)
            check_time = partial(_refuse_past, message.send_at, now)
            if key is not None:
                return delivery_of(Keyed(self._client, holder, key).send(message, check_time))
            check_time()
            return delivery_of(self._client.send(holder, message))

    def remind(
        self, target: str, *, at: datetime | timedelta, note: str | None = None, key: str | None = None
    ) -> Delivery:
        """Have the holder woken about a message, Strand or the like. `at` and `key` are as for `send`."""
        with public_call():
            _check_types(str, target=target)
            _check_types(str | None, note=note, key=key)
            holder, now = self._client.holder(self._holder), self._client.store.now()
            due_at, note = _instant(at, now), note or None
            check_time = partial(_refuse_past, due_at, now)
            if key is not None:
                return delivery_of(Keyed(self._client, holder, key).remind(target, due_at, note, check_time))
            check_time()
            return delivery_of(self._client.remind(holder, target, due_at, note))

    def edit(
        self, delivery_id: str, *, text: str | None = None, at: datetime | timedelta | None = None
    ) -> Delivery:
        """Change the text (of a reminder, the note), the time or both. A reminder's id changes with its time.

        Raises `Conflict` if it is too late.
        """
        with public_call():
            _check_types(str | None, text=text)
            if text is None and at is None:
                raise errors.BadInput("There is nothing to change; give text, at or both.")
            found, now = self._view(delivery_id), self._client.store.now()
            due_at = None if at is None else _instant(at, now)
            # Repeating an edit succeeds, even once its time has come.
            if due_at is not None and due_at != found.due_at:
                _refuse_past(due_at, now)
            return delivery_of(self._client.edit(found, Edit(text, due_at)))

    def cancel(self, delivery_id: str) -> Delivery:
        """Once this returns, sendlater never sends it. Raises `Conflict` if it is too late."""
        with public_call():
            return delivery_of(self._client.cancel(self._view(delivery_id)))

    def get(self, delivery_id: str) -> Delivery:
        """The delivery with this id, as it is now. Raises `NotFound` if there is none."""
        with public_call():
            return delivery_of(self._view(delivery_id))

    def find(self, key: str) -> Delivery | None:
        """The delivery that was created with this key, here or by `sendlater import`."""
        with public_call():
            _check_types(str, key=key)
            found = Keyed(self._client, self._client.holder(self._holder), key).find()
            return None if found is None else delivery_of(found)

    def _view(self, delivery_id: str) -> DeliveryView:
        """Only by its whole id: a program that passes a fragment has a fault."""
        _check_types(str, delivery_id=delivery_id)
        holder_id, is_id = self._client.holder_view(self._holder).id, may_end_an_id(delivery_id)
        for view in self._client.views.matching(delivery_id, holder_id, limit=1) if is_id else ():
            if view.id == delivery_id:
                return view
        raise NotFound(f"{self._holder} has no delivery with the id {delivery_id[:80]!r}.")


def _check_types(expected: type | UnionType, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, expected):
            wanted = getattr(expected, "__name__", expected)
            raise errors.BadInput(f"{name} is of type {type(value).__name__}; give {wanted}.")


def _instant(at: object, now: int) -> int:
    if isinstance(at, timedelta):
        instant = now + at // _MILLISECOND
    elif not isinstance(at, datetime):
        raise errors.BadInput(f"at is a {type(at).__name__}; give an aware datetime or a timedelta.")
    elif at.utcoffset() is None:
        raise errors.BadInput("at has no time zone; give the datetime a tzinfo.")
    else:
        instant = from_datetime(at)
    if instant > _LAST_INSTANT:
        raise errors.BadInput("at is after the year 9999; choose an earlier time.")
    return instant


def _refuse_past(instant: int, now: int) -> None:
    if instant < now:
        raise errors.BadInput("at is in the past; choose a later time, or timedelta(0) for at once.")
