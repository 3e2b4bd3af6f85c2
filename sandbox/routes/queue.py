"""A device's queue, read by itself. The change feed carries the same items."""

from sandbox.routes.cursors import Cursors
from sandbox.routes.paging import asked_limit
from sandbox.state.inbox import ITEMS_PER_PAGE, TOKEN_MEMBER
from sandbox.state.station import Station
from sandbox.wire.calls import Call, Reply, reply
from sandbox.wire.shapes import closed


def read_queue(station: Station, call: Call) -> Reply:
    grant = station.authenticate(call)
    device, cursors = grant.device, Cursors(station.cursor_key, grant, "queue")
    [position] = cursors.read(call.query["after"]) if "after" in call.query else [0]
    limit = min(asked_limit(call, ITEMS_PER_PAGE, 999), ITEMS_PER_PAGE)
    page, end = device.inbox.page(position, device.id, station.options.dialect, limit)
    if page is None:
        return reply({"deliveries": [], "has_more": False})
    return reply({**page, "next_cursor": cursors.issue(end), "has_more": end < device.inbox.end})


def acknowledge(station: Station, call: Call) -> Reply:
    inbox, member = station.authenticate(call).device.inbox, TOKEN_MEMBER[station.options.dialect]
    return reply({"pruned_count": inbox.acknowledge(str(closed(call.json, "the body", member)[member]))})
