"""Which stored waits count as impossible, on both databases."""

import pytest

from dispatch.model.deliveries import State
from dispatch.ports.clock import LongestWaits
from dispatch.when.durations import DAY, HOUR, SECOND
from tests.support.commands import TARGET
from tests.support.pipeline import ago, wait_until_retired
from tests.support.series import begin
from tests.support.waiting import wait_until

WAITS = LongestWaits(wait=HOUR + 60 * SECOND, lease=15 * SECOND, longest_lease=45 * SECOND, hold=45 * SECOND)
UNFINISHED = "finished_at IS NULL"
PUT_OFF = [
    *(("duties", "due_at", f"duty = '{duty}'") for duty in ("send", "wake", "series", "feed", "sync")),
    ("duties", "due_at", "duty = 'refresh'"),
    ("duties", "due_at", "duty = 'scopes'"),
    ("duties", "leased_until", "duty = 'send'"),
    ("deliveries", "wake_at", UNFINISHED),
    ("deliveries", "held_until", UNFINISHED),
    ("deliveries", "scope_due_at", f"{UNFINISHED} AND kind = 'send'"),
    ("deliveries", "retire_at", "state = 'sent'"),
    ("series", "wake_at", "true"),
    ("holders", "refresh_at", "true"),
    ("holders", "last_attempt_at", "true"),
]


@pytest.fixture
def rig(any_rig, box):
    """Has a holder with every kind of rightful long wait."""
    alice = any_rig.enrol(box)
    sent = alice.app.schedule("sent", ago(9))
    alice.app.schedule("next week", ago(-7 * 86400))
    alice.app.remind(TARGET, ago(-7 * 86400))
    begin(any_rig, alice, -3 * DAY)
    any_rig.start()
    any_rig.wait_for(sent, State.SENT)
    wait_until_retired(any_rig, sent)
    unscoped = f"SELECT 1 FROM deliveries WHERE kind = 'send' AND scope IS NULL AND {UNFINISHED}"
    wait_until(lambda: not any_rig.sql(unscoped))
    any_rig.stop()
    return any_rig


def test_each_impossible_wait_is_found_and_ended_and_no_rightful_one_is(rig):
    [(holder_id, station_id)] = rig.sql("SELECT id, station_id FROM holders")
    times = "SELECT id, due_at, wake_at FROM deliveries ORDER BY id"
    planned, far = rig.sql(times), rig.store.now() + 400 * DAY

    for table, column, where in PUT_OFF:
        assert rig.store.holders_waiting_too_long(WAITS, [station_id]) == []
        rig.sql(f"UPDATE {table} SET {column} = :far WHERE {where}", far=far)
        assert rig.store.holders_waiting_too_long(WAITS, [station_id]) == [holder_id], (table, column, where)

        assert rig.store.end_long_waits([holder_id], WAITS, [station_id])

        assert not rig.sql(f"SELECT 1 FROM {table} WHERE {column} = :far", far=far), (table, column, where)
    assert rig.sql(times) == planned


def test_a_group_in_trouble_and_a_welcome_do_not_wait_out_a_step_of_two_hours(any_rig, box):
    any_rig.enrol(box)
    [(holder_id,)] = any_rig.sql("SELECT id FROM holders")
    stepped = {"holder": holder_id, "at": any_rig.store.now() + 2 * HOUR, "sealed": b""}
    add_group = (
        "INSERT INTO mls_groups (holder_id, label, standing, since, due_at, summary) "
        "VALUES (:holder, '{0}', '{0}', 0, :at, :sealed)"
    )
    any_rig.sql(add_group.format("joined"), **stepped)
    add_welcome = (
        "INSERT INTO welcomes (holder_id, label, received_at, due_at, value) "
        "VALUES (:holder, '', 0, :at, :sealed)"
    )

    for added in (add_group.format("behind"), add_welcome):
        assert any_rig.store.holders_waiting_too_long(WAITS, []) == []
        any_rig.sql(added, **stepped)
        assert any_rig.store.holders_waiting_too_long(WAITS, []) == [holder_id]
        assert any_rig.store.end_long_waits([holder_id], WAITS, [])

    waiting = (
        "SELECT label FROM mls_groups WHERE due_at = :at UNION SELECT label FROM welcomes WHERE due_at = :at"
    )
    assert any_rig.sql(waiting, at=stepped["at"]) == [("joined",)]


def test_sync_times_are_left_unless_the_station_vouches_for_the_clock(rig):
    rig.sql("UPDATE holders SET last_attempt_at = last_attempt_at + :step", step=2 * DAY)

    assert rig.store.holders_waiting_too_long(WAITS, []) == []
