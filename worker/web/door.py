"""What all the requests of one server share."""

from dataclasses import dataclass
from typing import cast

from starlette.requests import HTTPConnection

from dispatch.commands.api import Commands
from worker.settings import Settings
from worker.web.limits import RequestLimits
from worker.web.metrics import HttpMetrics


@dataclass(frozen=True, slots=True)
class Door:
    # These are not guarded. They are for finding out who is asking; a route uses those of its `Visit`.
    commands: Commands
    settings: Settings
    limits: RequestLimits
    metrics: HttpMetrics


def door_of(request: HTTPConnection) -> Door:
    return cast(Door, request.app.state.door)
