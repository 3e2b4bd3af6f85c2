"""A holder's app as a web page, so that enrolment and renewal can be tried by hand."""

import time
from collections.abc import Mapping
from functools import partial

from sandbox.app.holder import Holder
from sandbox.routes.table import Route
from sandbox.state.station import Station
from sandbox.wire.calls import Call, Reply
from sandbox.wire.pages import field, form, page, submitted
from sandbox.wire.problems import Refusal

_AHEAD_SECONDS = 120
_FORMS = (
    form("approve", "Approve the device", field("code", "Pairing code"))
    + form("schedule", "Send in two minutes", field("text", "Message"))
    + form("log-out", "End the paired device's login")
    + form("rotate", "Rotate the account secret")
    + form("revoke", "Revoke the paired device")
)


def app_routes(newcomers: Mapping[str, Holder]) -> tuple[Route, Route]:
    path, show = "/sandbox/app/([^/]+)", partial(_show, newcomers)
    return Route("app_page", "GET", path, None, show), Route("use_app", "POST", path, None, show)


def _show(newcomers: Mapping[str, Holder], station: Station, call: Call) -> Reply:
    holder = newcomers.get(call.argument)
    if holder is None:
        return page("App", "No newcomer has that name.", status=404)
    title = f"{holder.name}'s app"
    try:
        return page(title, _act(holder, submitted(call)), _FORMS)
    except Refusal as refusal:
        return page(title, f"Refused: {refusal.detail}.", _FORMS, refusal.status)


def _act(holder: Holder, typed: dict[str, str]) -> str:
    match typed.get("action"):
        case "approve":
            return f"Approved {holder.approve(typed.get('code', ''))}."
        case "schedule":
            holder.app.schedule(typed.get("text", ""), time.time() + _AHEAD_SECONDS)
            return "Scheduled."
        case "log-out":
            holder.log_out()
            return "The login has ended."
        case "rotate":
            holder.rotate_secret()
            return "What you schedule from now on is under a new secret."
        case "revoke":
            holder.revoke_device()
            holder.rotate_secret()
            return "The device is revoked, and the account secret rotated."
    return "This is the account's first device."
