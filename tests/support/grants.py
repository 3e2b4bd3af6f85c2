"""What the tests of staying signed in share."""

import json

from dispatch.model.deliveries import Kind
from dispatch.model.holders import HolderState
from tests.support.pipeline import requests
from tests.support.waiting import wait_until


def grant_of(rig, name="alice"):
    return rig.client.holder(name).bundle.grant.session_grant


def first_grant(holder):
    return holder.bundle["grant"]["session_grant"]


def reach_half_life(rig):
    rig.sql("UPDATE holders SET refresh_at = 1")
    rig.sql("UPDATE duties SET due_at = 1 WHERE duty = 'refresh'")


def wait_for_successor(rig, holder):
    wait_until(lambda: grant_of(rig, holder.name) != first_grant(holder), what="a new grant")


def wait_for_pause(rig, name="alice"):
    wait_until(lambda: state_of(rig, name) is HolderState.PAUSED, what="the holder to be paused")


def state_of(rig, name="alice"):
    return rig.client.holder_view(name).state


def refreshes(box):
    return [request.status for request in requests(box, "refresh")]


def stored_requests(rig):
    """A list of each refresh request that an engine has stored from now on."""
    stored = []
    rig.hooks.after["begin_refresh"].append(lambda _, request: stored.append(json.loads(request)))
    return stored


def notices(rig):
    """The holder of each notice."""
    return [notice.holder for notice in rig.deliveries(Kind.NOTICE)]


def refusals(box):
    return [request.operation for request in box.requests if request.status == 401]
