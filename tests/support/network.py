"""A made-up network on loopback: names that are never asked of a DNS server, and a forward proxy."""

import base64
import select
import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from sandbox import WebhookReceiver
from tests.support.servers import HOST

# Another host, as far as the rule on addresses can tell.
NEIGHBOUR = "127.0.0.2"


def receiver_next_door():
    try:
        return WebhookReceiver(NEIGHBOUR)
    except OSError:
        pytest.skip(f"{NEIGHBOUR} is not a loopback address here")


def made_up_names(monkeypatch):
    """Returns a dictionary from names under `.test` to their addresses. Any other such name is unknown."""
    names, real = {}, socket.getaddrinfo

    def look_up(host, *arguments, **options):
        if not str(host).endswith(".test"):
            return real(host, *arguments, **options)
        if host not in names:
            raise socket.gaierror(socket.EAI_NONAME, "unknown name")
        return [found for address in names[host] for found in real(address, *arguments, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return names


class WebProxy(socketserver.ThreadingTCPServer):
    """Reaches only its `routes`, from "HOST:PORT" to a loopback port, and answers 502 for anything else.

    A route with a TLS context stands for a server behind a TLS front, so the tunnel ends in that context.
    """

    daemon_threads = True

    def __init__(self, login=None):
        super().__init__((HOST, 0), _Relay)
        self.address = f"{HOST}:{self.server_address[1]}"
        self.login = login
        self.routes = {}
        # The method and target of each connection's first request.
        self.asked = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        proxy, client, head = self.server, self.request, b""
        while not head.endswith(b"\r\n\r\n") and (byte := client.recv(1)):
            head += byte
        method, target, _ = head.decode().split(" ", 2)
        proxy.asked.append((method, target))
        place = target if method == "CONNECT" else urlsplit(target).netloc
        if (
            proxy.login
            and b"Proxy-Authorization: Basic " + base64.b64encode(proxy.login.encode()) not in head
        ):
            client.sendall(b"HTTP/1.1 407 Log in\r\nContent-Length: 0\r\n\r\n")
        elif place not in proxy.routes:
            client.sendall(b"HTTP/1.1 502 No route\r\nContent-Length: 0\r\n\r\n")
        else:
            port, tls = proxy.routes[place]
            with suppress(OSError), socket.create_connection((HOST, port)) as server:
                if method == "CONNECT":
                    client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    server.sendall(head)
                with tls.wrap_socket(client, server_side=True) if tls else client as near:
                    _pump(near, server)


def _pump(one, other):
    while ready := select.select([one, other], [], [], 60)[0]:
        for source in ready:
            if not (data := source.recv(65536)):
                return
            (other if source is one else one).sendall(data)
