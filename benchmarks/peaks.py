"""Nine o'clock at a Station that allows 300 requests a minute: python -m benchmarks.peaks [--only NAME]

Each holder has a Realm and one message, and all are due at once. Real `beat` and `worker` processes with default
settings meet a sandbox that answers after 100 ms, in real time. The loads mostly wait, so they run side by side.
"""

import argparse
import json
import os
import resource
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from dispatch.model.bundle import parse_bundle
from dispatch.model.holders import HolderState
from persistence import schema
from persistence.db.database import Database
from sandbox import Sandbox
from sandbox.app.holder import Holder
from tests.support.blocking import BlockingClient
from tests.support.processes import Fleet
from tests.support.servers import Postgres, Redis
from worker.logs import configure_logs
from worker.settings import load_settings
from worker.storage import new_master_key

LIMIT = 300
LATENCY = 0.1
_LONGEST_BACKLOG = 15 * 60
# By then a worker has heard the Station's limit.
_TIME_TO_START = 30
# A confirm and a submit, and a little for the upkeep that a backlog does not shut out.
_MOST_REQUESTS = 2.1

# What was measured, and whether that meets its target. None has no target.
Line = tuple[str, bool | None]


@dataclass
class Morning:
    box: Sandbox
    client: BlockingClient
    holders: list[Holder]
    due: float

    def lateness(self) -> list[float]:
        sent = (message for holder in self.holders for message in holder.messages if message.text == "nine")
        return sorted(message.committed_at - self.due for message in sent)

    def forecast(self, before: float) -> float | None:
        """How late the last will be, as it is forecast that many seconds before the due time."""
        _wait(lambda: False, self.due - before)
        return max((peak.late_by / 1000 for peak in self.client.forecast().peaks), default=None)

    def await_all(self) -> list[float]:
        _wait(lambda: len(self.lateness()) >= len(self.holders), self.due + _LONGEST_BACKLOG)
        return self.lateness()

    def requests(self, since: float = 0, until: float = float("inf")) -> Counter[tuple[str, int | None]]:
        made = (request for request in self.box.requests if since <= request.time <= until)
        return Counter((request.operation, request.status) for request in made)

    def refused(self, since: float = 0) -> int:
        return sum(count for (_, status), count in self.requests(since).items() if status == 429)

    def summary(self, late: list[float], most_requests: float | None = None) -> Iterator[Line]:
        once = sum([m.text for m in holder.messages].count("nine") == 1 for holder in self.holders)
        yield (
            f"sent once: {once} of {len(self.holders)}, none early",
            once == len(self.holders) and late[0] >= 0,
        )
        during = Counter[str]()
        for (operation, _), count in self.requests(self.due, self.due + late[-1]).items():
            during[operation] += count
        each = during.total() / len(late)
        yield (
            f"requests a message at the peak: {each:.2f} {dict(during)}",
            most_requests and each <= most_requests,
        )


def compared(forecast: float | None, late: list[float]) -> Line:
    if forecast is None:
        return "no peak was forecast", False
    is_close = abs(forecast - late[-1]) <= max(15, late[-1] / 5)
    return f"forecast: {forecast:.1f} s, and then {late[-1]:.1f} s (within 20% or 15 s)", is_close


def advertised(ahead: float, encrypted: bool = False) -> list[Line]:
    with morning(200, ahead, encrypted=encrypted) as run:
        forecast = run.forecast(ahead - _TIME_TO_START)
        late = run.await_all()
        prompt = sum(seconds <= 10 for seconds in late)
        return [
            *run.summary(late, _MOST_REQUESTS),
            (f"within 10 s: {prompt} (at least 120)", prompt >= 120),
            (f"the last after {late[-1]:.1f} s (within 75)", late[-1] <= 75),
            compared(forecast, late),
            (f"429s: {run.refused()} (none)", not run.refused()),
        ]


def encrypted(ahead: float) -> list[Line]:
    """Half go to Realms and half to direct conversations. A message counts only if another member can read it."""
    return advertised(ahead, encrypted=True)


def hidden(ahead: float) -> list[Line]:
    with morning(200, ahead, advertise_limit=False) as run:
        # A hidden limit is known only once it has been learnt.
        forecast = run.forecast(_TIME_TO_START)
        late = run.await_all()
        lines = [*run.summary(late), (f"the last after {late[-1]:.1f} s (within 300)", late[-1] <= 300)]
        lines.append(
            compared(forecast, late) if forecast else ("no limit was learnt in time to forecast", None)
        )
        for span, since in (("the fleet started", run.due - ahead), ("the due time", run.due)):
            refused, made = run.refused(since), run.requests(since).total()
            lines.append((f"refused since {span}: {refused} of {made} (under 10%)", refused < made / 10))
        return lines


def thousand(ahead: float) -> list[Line]:
    with morning(1000, ahead, short_grants=40) as run:
        forecast = run.forecast(ahead - _TIME_TO_START)
        _wait(lambda: False, run.due + 60)
        written_at, writer = time.time(), run.holders[len(run.holders) // 2]
        writer.app.schedule("meanwhile", written_at + 60)
        late = run.await_all()
        is_sent = lambda: any(message.text == "meanwhile" for message in writer.messages)  # noqa: E731
        _wait(is_sent, time.time() + _LONGEST_BACKLOG)
        whole_minutes = range(int(late[-1] // 60))
        by_minute = [sum(60 * minute <= s < 60 * minute + 60 for s in late) for minute in whole_minutes]
        views = run.client.views.holders()
        lapsed = sum(v.state is HolderState.PAUSED or v.grant_expires_at < time.time() * 1000 for v in views)
        renewed = run.requests()["refresh", 200]
        return [
            *run.summary(late),
            (f"the last after {late[-1]:.1f} s", None),
            compared(forecast, late),
            (f"in each whole minute: {by_minute} (at least 120)", min(by_minute) >= 120),
            (f"grants renewed: {renewed}, lapsed: {lapsed} (none)", renewed >= 40 and not lapsed),
            (f"a plan written meanwhile left {time.time() - written_at:.0f} s later", is_sent()),
            (f"429s: {run.refused()}", None),
        ]


@contextmanager
def morning(
    count: int, ahead: float, short_grants: int = 0, encrypted: bool = False, **station: bool
) -> Iterator[Morning]:
    """The plans are mirrored `ahead` seconds before they are due, and nothing else has been done for them.

    Groups are the exception: they are joined, and their roots backed up, most of an hour ahead.
    """
    configure_logs("json", "error")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sendlater-peak-")))
        env = {
            "SENDLATER_HOME": str(folder / "home"),
            "SENDLATER_DATABASE_URL": stack.enter_context(Postgres()).create_database(),
            "SENDLATER_BROKER_URL": stack.enter_context(Redis()).url,
            "SENDLATER_MASTER_KEY": new_master_key(),
        }
        schema.migrate(Database(env["SENDLATER_DATABASE_URL"], pooled=False))
        for name in [name for name in os.environ if name.startswith("SENDLATER_")]:
            del os.environ[name]
        os.environ.update(env)
        client = BlockingClient(load_settings(), print)
        stack.callback(client.close)
        box = stack.enter_context(Sandbox(**station))

        holders = [_enrol(box, client, number, encrypted) for number in range(count - short_grants)]
        for number in range(short_grants):
            # Each would lapse within the first seven minutes of the backlog.
            box.set_grant_lifetime(ahead + 60 + 360 * number / short_grants)
            holders.append(_enrol(box, client, len(holders)))
        box.set_grant_lifetime(8 * 3600)
        stack.enter_context(redirect_stdout(StringIO()))
        strands = _prepare_groups(holders, folder / "before", env) if encrypted else {}
        due = int(time.time() + ahead + count * 0.02)
        for holder in holders:
            holder.app.schedule("nine", due, strands.get(holder))
        client.sync(client.views.holders())

        _wait(lambda: False, due - ahead)
        box.set_rate_limit(LIMIT)
        box.set_latency(LATENCY)
        fleet = stack.enter_context(Fleet(folder / "fleet", env, lease="15s"))
        fleet.beat()
        fleet.worker(2)
        yield Morning(box, client, holders, due)


def _prepare_groups(holders: list[Holder], folder: Path, env: dict[str, str]) -> dict[Holder, str]:
    """A fleet gets ready for plans that are then deleted. Answers each holder's encrypted Strand."""
    strands = {
        holder: (holder.mls.add_direct("peer") if number % 2 else holder.mls.add_realm()).strand_id
        for number, holder in enumerate(holders)
    }
    plans = {holder: holder.app.schedule("never", time.time() + 3000, strands[holder]) for holder in holders}
    with Fleet(folder, env, lease="15s") as fleet:
        fleet.beat()
        worker = fleet.worker(2)
        _wait(lambda: all(holder.mls.root_backups for holder in holders), time.time() + _LONGEST_BACKLOG)
        worker.stop()
    for holder, plan_id in plans.items():
        holder.app.delete(plan_id)
    return strands


def _enrol(box: Sandbox, client: BlockingClient, number: int, encrypted: bool = False) -> Holder:
    holder = box.add_holder(f"holder{number}", encrypted=encrypted)
    client.add_holder(parse_bundle(json.dumps(holder.bundle).encode()))
    return holder


def _wait(is_done, deadline: float) -> None:
    """Looks seldom, since times come from the Station's own log."""
    while not is_done() and (left := deadline - time.time()) > 0:
        time.sleep(min(left, 2))


def main() -> int:
    loads = {load.__name__: load for load in (advertised, encrypted, hidden, thousand)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peaks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=loads, default=list(loads))
    parser.add_argument("--ahead", type=float, default=600, help="seconds for which the plans are known")
    options = parser.parse_args()
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65_536), hard))
    missed = False
    with ProcessPoolExecutor(len(options.only)) as processes:
        runs = {name: processes.submit(loads[name], options.ahead) for name in options.only}
        for name, run in runs.items():
            for text, is_met in run.result():
                print(f"{({True: 'met', False: 'MISSED', None: ''})[is_met]:<6}  {name}: {text}", flush=True)
                missed |= is_met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
