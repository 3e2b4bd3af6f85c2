"""From a file to records. Its content decides its format, since names are so often wrong."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from dispatch.errors import BadInput
from dispatch.model.records import Record
from worker.formats.decode import decode
from worker.formats.records import MOST_ROWS
from worker.formats.text_formats import delimited_records, json_records
from worker.local.files import read_file

LARGEST_FILE = 16 * 1024 * 1024

_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
# Also under a comment or a code fence, so that the error is about that line and not about CSV.
_JSON_LINES = re.compile(r"(?:\s*+(?:#|//|```).*+)*+\s*\{")


def read_records(path: Path, encoding: str | None, warn: Callable[[str], None]) -> list[Record]:
    records = list(islice(_records(read_file(path, LARGEST_FILE, "The file"), encoding, warn), MOST_ROWS + 1))
    if len(records) > MOST_ROWS:
        raise BadInput(f"The file has more than the limit of {MOST_ROWS:,} rows", "split it")
    if ignored := list(dict.fromkeys(heading for record in records for heading in record.ignored)):
        warn(f"These columns are ignored: {', '.join(ignored[:10])}{' and more' * (len(ignored) > 10)}.")
    return records


def _records(data: bytes, encoding: str | None, warn: Callable[[str], None]) -> Iterator[Record]:
    if data.startswith(_ZIP):
        from worker.formats.workbooks import workbook_records

        return workbook_records(data)
    if data.startswith(_OLD_OFFICE):
        raise BadInput(
            "The file is an old .xls workbook or has a password", "save it as a plain .xlsx or CSV"
        )
    # Some programs end a file with Ctrl-Z.
    text = decode(data, encoding, warn).removesuffix("\x1a")
    if not text.strip():
        raise BadInput("The file is empty", "check that it is the right one")
    if re.match(r"\s*\[\s*\{", text):
        raise BadInput("The file is one JSON array", "write JSON Lines, with one object on each line")
    return json_records(text) if _JSON_LINES.match(text) else delimited_records(text)
