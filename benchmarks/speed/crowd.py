"""Many holders on one small fleet: while nothing happens, and when each has a message within one minute."""

from statistics import quantiles

from benchmarks.speed import ours
from benchmarks.speed.stage import Receiver, Stage, now, sleep_until
from benchmarks.speed.usage import family, peak_megabytes, processor_seconds
from benchmarks.speed.world import Message
from dispatch.when.durations import MINUTE, SECOND

# Until then each holder's first list, and the look that follows it, are still being made.
_SETTLING = 45 * SECOND
# Four polls of each holder, of which two are stored.
_WATCHED = 2 * MINUTE
_FOLLOWED = "SELECT count(*) FROM holders WHERE followed_at > extract(epoch FROM now()) * 1000 - 100000"
_WRITTEN = "SELECT pg_current_wal_lsn() - '0/0'"


def idle(stage: Stage, holders: int) -> dict[str, float]:
    receiver = Receiver(stage.fleet)
    ours.enrol(stage, {receiver.url: set(range(holders))})
    worker = ours.start_fleet(stage)
    beat = stage.fleet.processes[-2]
    stage.wait_for(lambda: stage.one(_FOLLOWED) == holders, "the holders to be followed")
    sleep_until(now() + _SETTLING)

    def readings() -> list[float]:
        fleet = processor_seconds(beat.pid) + processor_seconds(worker.pid)
        polls = receiver.ask("/state")["requests"]["subscribe"]
        return [fleet, stage.database_seconds(), float(stage.one(_WRITTEN)), polls]

    before, began = readings(), now()
    sleep_until(began + _WATCHED)
    seconds = (now() - began) / 1000
    fleet, database, written, polls = (
        (new - old) / seconds for old, new in zip(before, readings(), strict=True)
    )
    assert stage.one(_FOLLOWED) == holders
    return {
        "% of a core": 100 * (fleet + database),
        "% in PostgreSQL": 100 * database,
        "KB/s written": written / 1000,
        "polls a second": polls,
        "peak MB": max(map(peak_megabytes, family(worker.pid))),
    }


def one_busy_minute(stage: Stage, holders: int) -> dict[str, float]:
    messages = [Message(number, number, number * MINUTE // holders) for number in range(holders)]
    followed = []
    timing = ours.run(
        stage,
        messages,
        lead=20 * SECOND + 28 * holders,
        meter=lambda _: followed.append(stage.one(_FOLLOWED)),
    )
    percentiles = quantiles(timing.lateness.values(), n=100, method="inclusive")
    return {
        "% followed": 100 * min(followed) / holders,
        "p50 ms": percentiles[49],
        "p99 ms": percentiles[98],
        "peak MB": timing.peak_megabytes,
        "µs of the workers each": 1e6 * timing.processor_seconds / holders,
    }
