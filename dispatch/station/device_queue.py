"""The device's queue at its Station. It brings Welcomes, and the Station refuses those once it is full.

Everything else in it repeats what the feed brings. One acknowledgement deletes a page and all before it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from dispatch.log import log
from dispatch.model.outcomes import Setback
from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.station.answers import MALFORMED
from dispatch.station.link import Operation
from dispatch.station.room import in_hand
from dispatch.station.session import Session
from dispatch.station.transport import MIB, Reply

FULL_PAGE = 100

_READ = Operation("read_queue", "ak.self.device_messages.read.list.v1", "GET", 10 * MIB)
_ACKNOWLEDGE = Operation("acknowledge", "ak.self.device_messages.command.ack.v1", "POST")
_PATH = "/_arkret/self/device_messages"
# The earlier and the later dialect name the token differently.
_TOKEN_NAMES = ("ack_token", "acknowledgement_token")
_TOKEN = re.compile(r"[!-~]{1,4096}")
_LONGEST_PAGE = 10 * FULL_PAGE


@dataclass(frozen=True, slots=True)
class QueuePage:
    # The request that acknowledges this page and all before it.
    receipt: JsonObject | None = field(repr=False)
    length: int
    # As they came, and not checked yet.
    welcomes: Sequence[object] = field(default=(), repr=False)
    next_cursor: str | None = None


def parse_page(page: object) -> QueuePage | None:
    """Returns None for anything unusable, since a frame's entries are good without its page."""
    if not isinstance(page, dict):
        return None
    deliveries = page["deliveries"] if isinstance(page.get("deliveries"), list) else []
    welcomes = [
        item.get("mls_welcome")
        for item in deliveries[:_LONGEST_PAGE]
        if isinstance(item, dict) and item.get("delivery_kind") == "mls_welcome"
    ]
    receipt = next(({name: page[name]} for name in _TOKEN_NAMES if _is_token(page.get(name))), None)
    cursor = page["next_cursor"] if page.get("has_more") and _is_token(page.get("next_cursor")) else None
    return QueuePage(receipt, len(deliveries), welcomes, cursor) if receipt or welcomes or cursor else None


async def read_queue(session: Session, after: str | None) -> QueuePage | Setback:
    """A page is returned only if all of it was looked at, so that acknowledging it can delete no unseen Welcome."""
    query = {"limit": str(FULL_PAGE)} | ({"after": after} if after else {})
    async with in_hand(session.call(_READ, _PATH, query=query)) as reply:
        if not (isinstance(reply, Reply) and reply.status == 200):
            return session.refusal(reply)
        page = reply.json()
        if not isinstance(page.get("deliveries"), list) or len(page["deliveries"]) > _LONGEST_PAGE:
            return MALFORMED
        if page.get("lost") is True:
            log.warning("queue_lost_items", holder=session.holder.name)
        return parse_page(page) or QueuePage(None, 0)


async def acknowledge(session: Session, receipt: JsonObject) -> Setback | None:
    reply = await session.call(_ACKNOWLEDGE, f"{_PATH}/ack", canonical.encode(receipt))
    if isinstance(reply, Reply) and 200 <= reply.status < 300:
        return None
    if not (refusal := session.refusal(reply)).held_back:
        log.info("queue_not_acknowledged", holder=session.holder.name, reason=refusal.reason)
    return refusal


def _is_token(value: object) -> bool:
    return isinstance(value, str) and bool(_TOKEN.fullmatch(value))
