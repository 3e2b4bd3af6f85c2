import pytest

from tests.support.waiting import eventually, wait_until


def test_wait_until_returns_the_first_truthy_value():
    assert wait_until(iter([None, [], "ready", "later"]).__next__) == "ready"


def test_wait_until_names_what_it_gave_up_on():
    with pytest.raises(AssertionError, match="the kettle"):
        wait_until(lambda: False, timeout=0, what="the kettle")


def test_wait_until_refuses_an_async_predicate():
    async def never():
        return False

    with pytest.raises(TypeError, match="eventually"):
        wait_until(never)


async def test_eventually_takes_plain_and_async_predicates():
    values = iter([None, "plain", 0, "async"])

    async def next_value():
        return next(values)

    assert await eventually(values.__next__) == "plain"
    assert await eventually(next_value) == "async"


async def test_eventually_names_what_it_gave_up_on():
    with pytest.raises(AssertionError, match="the kettle"):
        await eventually(lambda: False, timeout=0, what="the kettle")
