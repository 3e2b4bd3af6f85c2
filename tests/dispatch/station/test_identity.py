import asyncio

import pytest

from dispatch.model.outcomes import Result, Setback
from dispatch.model.stations import RateLimit
from dispatch.station.account_data import list_entries
from dispatch.when.durations import MINUTE
from sandbox import faults
from tests.dispatch.station.client import admitted, operations

OTHER = "https://other.invalid"
CHANGED = Setback(Result.RETRYABLE, "station_changed")


def login(origin, gate=None, method="passkey"):
    authority = {"origin": origin, "gate_account_base_url": f"{gate or origin}/_arkret/gate/account"}
    return {"auth_metadata": {"account_authority": authority, "methods": [{"method": method}]}}


@pytest.mark.parametrize("dialect", ["A", "B"])
async def test_describe_gives_the_identity_and_the_rate_limit(make_box, client, dialect):
    box = make_box(dialect=dialect, rate_limit=300)

    described = await client.link(box.url).describe()

    assert (described.identity.url, described.identity.service_id) == (box.url, box.service_id)
    assert described.identity.gate_url == f"{box.url}/_arkret/gate/account"
    assert described.rate_limit == RateLimit(requests=300, window=MINUTE)


async def test_no_credential_goes_to_a_station_whose_description_is_unsound(box, client, session):
    for members, reason in [
        ({"service_kind": "push_gateway"}, "not_a_station"),
        ({"protocol_version": "2.0"}, "unsupported_protocol_version"),
        ({"transport_bindings": [{"kind": "http_json", "base_url": OTHER}]}, "station_url_mismatch"),
        (login(box.url, gate=OTHER), "gate_origin_mismatch"),
        ({"transport_bindings": 7}, "not_a_station"),
        ({"trust_domain": None}, "not_a_station"),
        ({"auth_metadata": {}}, "not_a_station"),
    ]:
        box.describe_as(**members)
        seen = len(box.requests)

        assert await list_entries(client.session(session.holder)) == Setback(Result.RETRYABLE, reason)
        assert operations(box, seen) == ["describe"]


async def test_no_credential_leaves_once_any_pinned_part_has_changed(box, client, session):
    for members in [
        {"service_id": "ak:did_core:webvh:zimpostor"},
        {"trust_domain": "ak:trust_domain:other.invalid"},
        login(OTHER),
        login(box.url, method="password"),
    ]:
        box.describe_as(**members)
        seen, restarted = len(box.requests), client.session(session.holder)

        assert await list_entries(restarted) == await list_entries(restarted) == CHANGED
        assert operations(box, seen) == ["describe"]


async def test_a_running_worker_notices_a_change_within_minutes_and_also_its_undoing(box, client, session):
    box.describe_as(trust_domain="ak:trust_domain:other.invalid")
    seen = len(box.requests)

    client.clock.instant += 6 * MINUTE
    assert await list_entries(session) == CHANGED
    box.describe_as()
    client.clock.instant += MINUTE
    assert await admitted(session) is None
    assert operations(box, seen) == ["describe", "describe"]


async def test_no_credential_leaves_while_describe_fails(box, client, session):
    box.inject(faults.Problem(500, "internal_error"), "describe")
    seen = len(box.requests)

    assert await list_entries(client.session(session.holder)) == Setback(Result.RETRYABLE, "internal_error")
    assert operations(box, seen) == ["describe"]


async def test_callers_share_one_describe(box, client, session):
    seen, fresh = len(box.requests), client.session(session.holder)

    assert await asyncio.gather(*(admitted(fresh) for _ in range(5))) == [None] * 5
    assert await admitted(fresh) is None
    assert operations(box, seen) == ["describe"]


async def test_the_limit_on_other_paths_is_not_taken_for_ours(make_box, client):
    box = make_box(rate_limit=3000, class_limits={"other": 600})

    assert (await client.link(box.url).describe()).rate_limit.requests == 3000
