"""G11 on a virtual clock: the real engines, store and sandbox, with default settings and 100 ms of latency."""

import math
import time

import pytest

from dispatch.model.holders import HolderState
from tests.simulation.morning import KINDS, WINDOW, Load

# At a peak. A pin looks its home up and submits. A retry is confirmed and submitted twice.
_REQUESTS = {"message": 2, "series": 2, "pin": 2, "retry": 4}
# What deliveries get of a window, less the margin, what is set aside, and rounding at the lowest limits.
_LEAST_SHARE = 0.8

pytestmark = pytest.mark.timeout(900)


async def until_all_are_sent(morning):
    total = morning.planned.total()
    await morning.until(morning.due + 2 * fair_time(morning), lambda: len(morning.lateness()) >= total)


def fair_time(morning):
    """Seconds that the limit needs for the due work, with a window to spare for retries and late look-ups."""
    requests = sum(_REQUESTS[kind] * count for kind, count in morning.planned.items())
    return WINDOW * math.ceil(requests / (morning.load.limit * _LEAST_SHARE)) + WINDOW


def refused(morning):
    return sum(count for (_, status), count in morning.requests(morning.began_at).items() if status == 429)


def assert_each_was_sent_once(morning):
    late = morning.lateness()
    assert len(late) == morning.planned.total()
    assert late[0] >= 0
    texts = [message.text for person in morning.people for message in person.messages]
    assert len(texts) == len(set(texts))


def load(*arguments, **options):
    chosen = Load(*arguments, **options)
    return pytest.param(chosen, id=str(chosen))


@pytest.mark.parametrize(
    "load",
    [
        load(10, 1, 1, KINDS, each=6, known_for=120, seed=1),
        load(10, 8, 2, KINDS, known_for=300, seed=2),
        load(30, 20, 3, ("pin",), known_for=60, seed=3),
        load(30, 20, 2, ("series",), known_for=120, seed=4),
        load(30, 12, 2, ("retry",), known_for=120, seed=5),
        load(100, 40, 3, KINDS, each=2, known_for=120, seed=6),
        load(10_000, 1000, 4, KINDS, known_for=15, seed=8),
    ],
)
def test_due_work_leaves_about_as_fast_as_the_limit_allows_and_is_never_refused(simulate, load):
    morning = simulate(load, until_all_are_sent)

    assert_each_was_sent_once(morning)
    assert morning.lateness()[-1] <= fair_time(morning)
    assert refused(morning) == 0


def test_retiring_and_polls_leave_the_window_to_strands_that_wait_for_a_retry(simulate):
    morning = simulate(Load(300, 4, 2, KINDS, each=25, known_for=120), until_all_are_sent)

    assert_each_was_sent_once(morning)
    assert morning.lateness()[-1] < WINDOW
    assert morning.requests(morning.began_at, morning.due)["read_event", 200] <= len(morning.people)
    assert refused(morning) == 0


def test_a_known_peak_finds_its_scopes_looked_up_and_the_window_clear(simulate):
    morning = simulate(Load(300, 200, 2, known_for=240), until_all_are_sent)

    assert_each_was_sent_once(morning)
    late = morning.lateness()
    assert sum(seconds <= 10 for seconds in late) >= 120
    assert late[-1] <= 75
    assert refused(morning) == 0
    assert not morning.requests(morning.due - WINDOW, morning.due)
    first_window = morning.requests(morning.due, morning.due + WINDOW)
    assert first_window.keys() == {("get", 200), ("submit", 200)}
    assert first_window["get", 200] == first_window["submit", 200]


@pytest.mark.parametrize(
    "load",
    [
        load(300, 200, 2, advertised=False),
        load(60, 40, 2, KINDS, advertised=False, seed=1),
        load(60, 40, 2, advertised=False, retry_hints=False, seed=2),
    ],
)
def test_a_limit_that_is_not_advertised_is_learnt(simulate, load):
    morning = simulate(load, until_all_are_sent)

    assert_each_was_sent_once(morning)
    # A 429 that names no wait does not say where the Station's window ends, and finding out can cost one.
    assert morning.lateness()[-1] <= fair_time(morning) + (0 if load.retry_hints else WINDOW)
    at_the_peak = morning.requests(morning.due - WINDOW)
    refusals = sum(count for (_, status), count in at_the_peak.items() if status == 429)
    # That search may fall into the peak. It does for about one seed in three, and then a third can be refused.
    assert refusals < at_the_peak.total() * (0.1 if load.retry_hints else 0.4)
    assert morning.client.store.learnt_limit(1) is not None


@pytest.mark.parametrize("load", [load(60, 150, 2, short_grants=6), load(300, 1000, 3, short_grants=40)])
def test_a_lasting_backlog_starves_neither_grants_nor_sync(simulate, load):
    async def story(morning):
        await morning.until(morning.due + WINDOW)
        writer = morning.people[-1]
        writer.app.schedule("meanwhile", time.time() + WINDOW)
        await until_all_are_sent(morning)
        is_found = lambda: any(message.text == "meanwhile" for message in writer.messages)  # noqa: E731
        await morning.until(time.time() + 20 * WINDOW, is_found)

    morning = simulate(load, story)

    assert_each_was_sent_once(morning)
    late = morning.lateness()
    minutes = range(int(late[-1] // WINDOW))
    by_minute = [sum(seconds // WINDOW == minute for seconds in late) for minute in minutes]
    assert min(by_minute) >= load.limit * _LEAST_SHARE / 2
    assert morning.requests(morning.began_at)["refresh", 200] >= load.short_grants
    assert {view.state for view in morning.client.views.holders()} == {HolderState.ACTIVE}
    backlog = morning.requests(morning.due + 2 * WINDOW, morning.due + late[-1] - WINDOW)
    assert backlog["subscribe", 200] + backlog["list", 200] > 0
    assert "meanwhile" in [message.text for message in morning.people[-1].messages]
    assert refused(morning) == 0
