"""`HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, through a proxy on loopback."""

import json
import os
from urllib.parse import urlsplit

import pytest
from yarl import URL

from dispatch.model.addresses import Untrusted, parse_networks
from dispatch.model.outcomes import Result, Setback
from dispatch.station.connections import tls_context
from dispatch.station.proxies import Proxies
from dispatch.station.transport import Transport
from tests.support.certificates import Authority
from tests.support.network import NEIGHBOUR, WebProxy, made_up_names
from tests.support.pipeline import ago
from tests.support.processes import PATIENCE, Fleet
from tests.support.waiting import wait_until

HOOK = URL("https://hooks.test/webhook")


@pytest.fixture
def proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with WebProxy(login="me:p@ss") as started:
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:p%40ss@{started.address}")
        yield started


@pytest.fixture
def names(monkeypatch):
    return made_up_names(monkeypatch)


@pytest.fixture
def authority(tmp_path, monkeypatch):
    made = Authority(tmp_path / "authority")
    monkeypatch.setenv("SSL_CERT_FILE", str(made.path))
    # The usual context has read that variable already in this process.
    monkeypatch.setattr("dispatch.station.connections.tls_context", tls_context.__wrapped__)
    return made


async def post(url, allowed="false", **options):
    transport = Transport(30_000, allow_http=True, allow_private=parse_networks(allowed))
    try:
        return await transport.request("POST", url, {}, b"{}", **options)
    finally:
        await transport.close()


@pytest.mark.system
def test_a_command_and_a_worker_reach_a_station_that_only_the_proxy_knows(
    proxy, authority, make_box, tmp_path
):
    box = make_box(public_url="https://station.test")
    proxy.routes["station.test:443"] = box.port, authority.server_context("station.test")
    alice = box.add_holder("alice")
    alice.app.schedule("hello", ago(1))
    (bundle := tmp_path / "alice.json").write_text(json.dumps(alice.bundle))

    with Fleet(tmp_path / "fleet", {}) as fleet:
        assert fleet.sendlater("holder", "add", bundle).wait() == 0
        fleet.run()
        wait_until(lambda: alice.messages, PATIENCE, "the message")

    assert set(proxy.asked) == {("CONNECT", "station.test:443")}


async def test_the_far_side_is_still_verified_and_never_sees_the_proxys_login(
    proxy, authority, names, receiver
):
    port = urlsplit(receiver.url).port
    proxy.routes["hooks.test:443"] = port, authority.server_context("other.test")
    assert await post(HOOK) == Setback(Result.RETRYABLE, "tls_failed")

    proxy.routes["hooks.test:443"] = port, authority.server_context("hooks.test")
    assert (await post(HOOK)).peer is None

    [arrived] = receiver.received
    assert not any("authorization" in name.lower() for name in arrived.headers)


async def test_plain_http_takes_its_own_variable(proxy, names, receiver, monkeypatch):
    url = HOOK.with_scheme("http")
    proxy.routes["hooks.test"] = urlsplit(receiver.url).port, None
    assert await post(url) == Setback(Result.RETRYABLE, "unreachable")

    monkeypatch.setenv("http_proxy", f"me:p%40ss@{proxy.address}")
    await post(url)

    assert (proxy.asked, len(receiver.received)) == ([("POST", str(url))], 1)


async def test_whatever_goes_wrong_at_the_proxy_proves_that_nothing_was_sent(proxy, names, monkeypatch, box):
    assert await post(HOOK) == Setback(Result.RETRYABLE, "unreachable")

    box.go_down()
    for wrong in (f"http://{proxy.address}", box.url, f"socks5://{proxy.address}"):
        monkeypatch.setenv("HTTPS_PROXY", wrong)
        assert await post(HOOK) == Setback(Result.RETRYABLE, "proxy_failed")


@pytest.mark.parametrize(
    ("no_proxy", "host", "is_direct"),
    [
        ("", "station.test", False),
        ("", "localhost", True),
        ("", "[::1]", True),
        ("*", "station.test", True),
        ("other.test, corp.test", "station.corp.test", True),
        (".corp.test", "megacorp.test", False),
        ("station.test:443", "station.test", True),
        ("station.test:8443", "station.test", False),
        ("192.0.2.0/24", "192.0.2.7", True),
        ("2001:db8::1", "[2001:db8::1]", True),
    ],
)
def test_no_proxy_and_loopback_go_directly(proxy, monkeypatch, no_proxy, host, is_direct):
    monkeypatch.setenv("NO_PROXY", no_proxy)

    assert (Proxies().of(URL(f"https://{host}/")) is None) is is_direct


async def test_an_untrusted_name_is_judged_here_and_the_proxy_is_given_that_address(
    proxy, authority, names, receiver
):
    proxy.routes[f"{NEIGHBOUR}:443"] = urlsplit(receiver.url).port, authority.server_context("hooks.test")
    assert await post(HOOK, untrusted=Untrusted()) == Setback(Result.RETRYABLE, "unreachable")
    names["hooks.test"] = ["127.0.0.1", NEIGHBOUR]
    assert await post(HOOK, untrusted=Untrusted()) == Setback(Result.RETRYABLE, "address_not_allowed")
    assert proxy.asked == []

    await post(HOOK, NEIGHBOUR, untrusted=Untrusted())

    assert proxy.asked == [("CONNECT", f"{NEIGHBOUR}:443")]
    assert [arrived.headers["Host"] for arrived in receiver.received] == ["hooks.test"]


async def test_with_everything_allowed_the_proxy_is_left_to_judge(proxy, names):
    await post(HOOK, "true", untrusted=Untrusted())

    assert proxy.asked == [("CONNECT", "hooks.test:443")]
