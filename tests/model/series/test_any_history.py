"""Anything may happen to a daily series, in any order. A simple diary of its days says what has to be sent."""

import sys
import threading
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from dispatch.errors import BadInput, Conflict
from dispatch.model.claims import Duty
from dispatch.protocol.timestamps import parse_timestamp
from dispatch.when.durations import HOUR, MINUTE, SECOND
from sandbox import faults
from tests.model.machine import LONG
from tests.model.series.days import Calendar
from tests.model.world import Mishap
from tests.support.pipeline import UNAVAILABLE

_DAYS = 5
# Shorter than the night, so that no outage covers two times, of which only one would be caught up.
_LONGEST_OUTAGE = 5 * HOUR

clocks = st.sampled_from(["08:00", "09:00", "11:00", "14:00", "18:00"])
days_ahead = st.sampled_from([0, 0, 1, 2])
_CALLS = ("revise_series", "forget_withdrawn", "reserve_occurrence", "advance_series", "freeze")
_REQUESTS = ("PUT self/account_data/", "DELETE self/account_data/")
points = st.sampled_from([f"{when} {call}" for call in (*_CALLS, *_REQUESTS) for when in ("before", "after")])
points |= st.integers(0, 50)
mishaps = st.none() | st.tuples(st.sampled_from([Mishap.CRASH, Mishap.STALL, Mishap.BLIP]), points)


@dataclass
class Day:
    due: int
    skipped: bool = False
    # Its time passed during a pause.
    lapsed: bool = False
    # A skip was cut short, or an unskip came after its time. It may go or not.
    unsure: bool = False
    went: tuple[str, str] | None = None


class History(RuleBasedStateMachine):
    def __init__(self, world):
        super().__init__()
        self.calendar = calendar = Calendar(world)
        calendar.begin(until=calendar.date(_DAYS - 1))
        calendar.store_called = self._store_called
        self.time, self.days = world.time, [Day(calendar.instant(f"{day} 09:00")) for day in range(_DAYS)]
        self.text, self.is_paused, self.edition, self.texts = "old", False, 0, 0
        self.effects, self.wrongs, self.injections = {}, [], []
        self.worked_at = self.time.now()

    @invariant()
    def nothing_went_wrongly(self):
        assert self.wrongs == []
        days = [moment.split()[0] for moment in self.calendar.times]
        assert len(days) == len(set(days)), f"doubled: {self.calendar.sent}"
        self.time.instant += 1

    # Commands

    @rule(clock=st.none() | clocks, has_text=st.booleans(), mishap=mishaps)
    def edit(self, clock, has_text, mishap):
        self.texts += 1
        text = f"text {self.texts}" if has_text or clock is None else None

        def effect(now):
            self.text = text or self.text
            for number, day in enumerate(self.days if clock else ()):
                if (new := self.calendar.instant(f"{number} {clock}")) >= now:
                    day.due, day.lapsed = new, False
                else:
                    day.due = new if day.skipped else max(new, day.due)

        self._command(lambda: self.calendar.edit(text, at=clock), effect, mishap)

    @rule(mishap=mishaps)
    def pause_or_resume(self, mishap):
        pauses = not self.is_paused

        def effect(now):
            self.is_paused = pauses
            for day in () if pauses else self.days:
                day.lapsed |= day.due <= now

        self._command(self.calendar.pause if pauses else self.calendar.resume, effect, mishap)

    @rule(ahead=days_ahead, more=st.integers(0, 1), mishap=mishaps)
    def skip_days(self, ahead, more, mishap):
        first = self._today() + ahead

        def effect(_now):
            for day in self.days[first : first + more + 1]:
                day.skipped = True

        self._command(lambda: self.calendar.skip(first, first + more), effect, mishap)

    @rule(ahead=days_ahead, mishap=st.none() | st.tuples(st.just(Mishap.CRASH), st.integers(0, 20)))
    def skip_one(self, ahead, mishap):
        if (number := self._today() + ahead) >= _DAYS:
            return
        day = self.days[number]
        was_unsure, day.unsure = day.unsure, True

        def skip():
            try:
                self.calendar.skip(number)
                day.skipped, day.unsure = True, was_unsure
            except (BadInput, Conflict):
                day.unsure = was_unsure

        self.calendar.start(skip, mishap)

    @rule(ahead=days_ahead, as_span=st.booleans(), mishap=mishaps)
    def unskip(self, ahead, as_span, mishap):
        number = self._today() + ahead

        def effect(now):
            for day in self.days[number : number + 1]:
                day.unsure |= day.skipped and day.due < now
                day.skipped = False

        self._command(lambda: self.calendar.unskip(number, number if as_span else None), effect, mishap)

    # Workers, the holder's app and the surroundings

    @rule(wait=st.sampled_from([5 * SECOND, MINUTE, 2 * HOUR, 4 * HOUR, 20 * HOUR]))
    def workers_run(self, wait):
        self.calendar.run_until(self.time.now() + wait)
        self.worked_at = self.time.now() if wait > MINUTE else self.worked_at

    @rule(late=st.sampled_from([-SECOND, 0, SECOND, 20 * SECOND, 90 * MINUTE]))
    def the_next_time_comes_and_no_worker_runs(self, late):
        if due := next((day.due for day in self.days if day.due > self.time.now() + SECOND), None):
            if due + late > self.worked_at + _LONGEST_OUTAGE:
                self.workers_run(due - 2 * SECOND - self.time.now())
            self.time.instant = max(self.time.now(), due + late)

    @rule(duty=st.sampled_from([Duty.SERIES, Duty.SERIES, Duty.SEND, Duty.RETIRE]), mishap=mishaps)
    def one_worker_runs(self, duty, mishap):
        self.time.instant += 3 * SECOND
        self.calendar.work(duty, mishap)

    @rule(kill=st.sampled_from([False, False, True]))
    def wake_stalled(self, kill):
        self.calendar.wake_stalled(kill)

    @rule(deletes=st.booleans())
    def the_app_sends_what_is_due(self, deletes):
        calendar = self.calendar
        # Not what a stalled worker wrote after its occurrence was cancelled, which only the next sync deletes.
        for row in calendar.world.sql("SELECT id FROM deliveries WHERE kind = 'send' AND plan IS NOT NULL"):
            plan = calendar.holder.app.read(row.id)
            if plan and (at := parse_timestamp(plan["send_at"])) <= self.time.now():
                calendar.holder.app.send_now(row.id, deletes)
                day = self._day_of(at)
                day.went = day.went or (calendar.moment(at), plan["message_payload"]["content"]["body"])

    @rule()
    def sync(self):
        self.calendar.start(self.calendar.sync)

    @rule(
        fault=st.sampled_from([faults.DropReply(), faults.DropRequest(), UNAVAILABLE]),
        operation=st.sampled_from(["get", "put", "delete", "submit", "read_event"]),
        times=st.integers(1, 3),
    )
    def the_station_falters(self, fault, operation, times):
        self.injections.append(self.calendar.box.inject(fault, operation, times=times))

    def teardown(self):
        with self.calendar as calendar:
            # After a failed step, that failure is the one to report.
            if sys.exception() is None:
                for injection in self.injections:
                    injection.clear()
                calendar.wake_stalled()
                calendar.sync()
                calendar.run_until(max(self.time.now() + HOUR, calendar.instant(f"{_DAYS} 00:00")))
                self.nothing_went_wrongly()
                assert (calendar.sent, calendar.plans) == ([day.went for day in self.days if day.went], [])
                dropped = [day for day in self.days if not (day.went or day.unsure or self._is_off(day))]
                assert [calendar.moment(day.due) for day in dropped] == []

    def _command(self, command, effect, mishap):
        def run():
            self.effects[threading.current_thread()] = effect
            command()

        self.calendar.start(run, mishap)

    def _store_called(self, name, process):
        """The diary follows a command from the moment at which its change is stored."""
        sql = self.calendar.world.sql
        if (
            name == "revise_series"
            and (edition := sql("SELECT edition FROM series")[0].edition) > self.edition
        ):
            self.edition = edition
            self.effects[process](process.read_series_at)
        for row in (
            sql("SELECT due_at FROM deliveries WHERE frozen_at > 0 AND kind = 'send'")
            if name == "freeze"
            else ()
        ):
            if (day := self._day_of(row.due_at)).went is None:
                day.went = self.calendar.moment(row.due_at), self.text
                if not day.unsure and (self._is_off(day) or row.due_at != day.due):
                    self.wrongs.append((day, self.calendar.moment(day.due), self.is_paused))

    def _is_off(self, day):
        return day.skipped or day.lapsed or self.is_paused

    def _today(self):
        return int(self.calendar.moment(self.time.now()).split()[0])

    def _day_of(self, instant):
        return self.days[int(self.calendar.moment(instant).split()[0])]


@pytest.mark.timeout(7200 if LONG else 900)
def test_each_day_gets_the_one_message_that_it_should(any_world):
    seeded = settings(
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=400 if LONG else 40,
        stateful_step_count=30,
        phases=[Phase.generate],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: History(any_world), settings=seeded)
