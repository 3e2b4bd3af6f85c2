"""Printing. Whatever came from outside stays text: no markup or escape code in it is ever interpreted."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from types import ModuleType, SimpleNamespace

import orjson

from dispatch.errors import SendlaterError, word

# What the running command has printed so far.
output = SimpleNamespace(has_json=False)

# What a terminal acts on, what reorders or hides the text around it, and halves of characters. All else is
# spelling, such as no-break spaces, joiners, and emoji that are newer than Python's tables. Only the three flags
# that are spelt with invisible tags may keep them.
_UNSAFE = re.compile(
    "(\U0001f3f4[\U000e0061-\U000e007a]{5}\U000e007f)"
    "|[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u206f\ud800-\udfff\ufeff\ufff9-\ufffb"
    "\U000e0000-\U000e007f]"
)
_LEAST_ROOM = 20
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def plain(text: object) -> str:
    return _UNSAFE.sub(lambda found: found[1] or found[0].encode("unicode_escape").decode(), str(text))


def say(text: str = "") -> None:
    say_lines([text])


def say_lines(lines: Iterable[str]) -> None:
    encoding, text = sys.stdout.encoding or "utf-8", "".join(f"{plain(line)}\n" for line in lines)
    print(text.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)


def say_indented(text: str) -> None:
    """Indented, so that no line of it can pass for a heading."""
    for line in text.replace("\r\n", "\n").split("\n"):
        say(f"    {line.expandtabs(4)}")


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


def print_long_json(document: object) -> None:
    """As `print_json`, but much faster, for a document whose strings are known to be valid Unicode."""
    output.has_json, text = True, orjson.dumps(document, option=orjson.OPT_INDENT_2).decode()
    if not text.isascii() or "\x7f" in text:
        text = re.sub("[^\x00-\x7e]+", lambda found: json.dumps(found[0])[1:-1], text)
    print(text, flush=True)


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields the function that takes how many are done. The bar is drawn only on a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda done: bar.update(task, completed=done)


def local_time(instant: int | None, zone: tzinfo | None = None) -> str | None:
    if instant is None:
        return None
    moment = _EPOCH + timedelta(milliseconds=instant)
    try:
        return f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}"
    except (OverflowError, ValueError):
        return f"{moment:%Y-%m-%d %H:%M:%S %Z}"


def print_table(headings: Sequence[str] | None, rows: Iterable[Sequence[object]]) -> None:
    """Never wrapped or cut to the terminal's width, since ids are there to be copied."""
    say_lines(table_lines([[heading.upper() for heading in headings], *rows] if headings else rows))


def table_lines(rows: Iterable[Sequence[object]], width: int | None = None) -> list[str]:
    """With a `width`, the last column is cut to fit it."""
    columns = [
        ["-" if cell is None else plain(cell) for cell in column] for column in zip(*rows, strict=True)
    ]
    if not columns:
        return []
    *leading, last = columns
    leading = list(map(_padded, leading))
    if width is not None:
        room = max(_LEAST_ROOM, width - sum(_width_of(column[0]) + 2 for column in leading))
        last = [_cut(cell, room) for cell in last]
    return ["  ".join(cells).rstrip() for cells in zip(*leading, last, strict=True)]


def _padded(column: list[str]) -> list[str]:
    widths = list(map(_width_of, column))
    widest = max(widths)
    return [cell + " " * (widest - width) for cell, width in zip(column, widths, strict=True)]


def _width_of(text: str) -> int:
    return len(text) if text.isascii() else int(_cells().cell_len(text))


@cache
def _cells() -> ModuleType:
    from rich import cells

    return cells


def _cut(text: str, width: int) -> str:
    return text if _width_of(text) <= width else f"{_cells().set_cell_size(text, width - 1)}…"
