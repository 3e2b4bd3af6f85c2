"""Webhook, blind push and Apprise, each frozen and retried like a send."""

import json
import threading

import pytest
from standardwebhooks import Webhook

from dispatch.channels.apprise import THREADS_PER_HOLDER
from dispatch.model.deliveries import Kind, State
from sandbox import WebhookReceiver, faults
from tests.support.commands import TARGET, push_command, refuse, succeed, use_webhook
from tests.support.pipeline import ago
from tests.support.waiting import wait_until


def due_reminder(rig, holder):
    holder.app.remind(TARGET, ago(1), "dentist")
    rig.sync()
    return rig.deliveries(Kind.REMINDER)[-1].id


def apprise_url(receiver):
    return receiver.url.replace("http://", "json://")


def test_a_webhook_is_retried_with_the_same_id_and_body_and_follows_no_redirect(any_rig, box, receiver):
    firing = due_reminder(any_rig, any_rig.enrol(box))
    use_webhook(any_rig, receiver)
    with WebhookReceiver() as elsewhere:
        receiver.fail_next(500)
        receiver.fail_next(307, headers={"Location": elsewhere.url})
        any_rig.start()
        any_rig.wait_for(firing, State.SENT)

    assert elsewhere.received == []
    assert [(hook.status, hook.verified) for hook in receiver.received] == [
        (500, True),
        (307, True),
        (204, True),
    ]
    assert len({(hook.headers["webhook-id"], hook.body) for hook in receiver.received}) == 1
    assert any_rig.results(firing) == ["retryable", "retryable", "committed"]


def test_a_receiver_that_is_gone_for_good_is_not_asked_again(rig, box, receiver):
    firing = due_reminder(rig, rig.enrol(box))
    use_webhook(rig, receiver)
    receiver.fail_next(410)
    rig.start()

    assert rig.wait_for(firing, State.FAILED).reason == "http_410"
    assert len(receiver.received) == 1


def test_what_was_frozen_for_a_revealing_channel_goes_to_no_other(rig, box, receiver):
    firing = due_reminder(rig, rig.enrol(box))
    use_webhook(rig, receiver, "--reveal")
    receiver.fail_next(500, times=1000)
    engine = rig.start()
    wait_until(lambda: "retryable" in rig.results(firing), what="a failed attempt")
    engine.stop()

    with WebhookReceiver() as blind:
        use_webhook(rig, blind)
        rig.start()
        assert rig.wait_for(firing, State.FAILED).reason == "channel_changed"

    revealed = {"holder": "alice", "id": firing, "note": "dentist", "target_ref": TARGET}
    assert (receiver.received[0].json["data"], blind.received) == (revealed, [])


def test_the_default_channel_serves_a_holder_who_has_none_of_their_own(make_rig, sqlite_url, box, receiver):
    rig = make_rig(sqlite_url, webhook_url=receiver.url, webhook_secret=receiver.secret)
    alice = rig.enrol(box)
    with WebhookReceiver() as own:
        use_webhook(rig, own)
        succeed(rig, "channel", "test")
        assert [succeed(rig, "channel", "clear")["channel"] for _ in range(2)] == [None, None]
        firing = due_reminder(rig, alice)
        rig.start()
        rig.wait_for(firing, State.SENT)

    assert [hook.json["type"] for hook in own.received] == ["channel.test"]
    assert [(hook.json["type"], hook.verified) for hook in receiver.received] == [("reminder.due", True)]


def test_a_made_secret_signs_the_test_and_a_refusal_of_it_is_reported(rig, box, receiver):
    rig.enrol(box)
    refuse(rig, 2, "has no channel", "channel", "test")
    secret = succeed(rig, "channel", "set", "webhook", receiver.url)["secret"]

    refuse(rig, 1, "http_401", "channel", "test")

    [hook] = receiver.received
    assert Webhook(secret).verify(hook.body, dict(hook.headers))["type"] == "channel.test"
    assert succeed(rig, "holder", "list")["items"][0]["channel"] == "webhook"


def test_a_bad_channel_is_refused_without_quoting_it_and_the_old_one_stays(rig, box, receiver, tmp_path):
    alice = rig.enrol(box)
    use_webhook(rig, receiver)
    push = push_command(box, alice, tmp_path)
    (tmp_path / "short.key").write_text("hush")
    bad = {
        "url is not valid": ("webhook", "hush"),
        "secret is not valid": ("webhook", receiver.url, "--secret", "whsec_hush"),
        "plain HTTP": ("webhook", "http://receiver.invalid/hush"),
        "address 2": ("apprise", apprise_url(receiver), "nonesuch://hush"),
        "target is not valid": (*push[2:], "--target", "hush"),
        "devices is not valid": (*push[2:], "--device", "hush"),
        "key is not valid": (*push[2:], "--key-file", tmp_path / "short.key"),
        "cannot be read": (*push[2:], "--key-file", tmp_path / "absent.key"),
    }

    for words, arguments in bad.items():
        assert "hush" not in refuse(rig, 2, words, "channel", "set", *arguments).err

    succeed(rig, "channel", "test")
    assert [hook.verified for hook in receiver.received] == [True]


def test_a_blind_push_whose_reply_is_lost_wakes_the_device_once(rig, box, tmp_path):
    alice = rig.enrol(box)
    firing = due_reminder(rig, alice)
    succeed(rig, *push_command(box, alice, tmp_path))
    box.inject(faults.DropReply(), "push")
    rig.start()

    rig.wait_for(firing, State.SENT)

    [push] = box.pushes
    assert (push.wakeup_kind, push.device_ids) == ("reminder", (alice.app.device_id,))
    assert rig.results(firing) == ["unknown", "duplicate"]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (faults.Rejected("push_token_unknown"), "push_token_unknown"),
        (faults.Problem(401, "unauthenticated"), "unauthenticated"),
    ],
)
def test_a_refused_push_fails_and_leaves_the_holder_active(rig, box, tmp_path, fault, reason):
    alice = rig.enrol(box)
    firing = due_reminder(rig, alice)
    succeed(rig, *push_command(box, alice, tmp_path))
    box.inject(fault, "push")
    rig.start()

    assert rig.wait_for(firing, State.FAILED).reason == reason
    assert rig.views.holders()[0].state == "active"


@pytest.mark.parametrize("body", ["", "[]", '{"outcomes": []}', '{"outcomes": [7]}'])
def test_a_gateways_empty_answer_is_not_a_wake_up(rig, box, tmp_path, body):
    succeed(rig, *push_command(box, rig.enrol(box), tmp_path))
    box.inject(faults.RawReply(200, body), "push")

    refuse(rig, 1, "malformed_reply", "channel", "test")


@pytest.mark.parametrize("options", [(), ("--reveal",)], ids=["blind", "revealing"])
def test_apprise_delivers_a_sentence_and_tries_again_after_a_failure(rig, box, receiver, options):
    firing = due_reminder(rig, rig.enrol(box))
    succeed(rig, "channel", "set", "apprise", apprise_url(receiver), *options)
    # Apprise signs nothing, so the receiver has to be told to accept it.
    receiver.fail_next(500)
    receiver.fail_next(200)
    rig.start()

    rig.wait_for(firing, State.SENT)

    first, second = (json.loads(hook.body) for hook in receiver.received)
    assert (first["message"], second["title"]) == (second["message"], "Reminder (alice)")
    assert ("dentist" in second["message"], TARGET in second["message"]) == (bool(options),) * 2
    assert rig.results(firing) == ["unknown", "committed"]


def test_a_revealed_note_stays_text_in_a_chat_and_is_unchanged_elsewhere(rig, box, receiver):
    note = "@channel *now*: [see](x) ann@example.org\n# soon"
    rig.enrol(box).app.remind(TARGET, ago(1), note)
    rig.sync()
    chat = receiver.url.replace("http://", "mmost://").rstrip("/") + "/" + "t" * 26
    succeed(rig, "channel", "set", "apprise", chat, apprise_url(receiver), "--reveal")
    receiver.fail_next(200)
    receiver.fail_next(200)
    rig.start()

    rig.wait_for(rig.deliveries(Kind.REMINDER)[0].id, State.SENT)

    in_chat, elsewhere = (json.loads(hook.body) for hook in receiver.received)
    assert "@\u200bchannel \\*now\\*: \\[see\\](x) ann@example.org\n\\# soon" in in_chat["text"]
    assert note in elsewhere["message"]


def test_one_holders_hanging_apprise_service_leaves_threads_for_the_others(rig, box, monkeypatch):
    hanging, entered = threading.Event(), []

    def notify(url, _wakeup):
        entered.append(url)
        return "bob" in url or hanging.wait(60)

    monkeypatch.setattr("dispatch.channels.apprise._notify", notify)
    alice, bob = rig.enrol(box), rig.enrol(box, "bob")
    for name in ("alice", "bob"):
        succeed(rig, "channel", "set", "apprise", f"json://127.0.0.1/{name}", "--holder", name)
    for number in range(10):
        alice.app.remind(f"ak:message:{number:044}", ago(9))
    rig.start()
    wait_until(lambda: len(entered) >= THREADS_PER_HOLDER)

    rig.wait_for(due_reminder(rig, bob), State.SENT)

    assert len(entered) == THREADS_PER_HOLDER + 1
    hanging.set()


def test_an_apprise_address_that_is_not_text_is_refused(rig, box):
    rig.enrol(box)

    refuse(rig, 2, "address 1", "channel", "set", "apprise", "json://127.0.0.1/\udcff")


def test_only_the_apprise_address_that_failed_is_tried_again_even_by_another_worker(any_rig, box, receiver):
    firing = due_reminder(any_rig, any_rig.enrol(box))
    with WebhookReceiver() as failing:
        succeed(any_rig, "channel", "set", "apprise", apprise_url(failing), apprise_url(receiver))
        receiver.fail_next(200, times=100)
        engine = any_rig.start()
        wait_until(lambda: any_rig.results(firing).count("unknown") >= 2, what="a failed retry")
        engine.stop()

        failing.fail_next(200)
        any_rig.start()
        any_rig.wait_for(firing, State.SENT)

    assert (len(receiver.received), len(failing.received)) == (1, len(any_rig.results(firing)))
