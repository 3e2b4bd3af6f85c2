"""Editing a series doubles no occurrence and drops none, whatever has become of today's."""

import pytest

from dispatch.errors import BadInput, Conflict, SendlaterError
from dispatch.model.claims import Duty
from dispatch.model.series import SeriesState
from sandbox import faults
from tests.model.series.days import Calendar
from tests.support.commands import TARGET
from tests.support.pipeline import UNAVAILABLE

TWICE_A_DAY = "FREQ=DAILY;BYHOUR={},{};BYMINUTE=0"


def test_the_written_occurrence_is_replaced_at_once(calendar):
    calendar.begin(count=2)

    calendar.edit("new", at="10:00")

    assert calendar.plans == [("0 10:00", "new")]
    assert calendar.run_until("4 00:00").sent == [("0 10:00", "new"), ("1 10:00", "new")]
    assert (calendar.read().state, calendar.warnings, calendar.notices) == (SeriesState.FINISHED, [], [])


def test_an_edit_that_leaves_the_written_occurrence_right_keeps_it(calendar):
    written = calendar.begin().next_id

    calendar.edit("old", at="09:00", repeat="weekdays", until=calendar.date(1))
    calendar.skip(1, through=1)

    assert (calendar.next_id, list(calendar.holder.entries.values())) == (written, [1])
    assert calendar.run_until("3 00:00").times == ["0 09:00"]


@pytest.mark.parametrize(
    "edits", [["17:00"], ["today 17:00"], ["17:00", "08:00", "18:00", "tomorrow 8:00", "today 17:00"]]
)
def test_todays_does_not_go_again_when_the_time_moves_later(calendar, edits):
    calendar.begin(count=3).run_until("0 10:00")

    for at in edits:
        calendar.edit(at=at)
        calendar.run_until(calendar.time.now() + 60_000)

    assert (calendar.plans, calendar.warned("does not go again")) == ([("1 17:00", "old")], True)
    assert calendar.run_until("5 00:00").times == ["0 09:00", "1 17:00", "2 17:00"]
    assert calendar.notices == []


@pytest.mark.parametrize("count", [1, 2])
def test_todays_keeps_its_old_time_when_the_new_one_has_passed(calendar, count):
    calendar.begin(at="17:00", count=count).run_until("0 10:00")

    calendar.edit("new", at="09:00")
    calendar.edit("newer")

    assert calendar.warned("still goes at the old time")
    assert calendar.run_until("4 00:00").sent == [("0 17:00", "newer"), ("1 09:00", "newer")][:count]


@pytest.mark.parametrize(
    ("at", "today"), [(None, "09:00"), ("08:00", "09:00"), ("09:01", "09:01"), ("11:00", "11:00")]
)
def test_one_that_is_due_or_overdue_goes_once_with_the_new_text(calendar, at, today):
    calendar.begin(count=2, max_late=600_000).reach("0 09:02")

    calendar.edit("new", at=at)

    assert calendar.run_until("3 00:00").sent == [(f"0 {today}", "new"), (f"1 {at or today}", "new")]
    assert calendar.notices == []


def test_one_that_is_frozen_goes_as_it_was_and_counts_as_todays(calendar):
    calendar.begin(count=2)
    outage = calendar.box.inject(UNAVAILABLE, times=None)
    calendar.run_until("0 09:00:02")

    calendar.edit("new", at="11:00")
    outage.clear()

    assert calendar.warned("already on its way")
    assert calendar.run_until("3 00:00").sent == [("0 09:00", "old"), ("1 11:00", "new")]


@pytest.mark.parametrize("deletes", [True, False])
def test_one_that_the_holders_app_has_just_sent_counts_as_todays(calendar, deletes):
    calendar.begin(count=2).reach("0 09:00")
    calendar.holder.app.send_now(calendar.next_id, deletes)

    calendar.edit("new", at="11:00")

    assert calendar.run_until("3 00:00").sent == [("0 09:00", "old"), ("1 11:00", "new")]


def test_one_that_was_sent_ahead_of_its_time_does_not_go_again(calendar):
    calendar.begin(count=3).run_until("0 12:00")
    calendar.command("send_now", calendar.command("find", calendar.next_id, None))
    calendar.run_until("0 13:00")

    calendar.edit(at="15:00")

    assert calendar.run_until("5 00:00").times == ["0 09:00", "0 12:00", "2 15:00"]


@pytest.mark.parametrize(("change", "first"), [("edit", [("0 09:00", "theirs")]), ("delete", [])])
def test_what_the_app_did_to_one_occurrence_stands_though_no_worker_has_seen_it(calendar, change, first):
    calendar.begin(count=2)
    getattr(calendar.holder.app, change)(calendar.next_id, *(["theirs"] if first else []))

    calendar.edit("new", at="11:00")

    assert calendar.warned("stays as it is") == bool(first)
    assert calendar.run_until("3 00:00").sent == [*first, ("1 11:00", "new")]


def test_a_snoozed_reminder_wakes_once(world, receiver):
    with Calendar(world, receiver) as calendar:
        calendar.begin(count=2)
        calendar.command("snooze", calendar.command("holder", None), TARGET, calendar.instant("0 12:00"))
        calendar.run_until("0 10:00")

        calendar.edit("new", at="11:00")

        assert calendar.run_until("3 00:00").sent == [("0 12:00", "old"), ("1 11:00", "new")]


@pytest.mark.parametrize(
    ("rule", "now", "edit", "expected"),
    [
        ("weekly", "2 08:00", {"at": "10:00"}, ["0 09:00", "7 10:00", "14 10:00"]),
        ("weekly", "2 08:00", {"at": "friday"}, ["0 09:00", "4 09:00", "11 09:00"]),
        ("weekly", "0 10:00", {"repeat": "daily"}, ["0 09:00", "1 09:00", "2 09:00"]),
        ("daily", "0 10:00", {"repeat": "every other tuesday"}, ["0 09:00", "1 09:00", "15 09:00"]),
        ("daily", "0 10:00", {"repeat": "every day at 5pm"}, ["0 09:00", "1 17:00", "2 17:00"]),
        ("every day at 9am", "0 10:00", {"at": "17:00"}, ["0 09:00", "1 17:00", "2 17:00"]),
        ("every day at 9am", "0 10:00", {"at": "tomorrow 17:00"}, ["0 09:00", "1 17:00", "2 17:00"]),
        ("FREQ=DAILY;COUNT=3", "1 10:00", {"at": "17:00"}, ["0 09:00", "1 09:00", "2 17:00"]),
        ("daily", "0 10:00", {"tz": "UTC-5"}, ["0 09:00", "1 14:00", "2 14:00"]),
        ("hourly", "0 09:10", {"at": "15:30"}, ["0 09:00", "0 10:30", "0 11:30"]),
        (
            TWICE_A_DAY.format(9, 12),
            "0 12:30",
            {"repeat": TWICE_A_DAY.format(13, 14)},
            ["0 09:00", "0 12:00", "1 13:00"],
        ),
        (
            TWICE_A_DAY.format(9, 17),
            "0 09:30",
            {"repeat": TWICE_A_DAY.format(10, 18)},
            ["0 09:00", "0 18:00", "1 10:00"],
        ),
    ],
)
def test_a_counted_series_goes_as_many_times_in_all(calendar, rule, now, edit, expected):
    calendar.begin(rule, count=None if "COUNT" in rule else 3).run_until(now)

    calendar.edit(**edit)

    assert calendar.run_until("40 00:00").times == expected
    assert calendar.notices == []


@pytest.mark.parametrize("clock", ["", " 09:00"])
def test_a_series_with_a_last_day_keeps_it(calendar, clock):
    calendar.begin("weekly", until=calendar.date(7) + clock).run_until("5 12:00")

    calendar.edit(at="17:00", repeat="daily")

    assert calendar.run_until("20 00:00").times == ["0 09:00", "5 17:00", "6 17:00", "7 17:00"]


def test_a_count_that_the_first_release_stored_as_an_end_is_kept_too(calendar):
    calendar.begin(count=2)
    assert calendar.world.sql("SELECT until, leftover, days_off, edition FROM series") == [
        (None, None, None, 0)
    ]

    calendar.edit(at="tomorrow 17:00")

    assert calendar.run_until("5 00:00").times == ["1 17:00", "2 17:00"]


def test_the_end_is_moved_taken_away_or_counted_anew(calendar):
    calendar.begin("FREQ=DAILY;COUNT=2").run_until("0 10:00")

    endless = calendar.edit(until="never").timetable
    assert (endless.ends_at, endless.rule.text) == (None, "FREQ=DAILY")
    assert calendar.moment(calendar.edit(count=3).timetable.ends_at) == "3 09:00"
    with pytest.raises(BadInput, match="would end before its next time"):
        calendar.edit(until="tomorrow") and calendar.edit(at="friday")
    calendar.edit(until="today")

    assert (calendar.plans, calendar.read().state) == ([], SeriesState.FINISHED)
    with pytest.raises(Conflict, match="is finished"):
        calendar.edit("new")


def test_skips_stay_on_their_days_when_the_time_moves(calendar):
    calendar.begin(count=6)
    calendar.skip(0), calendar.skip(2, through=3), calendar.skip(5)

    calendar.edit(at="17:00")
    calendar.unskip(5)

    assert calendar.run_until("9 00:00").times == ["1 17:00", "4 17:00", "5 17:00"]
    assert calendar.notices == []


def test_what_was_missed_during_a_pause_is_not_sent(calendar):
    calendar.begin().run_until("0 12:00")

    calendar.pause()
    assert calendar.plans == []
    calendar.edit("new")
    calendar.run_until("2 09:01").resume()

    assert calendar.plans == [("3 09:00", "new")]
    assert calendar.run_until("3 12:00").sent == [("0 09:00", "old"), ("3 09:00", "new")]
    assert calendar.notices == []


def test_a_pause_that_ends_in_time_costs_nothing(calendar):
    calendar.begin(count=2)

    calendar.pause(), calendar.pause(), calendar.resume(), calendar.resume()

    assert calendar.run_until("3 00:00").times == ["0 09:00", "1 09:00"]


def test_a_series_whose_rest_is_skipped_waits_to_be_unskipped(calendar):
    calendar.begin(count=3).skip(1, through=9)
    assert calendar.run_until("1 12:00").read().is_active

    calendar.unskip(2)

    assert calendar.run_until("5 00:00").times == ["0 09:00", "2 09:00"]
    assert calendar.read().state is SeriesState.FINISHED


def test_an_edit_is_refused_while_the_station_is_down_but_a_pause_holds(calendar):
    before = calendar.begin(count=2).read()
    outage = calendar.box.inject(UNAVAILABLE, "*", times=None)

    with pytest.raises(SendlaterError, match="nothing was changed"):
        calendar.edit("new")
    assert calendar.read() == before
    calendar.pause()
    calendar.resume()

    assert calendar.warned("could not be told")
    outage.clear()
    assert calendar.run_until("3 00:00").times == ["0 09:00", "1 09:00"]


def test_no_replacement_is_written_while_an_app_could_still_send_the_old_one(calendar):
    old = calendar.begin(count=2).next_id
    outage = calendar.box.inject(UNAVAILABLE, "delete", times=None)

    calendar.edit("new", at="11:00")
    calendar.work(Duty.SERIES)

    assert calendar.plans == [("0 09:00", "old")]
    calendar.reach("0 09:00")
    calendar.holder.app.send_now(old)
    outage.clear()
    assert calendar.run_until("3 00:00").sent == [("0 09:00", "old"), ("1 11:00", "new")]


@pytest.mark.parametrize("fault", [faults.DropReply(), faults.DropRequest()], ids=["reply", "request"])
@pytest.mark.parametrize("operation", ["delete", "put"])
@pytest.mark.parametrize("times", [1, 4])
def test_a_lost_request_or_reply_changes_nothing(calendar, fault, operation, times):
    calendar.begin(count=2).reach("0 09:00")
    calendar.box.inject(fault, operation, times=times)

    calendar.edit("new")

    assert calendar.run_until("3 00:00").sent == [("0 09:00", "new"), ("1 09:00", "new")]
    assert calendar.plans == []
