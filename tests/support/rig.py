"""The real engine, store and commands inside the test's own process, with hooks at the race points."""

import json
import threading
from dataclasses import dataclass

from prometheus_client import CollectorRegistry
from sqlalchemy import text

from dispatch.model.bundle import parse_bundle
from dispatch.model.deliveries import Kind
from dispatch.model.filters import DeliveryFilter
from dispatch.ports.store import Store
from tests.support.blocking import BlockingClient
from tests.support.waiting import wait_until
from worker import cli
from worker.fleet.host import EngineHost
from worker.fleet.metrics import PrometheusMetrics
from worker.settings import load_settings
from worker.storage import new_master_key, open_store

_TICK_SECONDS = 0.05
# Short waits, and no listing but the first unless a test asks for it.
_SETTINGS = {"retry_base": "20ms", "sync_interval": "1h"}


@dataclass(frozen=True)
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class _Hooks(dict):
    """A hook on a name that the store lacks would never run, and its test would check nothing."""

    def __missing__(self, method):
        if not hasattr(Store, method):
            raise AttributeError(f"the store has no method {method!r}")
        return self.setdefault(method, [])


class HookedStore:
    """Runs a test's hooks around the engine's store calls, on the calling thread, with the call's arguments."""

    def __init__(self, store):
        self._store = store
        self.before = _Hooks()
        self.after = _Hooks()

    def __getattr__(self, name):
        def call(*arguments, **options):
            for hook in list(self.before[name]):
                hook(*arguments)
            answer = getattr(self._store, name)(*arguments, **options)
            for hook in list(self.after[name]):
                hook(*arguments)
            return answer

        return call


class Pause:
    """A hook that parks its first caller until `resume`."""

    def __init__(self):
        self.reached = threading.Event()
        self._resumed = threading.Event()

    def __call__(self, *_):
        if not self.reached.is_set():
            self.reached.set()
            assert self._resumed.wait(60), "the test never resumed this call"

    def wait(self):
        assert self.reached.wait(30), "the paused call was never reached"

    def resume(self):
        self._resumed.set()


class Engine:
    """One worker's engine, ticked by a thread in place of Celery beat."""

    def __init__(self, settings, store, metrics):
        self._host = EngineHost(lambda: store, metrics, settings.policy)
        self._stopping = threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)
        self._ticker.start()

    def stop(self):
        if not self._stopping.is_set():
            self._stopping.set()
            self._ticker.join()
            self._host.stop()

    def _tick(self):
        self._host.tick()
        while not self._stopping.wait(_TICK_SECONDS):
            self._host.tick()


class Rig:
    """Nothing is sent until `start`. `env` is what a real process needs to join the same database."""

    def __init__(self, url, monkeypatch, capsys, **settings):
        chosen = {"database_url": url, "master_key": new_master_key(), **_SETTINGS, **settings}
        self.env = {f"SENDLATER_{name.upper()}": str(value) for name, value in chosen.items()}
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)
        self.settings = load_settings()
        self.warnings = []
        self.client = BlockingClient(self.settings, self.warnings.append)
        self.store, self.views = self.client.store, self.client.views
        self._engine_store = open_store(self.settings)
        self.hooks = HookedStore(self._engine_store)
        self.registry = CollectorRegistry()
        self._metrics = PrometheusMetrics(self.registry)
        self._capsys = capsys
        self._engines = []
        self._pauses = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for pause in self._pauses:
            pause.resume()
        self.stop()
        self.client.close()
        self._engine_store.database.close()

    def start(self):
        """Start one more engine."""
        self._engines.append(Engine(self.settings, self.hooks, self._metrics))
        return self._engines[-1]

    def stop(self):
        for engine in self._engines:
            engine.stop()

    def pause(self, when, method):
        """Park an engine's first call of a store method, "before" or "after" it."""
        self._pauses.append(pause := Pause())
        getattr(self.hooks, when)[method].append(pause)
        return pause

    def enrol(self, box, name="alice"):
        holder = box.add_holder(name)
        self.add(holder.bundle)
        return holder

    def add(self, bundle):
        return self.client.add_holder(parse_bundle(json.dumps(bundle).encode()))

    def sync(self):
        return self.client.sync(self.views.holders())

    def cli(self, *arguments):
        self._capsys.readouterr()
        status = cli.run([str(argument) for argument in arguments])
        return Ran(status, *self._capsys.readouterr())

    def delivery(self, delivery_id):
        return next(iter(self.views.matching(delivery_id, None)), None)

    def deliveries(self, kind=Kind.SEND):
        """Earliest due first."""
        return self.views.deliveries(DeliveryFilter(kind=kind))[::-1]

    def results(self, delivery_id):
        return [attempt.result for attempt in self.views.attempts(self.delivery(delivery_id))]

    def wait_for(self, delivery_id, state, timeout=30):
        def reached():
            delivery = self.delivery(delivery_id)
            return delivery if delivery and delivery.state == state else None

        try:
            return wait_until(reached, timeout, f"{delivery_id} to be {state}")
        except AssertionError as error:
            raise AssertionError(f"{error}; it is {self.delivery(delivery_id)}") from None

    def metric(self, name, **labels):
        return self.registry.get_sample_value(f"sendlater_{name}", labels)

    def sql(self, statement, **parameters):
        with self.store.database.transaction() as tx:
            result = tx.connection.execute(text(statement), parameters)
            return result.all() if result.returns_rows else None
