import pytest
from hypothesis import given
from hypothesis import strategies as st

from dispatch.protocol.hlc import Hlc, next_hlc
from tests.support.samples import hlcs, refusal, seeded


@seeded
@given(hlcs, hlcs)
def test_hlcs_read_back_and_order_as_their_text(one, other):
    assert Hlc.parse(str(one)) == one
    assert (one < other) == (str(one) < str(other))


@seeded
@given(hlcs.filter(lambda hlc: hlc.counter < 0xFFFF), st.integers(-2, 2))
def test_the_next_hlc_is_later_whichever_clock_is_ahead(after, skew):
    following = next_hlc(after.instant + skew, "00000000", after)

    assert following > after
    assert (following.instant, following.node) == (after.instant + max(skew, 0), "00000000")


def test_the_first_hlc_starts_its_counter_at_zero():
    assert str(next_hlc(255, "0a0b0c0d")) == "0000000000ff-0000-0a0b0c0d"


def test_the_counter_never_wraps():
    assert refusal(next_hlc, 5, "00000000", Hlc(5, 0xFFFF, "00000000")).code == "hlc_overflow"


@pytest.mark.parametrize("text", ["0000000000FF-0000-0a0b0c0d", "0000000000ff-0000-0a0b0c0d\n", "ff-0-0", 7])
def test_any_other_spelling_of_an_hlc_is_refused(text):
    refusal(Hlc.parse, text)
