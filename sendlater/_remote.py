"""The form that has only a server's address and a holder's token."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from datetime import timedelta
from urllib.parse import quote

from dispatch.errors import BadInput, Forbidden, NotFound, argument, command
from dispatch.model.directory import is_id
from dispatch.protocol.canonical import JsonObject
from sendlater._form import Action, Key, SeriesAction
from sendlater._http import Http, Server
from sendlater._requests import (
    MILLISECOND,
    Change,
    Days,
    Message,
    Reminder,
    Request,
    Rhythm,
    SeriesChange,
    Span,
    When,
    Which,
    in_words,
)

# Anything else could lead a path to another route.
_ID = re.compile(r"[\w:-]{1,80}", re.ASCII)


@asynccontextmanager
async def open_remote(server: Server, holder: str | None) -> AsyncIterator["Remote"]:
    http = Http(server)
    try:
        yield Remote(http, await _holder_of_token(http, holder))
    finally:
        await http.close()


async def _holder_of_token(http: Http, expected: str | None) -> str:
    try:
        me = await http.get("/v1/me")
    except NotFound:
        raise http.not_sendlater(404) from None
    if me.get("role") == "operator":
        raise Forbidden("That is an operator's token", f"use one from {command('token create', 'holder')}")
    if not isinstance(holder := me.get("holder"), str):
        raise http.not_sendlater(200)
    if expected not in (None, holder):
        cause = f"The token is for {holder}, and not for {expected!r}"
        raise BadInput(cause, f"leave out {argument('holder')}, or use their token", code=NotFound.code)
    return holder


class Remote:
    def __init__(self, http: Http, holder: str) -> None:
        self._http = http
        self.holder = holder

    async def schedule(self, what: Message | Reminder, at: When, key: Key) -> JsonObject:
        path = "/v1/messages" if isinstance(what, Message) else "/v1/reminders"
        header = {"Idempotency-Key": quote(key.text, safe="", errors="surrogatepass")}
        return await self._http.request("POST", path, _members(what) | {"at": in_words(at, "at")}, header)

    async def edit(self, delivery_id: str, change: Change) -> JsonObject:
        body = _members(change) | {"at": in_words(change.at, "at")}
        return await self._http.request("PATCH", self._delivery(delivery_id), body)

    async def act(self, delivery_id: str, action: Action) -> JsonObject:
        if action == "cancel":
            return await self._http.request("DELETE", self._delivery(delivery_id))
        return await self._http.request("POST", f"{self._delivery(delivery_id)}/{action.replace('_', '-')}")

    async def get(self, delivery_id: str) -> JsonObject:
        return await self._http.get(self._delivery(delivery_id))

    async def find(self, key: str) -> JsonObject | None:
        return next(iter(await self._items("/v1/deliveries", key=key)), None)

    async def page(self, which: Which, limit: int, after: str | None) -> tuple[list[JsonObject], str | None]:
        page = await self._http.get("/v1/deliveries", **_members(which), limit=limit, after=after)
        return page["items"], page["next_cursor"]

    async def agenda(self, span: Span) -> list[JsonObject]:
        return await self._items("/v1/agenda", **_members(span))

    async def strands(self) -> list[JsonObject]:
        return await self._items("/v1/strands")

    async def start_series(self, what: Message | Reminder, rhythm: Rhythm) -> JsonObject:
        return await self._http.request("POST", "/v1/series", _members(what) | _members(rhythm))

    async def list_series(self) -> list[JsonObject]:
        return await self._items("/v1/series")

    async def get_series(self, series_id: str) -> JsonObject:
        return await self._http.get(self._series(series_id))

    async def edit_series(self, series_id: str, change: SeriesChange) -> JsonObject:
        return await self._http.request("PATCH", self._series(series_id), _members(change))

    async def act_on_series(self, series_id: str, action: SeriesAction) -> JsonObject:
        if action == "stop":
            return await self._http.request("DELETE", self._series(series_id))
        return await self._http.request("POST", f"{self._series(series_id)}/{action}")

    async def skip(self, series_id: str, days: Days) -> JsonObject:
        return await self._http.request("POST", f"{self._series(series_id)}/skip", _members(days))

    async def unskip(self, series_id: str, days: Days) -> JsonObject:
        return await self._http.request("POST", f"{self._series(series_id)}/unskip", _members(days))

    async def _items(self, path: str, **query: object) -> list[JsonObject]:
        items: list[JsonObject] = (await self._http.get(path, **query))["items"]
        return items

    def _delivery(self, delivery_id: str) -> str:
        return f"/v1/deliveries/{self._in_path('delivery', delivery_id)}"

    def _series(self, series_id: str) -> str:
        return f"/v1/series/{self._in_path('series', series_id)}"

    def _in_path(self, noun: str, given: str) -> str:
        if not _ID.fullmatch(given):
            raise NotFound(f"{self.holder} has no {noun} with the id {given[:80]!r}")
        return given


def _members(request: Request) -> JsonObject:
    match request:
        case Days():
            return {"at": request.at, "from": request.since, "through": request.through}
        # Free text may be longer than a target is allowed to be.
        case Reminder(target, note) if not (note or is_id(target) or target.startswith("#")):
            return {"note": target}
    return {
        name: f"{value // MILLISECOND}ms" if isinstance(value, timedelta) else value
        for name, value in asdict(request).items()
        if value is not None
    }
