"""The reads that are timed. Each goes through `Commands`, or the collector that answers a scrape."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from statistics import median

from prometheus_client import CollectorRegistry, generate_latest

from benchmarks.reads import table
from benchmarks.speed import ours
from benchmarks.speed.stage import Stage, now
from dispatch.errors import BadInput
from dispatch.model.deliveries import Kind, State
from dispatch.model.filters import DeliveryFilter
from dispatch.when.durations import DAY
from tests.support.blocking import BlockingClient
from worker.fleet.metrics import FleetCollector
from worker.settings import Settings

_TIMES = 9
_PAGE = 101
# Nothing is ever asked of these Stations. Holders' numbers are one less than their ids.
STATIONS = {
    "https://largest.invalid": {table.LARGEST - 1},
    "https://dormant.invalid": {table.DORMANT - 1},
    "https://small.invalid": set(range(2, 22)),
    "https://middling.invalid": set(range(22, 72)),
    "https://large.invalid": set(range(72, table.HOLDERS)),
}


def time_reads(stage: Stage) -> Iterator[tuple[str, float, float]]:
    """Each read's name, and its median and first time in milliseconds."""
    settings = Settings(database_url=stage.database_url, master_key=ours.MASTER_KEY)
    with closing(BlockingClient(settings, print)) as client:
        client.store.add_up_counts()
        for name, read in _reads(client):
            times = []
            for _ in range(_TIMES):
                began_at = time.perf_counter()
                read()
                times.append(1000 * (time.perf_counter() - began_at))
            yield name, median(times), times[0]


def _reads(client: BlockingClient) -> Iterator[tuple[str, Callable[[], object]]]:
    registry = CollectorRegistry()
    registry.register(FleetCollector(client.views))
    names = {view.id: view.name for view in client.holders()}
    largest, dormant, usual = names[table.LARGEST], names[table.DORMANT], names[table.USUAL]
    [known] = client.deliveries(DeliveryFilter(holder=usual, state=State.SENT), 1)

    def scrape() -> None:
        assert b"sendlater_database_up 1.0" in generate_latest(registry)

    def refused(ending: str, holder: str | None) -> None:
        with suppress(BadInput):
            client.find(ending, holder)
            raise AssertionError(f"{ending} was found")

    yield "a scrape", scrape
    yield "status", lambda: (client.vitals(), client.activity(DAY), client.stations())
    yield "a short id", partial(client.find, known.id[-10:], None)
    yield "a short id of one holder", partial(client.find, known.id[-6:], usual)
    yield "a whole id", partial(client.lookup, known.id)
    yield "an ending that no id has", partial(refused, "zzzzzz", None)
    yield "an ending that many have", partial(refused, "a", largest)

    half_a_year_ago = now() - 180 * DAY
    filters = {
        "no filter": {},
        **{f"state {state}": {"state": state} for state in State},
        **{f"kind {kind}": {"kind": kind} for kind in Kind},
        "a day": {"since": half_a_year_ago, "until": half_a_year_ago + DAY},
        "overdue": {"overdue": True},
        "a reason": {"reason": "too_late"},
        "a reason that none has": {"reason": "poison"},
        **{f"Station {url}": {"station": url} for url in STATIONS},
        "a usual holder": {"holder": usual},
        "the dormant holder": {"holder": dormant},
        "the largest holder": {"holder": largest},
        "a usual holder's failed": {"holder": usual, "state": State.FAILED},
        "a usual holder's rarest Strand": {"holder": usual, "lanes": (table.RARE_LANE,)},
        "the largest holder's failed": {"holder": largest, "state": State.FAILED},
        "a small Station's sent": {"station": "https://small.invalid", "state": State.SENT},
        "sent reminders": {"kind": Kind.REMINDER, "state": State.SENT},
    }

    for name, members in filters.items():
        which = DeliveryFilter(**members)
        yield f"list, {name}", partial(client.deliveries, which, _PAGE)
        yield f"list, {name}, oldest first", partial(client.deliveries, which, _PAGE, None, True)
        yield f"list, {name}, a deep page", partial(client.deliveries, which, _PAGE, (half_a_year_ago, 0))
