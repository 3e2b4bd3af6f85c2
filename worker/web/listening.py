"""What has to hold before a server starts. This module loads without the `web` extra."""

import socket
from importlib.util import find_spec

from dispatch.errors import BadInput, SendlaterError, refusing

DEFAULT_ADDRESS = ("127.0.0.1", 8480)


def listen(address: tuple[str, int]) -> socket.socket:
    if not all(map(find_spec, ("fastapi", "jinja2", "python_multipart", "uvicorn"))):
        raise BadInput("Serving HTTP needs the 'web' extra", "install sendlater as 'sendlater[web]'")
    cause = f"HTTP cannot be served on {address[0]}:{address[1]}"
    with refusing(OSError, cause, "choose another address with SENDLATER_HTTP_ADDR", SendlaterError):
        family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        return socket.create_server(address, family=family, backlog=1024)


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
