"""The routes that show and change deliveries."""

from typing import Annotated

from fastapi import Path, Query
from pydantic import Field

from dispatch.commands.edits import Edit, Shift, unasked_change_of_day
from dispatch.model.deliveries import DeliveryView, Kind, State
from dispatch.model.filters import DeliveryFilter
from dispatch.model.pages import position_of, split_page
from dispatch.protocol.canonical import JsonObject
from dispatch.when.spans import read_span
from dispatch.when.times import parse_when
from worker.documents import delivery_document, history_document, revealed_document, superseded_document
from worker.web.access import AnyVisit, HolderVisit, Visit
from worker.web.limits import LONGEST_PAGE
from worker.web.v1.common import (
    Body,
    Input,
    Mentions,
    Reveal,
    StrandName,
    Text,
    When,
    Words,
    Zone,
    v1_router,
    with_warnings,
)
from worker.web.v1.models import ChangedDelivery, DeliveryPage, ShownDelivery

router = v1_router("Deliveries")

DeliveryId = Annotated[str, Path(description="The whole id.")]
Whose = Annotated[Words | None, Query(description="For an operator, if several holders have that id.")]


class Which(Input):
    holder: Words | None = None
    state: State | None = None
    kind: Kind | None = None
    since: When | None = None
    until: When | None = None
    tz: Zone | None = None
    reason: Words | None = None
    station: Words | None = Field(None, description="The URL of the holders' Station.")
    overdue: bool = Field(False, description="Only what is late and still waiting.")

    async def as_filter(self, visit: Visit, strand: str | None = None) -> DeliveryFilter:
        since = until = None
        if (self.since, self.until, self.tz) != (None, None, None):
            zone, now = await visit.commands.zone(self.holder, self.tz), await visit.commands.now()
            since, until = read_span(self.since, self.until, now, zone, visit.warnings.append)
        plain = self.model_dump(include={"holder", "state", "kind", "reason", "station", "overdue"})
        return DeliveryFilter(since=since, until=until, strand=strand, **plain)


class Listing(Which):
    strand: StrandName | None = None
    key: Words | None = Field(
        None, description="Only what this idempotency key names. Other filters are ignored."
    )
    oldest_first: bool = False
    limit: int = Field(100, ge=1, le=LONGEST_PAGE)
    after: Words | None = Field(None, description="The `next_cursor` of the page before.")
    reveal: Reveal = False


class Change(Body):
    text: Text | None = Field(None, description="Of a reminder, the note.")
    at: When | None = None
    shift: Words | None = Field(None, description="Moves it by so much, each time.", examples=["30m", "-1d"])
    strand: StrandName | None = None
    mentions: Mentions = Field(default_factory=list)
    tz: Zone | None = None


@router.get("/v1/deliveries", response_model=DeliveryPage)
async def list_deliveries(visit: AnyVisit, asked: Annotated[Listing, Query()]) -> JsonObject:
    """Latest due first. A holder gets their own, and an operator everybody's."""
    commands = visit.commands
    if asked.key is None:
        which, after = await asked.as_filter(visit, asked.strand), position_of(asked.after)
        found = await commands.deliveries(which, asked.limit + 1, after, asked.oldest_first)
    else:
        keyed = await commands.find_by_key(await commands.holder(asked.holder), asked.key)
        found = [keyed] if keyed else []
    page, cursor = split_page(found, asked.limit)
    items = [delivery_document(delivery) for delivery in page]
    for item, shown in zip(items, await commands.reveal_all(page) if asked.reveal else (), strict=False):
        item |= revealed_document(shown)
    return {"items": items, "next_cursor": cursor}


@router.get("/v1/deliveries/{delivery_id}", response_model=ShownDelivery)
async def show_delivery(
    visit: AnyVisit, delivery_id: DeliveryId, reveal: Reveal = False, holder: Whose = None
) -> JsonObject:
    commands = visit.commands
    delivery = await commands.lookup(delivery_id, holder)
    document = delivery_document(delivery, await commands.attempts(delivery))
    document |= history_document(await commands.history(delivery))
    if delivery.kind is Kind.SEND and (pins := await commands.pins_of(delivery)):
        document["pins"] = [delivery_document(pin) for pin in pins]
    if superseded := await commands.superseded(delivery):
        document["superseded"] = [superseded_document(event) for event in superseded]
    return document | (revealed_document(await commands.reveal(delivery)) if reveal else {})


@router.patch("/v1/deliveries/{delivery_id}", response_model=ChangedDelivery)
async def edit_delivery(visit: HolderVisit, delivery_id: DeliveryId, body: Change) -> JsonObject:
    """Changes what is not yet frozen. A reminder's id changes with its time."""
    commands, warn = visit.commands, visit.warnings.append
    found = await commands.lookup(delivery_id)
    zone, now = await commands.zone(None, body.tz), await commands.now()
    at = None if body.at is None else parse_when(body.at, now, zone, warn)
    shift = None if body.shift is None else Shift.read(body.shift, zone)
    delivery = await commands.edit(found, Edit(body.text, at, shift, body.strand, (*body.mentions,)))
    if body.at and (warning := unasked_change_of_day(body.at, found.due_at, delivery.due_at, now, zone)):
        warn(warning)
    return _changed(visit, delivery)


@router.delete("/v1/deliveries/{delivery_id}", response_model=ChangedDelivery)
async def cancel_delivery(visit: AnyVisit, delivery_id: DeliveryId, holder: Whose = None) -> JsonObject:
    """Once this succeeds, sendlater never sends it."""
    return _changed(visit, await visit.commands.cancel(await visit.commands.lookup(delivery_id, holder)))


@router.post("/v1/deliveries/{delivery_id}/send-now", response_model=ChangedDelivery)
async def send_now(visit: HolderVisit, delivery_id: DeliveryId) -> JsonObject:
    """Makes it due at once. A wait that the Station has named still stands."""
    return _changed(visit, await visit.commands.send_now(await visit.commands.lookup(delivery_id)))


@router.post("/v1/deliveries/{delivery_id}/retry", response_model=ChangedDelivery)
async def retry_delivery(visit: AnyVisit, delivery_id: DeliveryId, holder: Whose = None) -> JsonObject:
    """Tries a failed, expired, unknown or waiting delivery again."""
    return _changed(visit, await visit.commands.retry(await visit.commands.lookup(delivery_id, holder)))


@router.post("/v1/deliveries/{delivery_id}/abandon", response_model=ChangedDelivery)
async def abandon_delivery(visit: AnyVisit, delivery_id: DeliveryId, holder: Whose = None) -> JsonObject:
    """Stops retrying a frozen delivery."""
    return _changed(visit, await visit.commands.abandon(await visit.commands.lookup(delivery_id, holder)))


def _changed(visit: Visit, delivery: DeliveryView) -> JsonObject:
    return with_warnings(visit, delivery_document(delivery))
