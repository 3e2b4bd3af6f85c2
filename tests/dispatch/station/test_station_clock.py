"""Which evidence of a Station's time outranks which."""

import time
from email.utils import formatdate

import pytest

from dispatch.model.clock import Clock
from dispatch.station.station_clock import StationClock
from dispatch.station.transport import Reply
from dispatch.when.durations import HOUR, SECOND


def true_now():
    return int(time.time() * 1000)


def dated(ahead):
    return Reply(200, {"Date": formatdate((true_now() + ahead) / 1000, usegmt=True)}, b"")


def about(skew):
    return pytest.approx(skew, abs=20 * SECOND)


@pytest.fixture
def clock():
    return Clock(true_now())


@pytest.fixture
def station(clock):
    return StationClock(clock)


def test_a_step_of_the_databases_clock_shows_without_another_reply(clock, station):
    assert station.skew is None
    station.note_description(dated(0))
    assert station.skew == 0

    clock.observe(true_now() + HOUR)
    assert station.skew == about(-HOUR)
    assert station.has_reached(true_now() - 60 * SECOND)
    assert not station.has_reached(true_now() + 60 * SECOND)

    clock.observe(true_now())
    assert station.skew == 0


def test_an_accepted_proof_outranks_a_proxys_date_until_a_proof_is_refused(station):
    station.note_description(dated(HOUR))
    assert station.skew == about(HOUR)

    station.note_accepted_proof(station.database_offset())
    station.note_description(dated(HOUR))
    assert station.skew == 0

    station.note_refused_proof(dated(HOUR))
    assert station.skew == about(HOUR)


def test_a_poll_that_was_accepted_before_a_step_does_not_vouch_for_the_new_time(clock, station):
    when_sent = station.database_offset()
    clock.observe(true_now() + HOUR)

    station.note_accepted_proof(when_sent)

    assert station.skew == about(-HOUR)


def test_two_clocks_that_step_together_agree_at_the_next_description(clock, station):
    station.note_accepted_proof(station.database_offset())
    clock.observe(true_now() + HOUR)

    station.note_description(dated(HOUR))

    assert station.skew == 0


@pytest.mark.parametrize("step", [48 * HOUR, -2 * HOUR])
def test_a_step_is_doubted_even_if_the_station_has_never_been_heard(clock, station, step):
    clock.observe(true_now() + step)
    assert station.is_in_doubt(retry_base=0)

    station.note_description(dated(step))
    assert not station.is_in_doubt(retry_base=0)


def test_a_clock_that_steps_away_and_back_stays_in_doubt(clock, station):
    clock.observe(true_now() - 48 * HOUR)
    clock.observe(true_now())
    assert station.is_in_doubt(retry_base=0)


def test_a_step_from_before_the_station_was_first_needed_counts_too(clock):
    clock.observe(true_now() + 48 * HOUR)
    assert StationClock(clock).is_in_doubt(retry_base=0)


def test_the_clock_is_in_doubt_until_the_first_reading_but_not_for_ever(station):
    assert station.is_in_doubt(retry_base=SECOND)
    assert not station.is_in_doubt(retry_base=0)

    station.note_description(dated(0))
    assert not station.is_in_doubt(retry_base=SECOND)
