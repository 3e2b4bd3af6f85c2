"""Emptying the device's queue at its Station, which refuses messages for the device once it is full.

The queue repeats what the feed brings, so sendlater reads nothing from it.
"""

import re
from dataclasses import dataclass, field

from dispatch.log import log
from dispatch.model.outcomes import Result
from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.station.link import Operation
from dispatch.station.session import Session
from dispatch.station.transport import Reply
from dispatch.when.durations import MINUTE

_ACKNOWLEDGE = Operation("acknowledge", "ak.self.device_messages.command.ack.v1", "POST")
_ACKNOWLEDGE_EVERY = 10 * MINUTE
# The earlier and the later dialect name the token differently.
_TOKEN_NAMES = ("ack_token", "acknowledgement_token")
_TOKEN = re.compile(r"[!-~]{1,4096}")
_FULL_PAGE = 100


@dataclass(frozen=True, slots=True)
class QueuePage:
    # The request that acknowledges this page and all before it.
    receipt: JsonObject = field(repr=False)
    length: int


def read_page(to_device: object) -> QueuePage | None:
    """Returns None for anything unusable, since the frame's entries are good without it."""
    if not isinstance(to_device, dict):
        return None
    deliveries = to_device.get("deliveries")
    for name in _TOKEN_NAMES:
        if isinstance(token := to_device.get(name), str) and _TOKEN.fullmatch(token):
            return QueuePage({name: token}, len(deliveries) if isinstance(deliveries, list) else 0)
    return None


async def acknowledge_when_due(session: Session, memo: JsonObject, pages: list[QueuePage]) -> None:
    """A page comes only once, so `memo` keeps its receipt until ten minutes or a page's worth have gathered."""
    now = session.link.clock.now()
    if pages:
        owed = memo.setdefault("queue", {"since": now, "length": 0})
        owed.update(receipt=pages[-1].receipt, length=owed["length"] + sum(page.length for page in pages))
    if (owed := memo.get("queue")) is None:
        return
    # A time in the future is from a clock that was wrong.
    if owed["length"] < _FULL_PAGE and 0 <= now - owed["since"] < _ACKNOWLEDGE_EVERY:
        return
    body = canonical.encode(owed["receipt"])
    reply = await session.call(_ACKNOWLEDGE, "/_arkret/self/device_messages/ack", body)
    if isinstance(reply, Reply) and 200 <= reply.status < 300:
        del memo["queue"]
    elif not (refusal := session.refusal(reply)).held_back:
        log.info("queue_not_acknowledged", holder=session.holder.name, reason=refusal.reason)
        owed.update(since=now, length=0)
        if refusal.result is Result.REJECTED:
            del memo["queue"]
