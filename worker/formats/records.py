"""What every file format is read into, and the finding of a table's columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from dispatch.errors import BadInput
from dispatch.model.records import REQUIRED, Record
from dispatch.when.durations import quote

MOST_ROWS = 20_000
HEADER_WITHIN = 50
COLUMNS = (*REQUIRED, "tz", "holder", "key")

_OTHER_NAMES = {"strandid": "strand", "timezone": "tz"}


@dataclass(frozen=True, slots=True)
class Unusable:
    """A cell that spoils its row, unless its column is ignored."""

    why: str


@dataclass(frozen=True, slots=True)
class Formatted:
    """A value that a spreadsheet shows in some other way than this, such as a date or a price."""

    value: str


Cell = str | Formatted | Unusable
NumberedRow = tuple[int, Sequence[Cell]]


def column_named(heading: Cell) -> str | None:
    name = "".join(filter(str.isalnum, heading.lower())) if isinstance(heading, str) else ""
    name = _OTHER_NAMES.get(name, name)
    return name if name in COLUMNS else None


def find_header(rows: Iterator[NumberedRow]) -> Sequence[Cell] | None:
    """Leaves `rows` just below the header."""
    return next((row for _, row in islice(rows, HEADER_WITHIN) if _is_header(row)), None)


def no_header(rows: Iterable[NumberedRow]) -> BadInput:
    for number, row in islice(rows, HEADER_WITHIN):
        if len(missing := [name for name in REQUIRED if name not in map(column_named, row)]) == 1:
            return BadInput(f"The header in row {number} lacks the column {missing[0]!r}", "add it")
    return BadInput(
        f"None of the first {HEADER_WITHIN} rows names the columns strand, at and text",
        "add such a header row",
    )


def table_records(header: Sequence[Cell], rows: Iterable[NumberedRow]) -> Iterator[Record]:
    headings = [heading.strip() if isinstance(heading, str) else "?" for heading in header]
    while not headings[-1]:
        headings.pop()
    if name := _named_twice(headings):
        raise BadInput(f"The header has the column {name!r} twice", "remove one")
    columns = list(map(column_named, headings))
    for number, row in rows:
        if all(map(_is_empty, row)) or _is_header(row):
            continue
        if all(map(_is_empty, row[len(headings) :])):
            yield _record(number, zip(headings, columns, row, strict=False))
        else:
            yield Record(
                number,
                problem="It has more cells than the header; name every column, and in a text file "
                "put double quotes around a cell that holds the separator.",
            )


def object_record(number: int, members: Sequence[tuple[str, Cell]]) -> Record:
    if name := _named_twice([heading for heading, _ in members]):
        return Record(number, problem=f"It has {name!r} twice; remove one.")
    return _record(number, ((heading, column_named(heading), cell) for heading, cell in members))


def _record(number: int, cells: Iterable[tuple[str, str | None, Cell]]) -> Record:
    values, ignored = {}, []
    for heading, column, cell in cells:
        if _is_empty(cell):
            continue
        if column is None:
            ignored += [quote(heading)] if heading else []
        elif isinstance(cell, Unusable):
            return Record(number, problem=f"Its {column!r} {cell.why}.")
        elif isinstance(cell, Formatted) and column == "text":
            problem = "Its 'text' is a date or a formatted number; format the cell as text and type it again."
            return Record(number, problem=problem)
        else:
            value = cell.value if isinstance(cell, Formatted) else cell
            values[column] = value.replace("\r\n", "\n").replace("\r", "\n").strip()
    return Record(number, values, ignored=ignored)


def _is_header(row: Sequence[Cell]) -> bool:
    short = (cell for cell in row if isinstance(cell, str) and 0 < len(cell) < 30)
    return set(REQUIRED) <= set(map(column_named, short))


def _is_empty(cell: Cell) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _named_twice(headings: Sequence[str]) -> str | None:
    columns = list(map(column_named, headings))
    return next((name for name in COLUMNS if columns.count(name) > 1), None)
