import random
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dispatch.model.outcomes import Result, Setback, held_back
from dispatch.model.retries import RetryBudget, backoff
from dispatch.when.durations import HOUR, MINUTE, SECOND

WINDOW = 5 * MINUTE
DOWN = Setback(Result.RETRYABLE, "unreachable")


@pytest.fixture(params=[min, max], ids=["least_jitter", "most_jitter"])
def jitter(request, monkeypatch):
    monkeypatch.setattr(random, "uniform", request.param)
    return request.param(1.0, 1.2)


def retries_during(outage):
    """When one delivery that first fails at 0 is retried, up to the retry that succeeds."""
    budget, now, retries = RetryBudget({}, SECOND), 0, []
    while now < outage:
        budget.record_failure(now, was_retry=bool(retries))
        now = max(now + backoff(len(retries), SECOND), budget.next_retry_at())
        retries.append(now)
    return retries


def assert_within_budget(failed):
    assert len(failed) > 5
    assert all(sixth - first >= WINDOW for first, sixth in zip(failed, failed[5:], strict=False))


def test_backoff_doubles_up_to_a_minute_with_up_to_a_fifth_of_jitter(jitter):
    waits = [backoff(failures, SECOND) for failures in (*range(8), 10**6)]

    assert waits == [round(seconds * SECOND * jitter) for seconds in (1, 2, 4, 8, 16, 32, 60, 60, 60)]


def test_a_hint_is_neither_jittered_nor_capped_and_never_shortens_the_wait(jitter):
    assert backoff(0, SECOND, hint=HOUR) == HOUR
    assert backoff(3, SECOND, hint=1) == round(8 * SECOND * jitter)


@settings(deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.just(0) | st.integers(0, 2 * WINDOW), st.booleans()), min_size=6, max_size=30))
def test_no_window_holds_more_than_five_failed_retries(steps):
    memo, now, failed = {}, 0, []
    for idle, a_first_attempt_fails in steps:
        budget = RetryBudget(memo, SECOND)
        now += idle
        if a_first_attempt_fails:
            budget.record_failure(now, was_retry=False)
        now = max(now, budget.next_retry_at())
        budget.record_failure(now, was_retry=True)
        failed.append(now)

    assert_within_budget(failed)


@pytest.mark.usefixtures("jitter")
def test_a_forty_second_outage_costs_about_a_minute_and_not_five():
    assert retries_during(40 * SECOND)[-1] < 70 * SECOND


@pytest.mark.usefixtures("jitter")
def test_a_long_outage_is_probed_within_the_budget_and_without_long_silences():
    retries = retries_during(HOUR)

    assert_within_budget(retries)
    assert max(later - earlier for earlier, later in pairwise(retries)) < 3 * MINUTE


def test_first_attempts_spend_nothing():
    budget = RetryBudget({}, SECOND)
    for now in range(100):
        budget.record_failure(now, was_retry=False)

    assert budget.is_failing
    assert budget.next_retry_at() == 0


def test_one_successful_retry_lets_the_backlog_drain():
    budget = RetryBudget({}, SECOND)
    for now in range(5):
        budget.record_failure(now, was_retry=True)
    assert budget.next_retry_at() == WINDOW

    budget.record_successful_retry()

    assert (budget.is_failing, budget.next_retry_at()) == (False, 0)


def test_failures_of_long_ago_are_forgotten():
    worn, fresh = RetryBudget({}, SECOND), RetryBudget({}, SECOND)
    for now in range(4):
        worn.record_failure(now, was_retry=True)

    for budget in (worn, fresh):
        budget.record_failure(HOUR, was_retry=True)

    assert worn.next_retry_at() == fresh.next_retry_at()


def test_rounds_of_housekeeping_keep_to_the_budget_until_one_succeeds():
    budget, rounds = RetryBudget({}, SECOND), [0]
    for _ in range(20):
        rounds.append(budget.next_round(DOWN, rounds[-1]))

    assert_within_budget(rounds[1:])
    assert budget.next_round(None, rounds[-1]) == rounds[-1]
    assert not budget.is_failing


def test_a_round_waits_as_asked_and_has_not_failed_if_it_was_held_back():
    budget = RetryBudget({}, SECOND)

    assert budget.next_round(held_back("rate_limited", 250), 1000) == 1250
    assert not budget.is_failing
    assert budget.next_round(Setback(Result.THROTTLED, "rate_limited", HOUR), 1000) == 1000 + HOUR
    assert budget.is_failing
