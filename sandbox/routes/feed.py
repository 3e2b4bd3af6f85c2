"""The change feed: a long poll that gives a baseline of live entries, then every later write."""

import asyncio
import contextlib
import math
import time
from functools import partial

from sandbox.routes.cursors import Cursors
from sandbox.state.accounts import GrantState
from sandbox.state.options import Dialect
from sandbox.state.realms import Realm
from sandbox.state.station import Station
from sandbox.wire.calls import Call, Reply
from sandbox.wire.encoding import Json, loose, parse_canonical
from sandbox.wire.problems import Refusal

EVENTS_PER_FRAME = 100

_CHANNEL = "account_data_events"
_PARAMETERS = {"after", "catchup", "filter", "replace_filter"}
_REALM_LIST = {Dialect.A: "realm_list", Dialect.B: "realm_list_parameters"}
# A full frame stays under 8 MiB, so stopping here keeps a reply under its 16 MiB.
_ENOUGH_BYTES = 8 << 20


async def subscribe(station: Station, call: Call) -> Reply:
    changed = asyncio.Event()
    watcher = partial(asyncio.get_running_loop().call_soon_threadsafe, changed.set)
    deadline = time.monotonic() + station.options.poll_seconds
    with station.lock:
        poll = _Poll(station, call)
        poll.account.feed.watchers.add(watcher)
    try:
        # An abandoned poll must not use up an interruption that is meant for a live one.
        while call.connected():
            changed.clear()
            remaining = deadline - time.monotonic()
            with station.lock:
                lines = poll.lines(last_chance=remaining <= 0)
            if lines:
                return Reply(200, b"".join(lines), content_type="application/x-ndjson")
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(remaining):
                    await changed.wait()
        return Reply(200, b"")
    finally:
        with station.lock:
            poll.account.feed.watchers.discard(watcher)


class _Poll:
    """A reader's place in the account's log of writes.

    The baseline is the log's first `cut` writes, less those already replaced or deleted by then.
    `position` runs through it and on into the deltas. `delivered` is the place in the device's queue.
    """

    def __init__(self, station: Station, call: Call) -> None:
        self.grant = station.authenticate(call)
        self.account = self.grant.account
        self.options, self.realms = station.options, station.ledger.realms
        query, realm_list = call.query, _REALM_LIST[station.options.dialect]
        if query.keys() - _PARAMETERS - {realm_list} or query.get("catchup", "true") not in ("true", "false"):
            raise Refusal(400, "param_invalid", "unknown parameter, or catchup is not true or false")
        if (wait := self.account.feed.closed_until - time.monotonic()) > 0:
            raise Refusal(429, "rate_limited", "reconnected too early", retry_after=str(math.ceil(wait)))
        self.catchup = query.get("catchup") == "true"
        self.cursors = Cursors(station.cursor_key, self.grant, loose(_object(call, "filter")).decode())
        self.cut, self.position, self.in_baseline = len(self.account.store.log), 0, True
        self.delivered = 0
        if "after" in query:
            self.cut, self.position, in_baseline, self.delivered = self.cursors.read(query["after"])
            self.in_baseline = bool(in_baseline)
        self.realm_list: Json | None = None
        if realm_list in query or (self.in_baseline and self.position == 0):
            cursors = Cursors(station.cursor_key, self.grant, "realm_list")
            self.realm_list = self._realm_page(cursors, _object(call, realm_list))

    def lines(self, last_chance: bool) -> list[bytes]:
        """The reply's lines, or none if there is nothing to say yet."""
        if self.grant.state is not GrantState.ACTIVE or self.grant.expired:
            return [_line({"kind": "unauthorized"})]
        if interruption := self._interruption():
            return [_line(interruption)]
        lines: list[bytes] = []
        while len(lines) < self.options.frames_per_reply and sum(map(len, lines)) < _ENOUGH_BYTES:
            if (frame := self._delta()) is None:
                break
            lines.append(_line(frame))
        if not lines and last_chance:
            lines = [_line({"kind": "heartbeat"}), _line({"kind": "checkpoint", "cursor": self._cursor()})]
        if lines and self.catchup:
            lines.append(_line({"kind": "catchup_complete", "cursor": self._cursor()}))
        return lines

    def _cursor(self) -> str:
        return self.cursors.issue(self.cut, self.position, self.in_baseline, self.delivered)

    def _interruption(self) -> Json | None:
        feed = self.account.feed
        frame, feed.interruption = feed.interruption, None
        if frame is None:
            return None
        feed.closed_until = time.monotonic() + frame.get("reconnect_after_ms", 0) / 1000
        return {**frame, "cursor": self._cursor()} if frame["kind"] == "dropped" else frame

    def _delta(self) -> Json | None:
        frame = self._baseline() if self.in_baseline else self._changes()
        device = self.grant.device
        to_device, self.delivered = device.inbox.page(self.delivered, device.id, self.options.dialect)
        if to_device:
            frame["to_device"] = to_device
        if self.realm_list:
            frame["realm_list"], self.realm_list = self.realm_list, None
        return {"kind": "delta", "cursor": self._cursor(), **frame} if frame else None

    def _baseline(self) -> Json:
        store = self.account.store
        events: list[Json] = []
        while self.position < self.cut and len(events) < EVENTS_PER_FRAME:
            if store.was_live(self.position, self.cut):
                events.append(store.log[self.position].event)
            self.position += 1
        self.in_baseline = self.position < self.cut
        baseline = {
            "snapshot_cursor": self.cursors.issue(self.cut, self.cut, False, self.delivered),
            "channels": [_CHANNEL],
            "completed_channels": [] if self.in_baseline else [_CHANNEL],
        }
        return {"account_data": {"events": events}, "baseline": baseline}

    def _changes(self) -> Json:
        writes = self.account.store.log[self.position : self.position + EVENTS_PER_FRAME]
        self.position += len(writes)
        # A real Station may keep only a key's last write, so readers must not count on the others.
        last = {write.key: write for write in writes}
        events = [write.event for write in writes if last[write.key] is write]
        return {"account_data": {"events": events}} if events else {}

    def _realm_page(self, cursors: Cursors, parameters: Json) -> Json:
        limit = parameters.get("limit", self.options.realms_per_page)
        if parameters.keys() - {"after", "limit"} or type(limit) is not int or not 1 <= limit <= 100:
            raise Refusal(400, "param_invalid", "the list of Realms takes after, and a limit of 1 to 100")
        realm_ids = self.account.realm_ids
        start, total = cursors.read(parameters["after"]) if "after" in parameters else (0, len(realm_ids))
        end = min(start + limit, total)
        items = [
            {"realm_id": realm_id, "membership": "join", "revision": n, "activity_position": n}
            | _summary(self.realms[realm_id])
            for n, realm_id in enumerate(realm_ids[start:end], start + 1)
        ]
        page = {"snapshot_cursor": cursors.issue(0, total), "snapshot_revision": total, "items": items}
        return {**page, "next_cursor": cursors.issue(end, total)} if end < total else page


def _summary(realm: Realm) -> Json:
    title = {"title": realm.profile.event["payload"]["title"]} if realm.profile else {}
    return title | ({"default_strand_id": realm.strands[0].id} if realm.strands else {})


def _object(call: Call, name: str) -> Json:
    with contextlib.suppress(Refusal):
        if isinstance(value := parse_canonical(call.query.get(name, "{}").encode()), dict):
            return value
    raise Refusal(400, "param_invalid", f"{name} must be a canonical JSON object")


def _line(frame: Json) -> bytes:
    return loose(frame) + b"\n"
