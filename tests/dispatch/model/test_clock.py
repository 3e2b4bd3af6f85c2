import pytest

from dispatch.model import clock as clock_module
from dispatch.model.clock import Clock

START = 1_800_000_000_000


class Machine:
    """The local timer, with no wall clock to consult. Its sleeps end early, as an event loop's may."""

    def __init__(self):
        self.seconds = 512.0
        self.sleeps = 0

    def monotonic(self):
        return self.seconds

    async def sleep(self, seconds):
        self.sleeps += 1
        self.seconds += seconds * 0.75


@pytest.fixture
def machine(monkeypatch):
    machine = Machine()
    monkeypatch.setattr(clock_module, "time", machine)
    monkeypatch.setattr(clock_module, "asyncio", machine)
    return machine


def test_the_clock_runs_on_from_the_databases_reading(machine):
    clock = Clock(START)
    machine.seconds += 2.5

    assert clock.now() == START + 2500


def test_a_reading_that_was_slow_to_arrive_does_not_set_the_clock_back(machine):
    clock = Clock(START)
    machine.seconds += 1
    clock.observe(START + 600)

    assert clock.now() == START + 1000


def test_a_quicker_reading_closes_the_lag(machine):
    clock = Clock(START - 400)
    machine.seconds += 1
    clock.observe(START + 1000)

    assert clock.now() == START + 1000


@pytest.mark.parametrize(("readings", "apart"), [(1, 11), (5, 1)])
def test_a_database_clock_that_was_set_back_is_followed_within_seconds(machine, readings, apart):
    clock, database_now = Clock(START), START - 60_000
    for _ in range(readings):
        machine.seconds += apart
        database_now += apart * 1000
        clock.observe(database_now)

    assert clock.now() == database_now


async def test_a_sleep_never_ends_early(machine):
    clock = Clock(START)

    await clock.sleep_until(START + 1000)

    assert clock.now() == START + 1000


async def test_there_is_no_sleep_for_an_instant_that_has_come(machine):
    await Clock(START).sleep_until(START)

    assert machine.sleeps == 0
