"""From a file to records. Its content decides its format, since names are so often wrong."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from dispatch.errors import BadInput, argument
from dispatch.model.records import MOST_ROWS, Record
from dispatch.when.durations import quote
from worker.formats.columns import Layout
from worker.formats.decode import decode
from worker.formats.text_formats import delimited_records, json_records
from worker.local.files import read_file

LARGEST_FILE = 16 * 1024 * 1024

_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_CALENDAR = re.compile(r"\ufeff?\s*+BEGIN:VCALENDAR", re.IGNORECASE)
# Also under a comment or a code fence, so that the error is about that line and not about CSV.
_JSON_LINES = re.compile(r"(?:\s*+(?:#|//|```).*+)*+\s*\{")


def read_records(
    path: Path, encoding: str | None, warn: Callable[[str], None], layout: Layout | None = None
) -> list[Record]:
    data = read_file(path, LARGEST_FILE, "The file")
    records = list(islice(_records(data, encoding, warn, layout or Layout()), MOST_ROWS + 1))
    if len(records) > MOST_ROWS:
        raise BadInput(f"The file has more than the limit of {MOST_ROWS:,} rows", "split it")
    if ignored := list(dict.fromkeys(heading for record in records for heading in record.ignored)):
        named = ", ".join(map(quote, ignored[:10]))
        warn(f"These columns are ignored: {named}{' and more' * (len(ignored) > 10)}.")
    return records


def _records(
    data: bytes, encoding: str | None, warn: Callable[[str], None], layout: Layout
) -> Iterator[Record]:
    if data.startswith(_ZIP):
        from worker.formats.workbooks import workbook_records

        return workbook_records(data, layout)
    if data.startswith(_OLD_OFFICE):
        raise BadInput(
            "The file is an old .xls workbook or has a password", "save it as a plain .xlsx or CSV"
        )
    if _CALENDAR.match(data[:100].decode(errors="ignore")):
        # A calendar's long lines may be folded in the middle of a character.
        data = re.sub(rb"\r?\n[ \t]", b"", data)
    # Some programs end a file with Ctrl-Z.
    text = decode(data, encoding, warn).removesuffix("\x1a")
    if not text or text.isspace():
        raise BadInput("The file is empty", "check that it is the right one")
    if _CALENDAR.match(text):
        from worker.formats.calendars import calendar_records

        if layout.chosen:
            raise BadInput("A calendar has no columns", f"leave out {argument('column')}")
        return calendar_records(text, warn)
    if re.match(r"\s*+\[\s*+\{", text):
        raise BadInput("The file is one JSON array", "write JSON Lines, with one object on each line")
    return json_records(text, layout) if _JSON_LINES.match(text) else delimited_records(text, layout)
