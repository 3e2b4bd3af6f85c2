from dispatch.model.deliveries import Kind, State
from dispatch.model.filters import DeliveryFilter
from dispatch.model.holders import PAUSED_BY_HAND, HolderState


def pks(deliveries):
    return [delivery.pk for delivery in deliveries]


def test_pages_cover_every_delivery_once_latest_first_even_across_equal_due_times(desk, alice):
    offsets = [2, 1, 1, 3, 1, 1, 0]
    made = [desk.schedule(alice, number, due_at=desk.future + by) for number, by in enumerate(offsets)]
    seen, after = [], None

    for _ in made:
        if page := desk.views.deliveries(DeliveryFilter(kind=Kind.SEND), limit=2, after=after):
            assert len(page) <= 2
            seen, after = [*seen, *page], (page[-1].due_at, page[-1].pk)

    assert pks(seen) == pks(made[index] for index in (3, 0, 5, 4, 2, 1, 6))


def test_deliveries_are_filtered_by_holder_and_state(desk, alice, claim):
    sent, scheduled = desk.sent(claim, 1), desk.schedule(alice, 2)
    desk.schedule(desk.add("bob"), 2)

    assert pks(desk.views.deliveries(DeliveryFilter(holder="alice", kind=Kind.SEND))) == [
        scheduled.pk,
        sent.pk,
    ]
    [view] = desk.views.deliveries(DeliveryFilter(state=State.SENT, kind=Kind.SEND))
    assert (view.holder, view.event_id, view.attempt_count) == ("alice", sent.frozen.event_id, 1)


def test_an_id_is_matched_by_its_literal_ending(desk, alice):
    hers, his = desk.schedule(alice, 0xA1), desk.schedule(desk.add("bob"), 0xB1)

    assert pks(desk.views.matching("a1", None)) == [hers.pk]
    assert sorted(pks(desk.views.matching("1", None))) == [hers.pk, his.pk]
    assert desk.views.matching(his.id, alice.id) == []
    assert desk.views.matching("%", None) == desk.views.matching("_1", None) == []


def test_holders_are_listed_by_name(desk):
    for name in ("carol", "alice", "bob"):
        desk.add(name)

    assert [holder.name for holder in desk.views.holders(limit=2)] == ["alice", "bob"]
    assert [holder.name for holder in desk.views.holders("carol")] == ["carol"]


def test_a_paused_holder_counts_towards_the_backlog_but_not_its_age(desk, store, alice):
    bob = desk.add("bob")
    desk.schedule(alice, due_at=desk.past + 1)
    desk.schedule(bob)
    store.pause(bob.id, PAUSED_BY_HAND)

    vitals = desk.views.vitals()

    assert vitals.backlog[Kind.SEND, State.SCHEDULED] == 2
    assert vitals.holders == {HolderState.ACTIVE: 1, HolderState.PAUSED: 1}
    assert vitals.first_due_at == desk.past + 1
