import time

import pytest
from aiohttp import web
from standardwebhooks import Webhook, WebhookVerificationError

from dispatch.model.deliveries import Kind, State
from sandbox import WebhookReceiver
from tests.support.commands import TARGET, heard, send, succeed, use_webhook
from tests.support.events import Hanging, cancelled, listed, subscribe, taken, wait_until_pushed
from tests.support.waiting import wait_until


def test_a_receiver_gets_the_signed_event_and_the_channel_keeps_its_reminder(any_rig, box, receiver):
    rig, alice = any_rig, any_rig.enrol(box)
    with WebhookReceiver() as channel:
        use_webhook(rig, channel)
        cancelled(rig, alice)
        subscribe(rig, receiver)
        sent = alice.app.schedule("a private text", time.time())
        alice.app.remind(TARGET, time.time(), "a private note")
        rig.start()
        wait_until(lambda: len(taken(receiver)) == 2)
        wait_until_pushed(rig)

        assert [kind for kind, _ in heard(rig, channel)] == ["reminder.due"]
    [hook] = [hook for hook in receiver.received if hook.json["data"]["id"] == sent]
    shown = succeed(rig, "show", sent)
    assert hook.json.keys() == {"id", "type", "timestamp", "data"}
    assert (hook.json["type"], hook.headers["webhook-id"]) == ("delivery.sent", hook.json["id"])
    assert hook.json["data"].items() <= shown.items()
    pulled = {event.id: event.as_json() for event in rig.client.events(None).events[1:]}
    assert {hook.json["id"]: hook.json for hook in receiver.received} == pulled
    assert not any(word in hook.body for hook in receiver.received for word in (b"private", TARGET.encode()))
    assert rig.metric("event_pushes_total", result="taken") == 2


def test_a_holders_subscription_gets_only_theirs_and_one_for_all_gets_later_holders_too(
    any_rig, box, receiver
):
    rig, alice = any_rig, any_rig.enrol(box)
    with WebhookReceiver() as for_all:
        subscribe(rig, receiver, "--holder", "alice")
        subscribe(rig, for_all)
        hers, his = cancelled(rig, alice), cancelled(rig, rig.enrol(box, "bob"))
        rig.start()
        rig.start()
        wait_until_pushed(rig)

        assert (taken(receiver), sorted(taken(for_all))) == ([hers], sorted([hers, his]))
    wait_until(lambda: not rig.store.tick({}).has_events, what="the subscriptions to rest")


def test_every_event_outlasts_an_outage_with_its_id_and_bytes(any_rig, box, receiver):
    rig, alice = any_rig, any_rig.enrol(box)
    subscribe(rig, receiver)
    ended = [cancelled(rig, alice) for _ in range(3)]
    receiver.fail_next(503, times=7)

    rig.start()
    wait_until_pushed(rig)

    assert sorted(taken(receiver)) == sorted(ended)
    assert len({(hook.headers["webhook-id"], hook.body) for hook in receiver.received}) == 3
    assert rig.metric("event_pushes_total", result="refused") == 7
    assert (listed(rig)["state"], listed(rig)["reason"]) == ("active", None)


class Picky(WebhookReceiver):
    """Refuses the first event that it is sent, every time."""

    minded = None
    refusals = 0

    async def handler(self, request):
        self.minded = self.minded or request.headers["webhook-id"]
        if request.headers["webhook-id"] != self.minded:
            return await super().handler(request)
        self.refusals += 1
        return web.Response(status=400)


def test_an_event_that_is_always_refused_holds_up_no_other(rig, alice):
    with Picky() as picky:
        subscribe(rig, picky)
        cancelled(rig, alice)
        rig.start()
        wait_until(lambda: picky.refusals > 1)

        later = [cancelled(rig, alice) for _ in range(3)]

        wait_until(lambda: sorted(taken(picky)) == sorted(later))
        assert (listed(rig)["state"], listed(rig)["reason"]) == ("failing", "http_400")
        assert listed(rig)["behind_since"] == rig.client.events(None).events[0].as_json()["timestamp"]

        rig.client.prune(0, 0)

        wait_until_pushed(rig)
        assert (listed(rig)["state"], listed(rig)["missed"]) == ("active", 1)


def test_hanging_receivers_hold_up_no_message_reminder_or_other_subscription(
    make_rig, any_url, box, receiver
):
    rig = make_rig(any_url, request_timeout="5m")
    alice = rig.enrol(box)
    with Hanging() as hanging, WebhookReceiver() as channel:
        use_webhook(rig, channel)
        for _ in range(9):
            subscribe(rig, hanging)
            subscribe(rig, hanging, "--holder", "alice")
        subscribe(rig, receiver)
        cancelled(rig, alice)
        rig.start()
        wait_until(lambda: hanging.in_hand == 18)

        succeed(rig, "send-now", message := send(rig, alice))
        succeed(rig, "remind", TARGET, "--at", "now")

        wait_until(lambda: len(taken(receiver)) == 3)
        assert (rig.delivery(message).state, rig.deliveries(Kind.REMINDER)[0].state) == (State.SENT,) * 2
        assert (hanging.in_hand, hanging.received) == (18, [])

        # A worker that stops gives its leases back, or the next one would wait for five minutes.
        rig.stop()
        hanging.hangs = False
        rig.start()
        wait_until_pushed(rig)


def test_410_disables_and_resuming_delivers_all_that_was_owed(any_rig, box, receiver):
    rig, alice = any_rig, any_rig.enrol(box)
    subscription = subscribe(rig, receiver)
    receiver.fail_next(410)
    ended = [cancelled(rig, alice)]
    rig.start()
    wait_until(lambda: listed(rig)["state"] == "disabled")
    ended.append(cancelled(rig, alice))
    wait_until(lambda: not rig.store.tick({}).has_events, what="the new event to be numbered")
    assert (listed(rig)["reason"], len(receiver.received)) == ("http_410", 1)

    assert succeed(rig, "subscription", "resume", subscription)["state"] == "active"

    wait_until_pushed(rig)
    assert taken(receiver) == ended


def test_a_named_wait_stops_all_pushing_until_it_is_ended(rig, alice, receiver):
    subscription = subscribe(rig, receiver)
    receiver.fail_next(429, headers={"Retry-After": "600"})
    cancelled(rig, alice)
    rig.start()
    wait_until(lambda: rig.sql("SELECT due_at FROM subscriptions")[0].due_at > rig.store.now() + 500_000)
    cancelled(rig, alice)
    wait_until(lambda: not rig.store.tick({}).has_events)
    assert len(receiver.received) == 1

    succeed(rig, "subscription", "resume", subscription)

    wait_until(lambda: len(taken(receiver)) == 2)


def test_a_receiver_that_takes_nothing_for_the_retry_limit_is_disabled(make_rig, sqlite_url, box, receiver):
    rig = make_rig(sqlite_url, retry_for="1s", retry_base="5ms")
    subscribe(rig, receiver)
    receiver.fail_next(500, times=1000)
    cancelled(rig, rig.enrol(box))

    rig.start()

    wait_until(lambda: listed(rig)["state"] == "disabled")
    assert receiver.received[-1].received_at - receiver.received[0].received_at > 0.5
    assert listed(rig)["reason"] == "http_500"


def test_a_wait_that_a_fast_clock_left_behind_is_over(rig, alice, receiver):
    subscribe(rig, receiver)
    rig.sql("UPDATE subscriptions SET due_at = :at", at=rig.store.now() + 86_400_000)
    ended = cancelled(rig, alice)

    rig.start()

    wait_until(lambda: taken(receiver) == [ended])


def test_both_secrets_sign_during_the_overlap_and_only_the_new_one_after_it(rig, alice, receiver):
    def next_hook():
        before = len(receiver.received)
        cancelled(rig, alice)
        return wait_until(lambda: receiver.received[before:])[0]

    subscription = subscribe(rig, receiver)
    rig.start()
    new = succeed(rig, "subscription", "rotate", subscription)["secret"]
    succeed(rig, "subscription", "rotate", subscription, "--secret", new)

    hook = next_hook()
    assert Webhook(new).verify(hook.body, dict(hook.headers)) == hook.json
    assert hook.verified

    wait_until_pushed(rig)
    newest = succeed(rig, "subscription", "rotate", subscription, "--overlap", "0s")["secret"]

    hook = next_hook()
    assert Webhook(newest).verify(hook.body, dict(hook.headers)) == hook.json
    with pytest.raises(WebhookVerificationError):
        Webhook(new).verify(hook.body, dict(hook.headers))
    assert not hook.verified


def test_a_damaged_subscription_is_disabled_and_the_others_go_on(rig, alice, receiver):
    damaged = subscribe(rig, receiver)
    rig.sql("UPDATE subscriptions SET receiver = data_key")
    subscribe(rig, receiver)
    ended = cancelled(rig, alice)

    rig.start()

    wait_until(lambda: taken(receiver) == [ended])
    first = succeed(rig, "subscription", "list")["items"][0]
    assert (first["state"], first["reason"], first["url"]) == ("disabled", "receiver_damaged", None)
    assert succeed(rig, "subscription", "remove", damaged)["id"] == damaged
