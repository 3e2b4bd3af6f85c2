"""One series in the stepped world, over days that pass in moments. Day 0 is a Monday, and times are in UTC."""

import asyncio
import json
from contextlib import suppress
from datetime import UTC, time

from dispatch.commands.api import Commands
from dispatch.commands.call import Caller
from dispatch.commands.schedule import NewMessage
from dispatch.commands.series_days import NamedDays
from dispatch.commands.series_edits import SeriesEdit
from dispatch.duties.retire import retire_duty
from dispatch.duties.series import series_duty
from dispatch.errors import StoreUnavailable
from dispatch.model.bundle import parse_bundle
from dispatch.model.channels import WebhookChannel
from dispatch.model.claims import Duty, Release
from dispatch.pipeline.lanes import Lanes
from dispatch.ports.metrics import NoMetrics
from dispatch.protocol.timestamps import parse_timestamp, to_datetime
from dispatch.runtime.services import open_services
from dispatch.when.durations import DAY, SECOND
from dispatch.when.timetable_edits import TimetableEdit
from dispatch.when.timetable_words import read_timetable
from sandbox import Sandbox
from tests.model.world import Process
from tests.support.commands import TARGET
from tests.support.series import planned

SETTINGS = {"retry_base": "1s"}


def _deliver(services, claim):
    return Lanes(services, claim, lambda: True, lambda lanes: None).run()


_WORK = {Duty.SEND: _deliver, Duty.WAKE: _deliver, Duty.RETIRE: retire_duty, Duty.SERIES: series_duty}
_DUE = "SELECT duty, due_at, leased_until FROM duties WHERE due_at IS NOT NULL"
_MOST_CLAIMS = 400


class _Process(Process):
    def __init__(self, clock, *arguments):
        super().__init__(*arguments)
        self._clock, self.read_series_at = clock, None

    def point(self, name):
        super().point(name)
        if name == "after open_series":
            self.read_series_at = self._clock.now()


class Calendar:
    """Moments are written `2 09:00`, for nine o'clock on day 2. It opens at `0 07:00`."""

    def __init__(self, world, receiver=None):
        self.world, self.time, self.receiver = world, world.time, receiver
        world.witness = self
        days = self.time.now() // DAY + 1
        self._monday = (days + (4 - days) % 7) * DAY
        self.time.instant = self.instant("0 07:00")
        self.box = Sandbox(feed=False, grant_lifetime=365 * 86_400).start()
        self.holder, self.warnings, self.stalled, self.series = self.box.add_holder("alice"), [], [], None
        self.view = self.command("add_holder", parse_bundle(json.dumps(self.holder.bundle).encode()))
        if receiver:
            # The receiver has the machine's time, and would take these for forgeries.
            receiver.fail_next(204, times=100)
            self._heard_before = len(receiver.received)
            self.command(
                "set_channel",
                self.view,
                WebhookChannel(url=receiver.url, secret=receiver.secret, reveal=True),
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.wake_stalled(kill=True)
        self.box.stop()
        self.world.store.remove_holder(self.view.id)

    def store_called(self, name, process):
        pass

    def submitting(self, body):
        pass

    def instant(self, moment):
        day, clock = moment.split()
        clock = time.fromisoformat(clock)
        return self._monday + int(day) * DAY + (clock.hour * 3600 + clock.minute * 60 + clock.second) * SECOND

    def moment(self, instant):
        return f"{(instant - self._monday) // DAY} {to_datetime(instant):%H:%M}"

    def date(self, day):
        return to_datetime(self._monday + day * DAY).date().isoformat()

    # Commands

    def command(self, name, *arguments):
        async def run():
            world = self.world
            async with open_services(world.stepped_store, NoMetrics(), world.settings.policy) as services:
                commands = Commands(services, world.views, Caller("model", self.warnings.append))
                return await getattr(commands, name)(*arguments)

        return asyncio.run(run())

    def begin(self, rule="daily", at="09:00", until=None, count=None, max_late=None):
        """Of reminders if there is a receiver. Its text is `old`."""
        timetable, first = read_timetable(rule, at, until, count, self.time.now(), UTC)
        holder = self.command("holder", None)
        if self.receiver:
            self.series = self.command("remind_series", holder, TARGET, first, "old", timetable)
        else:
            message = NewMessage("old", self.holder.strand_id, first, max_late=max_late)
            self.series = self.command("send_series", holder, message, timetable)
        return self

    def read(self):
        return self.world.store.open_series(self.view.id)[0]

    def edit(self, text=None, **times):
        return self.command("edit_series", self.read(), SeriesEdit(text=text, times=TimetableEdit(**times)))

    def pause(self):
        return self.command("pause_series", self.read())

    def resume(self):
        return self.command("resume_series", self.read())

    def skip(self, day, through=None):
        return self.command("skip_occurrences", self.read(), self._days(day, through))

    def unskip(self, day, through=None):
        return self.command("unskip_occurrences", self.read(), self._days(day, through))

    def _days(self, day, through):
        return (
            NamedDays([self.date(day)])
            if through is None
            else NamedDays((), self.date(day), self.date(through))
        )

    # Processes

    def start(self, work, mishap=None):
        (process := _Process(self.time, work, *(mishap or ()))).proceed()
        if not process.is_done:
            self.stalled.append(process)
        return process

    def wake_stalled(self, kill=False):
        while self.stalled:
            self.stalled.pop(0).proceed(kill)

    def work(self, duty, mishap=None):
        """One claim of one duty by a new worker."""
        store, policy = self.world.stepped_store, self.world.settings.policy

        async def worker():
            async with open_services(store, NoMetrics(), policy) as services:
                for claim in store.claim(duty, 1, 0, policy.lease).claims:
                    next_at = self.time.now() + policy.retry_base
                    with suppress(StoreUnavailable):
                        next_at = await _WORK[duty](services, claim)
                    store.release([Release(claim, next_at)])

        return self.start(lambda: asyncio.run(worker()), mishap)

    def run_until(self, moment):
        """Workers do all that falls due before then, on time."""
        end = self.instant(moment) if isinstance(moment, str) else moment
        for _ in range(_MOST_CLAIMS):
            rows = [row for row in self.world.sql(_DUE) if row.duty in _WORK]
            at, duty = min(
                ((max(row.due_at, row.leased_until), row.duty) for row in rows), default=(end, None)
            )
            self.time.instant = max(self.time.now(), min(at, end))
            if at >= end:
                return self
            self.work(Duty(duty))
            self.time.instant += 1
        raise AssertionError(f"the workers never come to rest: {self.read()}")

    def reach(self, moment):
        """Time passes, and no worker runs."""
        self.time.instant = self.instant(moment)

    def sync(self):
        self.command("sync", self.world.views.holders())

    # What came of it

    @property
    def sent(self):
        if not self.receiver:
            return [(self.moment(round(each.created_at * 1000)), each.text) for each in self.holder.messages]
        heard = {
            hook.headers["webhook-id"]: hook.json for hook in self.receiver.received[self._heard_before :]
        }
        return [
            (self.moment(parse_timestamp(each["timestamp"])), each["data"].get("note"))
            for each in heard.values()
        ]

    @property
    def times(self):
        return [moment for moment, _ in self.sent]

    @property
    def plans(self):
        """What the holder's apps would send."""
        values = (self.holder.app.read(key) for key in planned(self.holder))
        return [
            (self.moment(parse_timestamp(value["send_at"])), value["message_payload"]["content"]["body"])
            for value in values
            if "send_at" in value
        ]

    @property
    def next_id(self):
        return self.read().next_firing(self.time.now()).delivery.id

    @property
    def notices(self):
        return self.world.sql("SELECT id FROM deliveries WHERE kind = 'notice'")

    def warned(self, words):
        return any(words in warning for warning in self.warnings)
