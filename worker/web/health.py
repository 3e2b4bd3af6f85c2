"""Health and metrics. They need no token, and say nothing of any holder."""

import asyncio

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest

from dispatch.errors import SendlaterError
from worker.web.door import door_of

router = APIRouter(include_in_schema=False)

_LONGEST_READINESS_CHECK = 3


@router.get("/healthz")
async def healthz() -> PlainTextResponse:
    return PlainTextResponse("ok\n")


@router.get("/readyz")
async def readyz(request: Request) -> PlainTextResponse:
    try:
        await asyncio.wait_for(door_of(request).commands.now(), _LONGEST_READINESS_CHECK)
    except (SendlaterError, TimeoutError):
        return PlainTextResponse("The database does not answer.\n", 503)
    return PlainTextResponse("ok\n")


@router.get("/metrics")
async def metrics(request: Request) -> PlainTextResponse:
    return PlainTextResponse(
        generate_latest(door_of(request).metrics.registry), media_type="text/plain; version=0.0.4"
    )
