"""The forecast, against what the real engines then do on a virtual clock."""

import time
from dataclasses import replace

import pytest

from dispatch.commands.forecasts import read_forecast
from tests.simulation.morning import WINDOW, Load

pytestmark = pytest.mark.system


def forecast(morning):
    views, now = morning.client.views, int(time.time() * 1000)
    return read_forecast(views, views.stations(), now, now + 3_600_000).peaks


def play(simulate, load, asked_after=None):
    """Returns the peaks that were forecast, and the lateness of the last delivery."""
    peaks = []

    async def story(morning):
        await morning.until(morning.began_at + 5 if asked_after is None else morning.due + asked_after)
        peaks.extend(forecast(morning))
        await morning.until(morning.due + 60 * WINDOW, lambda: len(morning.lateness()) >= total(morning))

    def total(morning):
        return morning.planned.total()

    morning = simulate(load, story)
    assert len(morning.lateness()) == total(morning)
    return peaks, morning.lateness()[-1]


def case(*arguments, asked_after=None, **options):
    load = Load(*arguments, **options)
    name = f"{load}-asked-{'before' if asked_after is None else asked_after}"
    return pytest.param(load, asked_after, id=name)


@pytest.mark.parametrize(
    ("load", "asked_after"),
    [
        case(20, 25, 2, known_for=240),
        case(20, 12, 2, ("pin", "series"), known_for=180),
        case(20, 25, 2, known_for=240, asked_after=30),
        case(60, 100, 2, ("message", "pin", "series"), known_for=300),
        case(60, 100, 2, known_for=300, asked_after=80),
        case(30, 100, 1),
        case(60, 1, 1, each=200, known_for=120),
        case(60, 4, 2, each=40, known_for=120),
        case(60, 20, 2, each=5, known_for=120),
        case(60, 50, 2, each=4),
        case(60, 30, 2, each=3, known_for=180),
        case(300, 200, 2, known_for=240),
    ],
)
def test_the_forecast_is_within_a_fifth_or_15_seconds_of_what_happens(simulate, load, asked_after):
    [peak], late = play(simulate, load, asked_after)

    assert peak.late_by / 1000 == pytest.approx(late, rel=0.2, abs=15)


def test_the_limit_that_is_asked_for_cures_the_peak(simulate):
    now_allowed = Load(20, 25, 2, known_for=120)
    peaks = []

    async def story(morning):
        await morning.until(morning.began_at + 5)
        peaks.extend(forecast(morning))
        morning.box.set_rate_limit(peaks[0].needed_limit.requests)
        await morning.until(morning.due - 5)
        assert forecast(morning) == []
        await morning.until(morning.due + 5)

    morning = simulate(replace(now_allowed, known_for=600), story)

    assert (peaks[0].due, peaks[0].needed_limit.per_minute) == (25, 60)
    assert len(morning.lateness()) == 25
    assert morning.lateness()[-1] < 2
