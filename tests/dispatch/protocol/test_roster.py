from collections import Counter
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from dispatch.protocol.events import Scope
from dispatch.protocol.pins import Assertion, PinAction
from dispatch.protocol.roster import fold
from tests.support.vectors import load_vector

ADD, REMOVE, REORDER = PinAction
REALM, CIRCLE, OTHER_CIRCLE = Scope("realm"), Scope("realm", "circle"), Scope("realm", "other")
NOTE = {"ciphertext": "first"}


def said(action, target, rank=None, stream=REALM, **members):
    return Assertion("", stream, 0, action, target, None if action is REMOVE else rank, **members)


def committed(*assertions):
    """Each stream numbers its own from 0. Ids run backwards, so that no order can be taken from them."""
    lengths, history = Counter(), []
    for number, assertion in enumerate(assertions):
        history.append(replace(assertion, event_id=f"e{99 - number}", position=lengths[assertion.stream]))
        lengths[assertion.stream] += 1
    return history


def pins(*assertions):
    return [(pin.target_ref, pin.rank, pin.note) for pin in fold(committed(*assertions)).pins]


def test_pins_are_ordered_by_the_bytes_of_their_rank_and_then_of_their_target():
    ranks = {"e": "a", "d": "Z", "b": "Z0", "C": "Z0", "a": "9"}

    assert [target for target, *_ in pins(*(said(ADD, *pin) for pin in ranks.items()))] == list("adCbe")


def test_the_published_ranks_give_the_published_order():
    vector = load_vector("encoding-basics")
    adds = [said(ADD, row["strand_id"], row["rank"]) for row in reversed(vector["rank_order"])]

    assert [target for target, *_ in pins(*adds)] == vector["expected_order"]


def test_a_reorder_keeps_the_note_of_the_last_add():
    adds = said(ADD, "a", "1", note={"ciphertext": "older"}), said(ADD, "a", "2", note=NOTE)

    assert pins(*adds, said(REORDER, "a", "3"), said(REORDER, "a", "4")) == [("a", "4", NOTE)]
    assert pins(*adds, said(ADD, "a", "3"), said(REORDER, "a", "4")) == [("a", "4", None)]


def test_a_remove_hides_only_its_target_and_only_until_the_next_add():
    history = said(ADD, "a", "1"), said(ADD, "b", "2"), said(REMOVE, "a")

    assert pins(*history) == [("b", "2", None)]
    assert pins(*history, said(ADD, "a", "3")) == [("b", "2", None), ("a", "3", None)]


def test_a_reorder_never_pins_what_is_not_pinned():
    roster = fold(
        committed(said(REORDER, "a", "1"), said(ADD, "b", "1"), said(REMOVE, "b"), said(REORDER, "b", "2"))
    )

    assert (roster.pins, roster.refused) == ([], dict.fromkeys(["e99", "e96"], "pin_target_not_pinned"))


def test_an_expected_rank_must_be_the_current_one():
    add = said(ADD, "a", "1")
    stale = said(REORDER, "a", "2", expected_rank="10"), said(REMOVE, "a", expected_rank="2")

    assert pins(add, *stale) == [("a", "1", None)]
    assert fold(committed(add, *stale)).refused == dict.fromkeys(["e98", "e97"], "failed_precondition")
    assert pins(add, said(REORDER, "a", "2", expected_rank="1")) == [("a", "2", None)]
    assert pins(add, said(REMOVE, "a", expected_rank="1")) == []


def test_heads_in_two_streams_are_a_conflict_and_neither_wins():
    history = committed(
        said(ADD, "a", "1"), said(REORDER, "a", "2"), said(ADD, "b", "3"), said(REMOVE, "a", stream=CIRCLE)
    )

    roster = fold(history)

    assert [pin.target_ref for pin in roster.pins] == ["b"]
    assert roster.conflicts == {"a": [history[3], history[1]]}


def test_a_reorder_inherits_nothing_from_another_stream():
    history = said(ADD, "a", "1"), said(ADD, "b", "2", CIRCLE), said(REORDER, "a", "3", CIRCLE)

    assert pins(*history) == [("a", "1", None), ("b", "2", None)]


def assertions(streams):
    ranks = st.sampled_from("123")
    return st.builds(
        said,
        st.sampled_from([ADD, ADD, REMOVE, REORDER]),
        st.sampled_from("abcd"),
        ranks,
        st.sampled_from(streams),
        expected_rank=st.none() | st.none() | ranks,
        note=st.none() | st.integers(0, 9).map(lambda number: {"ciphertext": number}),
    ).map(lambda one: replace(one, **{"expected_rank" if one.action is ADD else "note": None}))


@given(st.lists(assertions([REALM, REALM, REALM, CIRCLE, OTHER_CIRCLE]), max_size=25), st.data())
def test_the_roster_is_the_same_whatever_order_assertions_arrive_in_and_however_often(made, data):
    history = committed(*made)
    arrivals = data.draw(st.permutations(history + history[::3]))

    assert fold(arrivals) == fold(history)


@given(st.lists(assertions([REALM]), max_size=25))
def test_one_stream_folds_to_what_doing_each_change_in_turn_leaves(made):
    board = {}
    for change in made:
        rank, note = board.get(change.target_ref, (None, None))
        if change.action is ADD:
            board[change.target_ref] = (change.rank, change.note)
        elif rank and change.expected_rank in (None, rank):
            board[change.target_ref] = (change.rank, note)

    left = [(target, rank, note) for target, (rank, note) in sorted(board.items()) if rank]
    assert pins(*made) == sorted(left, key=lambda pin: pin[1])
