"""Makes outcome events and subscriptions in a rig, and reads what a receiver was sent."""

from tests.support.commands import send, succeed
from tests.support.waiting import wait_until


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
