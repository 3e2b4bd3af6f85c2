"""The routes that schedule one message or reminder."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Header, Response
from pydantic import Field

from dispatch.commands.schedule import NewMessage
from dispatch.errors import BadInput, argument, refusing
from dispatch.model.deliveries import DeliveryView
from dispatch.model.holders import Holder
from dispatch.protocol.canonical import JsonObject
from dispatch.when.durations import parse_duration
from dispatch.when.times import parse_when
from worker.documents import delivery_document
from worker.web.access import HolderVisit, Visit
from worker.web.v1.common import Body, Mentions, StrandName, Text, When, Words, Zone, v1_router, with_warnings
from worker.web.v1.models import ChangedDelivery

router = v1_router("Scheduling")

Key = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        description="Your own name for it, percent-encoded, so that a repeat schedules nothing. It never lapses.",
    ),
]
_CREATES: dict[str, Any] = {
    "status_code": 201,
    "response_model": ChangedDelivery,
    "response_description": "It is scheduled.",
    "responses": {200: {"model": ChangedDelivery, "description": "The key already names this delivery."}},
}


class Timed(Body):
    at: When
    tz: Zone | None = None


class Message(Timed):
    text: Text
    strand: StrandName | None = None
    to: Words | None = Field(
        None, description="In place of `strand`: the other person of a direct conversation."
    )
    markdown: bool = False
    mentions: Mentions = Field(default_factory=list)
    reply_to: Words | None = Field(None, description="The id of the message that it answers.")
    realm: Words | None = Field(None, description="The id of the Strand's Realm, to spare a search.")
    max_late: Words | None = Field(
        None, description="It expires rather than go later than this.", examples=["1h"]
    )

    def due(self, send_at: int) -> NewMessage:
        max_late = None if self.max_late is None else parse_duration(self.max_late)
        return NewMessage(
            self.text,
            self.strand or "",
            send_at,
            self.markdown,
            self.reply_to,
            self.realm,
            max_late,
            (*self.mentions,),
            to=self.to,
        )


class Reminder(Timed):
    note: Text | None = None
    target: Words | None = Field(None, description="The id of a message or the like, or a Strand's name.")

    def target_for(self, holder: Holder) -> str:
        if not (self.target or self.note):
            raise BadInput(
                "The reminder is about nothing", f"give {argument('note')} or {argument('target')}"
            )
        return self.target or holder.control_realm_id


@router.post("/v1/messages", **_CREATES)
async def schedule_message(
    visit: HolderVisit, body: Message, response: Response, key: Key = None
) -> JsonObject:
    def create(holder: Holder, due_at: int, key: str | None) -> Awaitable[DeliveryView]:
        return visit.commands.send(holder, body.due(due_at), key=key)

    return await _once(visit, body, key, response, create)


@router.post("/v1/reminders", **_CREATES)
async def set_reminder(visit: HolderVisit, body: Reminder, response: Response, key: Key = None) -> JsonObject:
    def create(holder: Holder, due_at: int, key: str | None) -> Awaitable[DeliveryView]:
        return visit.commands.remind(holder, body.target_for(holder), due_at, body.note or None, key=key)

    return await _once(visit, body, key, response, create)


async def _once(
    visit: Visit,
    timed: Timed,
    header: str | None,
    response: Response,
    create: Callable[[Holder, int, str | None], Awaitable[DeliveryView]],
) -> JsonObject:
    commands, key = visit.commands, None if header is None else _key_in(header)
    holder = await commands.holder(None)
    # A repeat succeeds even once its time is past.
    if key is not None and (earlier := await commands.find_by_key(holder, key)):
        response.status_code, due_at = 200, earlier.due_at
    else:
        now, zone = await commands.now(), holder.zone(timed.tz)
        try:
            due_at = parse_when(timed.at, now, zone, visit.warnings.append)
        except BadInput:
            # The first request may have reached the Station and not the database, and its time passed since.
            if key is None or not (earlier := await commands.find_by_key(holder, key, ask_station=True)):
                raise
            response.status_code, due_at = 200, earlier.due_at
    return with_warnings(visit, delivery_document(await create(holder, due_at, key)))


def _key_in(header: str) -> str:
    """A header's bytes arrive as Latin-1."""
    with refusing(UnicodeError, "Idempotency-Key is not UTF-8", "percent-encode it"):
        return unquote(header.encode("latin-1").decode(), errors="strict")
