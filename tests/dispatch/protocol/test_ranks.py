import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.ranks import check_rank, rank_between

ranks = st.text("01Uyz", min_size=1, max_size=5)


@pytest.mark.parametrize(
    ("lower", "upper", "expected"),
    [("", "", "U"), ("U", "", "k"), ("", "U", "E"), ("A", "B", "AU"), ("z", "", "zU"), ("", "1", "0U")],
)
def test_a_rank_is_the_midpoint_at_the_first_gap(lower, upper, expected):
    assert rank_between(lower, upper) == expected


@given(ranks, ranks)
@example("A", "A00")
def test_a_rank_is_found_strictly_between_unless_the_two_are_adjacent(one, other):
    lower, upper = sorted((one, other))

    if upper in (lower, lower + "0"):
        with pytest.raises(ProtocolError, match="no rank fits"):
            rank_between(lower, upper)
    else:
        assert lower < check_rank(rank_between(lower, upper)) < upper


@pytest.mark.parametrize(("lower", "upper"), [("", "0"), ("z" * 128, ""), ("b", "a")])
def test_where_nothing_fits_the_ranks_are_exhausted(lower, upper):
    with pytest.raises(ProtocolError) as refused:
        rank_between(lower, upper)

    assert refused.value.code == "rank_exhausted"


def test_hundreds_of_moves_to_the_front_find_room():
    fronts = ["r1798192800000"]
    for _ in range(300):
        fronts.append(rank_between("", fronts[-1]))

    assert fronts == sorted(set(fronts), reverse=True)


@pytest.mark.parametrize("rank", ["", "a b", "é", "٣", "a\n", "a" * 129, 5, None])
def test_a_rank_is_only_ascii_letters_and_digits(rank):
    with pytest.raises(ProtocolError, match="1 to 128"):
        check_rank(rank)
