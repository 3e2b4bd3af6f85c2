"""A loopback TCP proxy that can keep its sockets open and pass nothing on."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

from tests.support.servers import HOST


class Proxy:
    """Stands in front of the server at `url`. Clients use `self.url`."""

    def __init__(self, url):
        self._target = urlsplit(url).port
        self._listener = socket.create_server((HOST, 0))
        self.url = url.replace(f"{HOST}:{self._target}", f"{HOST}:{self._listener.getsockname()[1]}")
        # Set once something that a client sent has been held back.
        self.is_holding = threading.Event()
        self._speaking = threading.Event()
        self._speaking.set()
        self._gates = [self._speaking]
        self._sockets = [self._listener]

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for end in list(self._sockets):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()
        for gate in self._gates:
            gate.set()

    def point_at(self, url):
        """Only new connections go there."""
        self._target = urlsplit(url).port

    def go_silent(self):
        """New connections are still accepted, and are silent too."""
        self.is_holding.clear()
        self._speaking.clear()

    def speak_to_new_connections(self):
        """As after a failover: the old ones stay open and silent for good."""
        gate = threading.Event()
        gate.set()
        self._gates.append(gate)
        self._speaking = gate

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection((HOST, self._target))
                self._sockets += [client, server]
                for source, sink in ((client, server), (server, client)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    arguments = (source, sink, self._speaking, source is client)
                    threading.Thread(target=self._pump, args=arguments, daemon=True).start()

    def _pump(self, source, sink, gate, is_from_client):
        with suppress(OSError):
            while data := source.recv(65536):
                if is_from_client and not gate.is_set():
                    self.is_holding.set()
                gate.wait()
                sink.sendall(data)
        gate.wait()
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
