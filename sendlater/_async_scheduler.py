"""Every method of the API, written once. `Scheduler` only waits for them."""

import asyncio
import builtins
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from math import inf
from typing import Self

from dispatch import errors
from dispatch.protocol.canonical import JsonObject
from sendlater._boundary import public_call
from sendlater._connection import Connection
from sendlater._delivery import Delivery, Kind, State
from sendlater._errors import Error, Timeout
from sendlater._form import Action, Form, Key
from sendlater._requests import (
    Change,
    Message,
    Reminder,
    Rhythm,
    SeriesChange,
    Span,
    Which,
    check_types,
    checked_time,
    in_words,
    named_days,
    people,
    rhythm,
)
from sendlater._values import AgendaItem, Series, Strand, value_of

_PAGE = 1000
_SHORTEST_PAUSE = 0.1
_LONGEST_PAUSE = 2.0
# A `wait` with little or no time left still gets the answer to its last look.
_SECONDS_FOR_A_LOOK = 5.0


class AsyncScheduler:
    """A `Scheduler` whose methods are awaited. Tasks and event loops may share it, and it holds up none of them."""

    def __init__(
        self,
        holder: str | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        timeout: float = 60,
        allow_http: bool = False,
    ) -> None:
        """The arguments are those of `Scheduler`. It connects on `async with`, or else at its first call."""
        with public_call():
            self._connection = Connection(holder, url, token, timeout, allow_http)

    async def __aenter__(self) -> Self:
        try:
            with public_call():
                await self._connection.connect()
        except Error:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the connections, and end the thread that keeps them."""
        await asyncio.to_thread(self._connection.close)

    async def send(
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
            message = Message(text, strand, to, bool(markdown), reply_to, realm, max_late, people(mentions))
            return await self._schedule(message, at, Key.of(key))

    async def remind(
        self, target: str, *, at: datetime | timedelta | str, note: str | None = None, key: str | None = None
    ) -> Delivery:
        """Have the holder woken about a message, Strand or the like. `at` and `key` are as for `send`.

        A `target` that is no id is a Strand's name if it is like `#general` or has a `note`, and else the note itself.
        """
        with public_call():
            return await self._schedule(Reminder(target, note), at, Key.of(key))

    async def edit(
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
        with public_call(is_repeatable := shift is None):
            check_types(str, delivery_id=delivery_id)
            change = Change(text, None if at is None else checked_time(at), shift, strand, people(mentions))
            edited = await self._connection.write(lambda form: form.edit(delivery_id, change), is_repeatable)
            return value_of(Delivery, edited)

    async def cancel(self, delivery_id: str) -> Delivery:
        """Once this returns, sendlater never sends it. Raises `Conflict` if it is too late."""
        return await self._act(delivery_id, "cancel")

    async def send_now(self, delivery_id: str) -> Delivery:
        """Make it due at once. A reminder's id changes with its time."""
        return await self._act(delivery_id, "send_now")

    async def retry(self, delivery_id: str) -> Delivery:
        """Try a failed, expired, unknown or waiting delivery again. It still makes at most one message."""
        return await self._act(delivery_id, "retry")

    async def get(self, delivery_id: str) -> Delivery:
        """The delivery with this id, as it is now. Raises `NotFound` if there is none."""
        with public_call():
            check_types(str, delivery_id=delivery_id)
            return value_of(Delivery, await self._connection.read(lambda form: form.get(delivery_id)))

    async def find(self, key: str) -> Delivery | None:
        """The delivery that was created with this key, here or by `sendlater import`."""
        with public_call():
            check_types(str, key=key)
            found = await self._connection.read(lambda form: form.find(Key.of(key).text))
            return None if found is None else value_of(Delivery, found)

    async def wait(self, delivery_id: str, timeout: float | timedelta | None = None) -> Delivery:  # noqa: ASYNC109
        """Return it once its state is final, whichever that is. After `timeout` seconds, raise `Timeout`.

        Errors that are `retryable` do not end the wait.
        """
        with public_call():
            deadline, pause = time.monotonic() + _seconds(timeout), _SHORTEST_PAUSE
        while True:
            seen = await self._look(delivery_id, max(deadline - time.monotonic(), _SECONDS_FOR_A_LOOK))
            if isinstance(seen, Delivery) and seen.is_final:
                return seen
            if (left := deadline - time.monotonic()) <= 0:
                how = (
                    f"is still {seen.state}"
                    if isinstance(seen, Delivery)
                    else f"cannot be looked up ({seen})"
                )
                late = Timeout(f"{delivery_id} {how}; wait longer, and check that a worker is running.")
                late.delivery_id = delivery_id
                raise late
            if (
                isinstance(seen, Delivery)
                and (ahead := (seen.due_at - datetime.now(UTC)).total_seconds()) > 0
            ):
                await asyncio.sleep(min(left, ahead + _SHORTEST_PAUSE, _LONGEST_PAUSE))
            else:
                await asyncio.sleep(
                    min(left, max(pause, (isinstance(seen, Error) and seen.retry_after) or 0))
                )
                pause = min(pause * 1.5, _LONGEST_PAUSE)

    async def list(
        self,
        *,
        state: State | None = None,
        kind: Kind | None = None,
        since: date | timedelta | str | None = None,
        until: date | timedelta | str | None = None,
        reason: str | None = None,
        strand: str | None = None,
        overdue: bool = False,
        oldest_first: bool = False,
        limit: int | None = None,
    ) -> builtins.list[Delivery]:
        """The holder's deliveries that meet every filter, latest due first. Without a `limit`, all of them."""
        with public_call():
            span = in_words(since, "since"), in_words(until, "until")
            which = Which(state, kind, *span, reason, strand, bool(overdue), bool(oldest_first))
            check_types(int | None, limit=limit)
            if limit is not None and limit < 1:
                raise errors.BadInput(f"{errors.argument('limit')} is less than 1", "leave it out for all")
            found, cursor = builtins.list[Delivery](), None
            while True:
                size = _PAGE if limit is None else min(_PAGE, limit - len(found))
                page, cursor = await self._connection.read(lambda form: form.page(which, size, cursor))  # noqa: B023
                found += [value_of(Delivery, each) for each in page]
                if cursor is None or len(found) == limit:
                    return found

    async def agenda(
        self,
        *,
        since: date | timedelta | str | None = None,
        until: date | timedelta | str | None = None,
        search: str | None = None,
        strand: str | None = None,
    ) -> builtins.list[AgendaItem]:
        """What is planned for the coming week, soonest first, with texts and with series spelt out. It is audited."""
        with public_call():
            span = Span(in_words(since, "since"), in_words(until, "until"), search, strand)
            return [
                value_of(AgendaItem, each)
                for each in await self._connection.read(lambda form: form.agenda(span))
            ]

    async def strands(self) -> builtins.list[Strand]:
        """Ask the Station for the holder's conversations, and whether each can be sent to."""
        with public_call():
            return [
                value_of(Strand, each) for each in await self._connection.read(lambda form: form.strands())
            ]

    async def send_series(
        self,
        text: str,
        *,
        strand: str | None = None,
        to: str | None = None,
        at: datetime | timedelta | str,
        repeat: str,
        tz: str | None = None,
        until: date | timedelta | str | None = None,
        count: int | None = None,
        skip_holidays: str | None = None,
        markdown: bool = False,
        reply_to: str | None = None,
        realm: str | None = None,
        max_late: timedelta | None = None,
        mentions: Sequence[str] = (),
    ) -> Series:
        """Send a message again and again, by a rule like `'weekdays'` or an RRULE, from `at` on.

        It keeps the clock of `tz`, or else of `at`'s `ZoneInfo`, or else of the holder. The rest is as for `send`.
        """
        with public_call():
            message = Message(text, strand, to, bool(markdown), reply_to, realm, max_late, people(mentions))
            return await self._start(message, rhythm(at, repeat, tz, until, count, skip_holidays))

    async def remind_series(
        self,
        target: str,
        *,
        at: datetime | timedelta | str,
        repeat: str,
        tz: str | None = None,
        until: date | timedelta | str | None = None,
        count: int | None = None,
        skip_holidays: str | None = None,
        note: str | None = None,
    ) -> Series:
        """Set a reminder that recurs. The arguments are as for `remind` and `send_series`."""
        with public_call():
            return await self._start(
                Reminder(target, note), rhythm(at, repeat, tz, until, count, skip_holidays)
            )

    async def list_series(self) -> builtins.list[Series]:
        """The holder's series, oldest first."""
        with public_call():
            return [
                value_of(Series, each)
                for each in await self._connection.read(lambda form: form.list_series())
            ]

    async def get_series(self, series_id: str) -> Series:
        """The series with this id, as it is now. Raises `NotFound` if there is none."""
        with public_call():
            check_types(str, series_id=series_id)
            return value_of(Series, await self._connection.read(lambda form: form.get_series(series_id)))

    async def edit_series(
        self,
        series_id: str,
        *,
        text: str | None = None,
        strand: str | None = None,
        mentions: Sequence[str] = (),
        at: datetime | timedelta | str | None = None,
        repeat: str | None = None,
        tz: str | None = None,
        until: date | timedelta | str | None = None,
        count: int | None = None,
        skip_holidays: str | None = None,
    ) -> Series:
        """Change it from its next time on. `count` is how many more, and `until='never'` takes its end away."""
        with public_call():
            times = in_words(at, "at"), repeat, tz, in_words(until, "until"), count, skip_holidays
            change = SeriesChange(text, strand, people(mentions), *times)
        return await self._change_series(series_id, lambda form: form.edit_series(series_id, change))

    async def pause_series(self, series_id: str) -> Series:
        """Send nothing until it is resumed. With `Conflict` it is paused, but one time was already on its way."""
        return await self._change_series(series_id, lambda form: form.act_on_series(series_id, "pause"))

    async def resume_series(self, series_id: str) -> Series:
        """Go on with the next time. What was missed while it was paused is not sent."""
        return await self._change_series(series_id, lambda form: form.act_on_series(series_id, "resume"))

    async def stop_series(self, series_id: str) -> Series:
        """End it, and cancel what it has written. With `Conflict` it has ended, but one time was on its way."""
        return await self._change_series(series_id, lambda form: form.act_on_series(series_id, "stop"))

    async def skip_series(
        self,
        series_id: str,
        *,
        at: date | str | Sequence[date | str] = (),
        since: date | str | None = None,
        through: date | str | None = None,
    ) -> Series:
        """Leave out the days or times in `at`, and the days from `since` to `through`; or else the next time."""
        with public_call():
            days = named_days(at, since, through)
        return await self._change_series(series_id, lambda form: form.skip(series_id, days), bool(days))

    async def unskip_series(
        self,
        series_id: str,
        *,
        at: date | str | Sequence[date | str] = (),
        since: date | str | None = None,
        through: date | str | None = None,
    ) -> Series:
        """Bring back what was skipped or cancelled on those days, or falls on a holiday."""
        with public_call():
            days = named_days(at, since, through)
        return await self._change_series(series_id, lambda form: form.unskip(series_id, days))

    async def _schedule(self, what: Message | Reminder, at: object, key: Key) -> Delivery:
        """A key that was made here lets this call repeat its request. The caller's own repeat would make another."""
        with public_call(key.is_given, key.text):
            when = checked_time(at)
            return value_of(
                Delivery, await self._connection.write(lambda form: form.schedule(what, when, key), True)
            )

    async def _act(self, delivery_id: str, action: Action) -> Delivery:
        with public_call():
            check_types(str, delivery_id=delivery_id)
            return value_of(
                Delivery, await self._connection.write(lambda form: form.act(delivery_id, action), True)
            )

    async def _look(self, delivery_id: str, seconds: float) -> Delivery | Error:
        with suppress(TimeoutError):
            try:
                return await asyncio.wait_for(self.get(delivery_id), None if seconds == inf else seconds)
            except Error as error:
                if not error.retryable:
                    raise
                return error
        return Error("no answer came")

    async def _start(self, what: Message | Reminder, times: Rhythm) -> Series:
        with public_call(is_repeatable=False):
            return value_of(
                Series, await self._connection.write(lambda form: form.start_series(what, times), False)
            )

    async def _change_series(
        self, series_id: str, change: Callable[[Form], Awaitable[JsonObject]], is_repeatable: bool = True
    ) -> Series:
        with public_call(is_repeatable):
            check_types(str, series_id=series_id)
            return value_of(Series, await self._connection.write(change, is_repeatable))


def _seconds(timeout: float | timedelta | None) -> float:
    check_types(int | float | timedelta | None, timeout=timeout)
    seconds = (
        inf if timeout is None else timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
    )
    if not seconds >= 0:
        raise errors.BadInput(
            f"{errors.argument('timeout')} is negative or not a number", "give seconds, or None"
        )
    return seconds
