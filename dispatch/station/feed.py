"""One long poll of a holder's change feed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from dispatch.model.entries import Entry
from dispatch.model.outcomes import Setback
from dispatch.protocol.canonical import JsonObject
from dispatch.station.account_data import is_revision
from dispatch.station.answers import MALFORMED
from dispatch.station.device_queue import QueuePage, parse_page
from dispatch.station.link import Operation
from dispatch.station.session import Session
from dispatch.station.slices import walk
from dispatch.station.transport import MIB, Reply
from dispatch.when.durations import HOUR, SECOND

SUBSCRIBE_ID = "ak.self.account.stream.subscribe.v1"
SUBSCRIBE_PATH = "/_arkret/self/account/subscribe"
LOST_PLACE = frozenset(
    {
        "cursor_expired",
        "cursor_integrity_invalid",
        "cursor_invalid",
        "cursor_revoked",
        # The cursor is the only parameter that varies.
        "param_invalid",
        "stream_resync_required",
    }
)

# A Station ends an idle poll after 30 s.
_POLL = Operation("subscribe", SUBSCRIBE_ID, "GET", 17 * MIB, extra_time=30 * SECOND, throttles_station=False)
_CURSOR = re.compile(r"[!-~]{1,4096}")


class FrameKind(StrEnum):
    DELTA = "delta"
    CHECKPOINT = "checkpoint"
    FRONTIER = "frontier"
    CATCHUP_COMPLETE = "catchup_complete"
    DROPPED = "dropped"
    RESYNC_REQUIRED = "resync_required"
    UNAUTHORIZED = "unauthorized"


_WITHOUT_CURSOR = (FrameKind.RESYNC_REQUIRED, FrameKind.UNAUTHORIZED)


@dataclass(frozen=True, slots=True)
class Frame:
    kind: FrameKind
    cursor: str | None
    entries: Sequence[Entry] = ()
    completes_baseline: bool = False
    reconnect_after: int = 0
    queue_page: QueuePage | None = None


async def poll(session: Session, cursor: str | None) -> list[Frame] | Setback:
    """Without a cursor the Station begins a baseline of the live entries."""
    query = {"catchup": "true"} if cursor is None else {"after": cursor, "catchup": "true"}
    reply = await session.call(_POLL, SUBSCRIBE_PATH, query=query)
    if not (isinstance(reply, Reply) and reply.status == 200):
        return session.refusal(reply)
    return await read_frames(reply)


async def read_frames(reply: Reply) -> list[Frame] | Setback:
    """All or nothing: moving the cursor past a frame that we could not read would lose its writes."""
    try:
        frames = [await _frame(line) async for line in walk(reply.lines())]
    except (AttributeError, KeyError, TypeError):
        return MALFORMED
    return [frame for frame in frames if frame] if frames else MALFORMED


async def _frame(line: JsonObject) -> Frame | None:
    if line["kind"] not in tuple(FrameKind):
        return None
    kind = FrameKind(line["kind"])
    cursor = None if kind in _WITHOUT_CURSOR else line["cursor"]
    if kind not in _WITHOUT_CURSOR and not _CURSOR.fullmatch(cursor or ""):
        raise TypeError
    events = (line.get("account_data") or {}).get("events") or []
    delay = line.get("reconnect_after_ms")
    return Frame(
        kind,
        cursor,
        [_entry(event["payload"]) async for event in walk(events) if event["kind"] == "ak.account_data.set"],
        "account_data_events" in ((line.get("baseline") or {}).get("completed_channels") or []),
        min(max(delay, 0), HOUR) if type(delay) is int else 0,
        parse_page(line.get("to_device")),
    )


def _entry(write: JsonObject) -> Entry:
    if not (isinstance(write["key"], str) and is_revision(write["expected_server_revision"])):
        raise TypeError
    content = write.get("encrypted_payload", write.get("body"))
    return Entry(
        write["key"], write["expected_server_revision"] + 1, write.get("tombstone") is not True, content
    )
