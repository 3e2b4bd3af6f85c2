"""Cursors for lists of deliveries. One names a place in the order, so rows that come or go never shift a page."""

import re
from collections.abc import Sequence

from dispatch.errors import BadInput, argument
from dispatch.model.deliveries import DeliveryView


def position_of(cursor: str | None) -> tuple[int, int] | None:
    if cursor is None:
        return None
    if not (match := re.fullmatch(r"c(-?[0-9]{1,16})\.([0-9]{1,18})", cursor)):
        raise BadInput(
            "The cursor is malformed", f"pass {argument('after')} the next_cursor of an earlier list"
        )
    return int(match[1]), int(match[2])


def split_page(found: Sequence[DeliveryView], limit: int) -> tuple[list[DeliveryView], str | None]:
    """Takes what a list with `limit + 1` found, and returns the page and the next one's cursor."""
    page = list(found[:limit])
    return page, f"c{page[-1].due_at}.{page[-1].pk}" if len(found) > limit else None
