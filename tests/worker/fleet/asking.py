"""What the outage tests ask of a running process."""

import urllib.error
import urllib.request

from tests.support.processes import PATIENCE
from tests.support.waiting import wait_until
from tests.worker.fleet.checks import schedule_overdue, wait_until_retired


class BeatEndpoint:
    def __init__(self, beat):
        self._url = beat.wait_for_event("beat_started")["health"].removesuffix("/healthz")

    def get(self, path):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            reply = opener.open(self._url + path, timeout=PATIENCE)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return reply.status, reply.read().decode()


def wait_until_failing(process, path, saying):
    def is_failing():
        status, why = process.get(path)
        return status == 503 and saying in why

    wait_until(is_failing, PATIENCE, f"{path} to fail, saying {saying!r}")


def wait_until_well(*processes):
    wait_until(
        lambda: all(p.get(path) == (200, "ok\n") for p in processes for path in ("/healthz", "/readyz")),
        PATIENCE,
        "/healthz and /readyz to pass",
    )


def see_sent(rig, holder, count=3):
    schedule_overdue(holder, count)
    rig.sync()
    wait_until_retired(holder)


def pool_of(worker):
    return [pid for pid in worker.survivors() if pid != worker.pid]


def last_tick(rig):
    return rig.views.vitals().last_tick_at
