"""A series writes one occurrence ahead, and catches up once at most."""

import time

import pytest

from dispatch.model.deliveries import Kind, State
from dispatch.model.series import SeriesState
from tests.support.commands import TARGET, heard, succeed, use_webhook
from tests.support.pipeline import UNAVAILABLE, after_call, requests, texts
from tests.support.series import (
    DAY,
    HOUR,
    begin,
    history,
    look_now,
    planned,
    reread,
    wait_for_history,
    wait_for_looks,
    wait_until_reached,
)
from tests.support.waiting import wait_until

SENT, SCHEDULED, EXPIRED, CANCELLED = State.SENT, State.SCHEDULED, State.EXPIRED, State.CANCELLED


def test_the_next_occurrence_is_an_ordinary_plan_and_then_the_series_sleeps(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    series = begin(rig, alice, 0, text="**up**", markdown=True, max_late=HOUR, realm_id=alice.realm_id)
    first = rig.deliveries()[0]
    payload = alice.app.read(first.id)["message_payload"]
    succeed(rig, "edit", first.id, "--text", "just today")
    rig.start()
    rig.start()

    wait_for_history(rig, series, [(0, SENT), (DAY, SCHEDULED)])

    following = rig.deliveries()[1]
    assert texts(alice) == ["just today"]
    assert alice.app.read(following.id)["message_payload"] == payload
    assert rig.store.delivery(following.holder_id, following.pk).max_late == HOUR
    asleep = "SELECT 1 FROM duties WHERE duty = 'series' AND token IS NULL AND due_at > :at"
    wait_until(lambda: rig.sql(asleep, at=following.due_at), what="the duty to sleep past the next time")
    assert rig.deliveries(Kind.NOTICE) == []


@pytest.mark.parametrize(
    ("outage", "max_late", "expected", "notices"),
    [
        (5 * HOUR, None, [(0, SENT), (DAY, SCHEDULED)], []),
        (30 * HOUR, None, [(0, EXPIRED), (DAY, SENT), (2 * DAY, SCHEDULED)], ["send.expired"]),
        (
            400 * DAY + HOUR,
            None,
            [(0, EXPIRED), (400 * DAY, SENT), (401 * DAY, SCHEDULED)],
            ["send.expired", "series.missed"],
        ),
        (3 * DAY + HOUR, 7 * DAY, [(0, SENT), (4 * DAY, SCHEDULED)], ["series.missed"]),
        (3 * DAY + 2 * HOUR, HOUR, [(0, EXPIRED), (4 * DAY, SCHEDULED)], ["send.expired", "series.missed"]),
    ],
)
def test_a_daily_series_catches_up_once_at_most(rig, box, receiver, outage, max_late, expected, notices):
    alice = rig.enrol(box)
    rig.sql("UPDATE holders SET added_at = 0")
    use_webhook(rig, receiver)
    series = begin(rig, alice, outage, max_late=max_late)
    rig.start()

    wait_until_reached(rig, series, expected[-1][0])

    assert history(rig, series) == expected
    assert len(texts(alice)) == [state for _, state in expected].count(SENT)
    assert sorted(kind for kind, _ in heard(rig, receiver)) == notices


def test_nothing_queues_behind_an_occurrence_that_is_being_retried(rig, box):
    alice = rig.enrol(box)
    series = begin(rig, alice, 3 * HOUR + 9000, "FREQ=HOURLY")
    outage = box.inject(UNAVAILABLE, times=None)
    rig.start()
    wait_until(lambda: box.submits)
    wait_for_looks(rig, 2)
    assert history(rig, series) == [(0, State.FROZEN)]

    outage.clear()

    wait_for_history(rig, series, [(0, SENT), (4 * HOUR, SCHEDULED)])
    assert texts(alice) == ["stand-up"]


def test_a_paused_holders_series_costs_nothing_until_it_is_resumed(rig, box):
    alice = rig.enrol(box)
    series = begin(rig, alice, 2 * DAY + HOUR)
    succeed(rig, "cancel", rig.deliveries()[0].id)
    succeed(rig, "holder", "pause", "alice")
    rig.start()
    wait_until(lambda: rig.sql("SELECT 1 FROM duties WHERE duty = 'series' AND due_at IS NULL"))
    assert planned(alice) == []

    succeed(rig, "holder", "resume", "alice")

    wait_for_history(rig, series, [(0, CANCELLED), (2 * DAY, SENT), (3 * DAY, SCHEDULED)])


def test_a_series_waits_for_a_station_that_refuses_writes_and_says_why(rig, box):
    alice = rig.enrol(box)
    series = begin(rig, alice, 0)
    outage = box.inject(UNAVAILABLE, "put", times=None)
    rig.start()
    wait_until(lambda: reread(rig, series).reason == "temporarily_unavailable")

    outage.clear()

    wait_until_reached(rig, series, DAY)
    assert (history(rig, series), reread(rig, series).reason) == ([(0, SENT), (DAY, SCHEDULED)], None)


def test_a_counted_series_finishes_and_its_text_is_erased(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    series = begin(rig, alice, DAY + HOUR, count=2)
    rig.start()

    wait_until(lambda: reread(rig, series).state is SeriesState.FINISHED)

    assert history(rig, series) == [(0, EXPIRED), (DAY, SENT)]
    assert rig.sql("SELECT template, wake_at FROM series") == [(None, None)]


def test_a_snooze_over_several_times_ends_in_one_wake_up(rig, box, receiver):
    alice = rig.enrol(box)
    use_webhook(rig, receiver, "--reveal")
    series = begin(rig, alice, 2 * HOUR + 9000, "FREQ=HOURLY", "reminder")
    alice.app.snooze(TARGET, time.time() + 600)
    rig.start()
    wait_until(lambda: rig.deliveries(Kind.REMINDER)[0].reason == "snoozed")
    looked = after_call(rig, "advance_series")
    look_now(rig)
    assert looked.wait(30)
    assert len(planned(alice)) == 1

    succeed(rig, "snooze", TARGET, "--until", "now")
    wait_until(lambda: rig.deliveries(Kind.REMINDER)[0].state is SENT)
    look_now(rig)

    wait_until_reached(rig, series, 3 * HOUR)
    assert [(kind, data["note"]) for kind, data in heard(rig, receiver)] == [("reminder.due", "stand-up")]
    assert history(rig, series)[1:] == [(3 * HOUR, SCHEDULED)]


def test_old_reminders_leave_the_station_but_the_latest_stays_for_the_app(any_rig, box, receiver):
    rig, alice = any_rig, any_rig.enrol(box)
    use_webhook(rig, receiver)
    series = begin(rig, alice, DAY + HOUR, kind="reminder")
    rig.start()

    wait_for_history(rig, series, [(0, EXPIRED), (DAY, SENT), (2 * DAY, SCHEDULED)])

    kept = {series.occurrence(series.reached + days * DAY).entry_key for days in (1, 2)}
    wait_until(lambda: set(planned(alice)) == kept, what="the oldest entry to go")
    assert {row.entry_key for row in rig.sql("SELECT entry_key FROM occurrences")} == kept


def test_a_worker_that_only_relays_writes_no_occurrence(rig, box):
    alice = rig.enrol(box)
    series = begin(rig, alice, 0)
    rig.settings = rig.settings.model_copy(update={"relay_only": True})
    rig.start()

    wait_until(lambda: reread(rig, series).reason == "relay_only")

    wait_for_history(rig, series, [(0, SENT)])
    assert len(requests(box, "put")) == 1


def test_a_damaged_series_stops_with_a_notice_and_the_others_go_on(rig, box, receiver):
    alice = rig.enrol(box)
    use_webhook(rig, receiver)
    damaged, sound = begin(rig, alice, 9000, text="one"), begin(rig, alice, 5000, text="two")
    swap = "UPDATE series SET template = (SELECT template FROM series WHERE id = :other) WHERE id = :id"
    rig.sql(swap, id=damaged.id, other=sound.id)
    rig.start()

    wait_until_reached(rig, sound, DAY)

    assert reread(rig, damaged).state is SeriesState.STOPPED
    [(kind, data)] = heard(rig, receiver)
    assert (kind, data["id"], data["reason"]) == ("series.missed", damaged.id, "invariant_violation")
