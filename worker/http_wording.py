"""How the HTTP API spells arguments and commands in a message, and how its Python client reads them back."""

import re
from collections.abc import Container

from dispatch import errors

_ROUTES = {
    "agenda": "GET /v1/agenda",
    "cancel": "DELETE /v1/deliveries/{id}",
    "channel set": "PUT /v1/channel",
    "edit": "PATCH /v1/deliveries/{id}",
    "forecast": "GET /v1/forecast",
    "holder list": "GET /v1/holders",
    "list": "GET /v1/deliveries",
    "retry": "POST /v1/deliveries/{id}/retry",
    "series list": "GET /v1/series",
    "series pause": "POST /v1/series/{id}/pause",
    "series resume": "POST /v1/series/{id}/resume",
    "series show": "GET /v1/series/{id}",
    "series skip": "POST /v1/series/{id}/skip",
    "series stop": "DELETE /v1/series/{id}",
    "series unskip": "POST /v1/series/{id}/unskip",
    "show": "GET /v1/deliveries/{id}",
    "strands": "GET /v1/strands",
    "strands --realm": "GET /v1/strands?realm=ID",
    "subscription add": "POST /v1/subscriptions",
    "subscription list": "GET /v1/subscriptions",
}
_MEMBERS = {"mention": "mentions"}
# What has no route keeps its name on the command line.
HTTP = errors.Wording(
    lambda name: f"`{_MEMBERS.get(name, name)}`",
    lambda words: _ROUTES.get(words) or errors.COMMAND_LINE.command(words),
)

_COMMANDS = {route: words for words, route in _ROUTES.items()}
_ROUTE = re.compile(r"[A-Z]+ /v1/[\w/{}-]+")


def unword(message: str, members: Container[str]) -> str:
    """Puts the markers back. Backticks around anything but one of `members` may be quoted input, and so stay."""
    message = _ROUTE.sub(lambda m: errors.command(_COMMANDS[m[0]]) if m[0] in _COMMANDS else m[0], message)
    return re.sub(r"`(\w+)`", lambda m: errors.argument(m[1]) if m[1] in members else m[0], message)
