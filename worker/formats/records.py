"""From the cells of a table or the members of an object to records."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from dispatch.errors import BadInput, argument
from dispatch.model.records import NO, YES, OtherCell, Record
from dispatch.when.durations import quote
from worker.formats.columns import IGNORE, Column, Layout, has_own_names, named_twice

MOST_COLUMNS = 1000
HEADER_WITHIN = 50
# Of the columns that are not read, a record keeps no more than these.
MOST_OTHERS = 20

# A Strand's id, a zone, or something with digits that may be a date or a time.
_MAY_MATTER = re.compile(r"ak:strand:\S+|[A-Z][a-z]+/[A-Z][\w/-]+|(?=.*\d).{4,40}")
_LONGEST_OTHER = 200


@dataclass(frozen=True, slots=True)
class Unusable:
    """A cell that spoils its row, unless its column is ignored."""

    why: str


@dataclass(frozen=True, slots=True)
class Formatted:
    """A value that a spreadsheet shows in some other way than this, such as a date or a price."""

    value: str


@dataclass(frozen=True, slots=True)
class ByColumn:
    """A value that some columns read in their own way."""

    usually: str | Formatted | Unusable
    values: Mapping[str, str]


Cell = str | Formatted | Unusable | ByColumn
NumberedRow = tuple[int, Sequence[Cell]]


def spreadsheet_error(value: str) -> Unusable:
    return Unusable(f"is the spreadsheet error {quote(value)}; mend the formula")


def find_header(rows: Iterator[NumberedRow], is_header: Callable[[Sequence[str]], bool]) -> list[str] | None:
    """Leaves `rows` just below the header."""
    return next(filter(is_header, (_headings(row) for _, row in islice(rows, HEADER_WITHIN))), None)


def header_tests(layout: Layout) -> list[Callable[[Sequence[str]], bool]]:
    """To be tried in turn."""
    return [has_own_names, lambda headings: not layout.lacks(headings)]


def no_header(rows: Iterable[NumberedRow], layout: Layout) -> BadInput:
    for number, row in islice(rows, HEADER_WITHIN):
        # With a default Strand, any title that says "Date" would lack one column only.
        if len(missing := layout.lacks(headings := _headings(row))) == 1 and sum(map(bool, headings)) > 1:
            layout.check_choices(headings)
            or_strand = f", give {argument('strand')}" * (missing == ["strand"])
            return BadInput(
                f"The header in row {number} lacks the column {missing[0]!r}",
                f"add it{or_strand}, or name it with {argument('column')} {missing[0]}=HEADER",
            )
    return BadInput(
        f"None of the first {HEADER_WITHIN} rows names the columns strand, at and text",
        f"add such a header row, or name the file's own with {argument('column')}, as in at=HEADER",
    )


def table_records(headings: list[str], rows: Iterable[NumberedRow], layout: Layout) -> Iterator[Record]:
    layout.check_choices(headings)
    if name := named_twice(columns := layout.columns(headings)):
        raise BadInput(f"The header has the column {name!r} twice", "remove one")
    reader = _RecordReader(columns)
    for number, row in rows:
        if all(map(_is_empty, row)) or _is_repeat_of(headings, row):
            continue
        if all(map(_is_empty, row[len(headings) :])):
            yield reader.record(number, row)
        else:
            yield Record(
                number,
                problem="It has more cells than the header; name every column, and in a text file "
                "put double quotes around a cell that holds the separator.",
            )


def object_record(number: int, members: Sequence[tuple[str, Cell]], layout: Layout) -> Record:
    if len(members) > MOST_COLUMNS:
        return Record(number, problem=f"It has more than the limit of {MOST_COLUMNS:,} members; remove some.")
    if name := named_twice(columns := layout.columns([heading for heading, _ in members])):
        return Record(number, problem=f"It has {name!r} twice; remove one.")
    return _RecordReader(columns).record(number, [cell for _, cell in members])


class _RecordReader:
    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._headings = {column.name: column.heading for column in columns if column.name and column.is_read}
        self._escaped = next((at for at, column in enumerate(columns) if column.name == "escaped"), None)

    def record(self, number: int, row: Sequence[Cell]) -> Record:
        mark = row[self._escaped] if self._escaped is not None and self._escaped < len(row) else ""
        is_escaped = isinstance(mark, str) and mark.strip().lower() in YES
        values, ignored, others = {}, [], []
        for (heading, name, is_read), cell in zip(self._columns, row, strict=False):
            if isinstance(cell, ByColumn):
                cell = cell.values.get(name or "", cell.usually)
            if name in (IGNORE, "escaped") or _is_empty(cell):
                continue
            value = "" if isinstance(cell, Unusable) else cell if isinstance(cell, str) else cell.value
            if name == "markdown" and value.strip().lower() not in YES + NO:
                # It may hold the text in Markdown.
                is_read = False
            if name is None or not is_read:
                ignored += [heading[:_LONGEST_OTHER]] if heading else []
                if 0 < len(value := value.strip()) <= _LONGEST_OTHER and (
                    name or _MAY_MATTER.fullmatch(value)
                ):
                    others.append(OtherCell(heading[:_LONGEST_OTHER], name, value))
            elif isinstance(cell, Unusable):
                return Record(number, problem=f"Its {heading!r} {cell.why}.")
            elif isinstance(cell, Formatted) and name == "text":
                cause = f"Its {heading!r} is a date or a formatted number"
                return Record(number, problem=f"{cause}; format the cell as text and type it again.")
            elif is_escaped:
                values[name] = value.removeprefix("'") if name == "text" else value.removeprefix("'").strip()
            else:
                values[name] = value.replace("\r\n", "\n").replace("\r", "\n").strip()
        others.sort(key=lambda other: other.column is None)
        return Record(
            number,
            values,
            ignored=ignored[:MOST_OTHERS],
            others=others[:MOST_OTHERS],
            headings=self._headings,
            has_history=is_escaped,
        )


def _headings(row: Sequence[Cell]) -> list[str]:
    headings = [cell.strip() if isinstance(cell, str) else "?" for cell in row[:MOST_COLUMNS]]
    while headings and not headings[-1]:
        headings.pop()
    return headings


def _is_repeat_of(headings: list[str], row: Sequence[Cell]) -> bool:
    """Files that were joined end to end have their header several times."""
    repeated = [cell.lstrip("\ufeff") for cell in _headings(row)]
    return repeated == headings or has_own_names(repeated)


def _is_empty(cell: Cell) -> bool:
    return isinstance(cell, str) and (not cell or cell.isspace())
