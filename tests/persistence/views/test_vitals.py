import pytest


@pytest.mark.parametrize(("kind", "is_overdue"), [("send", True), ("reminder", False), ("notice", False)])
def test_a_wake_up_that_its_channel_refuses_does_not_count_as_the_fleet_being_late(
    desk, alice, kind, is_overdue
):
    delivery = desk.schedule(alice)
    desk.set(delivery, kind=kind)
    assert desk.views.vitals().first_due_at == desk.past

    desk.set(delivery, failures=1)

    assert desk.views.vitals().first_due_at == (desk.past if is_overdue else None)
