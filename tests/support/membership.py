"""Follows a holder's device into the groups of the sandbox's encrypted scopes."""

from collections import Counter

from dispatch.model.groups import Standing
from dispatch.protocol.events import Scope
from tests.support.waiting import wait_until

# The sandbox's names for the requests that only membership makes.
GROUP_REQUESTS = (
    "upload_packages",
    "revoke_packages",
    "queue",
    "query_claim",
    "roster",
    "group_material",
    "consume",
)


def consenting(rig, box, name="alice"):
    holder = box.add_holder(name, encrypted=True)
    rig.add(holder.bundle)
    return holder


def membership(rig, room, name="alice"):
    return rig.store.membership(rig.client.holder_view(name).id, Scope(room.realm_id))


def wait_for_standing(rig, room, standing, reason=None, name="alice"):
    def reached():
        found = membership(rig, room, name)
        return found if found.standing is standing and reason in (None, found.reason) else None

    try:
        return wait_until(reached, 15, f"the group to be {standing} ({reason})")
    except AssertionError as error:
        raise AssertionError(f"{error}; it is {membership(rig, room, name)}") from None


def wait_in_step(rig, room, name="alice"):
    """Until the device has the root that the sandbox's own members have, and has read the stream to its end."""

    def reached():
        found = membership(rig, room, name)
        is_current = found.standing is Standing.JOINED and found.epoch.state_ref == room.state_ref
        return found if is_current and found.due_at > rig.store.now() else None

    try:
        found = wait_until(reached, 15, "the group's current epoch")
    except AssertionError as error:
        raise AssertionError(f"{error}; it is {membership(rig, room, name)}") from None
    assert (found.epoch.number, found.epoch.root.secret) == (room.epoch, room.root)
    return found


def ask(rig, room, name="alice", **options):
    rig.store.ask_for_group(rig.client.holder_view(name).id, Scope(room.realm_id), **options)


def wait_for_stock(holder):
    wait_until(lambda: holder.mls.packages["published"] == 8, what="eight KeyPackages")


def wait_until_rested(rig):
    """Until the groups duty has nothing left to do for now."""
    busy = "SELECT 1 FROM duties WHERE duty = 'groups' AND (token IS NOT NULL OR due_at < :soon)"
    wait_until(lambda: not rig.sql(busy, soon=rig.store.now() + 2000), what="the groups duty to rest")


def group_requests(box, since=0):
    return Counter(r.operation for r in box.requests[since:] if r.operation in GROUP_REQUESTS)
