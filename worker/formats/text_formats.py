"""CSV, TSV and JSON Lines."""

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress

from dispatch.errors import BadInput
from dispatch.model.records import Record
from worker.formats.columns import Layout
from worker.formats.records import (
    ByColumn,
    Cell,
    NumberedRow,
    Unusable,
    find_header,
    header_tests,
    no_header,
    object_record,
    spreadsheet_error,
    table_records,
)

# Several times the longest message, even with every character escaped.
LONGEST_LINE = 1024 * 1024

_SEPARATORS = ",;\t|"
_LINE = re.compile(r"(?!\Z)[^\r\n]*+(?:\r\n?|\n)?")
# What a spreadsheet saves in place of a formula that failed, in its commoner languages.
_SPREADSHEET_ERRORS = frozenset(
    (
        *("#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#N/A", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"),
        *("#FIELD!", "#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#GETTING_DATA"),
        *(
            "#BEZUG!",
            "#WERT!",
            "#NV",
            "#ZAHL!",
            "#NOM?",
            "#VALEUR!",
            "#NOMBRE!",
            "#NUL!",
            "#NAAM?",
            "#WAARDE!",
        ),
        *("#VERW!", "#N/B", "#¿NOMBRE?", "#¡REF!", "#¡VALOR!", "#¡DIV/0!", "#¡NUM!", "#N/D", "#NOME?"),
        *("#VALOR!", "#VALORE!", "#RIF!", "#NAZWA?", "#ARG!", "#ADR!", "#ИМЯ?", "#ЗНАЧ!", "#ССЫЛКА!"),
        *(f"Err:{number}" for number in range(501, 540)),
    )
)


class _Members(list[tuple[str, object]]):
    """A JSON object as it was written, with any repeated names."""


def delimited_records(text: str, layout: Layout) -> Iterator[Record]:
    """The separator is the one that makes a header appear."""
    for is_header in header_tests(layout):
        for separator in _SEPARATORS:
            rows = _rows(text, separator)
            # With the wrong separator, good quotes look stray.
            with suppress(BadInput):
                if header := find_header(rows, is_header):
                    return table_records(header, rows, layout)
    likeliest = max(_SEPARATORS, key=text[:4096].count)
    raise no_header(_rows(text, likeliest), layout)


def json_records(text: str, layout: Layout) -> Iterator[Record]:
    for number, line in enumerate(_lines(text), 1):
        if line.isspace():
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
            yield object_record(number, [(name, _json_cell(member)) for name, member in value], layout)
        else:
            yield Record(number, problem="It is not a JSON object; write one object on each line.")


def _json_cell(value: object) -> Cell:
    if value is None or isinstance(value, str):
        return value or ""
    unusable = Unusable("is not a string; put it in double quotes")
    return ByColumn(unusable, {"markdown": str(value)}) if isinstance(value, bool) else unusable


def _lines(text: str) -> Iterator[str]:
    """With their ends. A line is measured before it is parsed, which can take forty times its size."""
    for number, found in enumerate(_LINE.finditer(text), 1):
        if found.end() - found.start() > LONGEST_LINE:
            raise BadInput(
                f"Line {number} is longer than the limit of {LONGEST_LINE:,} characters",
                "put each message on a line of its own",
            )
        yield found[0]


def _rows(text: str, separator: str) -> Iterator[NumberedRow]:
    """Numbered as a spreadsheet shows them: a line break in a cell starts no new row."""
    # Strict, or one stray quote would swallow the rows below it into a message.
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, row in enumerate(reader, 1):
            if row:
                yield number, row if _SPREADSHEET_ERRORS.isdisjoint(row) else list(map(_csv_cell, row))
    except csv.Error as error:
        if "field limit" in str(error):
            cause = "has a cell that is far too long for a message; shorten it, or close its double quote"
        else:
            cause = 'has a stray double quote; put such a cell in double quotes, and write each " in it twice'
        raise BadInput(f"Row {number + 1} {cause}") from None


def _csv_cell(value: str) -> Cell:
    return spreadsheet_error(value) if value in _SPREADSHEET_ERRORS else value
