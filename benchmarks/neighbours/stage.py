"""One engine that is ticked as beat would tick it, and a neighbour at a Station of their own."""

import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from prometheus_client import CollectorRegistry

from dispatch.model.bundle import parse_bundle
from dispatch.model.channels import Channel
from persistence import schema
from persistence.db.database import Database
from sandbox import Sandbox, WebhookReceiver
from sandbox.app.holder import Holder
from tests.support.blocking import BlockingClient
from tests.support.rig import HookedStore
from worker.fleet.host import EngineHost
from worker.fleet.metrics import PrometheusMetrics
from worker.settings import load_settings
from worker.storage import new_master_key, open_store

# From the start of the engine to the neighbour's first due time.
LEAD_SECONDS = 4
_MESSAGES = 16
_SECONDS_APART = 0.5
_PATIENCE_SECONDS = 60


class Stage:
    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self._settings = load_settings()
        self.client = BlockingClient(self._settings, lambda _: None)
        engine_store = open_store(self._settings)
        self.hooks = HookedStore(engine_store)
        stack.callback(self.client.close)
        stack.callback(engine_store.database.close)
        self.neighbour = self.enrol(self.station(), "neighbour")

    def station(self, **options: Any) -> Sandbox:
        return self.stack.enter_context(Sandbox(**options))

    def enrol(self, station: Sandbox, name: str, channel: Channel | None = None) -> Holder:
        holder = station.add_holder(name)
        self.add(holder.bundle)
        if channel:
            self.set_channel(name, channel)
        return holder

    def add(self, bundle: dict[str, Any]) -> None:
        self.client.add_holder(parse_bundle(json.dumps(bundle).encode()))

    def set_channel(self, name: str, channel: Channel) -> None:
        self.client.store.set_channel(self.client.holder_view(name).id, channel)

    def sync(self, holder: Holder) -> None:
        self.client.sync([self.client.holder_view(holder.name)])

    def message_lateness(self, holder: Holder, first_due: float) -> float:
        """The worst of a run of messages, so that no lucky moment decides it."""
        due = {str(n): first_due + n * _SECONDS_APART for n in range(_MESSAGES)}
        for words, at in due.items():
            holder.app.schedule(words, at)
        self.sync(holder)
        self._run(lambda: len(holder.messages) == len(due), first_due)
        sent = {message.text: message.committed_at for message in holder.messages}
        return max(sent.get(words, float("inf")) - at for words, at in due.items())

    def reminder_lateness(self, receiver: WebhookReceiver, due: float) -> float:
        self.remind(self.neighbour, due)
        self._run(lambda: bool(receiver.received), due)
        return receiver.received[0].received_at - due if receiver.received else float("inf")

    def remind(self, holder: Holder, due: float) -> None:
        holder.app.remind(holder.strand_id, due)
        self.sync(holder)

    def _run(self, is_done: Callable[[], bool], due: float) -> None:
        host = EngineHost(lambda: self.hooks, PrometheusMetrics(CollectorRegistry()), self._settings.policy)
        try:
            while not is_done() and time.time() < due + _PATIENCE_SECONDS:
                next_tick = time.time() + 1
                host.tick()
                time.sleep(max(0, next_tick - time.time()))
        finally:
            host.stop()


@contextmanager
def staged(database_url: str | None = None) -> Iterator[Stage]:
    """On a SQLite file of its own, unless it is given an empty database."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="sendlater-neighbours-"))
        url = database_url or f"sqlite:///{folder}/sendlater.db"
        others = {name: value for name, value in os.environ.items() if not name.startswith("SENDLATER_")}
        ours = {
            "SENDLATER_HOME": folder,
            "SENDLATER_DATABASE_URL": url,
            "SENDLATER_MASTER_KEY": new_master_key(),
        }
        stack.enter_context(patch.dict(os.environ, others | ours, clear=True))
        schema.migrate(Database(url, pooled=False))
        yield Stage(stack)
