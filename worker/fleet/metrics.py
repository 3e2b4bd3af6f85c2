"""Prometheus metrics. No label names a holder, a Strand or a plan."""

import os
import time
from collections.abc import Iterator
from functools import cache
from itertools import product
from math import inf
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics, values
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from dispatch.errors import SendlaterError
from dispatch.log import log
from dispatch.model.deliveries import Kind, State
from dispatch.model.groups import GROUP_WAITS, Standing
from dispatch.model.holders import Coverage, HolderState
from dispatch.model.outcomes import Result
from dispatch.model.subscriptions import SubscriptionState
from dispatch.ports.views import Vitals
from persistence.views.lists import SqlViews
from worker.fleet.health import Probe
from worker.fleet.station_metrics import Forecaster, station_gauges

_Counts = dict[tuple[str, ...], int]

# Prometheus drops a scrape that takes too long, and the counters with it.
_LONGEST_SCRAPE = 4.0
_DURATION_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_LATENESS_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 15, 60, 300, 1800, 7200, 86400)
_USUAL_REQUESTS = (
    "describe",
    "get_entry",
    "list_entries",
    "delete_entry",
    "read_event",
    "refresh_grant",
    "scan",
    "snapshot",
    "subscribe",
    "submit",
)


class PrometheusMetrics:
    """Fills the `Metrics` port. Every known series starts at zero, so that a first error shows as a rise."""

    def __init__(self, registry: CollectorRegistry | None) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"sendlater_{name}", about, labels, registry=registry)

        def by_kind(name: str, about: str, buckets: tuple[float, ...]) -> dict[Kind, Histogram]:
            family = Histogram(f"sendlater_{name}", about, ["kind"], buckets=buckets, registry=registry)
            return {kind: family.labels(kind) for kind in Kind}

        attempts = counter("attempts", "Attempts, each counted once, by result.", "kind", "result")
        finished = counter("deliveries", "Deliveries that reached a final state.", "kind", "state")
        syncs = counter("syncs", "Reads of a holder's account data, by coverage.", "coverage")
        self._attempts = {(kind, result): attempts.labels(kind, result) for kind in Kind for result in Result}
        self._finished = {
            (kind, state): finished.labels(kind, state) for kind in Kind for state in State if state.is_final
        }
        self._syncs = {coverage: syncs.labels(coverage) for coverage in Coverage}
        self._group_steps = counter(
            "group_steps", "Welcomes and Commits that were processed.", "step", "result"
        )
        for step_and_result in product(("welcome", "commit"), ("applied", "refused")):
            self._group_steps.labels(*step_and_result)
        self._duration = by_kind("attempt_duration_seconds", "From request to answer.", _DURATION_BUCKETS)
        self._lateness = by_kind("lateness_seconds", "From due to accepted.", _LATENESS_BUCKETS)
        self._leases_expired = counter(
            "leases_expired", "Claims taken over from a worker that let them run out."
        )
        pushes = counter("event_pushes", "Outcome events posted to subscriptions.", "result")
        self._pushes = {True: pushes.labels("taken"), False: pushes.labels("refused")}
        self._requests = cache(
            counter("station_requests", "Requests to Stations, by HTTP status.", "operation", "code").labels
        )
        for operation in _USUAL_REQUESTS:
            for code in ("200", "429", "error"):
                self._requests(operation, code)

    def attempt(self, kind: Kind, result: Result, seconds: float | None) -> None:
        self._attempts[kind, result].inc()
        if seconds is not None:
            self._duration[kind].observe(seconds)

    def lateness(self, kind: Kind, seconds: float) -> None:
        self._lateness[kind].observe(seconds)

    def finished(self, kind: Kind, state: State) -> None:
        self._finished[kind, state].inc()

    def station_request(self, operation: str, code: str) -> None:
        self._requests(operation, code).inc()

    def sync(self, coverage: Coverage) -> None:
        self._syncs[coverage].inc()

    def lease_expired(self) -> None:
        self._leases_expired.inc()

    def event_pushed(self, is_taken: bool) -> None:
        self._pushes[is_taken].inc()

    def group_step(self, step: str, result: str) -> None:
        self._group_steps.labels(step, result).inc()


def shared_metrics(folder: Path, slot: str) -> PrometheusMetrics:
    """Returns counters that are kept in `folder`, where the main process adds them up.

    Files are named by pool slot and not by process id. A replacement process counts on in the same
    file, so recycling neither loses counts nor piles up files.
    """
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
    values.ValueClass = values.MultiProcessValue(lambda: slot)  # type: ignore[no-untyped-call]
    return PrometheusMetrics(None)


def scrape_registry(folder: Path, views: SqlViews, broker: Probe[object] | None) -> CollectorRegistry:
    registry = CollectorRegistry()
    MultiProcessCollector(registry, str(folder))  # type: ignore[no-untyped-call]
    registry.register(FleetCollector(views, broker))
    return registry


class FleetCollector(Collector):
    """Reads gauges from the database at each scrape, so they agree across replicas and move even if sending stops."""

    def __init__(self, views: SqlViews, broker: Probe[object] | None = None) -> None:
        self._database = Probe("The database", lambda: (views.vitals(), views.stations()))
        self._forecaster = Forecaster(views)
        self._broker = broker

    def collect(self) -> Iterator[Metric]:
        deadline = time.monotonic() + _LONGEST_SCRAPE
        reading = self._database.ask()
        if self._broker is not None:
            try:
                is_up = self._broker.ask().exception(_LONGEST_SCRAPE) is None
            except TimeoutError:
                is_up = False
            yield GaugeMetricFamily("sendlater_broker_up", "Whether this scrape reached Redis.", is_up)
        try:
            vitals, stations = reading.result(deadline - time.monotonic())
        except (SendlaterError, TimeoutError) as error:
            log.warning("scrape_incomplete", why=str(error) or "The database did not answer in time.")
            vitals, stations = None, []
        yield GaugeMetricFamily(
            "sendlater_database_up", "Whether this scrape reached the database.", vitals is not None
        )
        if vitals is not None:
            yield from _gauges(vitals)
            yield from station_gauges(stations, self._forecaster.lateness(stations, vitals.now), vitals.now)


def _gauges(vitals: Vitals) -> Iterator[Metric]:
    def gauge(name: str, about: str, value: float) -> Metric:
        return GaugeMetricFamily(f"sendlater_{name}", about, value)

    def labelled(name: str, about: str, labels: list[str], counts: _Counts) -> Metric:
        family = GaugeMetricFamily(f"sendlater_{name}", about, labels=labels)
        for label_values, count in counts.items():
            family.add_metric(label_values, count)
        return family

    def age(instant: int | None) -> float:
        return 0 if instant is None else max(0, vitals.now - instant) / 1000

    waiting = product(Kind, (State.SCHEDULED, State.FROZEN))
    backlog: _Counts = {pair: vitals.backlog.get(pair, 0) for pair in waiting}
    yield labelled("backlog", "Deliveries that are not final.", ["kind", "state"], backlog)
    holders: _Counts = {(state,): vitals.holders.get(state, 0) for state in HolderState}
    yield labelled("holders", "Holders, by state.", ["state"], holders)
    pauses = vitals.pauses
    paused: _Counts = {("fleet",): int(pauses.fleet_since is not None), ("station",): len(pauses.stations)}
    yield labelled("paused", "Pauses that hold messages and pins.", ["scope"], paused)
    over_limit: _Counts = {(reason,): count for reason, count in vitals.over_limit.items()}
    yield labelled("holders_over_limit", "Holders with more entries than are read.", ["reason"], over_limit)
    stored = (standing for standing in Standing if standing is not Standing.ABSENT)
    groups: _Counts = {(standing,): vitals.groups.standings.get(standing, 0) for standing in stored}
    yield labelled("groups", "Groups of encrypted scopes, by where the device stands.", ["standing"], groups)
    waits: _Counts = {(reason,): vitals.groups.waits.get(reason, 0) for reason in GROUP_WAITS}
    yield labelled("group_waits", "Messages that wait for a group.", ["reason"], waits)
    lag = age(vitals.groups.lagging_since)
    yield gauge("oldest_group_lag_seconds", "The longest that a group has been joining or behind.", lag)

    states: _Counts = {(state,): vitals.subscriptions.states.get(state, 0) for state in SubscriptionState}
    yield labelled("subscriptions", "Subscriptions to outcome events, by state.", ["state"], states)
    lag = age(vitals.subscriptions.behind_since)
    yield gauge("oldest_unpushed_event_age_seconds", "Of the oldest event that a subscription is owed.", lag)

    due_age, sync_age = age(vitals.first_due_at), age(vitals.oldest_sync_at)
    yield gauge("oldest_due_age_seconds", "How long the most overdue delivery has been due.", due_age)
    yield gauge("oldest_sync_age_seconds", "Since the stalest holder was last read in full.", sync_age)
    grant_left = inf if vitals.first_grant_expiry is None else (vitals.first_grant_expiry - vitals.now) / 1000
    yield gauge("soonest_grant_expiry_seconds", "Until the first grant expires.", grant_left)
    yield gauge("grants_overdue", "Grants in the last quarter of their life.", vitals.overdue_grants)
    skewed, last_tick = vitals.skewed_stations, (vitals.last_tick_at or 0) / 1000
    yield gauge("stations_clock_skewed", "Stations whose clock disagrees with the database's.", skewed)
    yield gauge("last_tick_timestamp_seconds", "When a worker last handled a tick.", last_tick)
