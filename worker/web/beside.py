"""The server as a child of `run`. On a thread, requests would take turns with due messages for the interpreter."""

import atexit
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress

from dispatch.log import log
from worker.logs import configure_logs
from worker.settings import load_settings

_SECONDS_BEFORE_RESTART = 1
# The server's own grace, and a moment to exit.
_LONGEST_STOP = 6


class ServerProcess:
    """It is replaced if it dies, and connections queue meanwhile. It stops when its parent does, however that ends."""

    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        self._is_stopping = threading.Event()
        self._child: subprocess.Popen[bytes] | None = None
        # Only this process has the writing end, so the child reads an end of file once that is closed or gone.
        self._read_end, write_end = os.pipe()
        self._lifeline = os.fdopen(write_end, "wb", buffering=0)
        self._keeper = threading.Thread(target=self._keep_running, name="http", daemon=True)

    def start(self) -> None:
        self._keeper.start()
        atexit.register(self._stop)

    def begin_to_stop(self) -> None:
        self._is_stopping.set()
        self._lifeline.close()

    def _stop(self) -> None:
        self.begin_to_stop()
        self._keeper.join(_LONGEST_STOP)
        if self._child:
            self._child.kill()

    def _keep_running(self) -> None:
        number = self._listener.fileno()
        command = [sys.executable, "-P", "-m", __name__, str(number)]
        while True:
            try:
                self._child = subprocess.Popen(command, stdin=self._read_end, pass_fds=[number])
                why = f"exit status {self._child.wait()}"
            except OSError as error:
                why = str(error.strerror)
            if self._is_stopping.wait(_SECONDS_BEFORE_RESTART):
                return
            log.warning("http_restarted", why=why)


def _stop_with_parent() -> None:
    with suppress(OSError):
        os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _serve_for_parent(descriptor: int) -> None:
    # Until the server takes it over, Ctrl-C would print a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    from worker.web.server import serve

    settings = load_settings()
    configure_logs(settings.log_format, settings.log_level)
    serve(settings, socket.socket(fileno=descriptor))


if __name__ == "__main__":
    _serve_for_parent(int(sys.argv[1]))
