"""The part of a list that a request's `cursor` and `limit` ask for."""

from collections.abc import Sequence
from typing import TypeVar

from sandbox.state.station import Station
from sandbox.wire.calls import Call
from sandbox.wire.encoding import Json
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import matches

T = TypeVar("T")


def asked_limit(call: Call, default: int, most: int) -> int:
    limit = call.query.get("limit", str(default))
    if not (matches("[0-9]{1,3}", limit) and 1 <= int(limit) <= most):
        raise Refusal(400, "param_invalid", f"limit is 1 to {most}")
    return int(limit)


def paged(station: Station, call: Call, items: Sequence[T], limit: int) -> tuple[Sequence[T], Json]:
    """Returns the page's items, and the members of the reply that lead to the next page."""
    cursor = call.query.get("cursor", "ak:cursor:0")
    if not matches("ak:cursor:[0-9]{1,9}", cursor):
        raise Refusal(400, "param_invalid", "cursor is not one that this list gave")
    start = int(cursor.removeprefix("ak:cursor:"))
    end = start + min(limit, station.options.page_size)
    onward = {"next_cursor": f"ak:cursor:{end}"} if end < len(items) else {}
    return items[start:end], {"has_more": bool(onward), **onward}
