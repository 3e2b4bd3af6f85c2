"""Gauges that name a Station, and the forecast."""

import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future

from prometheus_client.core import GaugeMetricFamily, Metric

from dispatch.commands.forecasts import read_forecast
from dispatch.errors import SendlaterError
from dispatch.log import log
from dispatch.model.stations import StationView
from dispatch.ports.views import Views
from dispatch.when.durations import DAY
from worker.fleet.health import Probe

MOST_NAMED = 20
# At any hour of today, this takes in all of tomorrow.
_SPAN = 2 * DAY
_SHORTEST_REST_SECONDS = 30.0
# A forecast reads all that is due in its span. Resting this many times as long keeps its cost to 1%.
_REST_FACTOR = 100
_WAIT_FOR_THE_FIRST_SECONDS = 1.0


class Forecaster:
    """Forecasts on a thread now and then, so that a scrape only picks up the latest."""

    def __init__(self, views: Views) -> None:
        self._views = views
        self._probe = Probe("The database", self._forecast)
        self._latest: Future[dict[str, int]] | None = None
        self._rests_until = 0.0
        self._stations: Sequence[StationView] = ()
        self._now = 0

    def lateness(self, stations: Sequence[StationView], now: int) -> Mapping[str, int] | None:
        """By Station, the worst of the peaks that have yet to begin. None while there is no forecast."""
        self._stations, self._now = stations, now
        wait = _WAIT_FOR_THE_FIRST_SECONDS if self._latest is None else 0
        if time.monotonic() >= self._rests_until:
            asked = self._probe.ask()
            self._latest = self._latest or asked
            asked.add_done_callback(self._keep)
        try:
            return self._latest.result(wait) if self._latest else None
        except (SendlaterError, TimeoutError):
            return None

    def _keep(self, answer: Future[dict[str, int]]) -> None:
        self._latest = answer

    def _forecast(self) -> dict[str, int]:
        began_at, now = time.monotonic(), self._now
        try:
            peaks = read_forecast(self._views, self._stations, now, now + _SPAN).peaks
        except SendlaterError as error:
            log.warning("forecast_failed", why=str(error))
            raise
        finally:
            took = time.monotonic() - began_at
            self._rests_until = began_at + max(_SHORTEST_REST_SECONDS, took * _REST_FACTOR)
        mildest_first = sorted(peaks, key=lambda peak: peak.late_by)
        return {peak.station_url: peak.late_by for peak in mildest_first if peak.at > now}


def station_gauges(
    stations: Sequence[StationView], forecast: Mapping[str, int] | None, now: int
) -> Iterator[Metric]:
    """`stations` come with the most troubled first, so the bound drops those that are well."""

    def by_station(name: str, about: str, values: Mapping[str, float]) -> Metric:
        family = GaugeMetricFamily(f"sendlater_station_{name}", about, labels=["station"])
        for url, value in values.items():
            family.add_metric([url], value)
        return family

    counts = GaugeMetricFamily("sendlater_stations", "Stations that have holders.", labels=["state"])
    counts.add_metric(["up"], sum(station.is_up for station in stations))
    counts.add_metric(["down"], sum(not station.is_up for station in stations))
    yield counts

    named = stations[:MOST_NAMED]
    yield by_station("up", "Whether it answers.", {each.url: each.is_up for each in named})
    overdue = {each.url: each.overdue if each.behind_since else 0 for each in named}
    yield by_station("overdue", "Messages and pins that are past their due time.", overdue)
    ages = {each.url: max(0, now - (each.behind_since or now)) / 1000 for each in named}
    yield by_station("oldest_due_age_seconds", "How long its most overdue message or pin has been due.", ages)

    if forecast is not None:
        worst_first = sorted(stations, key=lambda station: -forecast.get(station.url, 0))
        lateness = {each.url: forecast.get(each.url, 0) / 1000 for each in worst_first[:MOST_NAMED]}
        about = "The longest that a rate limit will delay a peak of the next two days."
        yield by_station("forecast_lateness_seconds", about, lateness)
        yield GaugeMetricFamily(
            "sendlater_forecast_lateness_seconds", about, max(lateness.values(), default=0)
        )
