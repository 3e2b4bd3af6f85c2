"""Makes outcome events and subscriptions in a rig, and reads what a receiver was sent."""

import asyncio

from sandbox import WebhookReceiver
from tests.support.commands import send, succeed
from tests.support.waiting import wait_until


class Hanging(WebhookReceiver):
    in_hand = 0
    hangs = True

    async def handler(self, request):
        self.in_hand += 1
        while self.hangs:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        return await super().handler(request)


def cancelled(rig, holder):
    """The id of a message that has just ended."""
    return succeed(rig, "cancel", send(rig, holder))["id"]


def subscribe(rig, receiver, *options):
    return succeed(rig, "subscription", "add", receiver.url, "--secret", receiver.secret, *options)["id"]


def listed(rig):
    [only] = succeed(rig, "subscription", "list")["items"]
    return only


def taken(receiver):
    """The ids of the deliveries whose events the receiver has accepted."""
    return [hook.json["data"]["id"] for hook in receiver.received if hook.status == 204]


def wait_until_pushed(rig):
    rig.store.number_events()
    wait_until(
        lambda: not any(view.behind_since for view in rig.views.subscriptions(None)),
        what="events to be pushed",
    )
