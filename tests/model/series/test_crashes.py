"""A command or a worker is killed or stalled at each of its store calls and requests in turn."""

import pytest

from dispatch.model.claims import Duty
from tests.model.series.days import Calendar
from tests.model.world import Mishap

pytestmark = [pytest.mark.system, pytest.mark.timeout(900)]

AS_IT_WAS = [("0 09:00", "old"), ("1 09:00", "old")]
EDITED = [("0 11:00", "new"), ("1 11:00", "new")]
FROM_TOMORROW = [("0 09:00", "old"), ("1 11:00", "new")]


def edit(calendar):
    calendar.edit("new", at="11:00")


def at_each_point(world, prepare, act, mishap, receiver=None):
    """Yields a calendar for each point of the process that `act` starts, with that process hit there."""
    with Calendar(world, receiver) as calendar:
        prepare(calendar.begin(count=2))
        points = act(calendar, None).points
    # Nothing has an effect between the end of one call and the beginning of the next.
    for at in (at for at, name in enumerate(points) if name.startswith("before")):
        with Calendar(world, receiver) as calendar:
            prepare(calendar.begin(count=2))
            calendar.edition = calendar.read().edition
            act(calendar, (mishap, at))
            yield calendar, f"{points[at]} ({at})"


def as_command(command):
    return lambda calendar, mishap: calendar.start(lambda: command(calendar), mishap)


def took_effect(calendar):
    return calendar.read().edition > calendar.edition


def due(calendar):
    calendar.reach("0 09:00")


def sent(calendar):
    calendar.run_until("0 10:00")


def killed_edit(calendar):
    """The change is stored, and all the rest is left to a worker."""
    calendar.start(lambda: edit(calendar), (Mishap.CRASH, "after revise_series"))
    calendar.reach("0 07:01")


@pytest.mark.parametrize(
    ("prepare", "command", "without", "with_it"),
    [
        (due, edit, AS_IT_WAS, EDITED),
        (sent, edit, AS_IT_WAS, FROM_TOMORROW),
        (due, Calendar.pause, AS_IT_WAS, []),
        (Calendar.pause, Calendar.resume, [], AS_IT_WAS),
        (due, lambda calendar: calendar.skip(0, through=0), AS_IT_WAS, AS_IT_WAS[1:]),
        (lambda calendar: calendar.skip(0), lambda calendar: calendar.unskip(0), AS_IT_WAS[1:], AS_IT_WAS),
    ],
    ids=["edit when due", "edit when sent", "pause", "resume", "skip", "unskip"],
)
def test_a_killed_command_takes_effect_wholly_or_not_at_all(any_world, prepare, command, without, with_it):
    outcomes = set()
    for calendar, point in at_each_point(any_world, prepare, as_command(command), Mishap.CRASH):
        outcomes.add(has_effect := took_effect(calendar))
        calendar.run_until("3 00:00")
        assert (calendar.sent, calendar.plans) == (with_it if has_effect else without, []), point
        if has_effect:
            assert calendar.world.views.audit(None, 1)[0].delivery_id == calendar.series.id, point
    assert outcomes == {False, True}


def test_so_does_a_killed_edit_of_reminders(any_world, receiver):
    for calendar, point in at_each_point(any_world, due, as_command(edit), Mishap.CRASH, receiver):
        expected = EDITED if took_effect(calendar) else AS_IT_WAS
        assert calendar.run_until("3 00:00").sent == expected, point


def test_an_app_that_sends_the_old_plan_after_a_killed_edit_makes_no_second_message(any_world):
    for calendar, point in at_each_point(any_world, lambda _: None, as_command(edit), Mishap.CRASH):
        calendar.reach("0 09:00")
        expected = EDITED if took_effect(calendar) else AS_IT_WAS
        if calendar.plans == AS_IT_WAS[:1]:
            calendar.holder.app.send_now(calendar.series.occurrences[0].delivery.id)
            expected = [AS_IT_WAS[0], expected[1]]
        assert calendar.run_until("3 00:00").sent == expected, point


def test_workers_overtake_an_edit_that_stalls_at_the_due_time(any_world):
    for calendar, point in at_each_point(any_world, due, as_command(edit), Mishap.STALL):
        expected = EDITED if took_effect(calendar) else FROM_TOMORROW
        calendar.run_until("0 09:05").wake_stalled()
        assert (calendar.run_until("3 00:00").sent, calendar.plans) == (expected, []), point


def test_a_worker_that_dies_while_it_finishes_an_edit_leaves_it_to_the_next(any_world):
    def work(calendar, mishap):
        return calendar.work(Duty.SERIES, mishap)

    for calendar, point in at_each_point(any_world, killed_edit, work, Mishap.CRASH):
        assert (calendar.run_until("3 00:00").sent, calendar.plans) == (EDITED, []), point


def test_an_edit_overtakes_a_worker_that_is_writing_the_next_occurrence(any_world):
    def work(calendar, mishap):
        return calendar.work(Duty.SERIES, mishap)

    def about_to_write(calendar):
        calendar.run_until("0 09:00:05").reach("0 09:00:20")

    for calendar, point in at_each_point(any_world, about_to_write, work, Mishap.STALL):
        edit(calendar)
        calendar.wake_stalled()
        assert (calendar.run_until("3 00:00").sent, calendar.plans) == (FROM_TOMORROW, []), point


def test_an_edit_overtakes_a_worker_that_is_sending_up_to_the_freeze(any_world):
    def work(calendar, mishap):
        return calendar.work(Duty.SEND, mishap)

    for calendar, point in at_each_point(any_world, due, work, Mishap.STALL):
        is_frozen = calendar.read().occurrences[0].state != "scheduled"
        edit(calendar)
        calendar.wake_stalled()
        assert calendar.run_until("3 00:00").sent == (FROM_TOMORROW if is_frozen else EDITED), point


def test_of_two_edits_at_once_both_hold(any_world):
    for calendar, point in at_each_point(any_world, due, as_command(lambda c: c.edit("new")), Mishap.STALL):
        calendar.edit(at="11:00")
        calendar.wake_stalled()
        assert (calendar.run_until("3 00:00").sent, calendar.plans) == (EDITED, []), point


def test_a_skip_that_an_edit_overtakes_either_holds_or_says_so(any_world):
    def skip(calendar):
        calendar.has_skipped = False
        calendar.has_skipped = bool(calendar.skip(0))

    for calendar, point in at_each_point(any_world, lambda _: None, as_command(skip), Mishap.STALL):
        edit(calendar)
        calendar.wake_stalled()
        assert calendar.run_until("3 00:00").sent == EDITED[calendar.has_skipped :], point
