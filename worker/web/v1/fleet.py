"""The routes about the fleet and its holders."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from dispatch.protocol.canonical import JsonObject
from dispatch.when.durations import DAY
from dispatch.when.spans import read_span, worded
from worker.documents import (
    audit_document,
    forecast_document,
    holder_document,
    pauses_document,
    resumption_document,
    station_document,
    status_document,
    timestamp,
)
from worker.web.access import AnyVisit, OperatorVisit
from worker.web.limits import LONGEST_PAGE
from worker.web.v1 import models
from worker.web.v1.common import Body, Input, When, Words, Zone, v1_router, with_warnings

router = v1_router("Fleet")


class Pausing(Body):
    station: Words | None = Field(default=None, description="One Station's URL. Else it is the whole fleet.")


class Resuming(Pausing):
    dry_run: bool = Field(default=False, description="Only say what would leave or expire.")


class Ahead(Input):
    until: When | None = Field(None, description="Else a week on. It reaches a month at most.")
    tz: Zone | None = None


class Auditing(Input):
    holder: Words | None = None
    limit: int = Field(100, ge=1, le=LONGEST_PAGE)


@router.get("/v1/me", response_model=models.Me)
async def show_token(visit: AnyVisit) -> JsonObject:
    """Whose token this is, and the time by the fleet's clock."""
    token = visit.token
    return {
        "token": token.id,
        "role": token.role.value,
        "holder": token.holder,
        "read_only": token.read_only,
        "expires_at": timestamp(token.expires_at),
        "now": timestamp(await visit.commands.now()),
    }


@router.get("/v1/pauses", response_model=models.Pauses)
async def list_pauses(visit: OperatorVisit) -> JsonObject:
    return pauses_document(await visit.commands.pauses())


@router.post("/v1/pause", response_model=models.PauseAnswer)
async def pause(visit: OperatorVisit, body: Pausing | None = None) -> JsonObject:
    """Holds messages and pins. It answers once none is on its way, and no other can start."""
    return {"paused": pauses_document(await visit.commands.pause(body.station if body else None))}


@router.post("/v1/resume", response_model=models.Resumption)
async def resume(visit: OperatorVisit, body: Resuming | None = None) -> JsonObject:
    asked = body or Resuming()
    return resumption_document(await visit.commands.resume(asked.station, dry_run=asked.dry_run))


@router.get("/v1/status", response_model=models.Status)
async def show_status(visit: OperatorVisit) -> JsonObject:
    document = status_document(await visit.commands.vitals(), await visit.commands.activity(DAY))
    return document | {"stations": [station_document(each) for each in await visit.commands.stations()]}


@router.get("/v1/holders", response_model=models.HolderList)
async def list_holders(visit: OperatorVisit) -> JsonObject:
    return {"items": [holder_document(holder) for holder in await visit.commands.holders()]}


@router.get("/v1/holders/{holder}", response_model=models.Holder)
async def show_holder(visit: OperatorVisit, holder: str) -> JsonObject:
    return holder_document(await visit.commands.holder_view(holder))


@router.post("/v1/holders/{holder}/pause", response_model=models.ChangedHolder)
async def pause_holder(visit: OperatorVisit, holder: str) -> JsonObject:
    return with_warnings(visit, holder_document(await visit.commands.pause_holder(holder)))


@router.post("/v1/holders/{holder}/resume", response_model=models.ChangedHolder)
async def resume_holder(visit: OperatorVisit, holder: str) -> JsonObject:
    return with_warnings(visit, holder_document(await visit.commands.resume_holder(holder)))


@router.get("/v1/audit", response_model=models.Audit)
async def show_audit(visit: OperatorVisit, asked: Annotated[Auditing, Query()]) -> JsonObject:
    """Latest first."""
    return {"items": [audit_document(row) for row in await visit.commands.audit(asked.holder, asked.limit)]}


@router.get("/v1/stations", response_model=models.StationList)
async def list_stations(visit: OperatorVisit) -> JsonObject:
    """The most troubled first."""
    return {"items": [station_document(station) for station in await visit.commands.stations()]}


@router.get("/v1/forecast", response_model=models.Forecast)
async def show_forecast(visit: OperatorVisit, asked: Annotated[Ahead, Query()]) -> JsonObject:
    """The peaks that a Station's rate limit will delay."""
    zone, now = await visit.commands.zone(None, asked.tz), await visit.commands.now()
    _, until = read_span(None, worded(asked.until, "in {}"), now, zone, visit.warnings.append)
    return forecast_document(await visit.commands.forecast(until))
