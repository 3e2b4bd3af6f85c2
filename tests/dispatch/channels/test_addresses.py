"""Where a channel's requests go, and where an untrusted one's may not."""

import json
from urllib.parse import urlsplit

import pytest
from standardwebhooks import Webhook

from dispatch.errors import BadInput
from dispatch.model.channels import CHANNEL, AppriseChannel, WebhookChannel, new_webhook_secret
from dispatch.model.deliveries import Kind, State
from dispatch.model.outcomes import Accepted, Result, Setback
from sandbox import WebhookReceiver
from tests.support.commands import TARGET, push_command, refuse, succeed
from tests.support.network import NEIGHBOUR, made_up_names, receiver_next_door
from tests.support.pipeline import ago, wait_for_reason

NOT_ALLOWED = Setback(Result.RETRYABLE, "address_not_allowed")


def try_out(rig, channel):
    """The channel is stored unchecked, as if its name had led elsewhere then."""
    rig.store.set_channel(rig.client.holder("alice").id, channel)
    return rig.client.test_channel(rig.client.holder("alice"))


def hook(receiver, host=None, untrusted=True):
    url = receiver.url.replace(urlsplit(receiver.url).hostname, host) if host else receiver.url
    return WebhookChannel(url=url, secret=receiver.secret, untrusted=untrusted)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "hooks.test", "[::ffff:127.0.0.1]", "0x7f000001"])
def test_an_untrusted_webhook_does_not_reach_loopback_however_it_is_spelt(
    make_rig, sqlite_url, box, receiver, monkeypatch, host
):
    made_up_names(monkeypatch)["hooks.test"] = ["127.0.0.1"]
    rig = make_rig(sqlite_url, allow_http=True)
    rig.enrol(box)

    assert try_out(rig, hook(receiver, host)) == NOT_ALLOWED
    assert receiver.received == []


def test_the_mark_is_stored_and_a_worker_does_not_lend_it_a_trusted_connection(any_rig, box, receiver):
    rig, holders = any_rig, [any_rig.enrol(box, name) for name in ("alice", "bob")]
    for holder, untrusted in zip(holders, (False, True), strict=True):
        rig.store.set_channel(rig.client.holder(holder.name).id, hook(receiver, untrusted=untrusted))
    rig.start()

    def fire(holder):
        holder.app.remind(TARGET, ago(1))
        rig.sync()
        return rig.deliveries(Kind.REMINDER)[-1].id

    rig.wait_for(fire(holders[0]), State.SENT)
    wait_for_reason(rig, fire(holders[1]), "address_not_allowed")

    assert [each.json["data"]["holder"] for each in receiver.received] == ["alice"]


def test_of_a_names_addresses_only_an_allowed_one_is_tried(make_rig, sqlite_url, box, monkeypatch):
    names, rig = made_up_names(monkeypatch), make_rig(sqlite_url, allow_http=True, allow_private=NEIGHBOUR)
    rig.enrol(box)
    with receiver_next_door() as allowed, WebhookReceiver(port=urlsplit(allowed.url).port) as forbidden:
        names["hooks.test"] = ["127.0.0.1", NEIGHBOUR]
        assert try_out(rig, hook(allowed, "hooks.test")) == Accepted()

        allowed.fail_next(307, headers={"Location": forbidden.url})
        assert try_out(rig, hook(allowed)).reason == "http_307"

    assert forbidden.received == []


def test_an_untrusted_gateway_is_judged_too(rig, box, tmp_path):
    succeed(rig, *push_command(box, rig.enrol(box), tmp_path))

    assert (
        try_out(rig, rig.client.holder("alice").channel.model_copy(update={"untrusted": True})) == NOT_ALLOWED
    )
    assert box.pushes == []


def test_a_private_ip_address_is_refused_as_the_channel_is_set(rig, box, receiver):
    rig.enrol(box)

    with pytest.raises(BadInput, match="SENDLATER_ALLOW_PRIVATE"):
        rig.client.set_channel(rig.client.holder_view("alice"), hook(receiver))


def test_a_channel_that_an_earlier_release_stored_is_trusted(receiver):
    stored = json.dumps({"type": "webhook", "url": receiver.url, "secret": receiver.secret, "reveal": False})

    assert not CHANNEL.validate_json(stored).untrusted


def test_an_untrusted_apprise_channel_names_only_hosted_services(rig, box, receiver):
    rig.enrol(box)
    alice, local = rig.client.holder_view("alice"), receiver.url.removeprefix("http://")
    for url in (
        "ntfys://topic",
        "ntfy://ntfy.sh/topic",
        "pover://user@token",
        "tgram://123456789:abcdefg_hijklmnop/42",
    ):
        rig.client.set_channel(alice, AppriseChannel(urls=[url], untrusted=True))

    for url in (
        f"json://{local}",
        f"ntfy://{local}",
        f"ntfy://topic,json://{local}",
        "slack://a/b/c?template=x",
    ):
        with pytest.raises(BadInput, match="Only the operator"):
            rig.client.set_channel(alice, AppriseChannel(urls=[url], untrusted=True))

    assert try_out(rig, AppriseChannel(urls=[f"json://{local}"], untrusted=True)).result is Result.REJECTED
    assert receiver.received == []


@pytest.mark.parametrize(
    "url",
    [
        "https://hooks..test/x",
        "https://.test/x",
        f"https://{'a' * 64}.test/x",
        "https://hooks.test:0/x",
        "https://127.1/x",
        "https://me:%E2%82%AC@hooks.test/x",
        "https://m%3Ae:pw@hooks.test/x",
    ],
)
def test_a_webhook_that_can_never_be_called_is_refused_at_once(rig, box, monkeypatch, url):
    made_up_names(monkeypatch)
    rig.enrol(box)

    refuse(rig, 2, "not valid", "channel", "set", "webhook", url)
    monkeypatch.setenv("SENDLATER_WEBHOOK_URL", url)
    monkeypatch.setenv("SENDLATER_WEBHOOK_SECRET", new_webhook_secret())
    refuse(rig, 2, "SENDLATER_WEBHOOK_URL is not valid", "list")


def test_such_a_webhook_that_is_already_stored_fails_by_name_and_pauses_nobody(rig, box, monkeypatch):
    made_up_names(monkeypatch)
    rig.enrol(box)

    outcome = try_out(rig, WebhookChannel(url="https://hooks..test/x", secret=new_webhook_secret()))

    assert outcome == Setback(Result.REJECTED, "address_malformed")


def test_a_webhook_is_sent_as_it_was_given_and_its_secret_needs_no_padding(rig, box):
    class Watching(WebhookReceiver):
        async def handler(self, request):
            self.target = request.raw_path
            return await super().handler(request)

    rig.enrol(box)
    with Watching() as receiver:
        assert receiver.secret.endswith("=")
        url = f"{receiver.url}/a%2Fb?sp=%2Ftriggers%2Fmanual&sig=a%2Bb%3D"
        succeed(rig, "channel", "set", "webhook", url, "--secret", receiver.secret.rstrip("="))
        succeed(rig, "channel", "test")

    [sent] = receiver.received
    assert url.endswith(receiver.target)
    assert Webhook(receiver.secret).verify(sent.body, dict(sent.headers))["type"] == "channel.test"


@pytest.mark.parametrize("between", [",", ", ", " "])
def test_apprise_addresses_that_are_joined_are_two(rig, box, receiver, between):
    rig.enrol(box)
    with WebhookReceiver() as second:
        for each in (receiver, second):
            each.fail_next(200)
        joined = between.join(each.url.replace("http://", "json://") for each in (receiver, second))
        succeed(rig, "channel", "set", "apprise", joined)
        succeed(rig, "channel", "test")

    assert (len(receiver.received), len(second.received)) == (1, 1)
    refuse(
        rig,
        2,
        "21 addresses",
        "channel",
        "set",
        "apprise",
        between.join(f"json://127.0.0.1/{n}" for n in range(21)),
    )
