"""An event loop on which waiting takes no time, for the real engine, store and sandbox together."""

import asyncio
import selectors
import socket
import time

from sqlalchemy import event

_UNIX_EPOCH_AS_JULIAN_DAY = 2440587.5


class VirtualTime:
    """Takes over the clocks of the `time` module and of one SQLite database."""

    def __init__(self, monkeypatch, socket_path):
        self.elapsed = 0.0
        began_at = time.time() // 60 * 60
        monkeypatch.setattr(time, "time", lambda: began_at + self.elapsed)
        monkeypatch.setattr(time, "monotonic", lambda: self.elapsed)
        monkeypatch.setattr(time, "clock_gettime_ns", lambda _: int(self.elapsed * 1e9))

        # What is written to a Unix socket can be read at once, so time never jumps past a reply that is under way.
        async def connect(*_, **__):
            opened = socket.socket(socket.AF_UNIX)
            opened.setblocking(False)
            await asyncio.get_running_loop().sock_connect(opened, str(socket_path))
            return opened

        monkeypatch.setattr("dispatch.station.connections.start_connection", connect)

    def govern(self, database):
        @event.listens_for(database.engine, "connect")
        def replace_the_clock(connection, _record):
            connection.create_function(
                "julianday", 1, lambda _: time.time() / 86400 + _UNIX_EPOCH_AS_JULIAN_DAY
            )
            connection.execute("PRAGMA synchronous = OFF")

        database.engine.dispose()

    def run(self, coroutine):
        with asyncio.Runner(loop_factory=lambda: _ThreadlessLoop(_JumpingSelector(self))) as runner:
            return runner.run(coroutine)


class _JumpingSelector(selectors.DefaultSelector):
    def __init__(self, clock):
        super().__init__()
        self._clock = clock

    def select(self, timeout=None):
        if not (ready := super().select(0)):
            assert timeout is not None, "everything waits, and no timer is set"
            # Rounding could otherwise leave the clock just short of the timer for ever.
            self._clock.elapsed += timeout + 1e-6
        return ready


class _ThreadlessLoop(asyncio.SelectorEventLoop):
    def run_in_executor(self, _executor, call, *arguments):
        """A call takes a millisecond, so that work which retries without waiting still lets time pass."""
        answer = self.create_future()

        def run():
            try:
                value = call(*arguments)
            except Exception as error:
                answer.done() or answer.set_exception(error)
            else:
                answer.done() or answer.set_result(value)

        self.call_later(0.001, run)
        return answer
