"""A Station names its login gate, and may not aim it at the fleet's own network."""

import json

import pytest

from tests.support.commands import refuse, succeed
from tests.support.doctor import assert_finds
from tests.support.grants import reach_half_life, state_of
from tests.support.laptop import Laptop, newcomer
from tests.support.network import NEIGHBOUR, made_up_names, receiver_next_door
from tests.support.servers import free_port
from tests.support.waiting import wait_until


@pytest.fixture
def service():
    with receiver_next_door() as started:
        yield started


def name_gate(box, url, methods=()):
    origin = url.removesuffix("/webhook")
    authority = {"origin": origin, "gate_account_base_url": f"{origin}/gate"}
    box.describe_as(auth_metadata={"account_authority": authority, "methods": list(methods)})
    return origin


def bundle_file(box, folder):
    (path := folder / "alice.json").write_text(json.dumps(box.add_holder("alice").bundle))
    return path


def failed_refreshes(rig):
    return json.loads(rig.sql("SELECT memo FROM duties WHERE duty = 'refresh'")[0].memo).get("failures")


def test_a_gate_on_a_private_address_is_refused_until_the_operator_allows_it(
    rig, box, service, tmp_path, monkeypatch
):
    origin, bundle = name_gate(box, service.url), bundle_file(box, tmp_path)

    assert origin in refuse(rig, 2, "SENDLATER_ALLOW_PRIVATE", "holder", "add", bundle).err
    assert succeed(rig, "holder", "list")["items"] == []

    monkeypatch.setenv("SENDLATER_ALLOW_PRIVATE", NEIGHBOUR)
    assert succeed(rig, "holder", "add", bundle)["gate_url"] == f"{origin}/gate"
    assert origin in rig.cli("holder", "list").out
    monkeypatch.delenv("SENDLATER_ALLOW_PRIVATE")
    assert_finds(rig, "login gate", "failed", "SENDLATER_ALLOW_PRIVATE")
    assert service.received == []


@pytest.mark.parametrize("allowed", ["false", NEIGHBOUR])
def test_a_gate_whose_name_later_leads_to_a_private_address_is_called_only_if_allowed(
    make_rig, sqlite_url, box, service, monkeypatch, allowed
):
    names, rig = made_up_names(monkeypatch), make_rig(sqlite_url, allow_http=True, allow_private=allowed)
    name_gate(box, service.url.replace(NEIGHBOUR, "gate.test"))
    rig.enrol(box)
    names["gate.test"] = [NEIGHBOUR]

    reach_half_life(rig)
    rig.start()

    wait_until(lambda: failed_refreshes(rig), what="a refresh to fail")
    assert (bool(service.received), state_of(rig)) == (allowed != "false", "active")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_gate_on_the_stations_own_host_is_called_under_any_name(rig, box, receiver, host):
    name_gate(box, receiver.url.replace("127.0.0.1", host))
    rig.enrol(box)

    reach_half_life(rig)
    rig.start()

    wait_until(lambda: receiver.received, what="the gate to be called")


def test_an_address_in_the_stations_dns_counts_only_if_the_station_answered_there(
    make_rig, sqlite_url, make_box, service, tmp_path, monkeypatch
):
    made_up_names(monkeypatch)["station.test"] = ["127.0.0.1", NEIGHBOUR]
    port, rig = free_port(), make_rig(sqlite_url, allow_http=True)
    box = make_box(port=port, public_url=f"http://station.test:{port}")
    name_gate(box, service.url)

    refuse(rig, 2, "private address", "holder", "add", bundle_file(box, tmp_path))


def test_enrolment_calls_no_private_address_that_the_station_names(box, service, tmp_path):
    method = {
        "method": "oidc",
        "issuer_uri": service.url,
        "openid_configuration_url": service.url,
        "client_id": "x",
    }
    name_gate(box, box.url, [method])

    assert "SENDLATER_ALLOW_PRIVATE" in Laptop(tmp_path / "laptop", newcomer(box)).fails(1, box.url)
    assert service.received == []
