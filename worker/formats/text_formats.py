"""CSV, TSV and JSON Lines."""

import csv
import io
import json
from collections.abc import Iterator
from contextlib import suppress

from dispatch.errors import BadInput
from dispatch.model.records import Record
from worker.formats.records import (
    Cell,
    NumberedRow,
    Unusable,
    find_header,
    no_header,
    object_record,
    table_records,
)

_SEPARATORS = ",;\t|"


class _Members(list[tuple[str, object]]):
    """A JSON object as it was written, with any repeated names."""


def delimited_records(text: str) -> Iterator[Record]:
    """The separator is the one that makes a header appear."""
    for separator in _SEPARATORS:
        rows = _rows(text, separator)
        # With the wrong separator, good quotes look stray.
        with suppress(BadInput):
            if header := find_header(rows):
                return table_records(header, rows)
    likeliest = max(_SEPARATORS, key=text[:4096].count)
    raise no_header(_rows(text, likeliest))


def json_records(text: str) -> Iterator[Record]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            # Numbers stay as they were written.
            value = json.loads(
                line.lstrip("\ufeff"), object_pairs_hook=_Members, parse_int=str, parse_float=str
            )
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
            yield Record(number, problem=f"It is not JSON ({cause}); write one whole object on each line.")
            continue
        except RecursionError:
            value = None
        if isinstance(value, _Members):
            yield object_record(number, [(name, _json_cell(member)) for name, member in value])
        else:
            yield Record(number, problem="It is not a JSON object; write one object on each line.")


def _json_cell(value: object) -> Cell:
    if value is None:
        return ""
    return value if isinstance(value, str) else Unusable("is not a string; put it in double quotes")


def _rows(text: str, separator: str) -> Iterator[NumberedRow]:
    """Numbered as a spreadsheet shows them: a line break in a cell starts no new row."""
    # Strict, or one stray quote would swallow the rows below it into a message.
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    number = 0
    try:
        for number, row in enumerate(reader, 1):
            if row:
                yield number, row
    except csv.Error as error:
        if "field limit" in str(error):
            cause = "has a cell that is far too long for a message; shorten it, or close its double quote"
        else:
            cause = 'has a stray double quote; put such a cell in double quotes, and write each " in it twice'
        raise BadInput(f"Row {number + 1} {cause}") from None
