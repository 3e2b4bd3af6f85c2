"""How the fleet is doing: its backlog, its lateness, and the peaks to come."""

from collections.abc import Sequence
from math import ceil, log10
from typing import NamedTuple

from starlette.responses import Response

from dispatch.model.deliveries import DeliveryView, Kind, State
from dispatch.model.filters import DeliveryFilter
from dispatch.when.durations import DAY, HOUR, MINUTE, SECOND
from worker.web.console.page import OperatorPage, console_router
from worker.web.console.troubles import need_of

router = console_router()

_MOST_PLOTTED = 300
_NO_WORKER_AFTER = 10 * SECOND
_GRID = (10, 100, SECOND, 10 * SECOND, MINUTE, 10 * MINUTE, HOUR, DAY)


class Lateness(NamedTuple):
    """Places are percentages of the chart, from its top left. Its height is logarithmic."""

    median: int
    p95: int
    worst: int
    first_at: int
    last_at: int
    dots: list[tuple[float, float, int]]
    grid: list[tuple[float, int]]

    @classmethod
    def of(cls, sent: Sequence[DeliveryView]) -> "Lateness | None":
        points = [(each.due_at, max((each.finished_at or 0) - each.due_at, 0)) for each in sent]
        if not points:
            return None
        ranked, first_at, last_at = sorted(late for _, late in points), min(points)[0], max(points)[0]
        top = next((line for line in _GRID if line >= max(ranked[-1], SECOND)), ranked[-1])

        def across(at: int) -> float:
            return round(100 * (at - first_at) / (last_at - first_at), 1) if last_at > first_at else 50

        def down(late: int) -> float:
            return round(100 - 100 * log10(max(late, 1)) / log10(top), 1)

        median, p95, worst = (ranked[ceil(share * len(ranked)) - 1] for share in (0.5, 0.95, 1))
        dots = [(across(at), down(late), late) for at, late in points]
        grid = [(down(line), line) for line in _GRID if line <= top]
        return cls(median, p95, worst, first_at, last_at, dots, grid)


@router.get("/overview")
async def overview(page: OperatorPage) -> Response:
    commands = page.commands
    vitals, stations = await commands.vitals(), await commands.stations()
    lately = DeliveryFilter(kind=Kind.SEND, state=State.SENT, since=vitals.now - DAY, until=vitals.now)
    return page.show(
        "fleet/overview",
        vitals=vitals,
        has_worker=vitals.now - (vitals.last_tick_at or 0) < _NO_WORKER_AFTER,
        stations=stations,
        lateness=Lateness.of(await commands.deliveries(lately, _MOST_PLOTTED)),
    )


@router.get("/outlook")
async def outlook(page: OperatorPage) -> Response:
    """The overview's slow half, which reads a day of outcomes, a week of plans and every holder."""
    commands = page.commands
    return page.show(
        "fleet/outlook",
        activity=await commands.activity(DAY),
        forecast=await commands.forecast(),
        needy=sum(need_of(holder) is not None for holder in await commands.holders()),
    )
