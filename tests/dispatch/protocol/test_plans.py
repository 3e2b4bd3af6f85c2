from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from dispatch.protocol import canonical
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope, derive_event_id
from dispatch.protocol.plans import Plan, merge_plans
from tests.support.samples import (
    ACCOUNT,
    PLAN,
    REALM,
    damaged,
    hlcs,
    instants,
    json_objects,
    refusal,
    seeded,
    some_id,
)

OTHER = replace(PLAN, id=PLAN.id[:-1] + "f")
payloads = json_objects.map(lambda metadata: {**PLAN.payload, "metadata": metadata})
plans = st.builds(Plan, st.just(PLAN.id), instants, payloads, hlcs)


@seeded
@given(plans)
def test_a_plan_reads_back_under_its_own_key_only(plan):
    value = canonical.decode(canonical.encode(plan.as_json()))

    assert Plan.parse(value, f"ak.scheduled_send.v1:{plan.id}") == plan
    assert "another plan's key" in str(refusal(Plan.parse, value, OTHER.key))


@pytest.mark.parametrize("member", ["event_id", "message_id", "planned_message_id", "message_payload_digest"])
def test_a_plan_cannot_fix_its_ids_in_advance(member):
    extra = {member: some_id("event")}

    refusal(Plan.parse, PLAN.as_json() | extra, PLAN.key)
    refusal(Plan.parse, replace(PLAN, payload=PLAN.payload | extra).as_json(), PLAN.key)


def test_a_damaged_plan_is_refused_unless_the_damage_is_inside_its_open_content_block():
    for value in damaged(PLAN.as_json()):
        with suppress(ProtocolError):
            plan = Plan.parse(value, PLAN.key)
            assert replace(plan, payload={**plan.payload, "content": PLAN.payload["content"]}) == PLAN
            assert plan.as_json() == value


def test_a_plan_is_due_from_send_at():
    assert [PLAN.is_due(PLAN.send_at + offset) for offset in (-1, 0, 1)] == [False, True, True]


def test_the_event_is_dated_send_at_and_carries_the_payload_unchanged():
    event = PLAN.as_event(ACCOUNT, Scope(REALM))

    assert (event["kind"], event["created_at"]) == ("ak.message.create", "2027-01-15T08:00:00.000Z")
    assert event["payload"] == PLAN.payload


def test_two_plans_with_one_time_and_payload_derive_one_event():
    assert len({derive_event_id(plan.as_event(ACCOUNT, Scope(REALM))) for plan in (PLAN, OTHER)}) == 1


@seeded
@given(plans, plans)
def test_both_sides_of_a_conflict_pick_the_later_version(one, other):
    assume(one.updated_hlc != other.updated_hlc)
    later = max(one, other, key=lambda plan: str(plan.updated_hlc))

    assert merge_plans(one, other) == merge_plans(other, one) == later


def test_one_hlc_merges_only_with_the_same_content():
    assert merge_plans(PLAN, replace(PLAN)) == PLAN
    refusal(merge_plans, PLAN, replace(PLAN, send_at=0))
    # Equal to Python, but different JSON and so different Events.
    one, other = (replace(PLAN, payload={**PLAN.payload, "metadata": {"a": a}}) for a in (1, True))
    refusal(merge_plans, one, other)


def test_different_plans_do_not_merge():
    assert "different plans" in str(refusal(merge_plans, PLAN, OTHER))
