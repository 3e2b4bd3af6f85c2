"""Puts the routes together."""

from functools import cache, partial

from fastapi import FastAPI

from dispatch.ports.calls import StoreThreads
from worker.web import health
from worker.web.console import routes as console
from worker.web.console.failures import answer_with_pages
from worker.web.door import Door
from worker.web.edge import Edge
from worker.web.openapi import describe
from worker.web.problems import answer_with_problems
from worker.web.v1 import bulk, deliveries, events, fleet, holder, scheduling, series

ROUTERS = (
    scheduling.router,
    deliveries.router,
    series.router,
    holder.router,
    events.router,
    fleet.router,
    bulk.router,
    health.router,
    *console.ROUTERS,
)


def create_app(door: Door, threads: StoreThreads) -> FastAPI:
    app = FastAPI(
        title="sendlater",
        summary="Schedules Arkret messages and reminders, and says what became of them.",
        version="1",
        # FastAPI's own pages load scripts from another host.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        # Its records would hold queries and refused input, and so holders' words.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.door = door
    for router in ROUTERS:
        app.include_router(router)
    answer_with_problems(app)
    answer_with_pages(app)
    app.add_middleware(Edge, door.metrics, threads)
    app.openapi = cache(partial(describe, app))  # type: ignore[method-assign]
    return app
