"""What an operator sees of the groups."""

import pytest

from dispatch.model.groups import GROUP_BROKEN, Standing
from dispatch.when.durations import MINUTE
from sandbox import faults
from tests.support.doctor import assert_finds, examine, gauge
from tests.support.feed import in_an_hour
from tests.support.membership import ask, consenting, wait_for_standing, wait_in_step
from tests.support.pipeline import UNAVAILABLE
from tests.support.waiting import wait_until


def test_doctor_says_nothing_of_groups_where_nobody_has_consented(rig, box):
    rig.enrol(box)

    assert "groups" not in examine(rig)
    assert gauge(rig, "groups", standing="joined") == 0


def test_a_broken_group_and_the_message_that_waits_for_it_are_counted(any_rig, box):
    rig = any_rig
    alice = consenting(rig, box)
    room = alice.mls.add_realm()
    rig.start()
    wait_in_step(rig, room)
    assert_finds(rig, "groups", "ok", "1 joined")
    room.update("confirmation_tag")
    ask(rig, room)
    wait_for_standing(rig, room, Standing.BROKEN)
    rig.stop()
    alice.app.schedule("hello", in_an_hour())
    rig.sync()
    rig.sql("UPDATE deliveries SET reason = :reason WHERE kind = 'send'", reason=GROUP_BROKEN)

    assert [gauge(rig, "groups", standing=standing) for standing in ("joined", "broken")] == [0, 1]
    assert gauge(rig, "group_waits", reason=GROUP_BROKEN) == 1
    assert rig.metric("group_steps_total", step="commit", result="refused") == 1
    assert_finds(rig, "groups", "warning", "broken, so messages there wait: alice (1, commit_invalid)")


def test_a_group_s_lag_is_measured_from_when_it_fell_behind(rig, box, room):
    box.inject(UNAVAILABLE, "scan", times=None)
    assert gauge(rig, "oldest_group_lag_seconds") == 0
    ask(rig, room, stale_epoch=room.epoch)
    failures = wait_for_standing(rig, room, Standing.BEHIND, "temporarily_unavailable").failures

    rig.sql("UPDATE mls_groups SET since = since - :passed", passed=10 * MINUTE)

    wait_until(lambda: rig.sql("SELECT 1 FROM mls_groups WHERE failures > :then", then=failures + 1))
    assert gauge(rig, "oldest_group_lag_seconds") == pytest.approx(600, abs=30)
    assert_finds(rig, "groups", "warning", "alice (1, temporarily_unavailable); see SendlaterGroupBehind")


def test_a_station_that_takes_no_key_packages_is_found(rig, box, alice):
    refusing = box.inject(faults.Problem(404, "not_found"), "upload_packages", times=None)
    rig.start()
    wait_until(lambda: refusing.hits)

    assert_finds(rig, "groups", "warning", "no KeyPackage is published, so no app can add the device: alice")
