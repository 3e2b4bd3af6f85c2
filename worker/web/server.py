"""Runs the routes on a socket, with connections and an event loop of their own."""

import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import uvicorn
import uvloop

from dispatch.commands.api import Commands
from dispatch.commands.call import Caller
from dispatch.log import log
from dispatch.ports.calls import LockWait, StoreThreads
from dispatch.ports.metrics import NoMetrics
from dispatch.runtime.event_watch import EventWatch
from dispatch.runtime.services import open_services
from persistence.views.lists import SqlViews
from worker.settings import Settings
from worker.storage import open_store
from worker.web.app import create_app
from worker.web.door import Door
from worker.web.limits import LARGEST_HEAD, RequestLimits
from worker.web.listening import listen, url_of
from worker.web.metrics import HttpMetrics

_MOST_CONNECTIONS = 1000
# For the requests that are under way at a stop. Docker kills a container after ten seconds.
_SECONDS_OF_GRACE = 5


class _Uvicorn(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, event_watch: EventWatch) -> None:
        super().__init__(config)
        self._event_watch = event_watch

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Readers that wait for events get an empty page now, and not an error when the grace is over.
        self._event_watch.close()
        await super().shutdown(sockets)


class Server:
    def __init__(self, settings: Settings, listener: socket.socket) -> None:
        self._settings = settings
        self._listener = listener
        self._store = open_store(settings)
        self._store.database.leaves_gaps = True
        self._is_stopping = False
        self._uvicorn: uvicorn.Server | None = None

    def run(self) -> None:
        with closing(self._store.database), self._listener:
            uvloop.run(self._serve())

    def stop(self) -> None:
        """May be called from any thread, or from a signal's handler."""
        self._is_stopping = True
        if self._uvicorn:
            self._uvicorn.should_exit = True

    async def _serve(self) -> None:
        settings = self._settings
        # A call that meets a locked holder gives its thread back, so that one holder cannot take them all.
        threads = StoreThreads(4, "http-store", LockWait.BRIEF)
        async with open_services(self._store, NoMetrics(), settings.policy) as services:
            commands = Commands(services, SqlViews(self._store.database), Caller("serve", lambda _: None))
            door = Door(commands, settings, RequestLimits(settings.http_rate), HttpMetrics())
            config = uvicorn.Config(
                create_app(door, threads),
                lifespan="off",
                ws="none",
                # With httptools, uvicorn keeps an address and headers of any length in memory, token or no token.
                http="h11",
                h11_max_incomplete_event_size=LARGEST_HEAD,
                log_config=None,
                # Its lines would hold queries, and so the words of a search.
                access_log=False,
                server_header=False,
                limit_concurrency=_MOST_CONNECTIONS,
                timeout_graceful_shutdown=_SECONDS_OF_GRACE,
            )
            self._uvicorn = _Uvicorn(config, services.event_watch)
            self._uvicorn.should_exit = self._is_stopping
            log.info("http_started", url=url_of(self._listener), database=self._store.database.name)
            try:
                await self._uvicorn.serve([self._listener])
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
        log.info("http_stopped")


def serve(settings: Settings, listener: socket.socket) -> None:
    """Until SIGINT or SIGTERM."""
    server = Server(settings, listener)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: server.stop())
    server.run()


@contextmanager
def serving_in_thread(settings: Settings, address: tuple[str, int]) -> Iterator[str]:
    """Yields the server's URL. Connections queue until it has started."""
    with listen(address) as listener:
        server = Server(settings, listener)
        url, thread = url_of(listener), threading.Thread(target=server.run, name="http", daemon=True)
        thread.start()
        try:
            yield url
        finally:
            server.stop()
            thread.join()
