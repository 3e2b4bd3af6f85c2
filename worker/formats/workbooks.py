"""xlsx. A formula is never calculated: its cell counts as the value that the spreadsheet saved with it."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from itertools import islice, repeat
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils.datetime import WINDOWS_EPOCH
from openpyxl.utils.escape import unescape

from dispatch.errors import BadInput
from dispatch.model.records import MOST_ROWS, TIME_COLUMNS, Record
from dispatch.when.durations import quote
from worker.formats.columns import Layout
from worker.formats.records import (
    HEADER_WITHIN,
    ByColumn,
    Cell,
    Formatted,
    NumberedRow,
    Unusable,
    find_header,
    header_tests,
    no_header,
    spreadsheet_error,
    table_records,
)

LARGEST_UNPACKED = 32 * 1024 * 1024

_MOST_PARTS = 1000
# Several times what the most rows need. Parsing takes its time by the tag, however small the tags are.
_MOST_TAGS = 2_000_000
_MOST_COLUMNS = 100
_LAST_ROW = 1_048_576
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_TOO_LARGE = (
    f"Unpacked, the workbook is beyond the limit of {LARGEST_UNPACKED >> 20} MiB or {_MOST_TAGS:,} XML tags",
    f"copy at most {MOST_ROWS:,} rows to a new one, or save it as CSV",
)
_VALUE = re.compile(rb"<v>[^<]|<is>")
# The parts of a number format that are no codes, such as the `[$-x-sysdate]` before a long date.
_LITERALS = re.compile(r'\[\$[^]]*]|"[^"]*"|\\.')
_LEAST_SERIAL = 10_000
_HALF_A_SECOND = timedelta(milliseconds=500)


def workbook_records(data: bytes, layout: Layout) -> Iterator[Record]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return iter(list(islice(_records(data, layout), MOST_ROWS + 1)))
    except BadInput:
        raise
    except Exception:
        # The zip, XML and workbook parsers have errors of a dozen kinds between them.
        raise BadInput(
            "The file is damaged or is not an xlsx workbook", "save it again as .xlsx or CSV"
        ) from None


def _records(data: bytes, layout: Layout) -> Iterator[Record]:
    has_formulas = _inspect(data)
    values = _visible_sheets(data, data_only=True)
    formulas = _visible_sheets(data, data_only=False) if has_formulas else {}
    for is_header in header_tests(layout):
        tables = {}
        for title, sheet in values.items():
            rows = _rows(sheet, formulas.get(title))
            if header := find_header(rows, is_header):
                tables[title] = table_records(header, rows, layout)
        if len(tables) > 1:
            first, second, *_ = map(quote, tables)
            raise BadInput(f"The sheets {first} and {second} both have the columns", "hide all but one")
        if tables:
            return tables.popitem()[1]
    tops = (row for sheet in values.values() for row in islice(_rows(sheet, None), HEADER_WITHIN))
    raise no_header(tops, layout)


def _inspect(data: bytes) -> bool:
    """Refuses a zip bomb before anything is parsed. Returns whether there may be formulas."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        if len(parts) > _MOST_PARTS or sum(part.file_size for part in parts) > LARGEST_UNPACKED:
            raise BadInput(*_TOO_LARGE)
        tags, has_formulas = 0, False
        for part in parts:
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile
            with archive.open(part) as file:
                # One more than it claims, so that a part which lies about its size fails its checksum here.
                content = file.read(part.file_size + 1)
            if _has_too_many_rows(content):
                raise BadInput(f"A sheet has more than the limit of {MOST_ROWS:,} rows", "split it")
            tags += content.count(b"<")
            has_formulas = has_formulas or _FORMULA.search(content) is not None
    if tags > _MOST_TAGS:
        raise BadInput(*_TOO_LARGE)
    return has_formulas


def _has_too_many_rows(content: bytes) -> bool:
    """A rough count, which spares the seconds that parsing so many rows would take."""
    return sum(1 for row in content.split(b"</row>") if _VALUE.search(row)) > MOST_ROWS + HEADER_WITHIN


def _visible_sheets(data: bytes, data_only: bool) -> dict[str, Any]:
    book = load_workbook(io.BytesIO(data), read_only=True, data_only=data_only, keep_links=False)
    return {sheet.title: sheet for sheet in book.worksheets if sheet.sheet_state == "visible"}


def _rows(values: Any, formulas: Any) -> Iterator[NumberedRow]:
    written = repeat(()) if formulas is None else _cells(formulas)
    characters, previous = 0, None
    for number, (row, as_written) in enumerate(zip(_cells(values), written, strict=False), 1):
        # A gap between rows is filled with one empty row, over and over.
        if row is previous:
            continue
        previous = row
        # Any number of cells can refer to one long text.
        characters += sum(len(cell.value) for cell in row if isinstance(cell.value, str))
        if characters > LARGEST_UNPACKED:
            raise BadInput(*_TOO_LARGE)
        cells = [_cell(cell, values.parent.epoch) for cell in row]
        for column, cell in enumerate(as_written):
            # A formula whose result is the empty text has the type "str".
            if cell.data_type == "f" and row[column].value is None and row[column].data_type != "str":
                cells[column] = Unusable(
                    "is a formula that was never calculated; open the file in a spreadsheet and save it"
                )
        if any(cells):
            yield number, cells


def _cells(sheet: Any) -> Iterator[Any]:
    # Many programs write a wrong size, and rows beyond it would be lost.
    sheet.reset_dimensions()
    return islice(sheet.iter_rows(max_col=_MOST_COLUMNS), _LAST_ROW)


def _cell(cell: Any, epoch: datetime) -> Cell:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return spreadsheet_error(str(value))
    if isinstance(value, str):
        return _whole_characters(unescape(value))
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, date | time):
        return Formatted(_moment(value, cell.number_format))
    if isinstance(value, timedelta):
        length = Unusable("is a length of time; write a date and a time, or a delay such as 'in 2h'")
        clock = (WINDOWS_EPOCH + value + _HALF_A_SECOND).time().isoformat("seconds")
        return ByColumn(length, {"time": clock}) if timedelta() <= value < timedelta(1) else length
    number = str(value) if isinstance(value, int) else f"{value:.15g}"
    shown = number if cell.number_format in ("General", "@") else Formatted(number)
    if epoch == WINDOWS_EPOCH or value < _LEAST_SERIAL:
        return shown
    # A date that has lost its format counts days from its workbook's first, which in old Macs' is in 1904.
    return ByColumn(shown, dict.fromkeys(TIME_COLUMNS, f"{value + (epoch - WINDOWS_EPOCH).days:.15g}"))


def _whole_characters(text: str) -> str:
    """An emoji may be escaped as its two UTF-16 halves."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _moment(value: date | time, number_format: str) -> str:
    if isinstance(value, time):
        return (datetime.combine(WINDOWS_EPOCH, value) + _HALF_A_SECOND).time().isoformat("seconds")
    if not isinstance(value, datetime):
        return value.isoformat()
    if value.time() == time(0) and not re.search("[hs]", _LITERALS.sub("", number_format.lower())):
        return value.date().isoformat()
    # A spreadsheet counts in fractions of a day, so nine o'clock may be saved as 08:59:59.999.
    return (value + _HALF_A_SECOND).isoformat(" ", "seconds")
