"""Printing. Whatever came from outside stays text: no markup or escape code in it is ever interpreted."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from dispatch.errors import SendlaterError, word

# What the running command has printed so far.
output = SimpleNamespace(has_json=False)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def plain(text: object) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def say(text: str = "") -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(plain(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def warn(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def print_error(error: SendlaterError, as_json: bool) -> None:
    """Standard output holds at most one document, so an error adds none after a command's own."""
    warn(message := plain(word(error.message)))
    if as_json and not output.has_json:
        about = {"id": error.delivery_id} if error.delivery_id else {}
        print_json({"error": {"code": error.code, "message": message, **about}})


def print_json(document: object) -> None:
    output.has_json = True
    print(json.dumps(document, indent=2), flush=True)


def local_time(instant: int | None) -> str | None:
    if instant is None:
        return None
    moment = _EPOCH + timedelta(milliseconds=instant)
    try:
        return f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}"
    except (OverflowError, ValueError):
        return f"{moment:%Y-%m-%d %H:%M:%S %Z}"


def print_table(headings: Sequence[str] | None, rows: Iterable[Sequence[object]]) -> None:
    """Never wrapped or cut to the terminal's width, since ids are there to be copied."""
    from rich.cells import cell_len

    lines = [["-" if cell is None else plain(cell) for cell in row] for row in rows]
    if headings:
        lines.insert(0, [heading.upper() for heading in headings])
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say(
            "  ".join(
                cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)
            ).rstrip()
        )
