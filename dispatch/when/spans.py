"""The two ends of a list or an agenda."""

from collections.abc import Callable
from contextlib import suppress
from datetime import tzinfo

from dispatch.errors import BadInput
from dispatch.when.durations import parse_duration
from dispatch.when.times import parse_span


def read_span(
    since: str | None, until: str | None, now: int, zone: tzinfo, warn: Callable[[str], None]
) -> tuple[int | None, int | None]:
    """A day counts whole, and either end may be in the past. Since `2h` is two hours ago, as in a report."""
    first, last = (
        None if text is None else parse_span(text, now, zone, warn, allow_past=True)
        for text in (worded(since, "{} ago"), until)
    )
    return first[0] if first else None, last[1] if last else None


def worded(when: str | None, form: str) -> str | None:
    """Puts a bare duration, which has no direction, into the form that an option suggests."""
    with suppress(BadInput):
        parse_duration(when or "")
        return form.format(when)
    return when
