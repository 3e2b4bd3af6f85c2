from ipaddress import ip_network

from tests.support.network import made_up_names
from tests.support.web import refusal


def test_a_webhook_that_a_token_sets_reaches_no_private_address(make_web, rig, alice, receiver, monkeypatch):
    made_up_names(monkeypatch)["hooks.test"] = ["127.0.0.1"]
    web = make_web(rig, allow_http=True)
    api = web.client(web.token("alice"))

    refused = api.put("/v1/channel", json={"type": "webhook", "url": receiver.url})
    assert refusal(refused) == (422, "address_not_allowed")
    refused = api.put("/v1/channel", json={"type": "apprise", "urls": [receiver.url.replace("http", "json")]})
    assert refusal(refused) == (422, "address_not_allowed")
    refused = api.put("/v1/channel", json={"type": "webhook", "url": receiver.url, "untrusted": False})
    assert refusal(refused) == (422, "bad_input")
    assert api.succeed("GET", "/v1/channel")["channel"] is None

    by_name = receiver.url.replace("127.0.0.1", "hooks.test")
    api.succeed("PUT", "/v1/channel", json={"type": "webhook", "url": by_name})
    assert api.succeed("POST", "/v1/channel/test")["reason"] == "address_not_allowed"
    assert receiver.received == []


def test_a_webhook_in_a_network_that_the_operator_allows_is_set_tried_and_cleared(
    make_web, rig, alice, receiver
):
    web = make_web(rig, allow_private=(ip_network("127.0.0.1"),))
    api = web.client(web.token("alice"))
    hook = {"type": "webhook", "url": receiver.url, "secret": receiver.secret, "reveal": True}
    shown = {"holder": "alice", "channel": "webhook", "reveal": True, "secret": None}

    assert api.succeed("PUT", "/v1/channel", json=hook) == api.succeed("GET", "/v1/channel") == shown
    assert api.succeed("POST", "/v1/channel/test")["result"] == "committed"
    assert len(receiver.received) == 1
    assert api.succeed("DELETE", "/v1/channel")["channel"] is None
    assert refusal(api.post("/v1/channel/test")) == (422, "bad_input")
