"""Forecasts for the whole fleet, and for the times of new messages. They only read the database."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import tzinfo

from dispatch.errors import BadInput, argument, command
from dispatch.model.forecast import Forecast, Peak, batches_of, find_peaks, merged
from dispatch.model.holders import Holder
from dispatch.model.stations import StationView
from dispatch.ports.views import Views
from dispatch.when.durations import DAY, HOUR, SECOND, format_duration
from dispatch.when.times import describe

USUAL_SPAN = 7 * DAY
_LONGEST_SPAN = 32 * DAY
# For a new message, only a queue that began this recently is noticed, or one that is there now.
_LOOK_BACK = 2 * HOUR
_MOST_SPANS = 20
_EVER = -(2**62)


def read_forecast(views: Views, stations: Sequence[StationView], now: int, until: int) -> Forecast:
    if until < now:
        raise BadInput("A forecast cannot end in the past", f"give {argument('until')} a later time")
    if until - now > _LONGEST_SPAN:
        raise BadInput(
            "A forecast reaches a month ahead at most", f"give {argument('until')} an earlier time"
        )
    in_use = [station for station in stations if station.active_holders]
    peaks = [
        peak
        for station in in_use
        if station.limit
        for peak in find_peaks(station, views.workload(station.id, _EVER, until), now)
    ]
    unlimited = sorted(station.url for station in in_use if not station.limit)
    return Forecast(now, until, sorted(peaks, key=lambda peak: (peak.at, peak.station_url)), unlimited)


def read_delays(
    views: Views, messages: Sequence[tuple[Holder, int]], are_stored: bool, now: int
) -> list[Peak]:
    """Returns the peaks that these due times fall into, the worst first."""
    by_station: dict[int, Counter[tuple[int, int]]] = defaultdict(Counter)
    for holder, due_at in messages:
        if not holder.is_paused:
            by_station[holder.station.id][due_at // SECOND * SECOND, holder.id] += 1
    peaks = []
    for station in views.stations():
        if not (station.limit and (counts := by_station[station.id])):
            continue
        times = sorted(at for at, _ in counts.elements())
        added = [] if are_stored else batches_of(counts)
        for since, until in _busiest_spans(times):
            known = views.workload(station.id, since if since > now else _EVER, until)
            batches = merged([*known, *(batch for batch in added if since <= batch.at <= until)])
            peaks += [
                peak
                for peak in find_peaks(station, batches, now)
                if bisect_left(times, max(peak.at, since)) < bisect_left(times, peak.last_at + 1)
            ]
    return sorted(peaks, key=lambda peak: (-peak.late_by, peak.at))


def delay_warning(peaks: Sequence[Peak], now: int, zone: tzinfo) -> str:
    worst, others = peaks[0], len(peaks) - 1
    more = f" So it is with {others} more peak{'s' * (others != 1)}." if others else ""
    return (
        f"From {describe(worst.at, now, zone)}, {worst.due:,} deliveries share {worst.station_url}'s limit of "
        f"{worst.limit.per_minute:,} requests a minute, so some will be about {format_duration(worst.late_by)} "
        f"late; choose a quieter time, or see {command('forecast')}.{more}"
    )


def _busiest_spans(times: Sequence[int]) -> list[tuple[int, int]]:
    """Each span costs a read, and a file may hold a year of mornings."""
    runs: list[list[int]] = []
    for at in times:
        if not runs or at - runs[-1][-1] > _LOOK_BACK or at - runs[-1][0] > DAY:
            runs.append([])
        runs[-1].append(at)
    busiest = sorted(runs, key=len, reverse=True)[:_MOST_SPANS]
    return [(run[0] - _LOOK_BACK, run[-1] + SECOND - 1) for run in busiest]
