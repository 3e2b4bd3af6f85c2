from collections.abc import Sequence
from datetime import datetime, timedelta
from types import UnionType
from typing import Self

from dispatch import errors
from dispatch.commands.api import Commands
from dispatch.commands.edits import Edit, Shift
from dispatch.commands.schedule import NewMessage
from dispatch.model.deliveries import DeliveryView
from dispatch.model.holders import Holder
from dispatch.protocol.timestamps import from_datetime
from dispatch.when.reading import LAST_INSTANT
from dispatch.when.times import parse_when
from sendlater._boundary import public_call, warn
from sendlater._delivery import Delivery, delivery_of
from worker.client import Client
from worker.settings import load_settings

_MILLISECOND = timedelta(milliseconds=1)


class Scheduler:
    """Schedules for one holder, with the `SENDLATER_…` settings and the database that the commands use.

    It sends nothing itself: `sendlater run` or a fleet does. Every call blocks, and threads may share it.
    """

    def __init__(self, holder: str | None = None) -> None:
        """`holder` may be left out where there is only one."""
        with public_call():
            _check_types(str | None, holder=holder)
            self._client = Client(load_settings(), warn)
            self._run = self._client.run
            try:
                self._holder = self._run(self._commands.holder_view(holder)).name
            except errors.SendlaterError:
                self.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections to the database and the Station."""
        self._client.close()

    def send(
        self,
        text: str,
        *,
        strand: str | None = None,
        to: str | None = None,
        at: datetime | timedelta | str,
        key: str | None = None,
        markdown: bool = False,
        reply_to: str | None = None,
        realm: str | None = None,
        max_late: timedelta | None = None,
        mentions: Sequence[str] = (),
    ) -> Delivery:
        """Schedule a message for an aware `datetime`, after a delay, or for words like `'tomorrow 9am'`.

        `strand` is a title, `Realm title/title` or an id, and `mentions` are members' handles, names or ids.
        Give `to` in place of `strand` for the direct conversation with a person, who is named in the same way.
        If `key` has been used, nothing is written and its delivery is returned, whatever its state.
        `realm` spares a search for the Strand. Rather than go later than `max_late`, the message expires.
        """
        with public_call():
            _check_types(str, text=text)
            _check_types(str | None, strand=strand, to=to, key=key, reply_to=reply_to, realm=realm)
            _check_types(timedelta | None, max_late=max_late)
            holder, now = self._load_holder(), self._run(self._commands.now())
            late_limit = None if max_late is None else max_late // _MILLISECOND
            message = NewMessage(
                text,
                strand or "",
                self._due_at(at, now, key),
                markdown,
                reply_to,
                realm,
                late_limit,
                _people(mentions),
                to=to,
            )
            return delivery_of(self._run(self._commands.send(holder, message, key=key, asked_at=now)))

    def remind(
        self, target: str, *, at: datetime | timedelta | str, note: str | None = None, key: str | None = None
    ) -> Delivery:
        """Have the holder woken about a message, Strand or the like. `at` and `key` are as for `send`.

        A `target` that is no id is a Strand's name if it is like `#general` or has a `note`, and else the note itself.
        """
        with public_call():
            _check_types(str, target=target)
            _check_types(str | None, note=note, key=key)
            holder, now = self._load_holder(), self._run(self._commands.now())
            remind = self._commands.remind(
                holder, target, self._due_at(at, now, key), note or None, key=key, asked_at=now
            )
            return delivery_of(self._run(remind))

    def edit(
        self,
        delivery_id: str,
        *,
        text: str | None = None,
        at: datetime | timedelta | str | None = None,
        shift: timedelta | None = None,
        strand: str | None = None,
        mentions: Sequence[str] = (),
    ) -> Delivery:
        """Change the text (of a reminder, the note), the time or the Strand, or mention more people.

        `shift` moves the time by exactly so much, each time that it is called. A reminder's id changes with its
        time. Raises `Conflict` if it is too late.
        """
        with public_call():
            _check_types(str | None, text=text, strand=strand)
            _check_types(timedelta | None, shift=shift)
            found, now = self._view(delivery_id), self._run(self._commands.now())
            due_at = None if at is None else self._due_at(at, now)
            by = None if shift is None else Shift(shift // _MILLISECOND)
            edit = Edit(text, due_at, by, strand, _people(mentions))
            return delivery_of(self._run(self._commands.edit(found, edit, asked_at=now)))

    def cancel(self, delivery_id: str) -> Delivery:
        """Once this returns, sendlater never sends it. Raises `Conflict` if it is too late."""
        with public_call():
            return delivery_of(self._run(self._commands.cancel(self._view(delivery_id))))

    def get(self, delivery_id: str) -> Delivery:
        """The delivery with this id, as it is now. Raises `NotFound` if there is none."""
        with public_call():
            return delivery_of(self._view(delivery_id))

    def find(self, key: str) -> Delivery | None:
        """The delivery that was created with this key, here or by `sendlater import`."""
        with public_call():
            _check_types(str, key=key)
            found = self._run(self._commands.find_by_key(self._load_holder(), key))
            return None if found is None else delivery_of(found)

    @property
    def _commands(self) -> Commands:
        return self._client.commands

    def _load_holder(self) -> Holder:
        return self._run(self._commands.holder(self._holder))

    def _due_at(self, at: object, now: int, key: str | None = None) -> int:
        if not isinstance(at, str):
            return _instant(at, now)
        holder = self._load_holder()
        # A call that is repeated succeeds, even once its time is past.
        if key is not None and (earlier := self._run(self._commands.find_by_key(holder, key))):
            return earlier.due_at
        try:
            return parse_when(at, now, holder.zone(None), warn)
        except errors.BadInput as error:
            raise errors.BadInput(f"at is a str, and {error.cause}", error.remedy) from None

    def _view(self, delivery_id: str) -> DeliveryView:
        _check_types(str, delivery_id=delivery_id)
        return self._run(self._commands.get(self._run(self._commands.holder_view(self._holder)), delivery_id))


def _check_types(expected: type | UnionType, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, expected):
            wanted = getattr(expected, "__name__", expected)
            raise errors.BadInput(f"{name} is of type {type(value).__name__}; give {wanted}.")


def _people(mentions: object) -> tuple[str, ...]:
    if (
        isinstance(mentions, str)
        or not isinstance(mentions, Sequence)
        or not all(isinstance(m, str) for m in mentions)
    ):
        raise errors.BadInput("mentions is not a list of strings; give one, such as ['ann'].")
    return tuple(mentions)


def _instant(at: object, now: int) -> int:
    if isinstance(at, timedelta):
        instant = now + at // _MILLISECOND
    elif not isinstance(at, datetime):
        raise errors.BadInput(f"at is a {type(at).__name__}; give an aware datetime, a timedelta or a str.")
    elif at.utcoffset() is None:
        raise errors.BadInput("at has no time zone; give the datetime a tzinfo.")
    else:
        instant = from_datetime(at)
    if instant > LAST_INSTANT:
        raise errors.BadInput("at is after the year 9999; choose an earlier time.")
    return instant
