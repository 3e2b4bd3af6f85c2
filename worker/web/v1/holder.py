"""The routes about the token's own holder: agenda, Strands, snoozes and the channel."""

from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field

from dispatch.commands.agenda import AgendaQuery
from dispatch.model.channels import MOST_APPRISE_ADDRESSES, new_webhook_secret, read_channel
from dispatch.protocol.canonical import JsonObject
from dispatch.when.spans import read_span, worded
from dispatch.when.times import parse_when
from worker.documents import agenda_document, channel_document, holder_document, strand_document, timestamp
from worker.web.access import HolderVisit
from worker.web.v1 import models
from worker.web.v1.common import Body, Input, StrandName, When, Words, Zone, v1_router, with_warnings

router = v1_router("Holder")


class Span(Input):
    since: When | None = Field(None, description="Else now, after whatever is overdue.")
    until: When | None = Field(None, description="Else a week on.")
    tz: Zone | None = None
    search: Words | None = Field(
        None, description="Words that must all be in the text or the conversation's name."
    )
    strand: StrandName | None = None


class Realms(Input):
    realm: list[Words] = Field(default_factory=list, max_length=20, description="Only these Realms, by id.")


class Snooze(Body):
    target: Words = Field(description="The id of a message or the like, or a Strand's name.")
    until: When
    tz: Zone | None = None


class NewChannel(Body):
    reveal: bool = Field(False, description="Lets a reminder carry its target and note.")


class Webhook(NewChannel):
    type: Literal["webhook"]
    url: Words = Field(description="It must be public, unless the operator allows its network.")
    secret: Words | None = Field(None, description="`whsec_…`. If it is left out, the answer has a new one.")


class Apprise(NewChannel):
    type: Literal["apprise"]
    urls: list[Words] = Field(
        min_length=1, max_length=MOST_APPRISE_ADDRESSES, description="Of services whose host is fixed."
    )


@router.get("/v1/holder", response_model=models.Holder)
async def show_own_holder(visit: HolderVisit) -> JsonObject:
    """Whether the token's holder is in good order, and if not, what must be done."""
    return holder_document(await visit.commands.holder_view(None))


@router.get("/v1/agenda", response_model=models.Agenda)
async def show_agenda(visit: HolderVisit, asked: Annotated[Span, Query()]) -> JsonObject:
    """Soonest first, with texts, and with series spelt out. It is audited."""
    holder, now = await visit.commands.holder(None), await visit.commands.now()
    zone, warn = holder.zone(asked.tz), visit.warnings.append
    since, until = read_span(asked.since, worded(asked.until, "in {}"), now, zone, warn)
    query = AgendaQuery(since=since, until=until, search=asked.search, strand=asked.strand)
    return with_warnings(visit, agenda_document(await visit.commands.agenda(holder, query)))


@router.get("/v1/strands", response_model=models.StrandList)
async def list_strands(visit: HolderVisit, asked: Annotated[Realms, Query()]) -> JsonObject:
    """Asks the Station, and says whether each can be sent to."""
    found = await visit.commands.strands(await visit.commands.holder(None), asked.realm)
    return {"items": [strand_document(strand) for strand in found]}


@router.post("/v1/snoozes", response_model=models.Snoozed)
async def snooze(visit: HolderVisit, body: Snooze) -> JsonObject:
    """Holds back the reminders about something."""
    holder, now = await visit.commands.holder(None), await visit.commands.now()
    until = parse_when(body.until, now, holder.zone(body.tz), visit.warnings.append)
    target = await visit.commands.snooze(holder, body.target, until)
    return with_warnings(visit, {"holder": holder.name, "target_ref": target, "until": timestamp(until)})


@router.get("/v1/channel", response_model=models.Channel)
async def show_channel(visit: HolderVisit) -> JsonObject:
    """How reminders and notices reach the holder. Its address and secret are never shown."""
    holder = await visit.commands.holder(None)
    return channel_document(holder.name, holder.channel, None)


@router.put("/v1/channel", response_model=models.Channel)
async def set_channel(
    visit: HolderVisit, body: Annotated[Webhook | Apprise, Field(discriminator="type")]
) -> JsonObject:
    """Replaces the holder's one channel."""
    made = new_webhook_secret() if isinstance(body, Webhook) and body.secret is None else None
    channel = read_channel(body.model_dump() | ({"secret": made} if made else {}), "see /openapi.json")
    holder = await visit.commands.holder_view(None)
    await visit.commands.set_channel(holder, channel)
    return channel_document(holder.name, channel, made)


@router.delete("/v1/channel", response_model=models.Channel)
async def clear_channel(visit: HolderVisit) -> JsonObject:
    holder = await visit.commands.holder_view(None)
    await visit.commands.set_channel(holder, None)
    return channel_document(holder.name, None, None)


@router.post("/v1/channel/test", response_model=models.ChannelTest)
async def test_channel(visit: HolderVisit) -> JsonObject:
    """Sends one wake-up now. The channel took it if `result` is `committed`."""
    holder = await visit.commands.holder(None)
    outcome = await visit.commands.test_channel(holder)
    return {"holder": holder.name, "result": outcome.result, "reason": outcome.reason}
