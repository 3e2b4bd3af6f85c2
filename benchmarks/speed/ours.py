"""sendlater as shipped: real beat and worker processes, which learn of the plans from the receiver's feed."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.speed import world
from benchmarks.speed.groups import store_group
from benchmarks.speed.stage import PROCESSES, Receiver, Stage, now, sleep_until
from benchmarks.speed.usage import family, peak_megabytes, processor_seconds
from persistence import schema
from persistence.db.database import Database
from persistence.db.sealing import Keyring
from persistence.store.sql_store import SqlStore
from tests.support.processes import Process
from worker.settings import parse_master_keys
from worker.storage import new_master_key

MASTER_KEY = new_master_key()


@dataclass(frozen=True)
class Timing:
    """Seconds from due until settled, and until retired."""

    settled: float
    lateness: dict[world.Message, float]
    retired: float | None = None
    peak_megabytes: float | None = None
    requests: dict[str, int] | None = None
    # The workers' processor time until the last submit, and PostgreSQL's.
    processor_seconds: float | None = None
    database_seconds: float | None = None


def run(
    stage: Stage,
    messages: Sequence[world.Message],
    latency: int = 0,
    hanging: Sequence[world.Message] = (),
    while_running: Callable[[Process], None] = lambda worker: None,
    start: int | None = None,
    meter: Callable[[Process], None] = lambda worker: None,
    lead: int | None = None,
) -> Timing:
    """`hanging` are due at a second Station, which stops answering just before the start.

    `meter` is called three times: at the start, after the last submit, and once the plans are retired.
    `lead` is how many milliseconds the fleet gets to learn of the plans.
    """
    receiver = Receiver(stage.fleet)
    stations = {receiver: messages} | ({Receiver(stage.fleet): hanging} if hanging else {})
    holders = enrol(
        stage, {station.url: {message.holder for message in its} for station, its in stations.items()}
    )
    total = len(messages) + len(hanging)
    most_of_one = max(Counter(message.holder for message in messages).values())
    start = start or now() + (lead or 10_000 + total + holders * 20 + most_of_one * 4)
    for station, its in stations.items():
        station.load(its, start, latency)
    worker = start_fleet(stage)
    ours = f"due_at BETWEEN {start} AND {start + 3_600_000}"
    known = f"SELECT count(*) FROM deliveries WHERE {ours} AND scope IS NOT NULL"
    stage.wait_for(
        lambda: stage.one(known) == total, "the plans to be mirrored before they are due", start - 2000
    )

    sleep_until(start - 1000)
    for station in list(stations)[1:]:
        station.ask("/hang")
    before = receiver.ask("/state")["requests"]
    used, in_database = processor_seconds(worker.pid), stage.database_seconds()
    sleep_until(start)
    meter(worker)
    while_running(worker)
    stage.wait_for(
        lambda: receiver.ask("/state")["requests"].get("events", 0) >= len(messages), "the submits"
    )
    used, in_database = processor_seconds(worker.pid) - used, stage.database_seconds() - in_database
    meter(worker)
    stage.wait_for(lambda: receiver.ask("/state")["plans"] == 0, "the plans to be retired")
    meter(worker)
    state = receiver.ask("/state")
    count, last = stage.sql.execute(
        f"SELECT count(*), max(finished_at) FROM deliveries WHERE {ours} AND state = 'sent'"
    ).fetchone()
    assert count == len(messages)
    requests = {name: made - before.get(name, 0) for name, made in state["requests"].items()}
    peak = max(map(peak_megabytes, family(worker.pid)))
    return Timing(
        (last - start) / 1000,
        receiver.verify(messages, start),
        state["last deleted at"] - start / 1000,
        peak,
        requests,
        used,
        in_database,
    )


def enrol(stage: Stage, holders: dict[str, set[int]]) -> int:
    database = Database(stage.database_url)
    schema.migrate(database)
    store = SqlStore(database, Keyring(parse_master_keys(MASTER_KEY)))
    for url, numbers in holders.items():
        for number in sorted(numbers):
            bundle = world.holder(number, url).bundle
            holder = store.save_holder(bundle, world.identity(url), world.realm_id(number))
            if bundle.recovery_public_key:
                store_group(store, holder, number)
    database.close()
    return sum(map(len, holders.values()))


def start_fleet(stage: Stage) -> Process:
    stage.fleet.beat()
    return stage.fleet.worker(PROCESSES, master_key=MASTER_KEY)
